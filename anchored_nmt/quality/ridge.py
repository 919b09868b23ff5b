"""Ridge regression over blocks of columns, sparse or dense, by conjugate gradients."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

_L2_PENALTIES = (3, 8, 20, 50)


def fit_ridge(
    blocks: Sequence[Any], labels: np.ndarray, folds: list[np.ndarray]
) -> tuple[list[np.ndarray], np.ndarray]:
    """Return each block's weights, averaged over `folds`, and each row's out-of-fold prediction."""
    best = np.inf, labels, labels
    for penalty in _L2_PENALTIES:
        scores, duals = np.zeros_like(labels), []
        for held_out in folds:
            duals.append(_solve_dual(blocks, labels, held_out, penalty))
            scores[held_out] = _apply_gram(blocks, duals[-1])[held_out]
        best = min(best, (np.var(scores - labels), np.mean(duals, 0), scores), key=lambda result: result[0])
    return [block.T @ best[1] for block in blocks], best[2]


def _apply_gram(blocks: Sequence[Any], values: np.ndarray) -> np.ndarray:
    return np.sum([block @ (block.T @ values) for block in blocks], 0)


def _solve_dual(blocks: Sequence[Any], labels: np.ndarray, held_out: np.ndarray, penalty: float) -> np.ndarray:
    """Return the dual coefficient of each row, which is 0 for the `held_out` rows."""
    mask = np.ones_like(labels)
    mask[held_out] = 0
    system = LinearOperator(
        (len(labels),) * 2, lambda x: mask * _apply_gram(blocks, x) + penalty * x, dtype=labels.dtype
    )
    return cg(system, mask * labels, rtol=1e-2)[0]
