"""A buffer of audio awaiting recognition, with Silero voice activity detection."""

from itertools import pairwise

import numpy as np
from faster_whisper.vad import get_vad_model

from anchored_nmt.speech.audio import SAMPLE_RATE, concatenate_samples

Span = tuple[float, float]  # In seconds from the recording's start.

MARGIN = 0.25  # Seconds kept on each side of speech, for the soft sounds that the detector misses.
_FRAME_SIZE, _OVERLAP = 512, 64  # In samples: the detector's frame, and its context from the previous frame.
_FRAME_SECONDS = _FRAME_SIZE / SAMPLE_RATE
_ONSET, _OFFSET = 0.5, 0.3  # Hysteresis: a span must reach the first probability and stay above the second.
_MIN_PAUSE_SECONDS, _MIN_SPEECH_SECONDS = 0.2, 0.09
_PEAK_DECAY = 0.5 ** (_FRAME_SECONDS / 2)  # The tracked peak halves every two seconds.
_MIN_PEAK = 1e-3  # Limits the gain.


def clip_spans(spans: list[Span], start: float, end: float) -> list[Span]:
    return [(max(first, start), min(last, end)) for first, last in spans if first < end and last > start]


class AudioBuffer:
    def __init__(self) -> None:
        self._samples, self._speech_probabilities, self._first_frame = (
            concatenate_samples([]),
            concatenate_samples([]),
            0,
        )
        self._state = {name: np.zeros((1, 1, 128), np.float32) for name in "hc"}
        self._overlap, self._peak = np.zeros(_OVERLAP, np.float32), _MIN_PEAK

    @property
    def start(self) -> float:
        return self._first_frame * _FRAME_SECONDS

    @property
    def end(self) -> float:
        return self.start + len(self._samples) / SAMPLE_RATE

    def add(self, samples: np.ndarray) -> None:
        self._samples = concatenate_samples([self._samples, samples])
        new_samples = self._samples[
            len(self._speech_probabilities) * _FRAME_SIZE : len(self._samples) // _FRAME_SIZE * _FRAME_SIZE
        ]
        if len(new_samples):
            amplified = concatenate_samples(
                [self._overlap, *map(self._apply_gain, new_samples.reshape(-1, _FRAME_SIZE))]
            )
            windows = np.lib.stride_tricks.sliding_window_view(amplified, _OVERLAP + _FRAME_SIZE)[::_FRAME_SIZE].copy()
            probabilities, *state = get_vad_model().session.run(None, {"input": windows, **self._state})
            self._speech_probabilities, self._overlap = (
                concatenate_samples([self._speech_probabilities, probabilities.ravel()]),
                amplified[-_OVERLAP:],
            )
            self._state = dict(zip(self._state, state, strict=True))

    def drop_until(self, until: float) -> None:
        count = min(self._get_frame_index(until), len(self._speech_probabilities))
        self._samples, self._speech_probabilities = (
            self._samples[count * _FRAME_SIZE :],
            self._speech_probabilities[count:],
        )
        self._first_frame += count

    def find_speech(self, since: float = 0, until: float = np.inf) -> list[Span]:
        """Return the speech spans from `since` to `until`, in order."""
        edges = np.flatnonzero(np.diff(np.r_[False, self._speech_probabilities > _OFFSET, False])).reshape(-1, 2)
        spans: list[Span] = []
        for first, last in edges.tolist():
            if self._speech_probabilities[first:last].max() > _ONSET:
                start, end = self.start + first * _FRAME_SECONDS, self.start + last * _FRAME_SECONDS
                spans.append((spans.pop()[0] if spans and start - spans[-1][1] < _MIN_PAUSE_SECONDS else start, end))
        return clip_spans([(start, end) for start, end in spans if end - start > _MIN_SPEECH_SECONDS], since, until)

    def find_first_pause(self, seconds: float) -> float | None:
        """Return a time just inside the first pause that follows speech and lasts at least `seconds`."""
        spans = pairwise([*self.find_speech(), (self.end, self.end)])
        return next((end + MARGIN for (_, end), (after, _) in spans if after - end >= seconds), None)

    def drop_silence(self) -> bool:
        """Drop leading silence, and return whether the buffer contains speech."""
        spans = self.find_speech()
        self.drop_until(spans[0][0] - MARGIN if spans else self.end - 2 * MARGIN)
        return bool(spans)

    def get_samples(self, start: float, end: float) -> np.ndarray:
        """Return peak-normalised samples, since a recogniser treats faint speech as silence."""
        part = self._samples[
            max(0, round((start - self.start) * SAMPLE_RATE)) : round((end - self.start) * SAMPLE_RATE)
        ]
        part = part - part.mean()
        return part / max(np.abs(part).max(), _MIN_PEAK)

    def find_cut_point(self, start: float, end: float) -> float:
        """Return the middle of the longest pause from `start` to `end`, or else the time of lowest energy."""
        pauses = [(after - before, (before + after) / 2) for (_, before), (after, _) in pairwise(self.find_speech())]
        if inside := [pause for pause in pauses if start < pause[1] < end]:
            return self.start + self._get_frame_index(max(inside)[1]) * _FRAME_SECONDS
        first, last = self._get_frame_index(start), min(self._get_frame_index(end), len(self._speech_probabilities))
        energies = self._samples[first * _FRAME_SIZE : last * _FRAME_SIZE].reshape(-1, _FRAME_SIZE).var(1)
        return self.start + (first + 2 + int(np.convolve(energies, np.ones(4), "valid").argmin())) * _FRAME_SECONDS

    def _get_frame_index(self, time: float) -> int:
        return max(0, round(time / _FRAME_SECONDS) - self._first_frame)

    def _apply_gain(self, frame: np.ndarray) -> np.ndarray:
        """Apply causal automatic gain control."""
        self._peak = max(self._peak * _PEAK_DECAY, float(np.ptp(frame)), _MIN_PEAK)
        return (frame - frame.mean()) / self._peak
