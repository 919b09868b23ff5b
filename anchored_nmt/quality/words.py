"""Language-independent tokenisation with feature hashing, so that no vocabulary is stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from zlib import crc32

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.arrays.word_table import WordTable
from anchored_nmt.text.apostrophes import Apostrophes
from anchored_nmt.text.words import JOINER, SPACE, Tokeniser

MAX_WORDS = 250  # A longer line is truncated, except in its length feature.
_TOKENISER = Tokeniser("und", Apostrophes(frozenset(), frozenset()))
_STRIP_JOINERS = str.maketrans("", "", JOINER + SPACE)


def hash_text(text: str) -> int:
    return crc32(text.encode())


@dataclass(frozen=True)
class TokenisedLines:
    """The lines of one language. Tokenised and raw text give nearly the same words."""

    vocabulary: list[str]
    rows: RaggedArray  # Indices into `vocabulary`.
    lengths: np.ndarray  # Before truncation.

    @classmethod
    def from_lines(cls, lines: Sequence[str]) -> "TokenisedLines":
        table = WordTable()
        rows = table.encode_sentences(
            [" ".join(_TOKENISER.split(line)).translate(_STRIP_JOINERS).split() for line in lines]
        )
        return cls(table.words, rows.filter_tokens(rows.positions < MAX_WORDS), rows.lengths)

    def hash_words(self, prefix_length: int | None = None) -> RaggedArray:
        """Hash each lower-cased word, or its first `prefix_length` characters."""
        values = np.array([hash_text(word.lower()[:prefix_length]) for word in self.vocabulary], np.int64)
        return RaggedArray(values[self.rows.tokens], self.rows.lengths)
