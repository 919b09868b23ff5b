"""Run-length encoding and error rate of unit sequences."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from anchored_nmt.arrays.ragged import RaggedArray


def collapse_repeats(frames: RaggedArray) -> tuple[RaggedArray, np.ndarray]:
    """Collapse each run of a unit to one token. Also return each token's duration in frames."""
    starts = (np.diff(frames.tokens, prepend=-1) != 0) | (frames.positions == 0)
    return frames.filter_tokens(starts), np.diff(np.flatnonzero(starts), append=len(starts))


def compute_error_rate(hypotheses: Iterable[Sequence[Hashable]], references: Iterable[Sequence[Hashable]]) -> float:
    """Return the edit distance per 100 tokens of `references`."""
    counts = [
        (Levenshtein.distance(hypothesis, reference), len(reference))
        for hypothesis, reference in zip(hypotheses, references, strict=True)
    ]
    edits, total = np.sum(counts, 0).tolist()
    return 100 * edits / max(1, total)
