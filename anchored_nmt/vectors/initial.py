"""Cross-lingual embedding initialisation for the UWET and SWET baselines."""

from collections.abc import Iterable, Sequence

import numpy as np

from anchored_nmt.vectors.mapping import centre_vectors, learn_orthogonal_map
from anchored_nmt.vectors.monolingual import TokenVectors, train_skip_gram
from anchored_nmt.vectors.scaling import normalize_rows


def build_mapped_embeddings(
    corpora: tuple[Sequence[np.ndarray], Sequence[np.ndarray]],
    vocabulary_size: int,
    width: int,
    pairs: Sequence[tuple[int, int]] | None,
    seed: int,
) -> np.ndarray:
    """Train vectors on each corpus, and map them into one space: float32 [vocabulary_size, width].

    The corpora are sentences of ids in one vocabulary. `pairs` are a dictionary's (first language's id, second's), or
    None to map without one. Rows have length one, except that an id too rare to have a vector gets zeros. An id of
    both languages gets the mean of its two vectors, weighted by its counts.
    """
    # With one seed, tokens of equal rank would be initialised identically and look like translations.
    first, second = (
        train_skip_gram(corpus, width, 2 * seed + language_index) for language_index, corpus in enumerate(corpora)
    )
    source, target = centre_vectors(first.vectors), centre_vectors(second.vectors)
    if len(source) and len(target):
        seeds = _to_row_pairs(first, second, () if pairs is None else pairs)
        shared = _to_row_pairs(first, second, ((token, token) for token in first.ids.tolist()))
        source = source @ learn_orthogonal_map(source, target, seeds=seeds, shared=shared)
    table = np.zeros((vocabulary_size, width), np.float32)
    table[first.ids] += first.counts[:, None] * source
    table[second.ids] += second.counts[:, None] * target
    return normalize_rows(table)


def _to_row_pairs(first: TokenVectors, second: TokenVectors, pairs: Iterable[tuple[int, int]]) -> np.ndarray:
    """Return the rows [n, 2] of the id `pairs` that have both vectors, sorted for determinism."""
    left, right = ({token: row for row, token in enumerate(vectors.ids.tolist())} for vectors in (first, second))
    rows = {(left[a], right[b]) for a, b in pairs if a in left and b in right}
    return np.array(sorted(rows), np.int64).reshape(-1, 2)
