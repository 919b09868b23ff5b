"""Sentences of token ids without padding, and their division into batches by token count."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

import numpy as np


def expand_spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the indices start, start + 1, ... of each span, concatenated."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


@dataclass(frozen=True)
class RaggedArray:
    tokens: np.ndarray  # [tokens], all rows concatenated.
    lengths: np.ndarray  # [rows]

    @classmethod
    def from_lists(cls, rows: Sequence[Sequence[int]]) -> "RaggedArray":
        return cls(np.fromiter(chain.from_iterable(rows), np.int64), np.fromiter(map(len, rows), np.int64))

    @classmethod
    def concatenate(cls, parts: Sequence["RaggedArray"]) -> "RaggedArray":
        return cls(np.concatenate([part.tokens for part in parts]), np.concatenate([part.lengths for part in parts]))

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[list[int]]:
        tokens = self.tokens.tolist()
        return (tokens[start:end] for start, end in pairwise([0, *np.cumsum(self.lengths).tolist()]))

    def __getitem__(self, rows: np.ndarray) -> "RaggedArray":
        """Select by `rows`, an array of indices or a boolean mask."""
        return RaggedArray(self.tokens[expand_spans(self.starts[rows], self.lengths[rows])], self.lengths[rows])

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def row_of_token(self) -> np.ndarray:
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def positions(self) -> np.ndarray:
        return expand_spans(np.zeros_like(self.lengths), self.lengths)

    def filter_tokens(self, mask: np.ndarray) -> "RaggedArray":
        """Return the same rows with only the tokens that `mask` selects."""
        return RaggedArray(self.tokens[mask], np.bincount(self.row_of_token[mask], minlength=len(self)))

    def replace_rows(self, rows: np.ndarray, replacements: "RaggedArray") -> "RaggedArray":
        """Return a copy with `replacements` at the indices `rows`."""
        order = np.arange(len(self))
        order[rows] = len(self) + np.arange(len(replacements))
        return RaggedArray.concatenate([self, replacements])[order]

    def prepend_token(self, token: int) -> "RaggedArray":
        return RaggedArray(np.insert(self.tokens, self.starts, token), self.lengths + 1)

    def append_token(self, token: int) -> "RaggedArray":
        return RaggedArray(np.insert(self.tokens, self.starts + self.lengths, token), self.lengths + 1)


Penalty = Callable[
    [RaggedArray, RaggedArray], np.ndarray
]  # Maps sources and hypotheses to a penalty for each, in nats.


def batch_by_tokens(lengths: np.ndarray, max_tokens: int) -> Iterator[np.ndarray]:
    """Yield row indices in batches of similar length, each of at most `max_tokens` padded tokens, or of one row."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        row_count = max(1, max_tokens // max(1, int(lengths[order[0]])))
        yield order[:row_count]
        order = order[row_count:]


def split_into_blocks(sizes: np.ndarray, total: int) -> list[np.ndarray]:
    """Return consecutive row indices in blocks whose `sizes` sum to about `total`. No rows give one empty block."""
    return np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(np.cumsum(sizes) // total)) + 1)


def map_batches(function: Callable[[np.ndarray], RaggedArray], lengths: np.ndarray, max_tokens: int) -> RaggedArray:
    """Call `function` on each batch of row indices from `batch_by_tokens`, and return its rows in input order."""
    batches = list(batch_by_tokens(lengths, max_tokens))
    if not batches:
        return RaggedArray.from_lists([])
    return RaggedArray.concatenate(list(map(function, batches)))[np.argsort(np.concatenate(batches))]


def split_even_batches(lengths: np.ndarray, count: int) -> list[np.ndarray]:
    """Return row indices in `count` batches of similar length and token count. Some are empty if rows are few."""
    order = np.argsort(lengths, kind="stable")
    ends = np.cumsum(lengths[order])
    return np.split(order, np.searchsorted(ends, ends[-1] * np.arange(1, count) / count, side="right"))
