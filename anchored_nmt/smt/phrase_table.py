"""The phrase table: each source word's or phrase's options."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from scipy import sparse

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.smt.language_model import extend_hashes
from anchored_nmt.smt.search import MAX_PHRASE_LENGTH
from anchored_nmt.smt.words import NULL_WORD


def hash_spans(tokens: np.ndarray, max_length: int = MAX_PHRASE_LENGTH) -> np.ndarray:
    """[max_length, tokens]: the hash of each span, by length and start. A single word's key is its id."""
    keys = [extend_hashes(np.zeros(len(tokens), np.uint64), tokens)]
    while len(keys) < max_length:
        keys.append(extend_hashes(keys[-1], np.roll(tokens, -len(keys))))
    return np.array([tokens.astype(np.uint64), *keys[1:]])


def select_top_k(matrix: sparse.sparray, k: int) -> sparse.coo_array:
    """Return the `k` largest entries of each row, in descending order."""
    entries = sparse.coo_array(matrix)
    order = np.lexsort((-entries.data, entries.row))
    order = order[RaggedArray(order, np.bincount(entries.row)).positions < k]
    return sparse.coo_array((entries.data[order], (entries.row[order], entries.col[order])), shape=entries.shape)


def normalise_rows(matrix: sparse.sparray, smoothing: float = 0) -> sparse.csr_array:
    """Divide each row by its sum plus `smoothing`."""
    return sparse.csr_array(sparse.diags_array(1 / np.maximum(matrix.sum(1) + smoothing, 1e-12)) @ matrix)


@dataclass(frozen=True)
class PhraseTable:
    """The source NULL_WORD has the words that may be inserted. Each source's options are likeliest first."""

    sources: Annotated[np.ndarray, "sources"]  # [options], sorted: keys from `hash_spans`.
    probabilities: Annotated[np.ndarray, "shares"]  # [options]: P(option | source).
    scores: Annotated[np.ndarray, "scores"]  # [options]
    lengths: Annotated[np.ndarray, "lengths"]  # [options]
    words: Annotated[np.ndarray, "words"]  # All the options' target word ids, concatenated.

    @cached_property
    def targets(self) -> RaggedArray:
        return RaggedArray(self.words, self.lengths.astype(np.int64))

    def find_options(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the index of each key's first option, and its option count."""
        distinct, inverse_indices = np.unique(keys, return_inverse=True)  # Sorted keys are much faster to search for.
        first_indices, ends = (
            np.searchsorted(self.sources, distinct, search_side) for search_side in ("left", "right")
        )
        return first_indices[inverse_indices], (ends - first_indices)[inverse_indices]

    def build_word_option_matrix(self, vocabulary_size: int) -> sparse.csr_array:
        """[words, options]: the probabilities of single words' non-empty options."""
        options = np.flatnonzero((self.sources > NULL_WORD) & (self.sources < vocabulary_size) & (self.lengths > 0))
        return sparse.csr_array(
            (self.probabilities[options], (self.sources[options].astype(np.int64), options)),
            shape=(vocabulary_size, len(self.sources)),
        )
