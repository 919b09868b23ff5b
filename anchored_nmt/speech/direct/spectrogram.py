"""Compute, store and invert log-mel spectrograms, with a frame every 10 ms."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.speech.audio import SAMPLE_RATE
from anchored_nmt.storage.corpus import Corpus

BANDS, HOP = 80, 160
_WINDOW = 512
_TARGET_RMS = 0.05  # Every recording is scaled to this root mean square.
_MIN_MAGNITUDE = 1e-3
_GRIFFIN_LIM_ITERATIONS, _MOMENTUM = 32, 0.99


def normalise_loudness(samples: np.ndarray) -> np.ndarray:
    return (samples * (_TARGET_RMS / max(float(samples.std()), 1e-8))).astype(np.float32)


def compute_log_mel(samples: np.ndarray) -> np.ndarray:
    """[frames, BANDS]"""
    magnitudes = _compute_stft(torch.from_numpy(normalise_loudness(samples))).abs()
    return (magnitudes.t() @ _build_mel_filters().t()).clamp_min(_MIN_MAGNITUDE).log().numpy()


def run_griffin_lim(spectrogram: np.ndarray) -> np.ndarray:
    """Samples with about this log-mel spectrogram, by the fast Griffin-Lim algorithm (Perraudin et al. 2013)."""
    magnitudes = (_build_inverse_mel_filters() @ torch.from_numpy(spectrogram).exp().t()).clamp_min(0)
    angles = 2 * torch.pi * torch.rand(magnitudes.shape, generator=torch.Generator().manual_seed(0))
    estimate = previous = torch.polar(magnitudes, angles)
    for _ in range(_GRIFFIN_LIM_ITERATIONS):
        consistent = _compute_stft(_invert_stft(estimate))
        estimate, previous = magnitudes * (consistent + _MOMENTUM * (consistent - previous)).sgn(), consistent
    return _invert_stft(estimate).numpy()


def _compute_stft(samples: Tensor) -> Tensor:
    return torch.stft(
        samples, _WINDOW, HOP, window=torch.hann_window(_WINDOW), pad_mode="constant", return_complex=True
    )


def _invert_stft(spectrum: Tensor) -> Tensor:
    return torch.istft(spectrum, _WINDOW, HOP, window=torch.hann_window(_WINDOW))


@cache
def _build_mel_filters() -> Tensor:
    """[BANDS, frequencies]: triangles that are evenly spaced on the mel scale."""
    mels = np.log1p(np.fft.rfftfreq(_WINDOW, 1 / SAMPLE_RATE) / 700)
    edges = np.linspace(0, mels[-1], BANDS + 2)
    return torch.from_numpy(np.stack([np.interp(mels, edges[n : n + 3], [0, 1, 0]) for n in range(BANDS)])).float()


@cache
def _build_inverse_mel_filters() -> Tensor:
    return torch.linalg.pinv(
        _build_mel_filters(), rtol=1e-2
    )  # The lowest bands are narrower than the STFT can tell apart.


class SpectrogramStore:
    """On disk, as a corpus whose 16-bit tokens are half-precision numbers."""

    def __init__(self, directory: Path) -> None:
        self._corpus = Corpus(directory, "spectrograms", 2**16)

    def append(self, spectrogram: np.ndarray) -> None:
        self._corpus.append(
            RaggedArray(spectrogram.astype(np.float16).view(np.uint16).ravel(), np.array([spectrogram.size]))
        )

    def __getitem__(self, rows: np.ndarray) -> list[np.ndarray]:
        stored = self._corpus[rows]
        frames = stored.tokens.astype(np.uint16).view(np.float16).astype(np.float32).reshape(-1, BANDS)
        return np.split(frames, stored.starts[1:] // BANDS)
