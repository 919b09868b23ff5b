"""Bilingual lexicon induction from word vectors."""

import numpy as np

from anchored_nmt.analysis.spaces import Spaces
from anchored_nmt.lexicon.lexicon import Pair
from anchored_nmt.text.words import is_word
from anchored_nmt.vectors.csls import find_mutual_neighbours
from anchored_nmt.vectors.mapping import centre_vectors, learn_orthogonal_map


def induce(spaces: Spaces, rotate: bool = False) -> list[Pair]:
    """Return the word pairs that are mutual nearest neighbours by CSLS, most frequent first.

    With `rotate`, the source space is first mapped onto the target's, starting from the words that both have.
    """
    source, target = spaces.source, spaces.target
    if not source.words or not target.words:
        return []
    first, second = source.vectors, target.vectors
    if rotate:
        identical_rows = [
            (row, target_row)
            for row, word in enumerate(source.words)
            if (target_row := target.find_row(word)) is not None
        ]
        first, second, shared = (
            centre_vectors(first),
            centre_vectors(second),
            np.array(identical_rows, np.int64).reshape(-1, 2),
        )
        first = first @ learn_orthogonal_map(first, second, seeds=shared[:0], shared=shared)
    pairs = ((source.words[left], target.words[right]) for left, right in find_mutual_neighbours(first, second))
    return [pair for pair in pairs if all(map(is_word, pair))]
