"""Exact search by cross-domain similarity local scaling (Conneau et al. 2018), over unit-length rows.

CSLS(q, k) is 2 q.k - r(k) - r(q), where r, the hubness, is a vector's mean cosine with its nearest in the other
language. The first two terms are [2q, -1].[k, r(k)], and the last does not affect a query's order. So one inner-product
search is exact, which re-ranking a short list of cosine neighbours would not be.
"""

from itertools import pairwise

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.vectors.neighbours import find_nearest

CSLS_NEIGHBOURS = 10
_BLOCK = 32_768  # The maximum number of rows copied at a time.
_FIRST_SAMPLE = 1_024
_MIN_SCORE = -4  # Below any score.
_SCORE_TOLERANCE = 1e-4  # More than float32's error in a score.


def compute_hubness(vectors: np.ndarray, other_space: np.ndarray) -> np.ndarray:
    """Return the mean inner product of each of `vectors` with its nearest neighbours in `other_space`: [n]."""
    scores, _ = find_nearest(vectors, other_space, CSLS_NEIGHBOURS)
    return scores.sum(axis=1) / max(scores.shape[1], 1)


def find_csls_neighbours(
    queries: np.ndarray, keys: np.ndarray, k: int, *, query_space: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Like `find_nearest`, but ranked by CSLS.

    If `queries` are a subset of their language's vectors, pass the full set as `query_space`: each key's hubness is
    measured against it.
    """
    if not len(keys) or not len(queries):
        return find_nearest(queries, keys, k)
    bounds = _HubnessBounds(keys, queries if query_space is None else query_space)
    scores, rows = bounds.search_keys(queries, k, np.full(len(queries), _MIN_SCORE, np.float32))
    return scores - compute_hubness(queries, keys)[:, None], rows


def compute_csls_ranks(
    queries: np.ndarray, keys: np.ndarray, answers: RaggedArray, k: int, query_space: np.ndarray
) -> np.ndarray:
    """Equals `compute_ranks` on `find_csls_neighbours`, but faster: keys scoring below an answer are not sorted."""
    bounds = _HubnessBounds(keys, query_space)
    bounds.compute_exact_hubness(answers.tokens)
    scores = bounds.compute_scores(queries[answers.row_of_token], answers.tokens)
    return compute_ranks(bounds.search_keys(queries, k, np.maximum.reduceat(scores, answers.starts))[1], answers, k)


def compute_ranks(rows: np.ndarray, answers: RaggedArray, k: int) -> np.ndarray:
    """Return the 0-based rank of each query's first answer in `rows`, or `k` if there is none."""
    is_correct = np.isin(np.arange(len(rows))[:, None] << 32 | rows, answers.row_of_token << 32 | answers.tokens)
    return np.where(is_correct.any(1), is_correct.argmax(1), k)


def find_mutual_neighbours(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the row pairs of two non-empty spaces that are mutual nearest neighbours by CSLS: [pairs, 2]."""
    forward, backward = (
        _search_with_offsets(queries, keys, np.arange(len(keys)), compute_hubness(keys, queries), 1)[1][:, 0]
        for queries, keys in ((first, second), (second, first))
    )
    rows = np.flatnonzero(backward[forward] == np.arange(len(first)))
    return np.column_stack([rows, forward[rows]])


class _HubnessBounds:
    """Lower bounds on the keys' hubness, refined only as far as a search needs.

    Hubness against a sample of `space` can only increase as the sample grows. So a key that is pruned on a small
    sample stays pruned, and most keys are never compared with the rest.
    """

    def __init__(self, keys: np.ndarray, space: np.ndarray) -> None:
        self._keys, self._space = keys, space
        self._top_similarities = np.full((len(keys), min(CSLS_NEIGHBOURS, len(space))), -1, np.float32)
        self._is_exact = np.zeros(len(keys), bool)
        order, ends = np.random.default_rng(0).permutation(len(space)), [0, _FIRST_SAMPLE]
        while ends[-1] < len(space):
            ends.append(ends[-1] + min(ends[-1] // 2, _BLOCK))
        first, *self._samples = (order[start:end] for start, end in pairwise(ends))
        self._update_bounds(np.arange(len(keys)), first)
        self._first_bounds = self._top_similarities.mean(1)

    def compute_exact_hubness(self, rows: np.ndarray) -> None:
        """Compute the exact hubness of the keys at `rows`."""
        rows = np.unique(rows[~self._is_exact[rows]])
        for block in _split_blocks(rows):
            self._top_similarities[block] = find_nearest(self._keys[block], self._space, CSLS_NEIGHBOURS)[0]
        self._is_exact[rows] = True

    def compute_scores(self, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return 2 q.k - r(k) for each query and its key in `rows`: an upper bound, unless r(k) is exact."""
        return 2 * np.einsum("nd,nd->n", queries, self._keys[rows]) - self._top_similarities[rows].mean(1)

    def search_keys(self, queries: np.ndarray, k: int, min_scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (scores, rows) of each query's top `k` keys. Results below its `min_scores` value may be wrong."""
        all_rows = np.arange(len(self._keys))
        upper_bounds, candidates = self._find_top_keys(queries, all_rows, k)
        # For the other queries, min_scores is probably the higher threshold. A wrong estimate costs only time.
        self.compute_exact_hubness(candidates[upper_bounds[:, -1] - self._compute_mean_increase() > min_scores])
        exact_scores, _ = self._find_top_keys(queries, np.flatnonzero(self._is_exact), k)
        thresholds = np.maximum(min_scores, exact_scores[:, -1]) if exact_scores.shape[1] == k else min_scores
        # A key stays active while 2 q.k - r(k) may reach some query's threshold. This search finds the largest such r.
        extended = np.column_stack([queries, -thresholds / 2])
        max_hubness = np.concatenate(
            [
                2
                * find_nearest(np.column_stack([self._keys[block], np.ones(len(block), np.float32)]), extended, 1)[0][
                    :, 0
                ]
                for block in _split_blocks(all_rows)
            ]
        )
        active_rows = np.flatnonzero(~self._is_exact)
        for sample in self._samples:
            active_rows = active_rows[
                self._top_similarities[active_rows].mean(1) <= max_hubness[active_rows] + _SCORE_TOLERANCE
            ]
            self._update_bounds(active_rows, sample)
        self._is_exact[active_rows] = True
        return self._find_top_keys(queries, np.flatnonzero(self._is_exact), k)

    def _compute_mean_increase(self) -> float:
        increases = (self._top_similarities.mean(1) - self._first_bounds)[self._is_exact]
        return float(increases.sum() / max(1, len(increases)))

    def _find_top_keys(self, queries: np.ndarray, rows: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        return _search_with_offsets(queries, self._keys, rows, self._top_similarities.mean(1), k)

    def _update_bounds(self, rows: np.ndarray, sample: np.ndarray) -> None:
        sample_vectors, count = self._space[sample], self._top_similarities.shape[1]
        for block in _split_blocks(rows):
            merged = np.c_[self._top_similarities[block], find_nearest(self._keys[block], sample_vectors, count)[0]]
            self._top_similarities[block] = np.sort(merged)[:, -count:]


def _search_with_offsets(
    queries: np.ndarray, keys: np.ndarray, rows: np.ndarray, offsets: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return (scores, rows) of the top `k` among `keys[rows]`, ranked by 2 q.k - offset(k)."""
    extended = np.column_stack([2 * queries, np.full(len(queries), -1, np.float32)])
    scores, indices = np.zeros((len(queries), 0), np.float32), np.zeros((len(queries), 0), np.int64)
    for block in _split_blocks(rows):
        block_scores, block_indices = find_nearest(extended, np.column_stack([keys[block], offsets[block]]), k)
        scores, indices = np.c_[scores, block_scores], np.c_[indices, block[block_indices]]
        best = np.argsort(-scores, kind="stable")[:, :k]
        scores, indices = np.take_along_axis(scores, best, 1), np.take_along_axis(indices, best, 1)
    return scores, indices


def _split_blocks(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + _BLOCK] for start in range(0, len(rows), _BLOCK)]
