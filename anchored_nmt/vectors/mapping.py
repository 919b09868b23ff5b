"""Orthogonal maps from one vector space onto another. Rows are unit-length, most frequent token first."""

import numpy as np

from anchored_nmt.vectors.csls import find_mutual_neighbours
from anchored_nmt.vectors.scaling import normalize_rows

# Rare tokens have poor vectors, so only the most frequent are matched.
MATCHED_ROWS = 1500
PROFILED_ROWS = 500
MIN_SEED_PAIRS = 20
SEEDED_ROUNDS = 3
UNSEEDED_ROUNDS = 10


def centre_vectors(vectors: np.ndarray) -> np.ndarray:
    """Normalize, mean-centre and renormalize. Skip-gram vectors share a direction that would dominate the map."""
    unit = normalize_rows(vectors)
    return normalize_rows(unit - unit.mean(axis=0)) if len(unit) > 1 else unit


def solve_procrustes(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the orthogonal [width, width] matrix that maps the rows of `source` closest to those of `target`."""
    left, _, right = np.linalg.svd(source.T.astype(np.float64) @ target)
    return (left @ right).astype(np.float32)


def match_similarity_profiles(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Induce row pairs with no bilingual signal (Artetxe et al. 2018): [pairs, 2].

    A token's sorted similarities to its own language change with neither a rotation nor the order of the rows, so they
    can be compared across spaces.
    """
    row_count = min(len(source), len(target), PROFILED_ROWS)
    profiles = [
        np.sort(space[:row_count] @ space[:row_count].T, axis=1) for space in (source, target)
    ]  # [rows, rows] each
    first, second = (normalize_rows(profile - profile.mean(axis=0)) for profile in profiles)
    return find_mutual_neighbours(first, second)


def learn_orthogonal_map(
    source: np.ndarray, target: np.ndarray, *, seeds: np.ndarray, shared: np.ndarray
) -> np.ndarray:
    """Find the orthogonal map for which `source @ map` lies in the target's space.

    `seeds` and `shared` are [n, 2] pairs of rows, and either may be empty. Seeds come from a dictionary and take part
    in every fit. Shared tokens are often false friends, so they only initialise the map, if seeds are too few.
    """
    if len(seeds) >= MIN_SEED_PAIRS:
        pairs, iteration_count = seeds, SEEDED_ROUNDS
    else:
        initial_pairs = shared if len(shared) >= MIN_SEED_PAIRS else match_similarity_profiles(source, target)
        pairs, iteration_count = np.concatenate([seeds, initial_pairs]), UNSEEDED_ROUNDS
    rotation = solve_procrustes(source[pairs[:, 0]], target[pairs[:, 1]])
    for _ in range(iteration_count):
        induced_pairs = np.concatenate(
            [seeds, find_mutual_neighbours(source[:MATCHED_ROWS] @ rotation, target[:MATCHED_ROWS])]
        )
        if np.array_equal(induced_pairs, pairs):
            break
        pairs = induced_pairs
        rotation = solve_procrustes(source[pairs[:, 0]], target[pairs[:, 1]])
    return rotation
