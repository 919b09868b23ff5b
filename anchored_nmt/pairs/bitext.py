"""Data structures for sentence alignment and bitext mining."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from anchored_nmt.arrays.ragged import RaggedArray, expand_spans
from anchored_nmt.text.words import find_unspaced


@dataclass(frozen=True)
class SentenceSpans:
    """Spans of one or more consecutive sentences of a text."""

    starts: np.ndarray  # [spans]
    sizes: np.ndarray  # [spans]


@dataclass(frozen=True)
class Beads:
    """Pairs of sentence spans, one per text, that may be translations. The term is Brown, Lai and Mercer's."""

    starts: np.ndarray  # [2, beads]: each span's first sentence.
    sizes: np.ndarray  # [2, beads]: its count of sentences.

    @classmethod
    def from_index_pairs(cls, firsts: np.ndarray, seconds: np.ndarray) -> "Beads":
        starts = np.stack([firsts, seconds])
        return cls(starts, np.ones(starts.shape, np.int8))

    def __len__(self) -> int:
        return self.starts.shape[1]

    def __getitem__(self, index: np.ndarray | slice) -> "Beads":
        return Beads(self.starts[:, index], self.sizes[:, index])

    def get_spans(self, language_index: int) -> SentenceSpans:
        return SentenceSpans(self.starts[language_index], self.sizes[language_index])


@dataclass(frozen=True)
class Text:
    sentences: list[str]
    rows: RaggedArray  # Each sentence's stem ids. No row is empty.
    stems: list[str]  # By descending frequency. Each occurs in `rows`.

    def __len__(self) -> int:
        return len(self.sentences)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """[stems]: the unigram probabilities."""
        return np.bincount(self.rows.tokens, minlength=len(self.stems)) / len(self.rows.tokens)

    @cached_property
    def bags(self) -> sparse.csr_array:
        """[sentences, stems]: 1 where the sentence has the stem."""
        ones = np.ones(len(self.rows.tokens), np.float32)
        return sparse.csr_array((ones, (self.rows.row_of_token, self.rows.tokens)), (len(self), len(self.stems))).sign()

    @cached_property
    def lengths(self) -> np.ndarray:
        """[sentences], in characters."""
        return np.fromiter(map(len, self.sentences), np.int64)

    def get_token_spans(self, ranges: SentenceSpans) -> tuple[np.ndarray, np.ndarray]:
        """Return each sentence span's start in `rows.tokens`, and its token count."""
        return self.rows.starts[ranges.starts], _sum_spans(self.rows.lengths, ranges)

    def get_rows(self, ranges: SentenceSpans) -> RaggedArray:
        starts, lengths = self.get_token_spans(ranges)
        return RaggedArray(self.rows.tokens[expand_spans(starts, lengths)], lengths)

    def get_lengths(self, ranges: SentenceSpans) -> np.ndarray:
        return _sum_spans(self.lengths, ranges)

    def get_texts(self, ranges: SentenceSpans) -> list[str]:
        return [
            _join_sentences(self.sentences[start : start + size])
            for start, size in zip(ranges.starts.tolist(), ranges.sizes.tolist(), strict=True)
        ]


@dataclass(frozen=True)
class Bitext:
    """A text in each language, and the dictionary links between their stems."""

    texts: tuple[Text, Text]
    links: sparse.csr_array  # [first stems, second stems]: 1 for an entry, and less for a weaker link.

    def get_text_pairs(self, beads: Beads) -> list[tuple[str, str]]:
        first, second = self.texts
        return list(zip(first.get_texts(beads.get_spans(0)), second.get_texts(beads.get_spans(1)), strict=True))


def _sum_spans(values: np.ndarray, ranges: SentenceSpans) -> np.ndarray:
    cumulative = np.r_[0, np.cumsum(values)]
    return cumulative[ranges.starts + ranges.sizes] - cumulative[ranges.starts]


def _join_sentences(sentences: list[str]) -> str:
    """No space follows Chinese or Japanese punctuation."""
    separators = ("" if find_unspaced(sentence[-1]) and not sentence[-1].isalpha() else " " for sentence in sentences)
    return "".join(map(str.__add__, sentences, separators)).rstrip()
