"""Interning words as ids, so that a Python function runs once per word type and NumPy maps it over the tokens."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, count

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray, expand_spans


class WordTable(dict[str, int]):
    """Assigns each word an id when it is first looked up."""

    def __init__(self, words: Iterable[str] = ()) -> None:
        self.words = list(dict.fromkeys(words))
        self.update(zip(self.words, count()))

    def __missing__(self, word: str) -> int:
        self[word] = word_id = len(self.words)
        self.words.append(word)
        return word_id

    def encode_words(self, words: Iterable[str]) -> list[int]:
        return list(map(self.__getitem__, words))

    def encode_sentences(self, sentences: Sequence[Sequence[str]]) -> RaggedArray:
        word_ids = np.fromiter(map(self.__getitem__, chain.from_iterable(sentences)), np.int64)
        return RaggedArray(word_ids, np.fromiter(map(len, sentences), np.int64))

    def decode_ids(self, rows: RaggedArray) -> list[list[str]]:
        return [list(map(self.words.__getitem__, row)) for row in rows]


class VectorisedWordFunction:
    """A memoised function from a word to a sequence of integers, applied to arrays of word ids from `table`."""

    def __init__(self, table: WordTable, function: Callable[[str], Sequence[int]]) -> None:
        self._words, self._function = table.words, function
        self._values = np.zeros(0, np.int32)
        self._spans = np.zeros((0, 2), np.int32)  # Each word's start in `_parse_values` (-1 if uncached) and length.

    def map_words(self, words: np.ndarray) -> RaggedArray:
        """Return one row of results for each id in `words`."""
        if len(self._spans) < len(self._words):
            self._spans = np.concatenate([self._spans, np.full((len(self._words), 2), -1, np.int32)])
        uncached_ids = np.unique(words[self._spans[:, 0].take(words) < 0])
        if len(uncached_ids):
            results = RaggedArray.from_lists([self._function(self._words[word]) for word in uncached_ids.tolist()])
            self._spans[uncached_ids] = np.stack([len(self._values) + results.starts, results.lengths], 1)
            self._values = np.concatenate([self._values, results.tokens], dtype=np.int32)
        starts, lengths = self._spans.take(words, 0).astype(np.int64).T
        indices = starts if (lengths == 1).all() else expand_spans(starts, lengths)
        return RaggedArray(self._values.take(indices).astype(np.int64), lengths)

    def apply(self, rows: RaggedArray) -> RaggedArray:
        """Return `rows` with each word replaced by its results."""
        results = self.map_words(rows.tokens)
        ends = np.r_[0, np.cumsum(results.lengths)][rows.starts + rows.lengths]
        return RaggedArray(results.tokens, np.diff(ends, prepend=0))

    def apply_where(self, rows: RaggedArray, mask: np.ndarray) -> tuple[RaggedArray, np.ndarray]:
        """As `apply`, for the words that `mask` selects. Also return each result's index in `rows.tokens`."""
        results, counts = self.map_words(rows.tokens[mask]), np.ones(len(mask), np.int64)
        counts[mask] = results.lengths
        origins = np.repeat(np.arange(len(mask)), counts)
        tokens = rows.tokens[origins]
        tokens[mask[origins]] = results.tokens
        return RaggedArray(tokens, np.bincount(rows.row_of_token[origins], minlength=len(rows))), origins


def vectorise_predicate(table: WordTable, predicate: Callable[[str], object]) -> Callable[[np.ndarray], np.ndarray]:
    """Return a memoised `predicate` that maps an array of word ids from `table` to a boolean mask."""
    function = VectorisedWordFunction(table, lambda word: (bool(predicate(word)),))
    return lambda words: function.map_words(words).tokens.astype(bool)
