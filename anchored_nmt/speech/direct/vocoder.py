"""Units to speech: a duration for each unit, then a spectrogram, and Griffin-Lim."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from anchored_nmt.arrays.ragged import RaggedArray, expand_spans
from anchored_nmt.model.config import NetworkConfig
from anchored_nmt.model.layers import FeedForward
from anchored_nmt.model.packed import Packed, to_device
from anchored_nmt.speech.direct.config import SIZES, UnitConfig
from anchored_nmt.speech.direct.conformer import Convolution
from anchored_nmt.speech.direct.fitting import enable_autocast, load_weights, run_training_loop, save_weights
from anchored_nmt.speech.direct.spectrogram import BANDS, SpectrogramStore, run_griffin_lim
from anchored_nmt.speech.direct.units import collapse_repeats
from anchored_nmt.storage.corpus import Corpus
from anchored_nmt.storage.schema import deserialize, serialize
from anchored_nmt.training.muon import Muon

_UNIT_LAYERS, _FRAME_LAYERS, _KERNEL = 2, 3, 7
_MAX_UNIT_FRAMES = 25  # In frames of 20 ms.
_BATCH_SIZE = 12


class _Layers(nn.Module):
    def __init__(self, config: NetworkConfig, count: int) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(Convolution(config, _KERNEL) for _ in range(count))
        self.feed_forwards = nn.ModuleList(FeedForward(config) for _ in range(count))
        self.norm = nn.LayerNorm(config.width)

    def forward(self, x: Tensor, batch: Packed) -> Tensor:
        for convolution, feed_forward in zip(self.convolutions, self.feed_forwards, strict=True):
            x = x + convolution(x, batch)
            x = x + feed_forward(x)
        return self.norm(x)


class Vocoder(nn.Module):
    def __init__(self, config: NetworkConfig, clusters: int) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.embedding = nn.Parameter(torch.randn(clusters, width))
        self.unit_layers, self.frame_layers = _Layers(config, _UNIT_LAYERS), _Layers(config, _FRAME_LAYERS)
        self.duration = nn.Parameter(torch.zeros(width))
        self.elapsed = nn.Parameter(torch.zeros(_MAX_UNIT_FRAMES, width))  # Indexed by a frame's position in its unit.
        self.output = nn.Linear(width, 2 * BANDS)  # A frame of units is two of the spectrogram.

    @classmethod
    def load(cls, path: Path, device: torch.device) -> "Vocoder":
        state, metadata = load_weights(path)
        vocoder = cls(deserialize(NetworkConfig, metadata["network"]), len(state["embedding"]))
        vocoder.load_state_dict(state)
        return vocoder.to(device)

    def save(self, path: Path) -> None:
        save_weights(path, self.state_dict(), {"network": serialize(self.config)})

    @torch.no_grad()
    def synthesise_speech(self, units: np.ndarray) -> np.ndarray:
        """Return the waveform for one utterance's collapsed `units`."""
        rows = RaggedArray(units, np.array([len(units)]))
        states, log_durations = self._encode_units(rows)
        # The ends are rounded, and not the durations, most of which would be rounded down to one frame.
        ends = np.rint(log_durations.exp().clamp(1, _MAX_UNIT_FRAMES).cpu().numpy().cumsum()).astype(np.int64)
        spectrogram = self._decode_spectrogram(states, rows, np.diff(ends, prepend=0)).cpu().numpy()
        return run_griffin_lim(np.pad(spectrogram, ((0, 1), (0, 0)), "edge"))

    def compute_loss(self, frames: RaggedArray, spectrograms: list[np.ndarray]) -> Tensor:
        """`frames` has a unit for every 20 ms."""
        (units, durations), device = collapse_repeats(frames), self.embedding.device
        expected = np.concatenate(
            [spectrogram[: 2 * count] for spectrogram, count in zip(spectrograms, frames.lengths, strict=True)]
        )
        states, log_durations = self._encode_units(units)
        duration_loss = F.poisson_nll_loss(
            log_durations, to_device(durations.clip(1, _MAX_UNIT_FRAMES), device), full=True
        )
        return (
            F.l1_loss(self._decode_spectrogram(states, units, durations), to_device(expected, device))
            + 0.2 * duration_loss
        )

    def _encode_units(self, units: RaggedArray) -> tuple[Tensor, Tensor]:
        """Each unit's state, and the log of its expected duration."""
        batch = Packed(units, self.embedding)
        states = self.unit_layers(self.embedding.index_select(0, batch.tokens), batch)
        return states, (states[: batch.token_count] * self.duration).sum(1)

    def _decode_spectrogram(self, states: Tensor, units: RaggedArray, durations: np.ndarray) -> Tensor:
        unit_indices = np.arange(len(durations)).repeat(durations)
        batch = Packed(RaggedArray(unit_indices, np.add.reduceat(durations, units.starts)), self.embedding)
        elapsed = np.resize(expand_spans(np.zeros_like(durations), durations), len(batch.tokens)).clip(
            0, _MAX_UNIT_FRAMES - 1
        )
        x = states.index_select(0, batch.tokens) + self.elapsed.index_select(0, to_device(elapsed, states.device))
        return self.output(self.frame_layers(x, batch))[: batch.token_count].float().view(-1, BANDS)


def train_vocoder(labels: Corpus, spectrograms: SpectrogramStore, config: UnitConfig, device: torch.device) -> Vocoder:
    size, random = SIZES[config.size], np.random.default_rng(config.seed)
    torch.manual_seed(config.seed)
    vocoder = Vocoder(size.network, config.clusters)
    mean_frame = np.concatenate(spectrograms[random.integers(len(labels), size=_BATCH_SIZE)]).mean(0)
    vocoder.output.bias.data = torch.from_numpy(np.tile(mean_frame, 2))
    vocoder.to(device)

    def compute_loss() -> Tensor:
        rows = random.integers(len(labels), size=_BATCH_SIZE)
        with enable_autocast(device):
            return vocoder.compute_loss(labels[rows], spectrograms[rows])

    matrices = [module.weight for module in vocoder.modules() if isinstance(module, nn.Linear)]
    run_training_loop(
        "vocoder", Muon(vocoder.parameters(), matrices, 2 * size.lr), config.vocoder_updates, compute_loss
    )
    return vocoder
