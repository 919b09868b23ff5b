"""Latency metrics. A target word's delay is the amount of source read before it was written, in words or ms."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Annotated

import numpy as np

from anchored_nmt.errors import AnchoredError
from anchored_nmt.streaming.input_parser import split_stream_words


def compute_average_lagging(delays: Sequence[float], source_length: float, target_length: int) -> float:
    """Ma et al. 2019: the mean lag behind a uniform rate, up to the first word written after the whole source."""
    cutoff = next((index + 1 for index, delay in enumerate(delays) if delay >= source_length), len(delays))
    return float(np.mean(_compute_lags(delays[:cutoff], source_length / target_length)))


def compute_differentiable_average_lagging(delays: Sequence[float], source_length: float) -> float:
    """Cherry and Foster 2019: each word has a minimum writing cost, so lag never decreases."""
    return float(np.mean(np.maximum.accumulate(_compute_lags(delays, source_length / len(delays)))))


def _compute_lags(delays: Sequence[float], delay_per_word: float) -> np.ndarray:
    return np.array(delays) - delay_per_word * np.arange(len(delays))


@dataclass(frozen=True)
class Lag:
    """Means over the lines that have any output."""

    al: Annotated[float, "al"]  # The rate is computed from the hypothesis length.
    al_reference: Annotated[float, "al_reference"]  # From the reference length, as in SimulEval by default.
    dal: Annotated[float, "dal"]

    @classmethod
    def from_delays(
        cls, delays: Sequence[Sequence[float]], source_lengths: Sequence[float], references: Sequence[str]
    ) -> "Lag":
        """Each argument has one item per line."""
        line_lags = [
            (
                compute_average_lagging(line_delays, length, len(line_delays)),
                compute_average_lagging(line_delays, length, max(1, len(split_stream_words(reference)))),
                compute_differentiable_average_lagging(line_delays, length),
            )
            for line_delays, length, reference in zip(delays, source_lengths, references, strict=True)
            if line_delays
        ]
        if not line_lags:
            raise AnchoredError("the source has no words, so there is no lag to measure")
        return cls(*map(fmean, zip(*line_lags, strict=True)))
