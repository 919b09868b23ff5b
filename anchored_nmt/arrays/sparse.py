"""Operations on the rows of sparse matrices."""

import numpy as np
from scipy import sparse

from anchored_nmt.arrays.ragged import RaggedArray


def scale_rows(matrix: sparse.sparray, factors: np.ndarray) -> sparse.csr_array:
    return (sparse.diags_array(factors) @ matrix).tocsr()


def normalise_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    return scale_rows(matrix, 1 / np.sqrt(matrix.power(2).sum(1) + 1e-12))


def rank_within_groups(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return each value's rank within its group, 0 for the largest. Ties go to the earliest."""
    order = np.lexsort((-values, groups))
    ranks = np.empty_like(order)
    ranks[order] = RaggedArray(order, np.bincount(groups)).positions
    return ranks


def keep_top_k(matrix: sparse.csr_array, count: int) -> sparse.csr_array:
    cells = matrix.tocoo()
    keep_mask = rank_within_groups(cells.row, cells.data) < count
    return sparse.csr_array((cells.data[keep_mask], (cells.row[keep_mask], cells.col[keep_mask])), matrix.shape)
