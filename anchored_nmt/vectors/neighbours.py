"""Exact nearest neighbours through FAISS: by inner product, on the GPUs if there are any, or by Hamming distance."""

from functools import cache
from typing import Any

import numpy as np

from anchored_nmt.openmp import call_isolated

# FAISS's GPU indexes refuse to select more neighbours than this.
GPU_MAX_NEIGHBOURS = 2048
# Below this many query-key pairs, copying to the GPUs costs more than the search.
GPU_MIN_PAIRS = 10**7


def find_nearest(queries: np.ndarray, keys: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Find the keys [m, d] of largest inner product with each query [n, d].

    Returns their scores and row indices, both [n, min(k, m)], best first.
    """
    k = min(k, len(keys))  # FAISS would pad with -1, which numpy reads as the last row.
    if k == 0 or len(queries) == 0:
        return np.zeros((len(queries), k), np.float32), np.zeros((len(queries), k), np.int64)
    return call_isolated("faiss", _search_inner_product, queries, keys, k)


def find_hamming_neighbours(queries: np.ndarray, keys: np.ndarray, k: int) -> np.ndarray:
    """Return the indices [n, min(k, m)] of the uint8 `keys` [m, bytes] nearest to each of `queries` [n, bytes]."""
    return call_isolated("faiss", _search_hamming, queries, keys, min(k, len(keys)))


def _search_hamming(queries: np.ndarray, keys: np.ndarray, k: int) -> np.ndarray:
    import faiss

    return faiss.knn_hamming(queries, keys, k)[1]


def _search_inner_product(queries: np.ndarray, keys: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    import faiss

    if k > GPU_MAX_NEIGHBOURS or len(queries) * len(keys) < GPU_MIN_PAIRS or faiss.get_num_gpus() == 0:
        return faiss.knn(queries, keys, k, faiss.METRIC_INNER_PRODUCT)  # An index would copy the keys.
    index = faiss.index_cpu_to_gpu_multiple_py(_get_gpu_resources(), faiss.IndexFlatIP(keys.shape[1]))
    index.add(keys)
    return index.search(queries, k)


@cache
def _get_gpu_resources() -> list[Any]:
    import faiss

    return [faiss.StandardGpuResources() for _ in range(faiss.get_num_gpus())]
