"""Nearest-neighbour search over spellings, by TF-IDF of character n-grams."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from anchored_nmt.arrays.ngrams import encode_characters
from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.smt.config import SmtConfig
from anchored_nmt.smt.phrase_table import hash_spans, select_top_k
from anchored_nmt.text.words import fold_diacritics

_BUCKETS = 2**20
_QUERY_BATCH_SIZE = 2_000  # Bounds memory.


class SpellingIndex:
    def __init__(self, words: Sequence[str], config: SmtConfig) -> None:
        self._config, ngrams = config, _hash_ngrams(words)
        document_counts = np.bincount(ngrams.indices, minlength=_BUCKETS)
        self._weights = np.log((len(words) + 1) / (document_counts + 0.5)).astype(np.float32)
        self._index = self._compute_vectors(ngrams).T.tocsr()
        # A very frequent n-gram is uninformative, and would make every word a candidate.
        self._index.data[np.repeat(document_counts > config.max_ngram_document_count, document_counts)] = 0
        self._index.eliminate_zeros()

    def find_nearest(self, words: Sequence[str]) -> sparse.csr_array:
        """[words, indexed words]: the cosines of the top `max_similar_words` that reach `min_similarity`."""
        parts = []
        for start in range(0, len(words) or 1, _QUERY_BATCH_SIZE):
            cosines = self._compute_vectors(_hash_ngrams(words[start : start + _QUERY_BATCH_SIZE])) @ self._index
            cosines.data[cosines.data < self._config.min_similarity] = 0
            cosines.eliminate_zeros()
            parts.append(select_top_k(cosines, self._config.max_similar_words))
        return sparse.vstack(parts, format="csr")

    def _compute_vectors(self, ngrams: sparse.csr_array) -> sparse.csr_array:
        weights, rows = self._weights[ngrams.indices], RaggedArray(ngrams.indices, np.diff(ngrams.indptr)).row_of_token
        weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
        return sparse.csr_array((weights, ngrams.indices, ngrams.indptr), shape=ngrams.shape)


def _hash_ngrams(words: Sequence[str]) -> sparse.csr_array:
    """[words, hashed character n-grams of length 3 to 5], without case or accents."""
    characters = encode_characters([fold_diacritics("".join(f"<{word}>\n" for word in words))]).tokens
    rows = RaggedArray(characters, np.diff(np.flatnonzero(characters == ord("\n")), prepend=-1))
    lengths, indices = np.nonzero(np.arange(3, 6)[:, None] < rows.lengths[rows.row_of_token] - rows.positions)
    buckets = (hash_spans(characters, 5)[lengths + 2, indices] % _BUCKETS).astype(np.int64)
    return sparse.csr_array(
        (np.ones(len(indices), np.float32), (rows.row_of_token[indices], buckets)), shape=(len(words), _BUCKETS)
    )
