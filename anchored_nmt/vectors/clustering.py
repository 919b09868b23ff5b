"""Spherical k-means, through FAISS."""

import numpy as np

from anchored_nmt.openmp import call_isolated

_ITERATION_COUNT = 20


def compute_centroids(points: np.ndarray, cluster_count: int, seed: int) -> np.ndarray:
    """Cluster unit-length `points` [n, d] by cosine, and return the centroids [cluster_count, d]."""
    return call_isolated("faiss", _train_k_means, points, cluster_count, seed % 2**31)


def _train_k_means(points: np.ndarray, cluster_count: int, seed: int) -> np.ndarray:
    import faiss

    k_means = faiss.Kmeans(
        points.shape[1], cluster_count, spherical=True, niter=_ITERATION_COUNT, min_points_per_centroid=1, seed=seed
    )
    k_means.train(points)
    return np.asarray(k_means.centroids)
