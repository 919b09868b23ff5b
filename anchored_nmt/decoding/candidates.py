"""Output length limits and n-best reranking, which all backends share. No torch is needed."""

import numpy as np

from anchored_nmt.arrays.ragged import Penalty, RaggedArray
from anchored_nmt.codec.vocabulary import MAX_TOKENS

DEFAULT_BEAM = 4
MAX_LENGTH_RATIO, MAX_LENGTH_OFFSET = 2.5, 10


def compute_max_lengths(
    lengths: np.ndarray, max_length_ratio: float = MAX_LENGTH_RATIO, max_length_offset: int = MAX_LENGTH_OFFSET
) -> np.ndarray:
    """Return `max_length_ratio * lengths + max_length_offset`, capped at MAX_TOKENS."""
    return np.minimum((max_length_ratio * lengths).astype(np.int64) + max_length_offset, MAX_TOKENS)


def select_best_candidates(
    source: RaggedArray, candidates: RaggedArray, scores: np.ndarray, penalty: Penalty | None
) -> RaggedArray:
    """Each row's best candidate. `scores` is [rows, candidates]: their mean log-probabilities per token."""
    row_count, candidate_count = scores.shape
    if penalty and candidate_count > 1:
        penalties = penalty(source[np.arange(row_count).repeat(candidate_count)], candidates) / (candidates.lengths + 1)
        scores = scores - penalties.reshape(row_count, candidate_count)
    return candidates[np.arange(row_count) * candidate_count + scores.argmax(1)]
