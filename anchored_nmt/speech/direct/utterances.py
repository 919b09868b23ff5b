"""Segment a recording of any length into utterances."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Annotated

import numpy as np

from anchored_nmt.speech.audio import SAMPLE_RATE
from anchored_nmt.speech.audio_buffer import MARGIN, AudioBuffer
from anchored_nmt.speech.direct.config import MAX_UTTERANCE_SECONDS, MIN_UTTERANCE_SECONDS
from anchored_nmt.speech.direct.recordings import trim_silence

_PAUSE_PERCENTILE = 99  # A percentile of the utterances' longest pauses.
_MARGIN_FACTOR = 1.2
_SILENCE = np.zeros(SAMPLE_RATE // 2, np.float32)


@dataclass(frozen=True)
class SegmentationConfig:
    """In seconds."""

    max_seconds: Annotated[float, "longest"] = MAX_UTTERANCE_SECONDS
    min_pause: Annotated[float, "pause"] = 0.7  # A pause of this length ends an utterance.

    @classmethod
    def from_sample(cls, sample: Iterable[np.ndarray], max_seconds: float) -> "SegmentationConfig":
        """Match the training utterances in `sample`, since a model trained on single sentences garbles two."""
        pauses = []
        for samples in sample:
            (buffer := AudioBuffer()).add(samples)
            pauses.append(
                max((after - before for (_, before), (after, _) in pairwise(buffer.find_speech())), default=0)
            )
        return cls(
            max(1, _MARGIN_FACTOR * max_seconds),
            max(MARGIN, _MARGIN_FACTOR * float(np.percentile(pauses, _PAUSE_PERCENTILE))),
        )


def map_utterances(
    convert: Callable[[np.ndarray], np.ndarray], chunks: Iterable[np.ndarray], segmentation: SegmentationConfig
) -> Iterator[np.ndarray]:
    """Yield the result of `convert` for each utterance, separated by silence."""
    for index, utterance in enumerate(split_utterances(chunks, segmentation)):
        if index:
            yield _SILENCE
        yield convert(utterance)


def split_utterances(chunks: Iterable[np.ndarray], segmentation: SegmentationConfig) -> Iterator[np.ndarray]:
    buffer, max_seconds = AudioBuffer(), segmentation.max_seconds
    for chunk in chain(chunks, [None]):
        if chunk is not None:
            buffer.add(chunk)
        while buffer.drop_silence() and (
            chunk is None or buffer.end - buffer.start > max_seconds + segmentation.min_pause + 2 * MARGIN
        ):
            spans = buffer.find_speech()
            start, end = spans[0][0], buffer.find_first_pause(segmentation.min_pause) or spans[-1][1] + MARGIN
            if end - MARGIN - start > max_seconds:
                end = buffer.find_cut_point(start + max_seconds / 5, start + max_seconds)
            if (
                len(samples := trim_silence(buffer.get_samples(start - MARGIN, end)))
                >= MIN_UTTERANCE_SECONDS * SAMPLE_RATE
            ):
                yield samples
            buffer.drop_until(end)
