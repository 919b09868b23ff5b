"""The SMT vocabulary. Both languages share one id space, so that a copied word keeps its id."""

from collections.abc import Iterable
from itertools import chain

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.arrays.word_table import WordTable
from anchored_nmt.text.words import JOINER, PLACEHOLDERS, SPACE, find_letter

NULL_WORD, SENTENCE_BOUNDARY = 0, 1  # The translation of a dropped word, and the sentence boundary.
# The classes of copied words. A language model sees only the class.
NAME, NUMBER, SYMBOL, UNKNOWN = range(2, 6)
COPY_CLASSES = range(NAME, UNKNOWN + 1)
RESERVED = ("", "\n", *PLACEHOLDERS[: len(COPY_CLASSES)], JOINER, SPACE)


def build_word_table(languages: Iterable[Iterable[str]]) -> WordTable:
    return WordTable(chain(RESERVED, *languages))


class ExtendedWordTable:
    """A read-only base table, which threads can share, and added words whose ids follow the base's."""

    def __init__(self, base: WordTable, added_words: Iterable[str]) -> None:
        self._base, self.added = base, WordTable()
        self.added.encode_words(added_words)

    def encode_words(self, words: Iterable[str]) -> list[int]:
        return [self._base.get(word) or len(self._base) + self.added[word] for word in words]

    def decode_ids(self, word_ids: Iterable[int]) -> list[str]:
        size = len(self._base)
        return [
            self._base.words[word_id] if word_id < size else self.added.words[word_id - size] for word_id in word_ids
        ]

    def decode_rows(self, rows: RaggedArray) -> list[list[str]]:
        return list(map(self.decode_ids, rows))


def classify_literal(literal: str) -> int:
    return NUMBER if any(map(str.isdigit, literal)) else NAME if find_letter(literal) else SYMBOL
