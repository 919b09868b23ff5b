"""Sampled softmax: a batch is scored against a sample of a large vocabulary, with the log-Q correction."""

from typing import NamedTuple

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.codec.vocabulary import EOS, PLACEHOLDER_IDS
from anchored_nmt.model.packed import round_size

_MIN_SAMPLES = 1_500
_SAMPLES_PER_TOKEN = 3  # For each token of the batch.


class SampledSoftmax(NamedTuple):
    ids: np.ndarray  # The candidate tokens, in order.
    bias: np.ndarray  # The log-Q correction, which is added to their logits.


class Sampler:
    def __init__(self, counts: np.ndarray, batch_tokens: int) -> None:
        """`counts` are a language's token counts. Frequent tokens are sampled more often."""
        counts = counts.copy()
        counts[[EOS, *PLACEHOLDER_IDS]] = counts.max()
        self._ids = np.flatnonzero(counts)
        self._frequencies = counts[self._ids] / counts.sum()
        weights = np.sqrt(self._frequencies)
        self._probabilities = np.minimum(
            1, max(_MIN_SAMPLES, _SAMPLES_PER_TOKEN * batch_tokens) * weights / weights.sum()
        )

    def sample_candidates(self, target: RaggedArray, random: np.random.Generator) -> SampledSoftmax:
        """The candidates always include the tokens of `target`."""
        sampled = random.random(len(self._ids)) < self._probabilities
        sampled[np.searchsorted(self._ids, np.append(target.tokens, EOS))] = True
        count = int(sampled.sum())
        sampled[np.flatnonzero(~sampled)[: round_size(count) - count]] = True
        miss_probabilities = (1 - self._probabilities[sampled]) * np.exp(
            -len(target.tokens) * self._frequencies[sampled]
        )
        return SampledSoftmax(self._ids[sampled], -np.log1p(-miss_probabilities).astype(np.float32))
