"""A 2D projection of words and their nearest neighbours in the other language."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, filterfalse, islice

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import pdist, squareform

from anchored_nmt.analysis.spaces import Spaces
from anchored_nmt.errors import AnchoredError
from anchored_nmt.vectors.csls import find_csls_neighbours

MAX_WORD_COUNT = 40
_DEFAULT_WORD_COUNT = 12
_NEIGHBOUR_COUNT = 3
_LINK_WEIGHT = 30  # The stress weight of a word-neighbour distance; other distances have weight 1.


@dataclass(frozen=True)
class Projection:
    languages: tuple[str, str]
    words: list[str]
    neighbours: list[str]
    points: np.ndarray  # [words + neighbours, 2]
    links: np.ndarray  # [words, 3]: each word's nearest neighbours, as rows of `points`, best first.
    is_held_out_link: np.ndarray  # [words, 3]: whether each link is a held-out translation.


def project(spaces: Spaces, words: Sequence[str] = ()) -> Projection:
    """`words` defaults to the most frequent held-out words, then the most frequent ones not in the dictionary."""
    source, target = spaces.source, spaces.target
    if len(words) > MAX_WORD_COUNT:
        raise AnchoredError(f"{len(words)} words would not be legible; plot {MAX_WORD_COUNT} at most")
    if missing := [word for word in words if source.find_row(word) is None]:
        raise AnchoredError(f"no vector for {', '.join(missing)}: anchored, or too rare in the text; choose others")
    held_out_rows = {(source.find_row(word), target.find_row(translation)) for word, translation in spaces.held_out}
    if not words:
        held_out_words = (source.words[row] for row in sorted({row for row, _ in held_out_rows if row is not None}))
        other_words = (
            word for word in source.words if word.isalpha() and not word[0].isupper() and len(word.encode()) > 3
        )
        words = list(
            islice(filterfalse(spaces.is_seen_in_training, chain(held_out_words, other_words)), _DEFAULT_WORD_COUNT)
        )
    rows = [row for row in dict.fromkeys(map(source.find_row, words)) if row is not None]
    if not rows or not target.words:
        raise AnchoredError("no word outside the dictionary has a vector; train with --hold-out")
    _, nearest = find_csls_neighbours(
        source.vectors[rows], target.vectors, _NEIGHBOUR_COUNT, query_space=source.vectors
    )
    neighbour_rows, links = np.unique(nearest, return_inverse=True)
    links = len(rows) + links.reshape(nearest.shape)
    return Projection(
        spaces.languages,
        [source.words[row] for row in rows],
        [target.words[row] for row in neighbour_rows],
        _compute_layout(np.r_[source.vectors[rows], target.vectors[neighbour_rows]].astype(float), links),
        links,
        np.array(
            [
                [(row, target_row) in held_out_rows for target_row in target_rows]
                for row, target_rows in zip(rows, nearest.tolist(), strict=True)
            ]
        ),
    )


def _compute_layout(vectors: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Multidimensional scaling, initialised by PCA, with extra weight on the distances in `links`."""
    target_distances, weights = pdist(vectors) ** 2 / 2, np.ones((len(vectors), len(vectors)))  # Cosine distances.
    weights[np.arange(len(links))[:, None], links] = _LINK_WEIGHT
    weights = squareform(weights, checks=False)
    target_distances *= np.where(weights > 1, 0.4, 1)  # In many dimensions even neighbours are far apart.

    def compute_stress(flat: np.ndarray) -> tuple[float, np.ndarray]:
        points = flat.reshape(-1, 2)
        distances = pdist(points) + 1e-9
        errors = distances - np.maximum(target_distances, 0.08)
        coefficients = squareform(weights * errors / distances)
        return float(weights @ errors**2), 2 * (coefficients.sum(1)[:, None] * points - coefficients @ points).ravel()

    left, singular_values, _ = np.linalg.svd(vectors - vectors.mean(0), full_matrices=False)
    initial_points = left[:, :2] * singular_values[:2] + np.random.default_rng(0).normal(0, 0.01, (len(vectors), 2))
    return minimize(compute_stress, initial_points.ravel(), jac=True, method="L-BFGS-B").x.reshape(-1, 2)
