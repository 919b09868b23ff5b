"""A vocabulary of whole words, in which each language has its own."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path

from anchored_nmt.codec.vocabulary import SPECIALS, Vocabulary
from anchored_nmt.fileio.files import read_json, write_json
from anchored_nmt.text.words import SPECIAL_SYMBOLS

FIRST_WORD_ID = len(SPECIALS) + len(SPECIAL_SYMBOLS)


class WordVocabulary(Vocabulary):
    """A word may be a phrase, with spaces in it. A word that its language lacks has no token."""

    kind = "words"

    def __init__(self, words: Sequence[list[str]]) -> None:
        self.words, self.spellings = words, [""] * len(SPECIALS) + [*SPECIAL_SYMBOLS, *words[0], *words[1]]

    @classmethod
    def load(cls, directory: Path) -> "WordVocabulary":
        return cls(read_json(directory / "words.json")["words"])

    def save(self, directory: Path) -> None:
        write_json(directory / "words.json", {"words": self.words})

    def __len__(self) -> int:
        return len(self.spellings)

    def get_token_ids(self, language_index: int) -> dict[str, int]:
        indexed_words = enumerate(self.words[language_index], FIRST_WORD_ID + language_index * len(self.words[0]))
        return {word: token for token, word in chain(enumerate(SPECIAL_SYMBOLS, len(SPECIALS)), indexed_words)}

    @cached_property
    def _bytes(self) -> list[bytes]:
        return [f" {word} ".encode() if word else b"" for word in self.spellings]
