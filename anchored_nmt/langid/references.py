"""Language identification by character n-gram overlap with the references. It needs no pretrained model."""

from collections.abc import Sequence

import numpy as np

from anchored_nmt.arrays.ngrams import encode_characters, hash_ngrams
from anchored_nmt.arrays.ragged import split_into_blocks

_MAX_ORDER = 5
_MAX_TRAINING_LINES = 4_000  # Lines.
_BLOCK_CHARACTERS = 50_000


class ReferenceLanguageScorer:
    """Two folds keep a line from matching its own reference: odd lines use even references, and vice versa."""

    def __init__(self, references: Sequence[str]) -> None:
        halves = references[:_MAX_TRAINING_LINES:2], references[1:_MAX_TRAINING_LINES:2]
        self._reference_ngrams = [
            [np.sort(ngrams) for ngrams in hash_ngrams(encode_characters(half), _MAX_ORDER)] for half in halves
        ]

    def __call__(self, lines: Sequence[str]) -> np.ndarray:
        """Return each line's mean, over its characters, of the length of the longest known n-gram that ends there."""
        result = np.zeros(len(lines))
        lengths = np.fromiter(map(len, lines), np.int64)
        for start, reference_ngrams in enumerate(self._reference_ngrams[::-1]):
            for block in split_into_blocks(lengths[start::2], _BLOCK_CHARACTERS):
                rows = encode_characters([lines[index] for index in start + 2 * block])
                match_lengths = sum(map(_is_in_sorted, hash_ngrams(rows, _MAX_ORDER), reference_ngrams))
                result[start + 2 * block] = np.bincount(rows.row_of_token, match_lengths, len(rows))
        return result / np.maximum(lengths, 1)


def _is_in_sorted(ngrams: np.ndarray, sorted_ngrams: np.ndarray) -> np.ndarray:
    """Like `np.isin` for a sorted second argument. Searching for keys in order is cache-friendly."""
    distinct, inverse = np.unique(ngrams, return_inverse=True)
    return (sorted_ngrams.searchsorted(distinct, "right") > sorted_ngrams.searchsorted(distinct))[inverse]
