"""Speech to units: k-means on a self-supervised encoder, then fine-tuning with bilateral perturbation."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import parametrize
from transformers import AutoConfig, AutoModel
from transformers import logging as transformers_logging

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.errors import AnchoredError
from anchored_nmt.model.devices import has_fast_bf16
from anchored_nmt.model.hub import clamp_hub_timeouts
from anchored_nmt.model.packed import to_device
from anchored_nmt.speech.direct.config import UnitConfig
from anchored_nmt.speech.direct.fitting import (
    compute_ctc_loss,
    enable_autocast,
    load_weights,
    run_training_loop,
    save_weights,
)
from anchored_nmt.speech.direct.perturbation import compute_median_pitch, normalise_style, perturb_speech
from anchored_nmt.speech.direct.recordings import Recording
from anchored_nmt.speech.direct.spectrogram import HOP
from anchored_nmt.speech.direct.units import collapse_repeats
from anchored_nmt.vectors.clustering import compute_centroids
from anchored_nmt.vectors.scaling import normalize_rows

logger = logging.getLogger(__name__)

_STRIDE, _RECEPTIVE_FIELD = 2 * HOP, 400  # In samples, for one encoder frame.
_FRAME_MULTIPLE = 16  # Inputs are padded to a multiple of this, since each new shape is compiled.
_TUNED_LAYERS = 2
_LOGIT_SCALE = 20  # Scales cosine similarities to logits.
_BATCH_SIZE, _PERTURBATIONS = 6, 3  # Recordings per update, and uses of each recording.
_LR = 2e-4
_FRAMES_PER_CLUSTER, _PITCH_SAMPLE_SIZE = 256, 100


class UnitExtractor(nn.Module):
    """At first a frame's unit is its nearest centroid. The centroids are then the output layer that CTC trains."""

    mean: Tensor

    def __init__(self, config: UnitConfig, device: torch.device) -> None:
        super().__init__()
        self.encoder = _load_encoder(config, device)
        width = self.encoder.config.hidden_size
        self.register_buffer("mean", torch.zeros(width))
        self.centroids = nn.Parameter(torch.zeros(1 + config.clusters, width))  # The first is CTC's blank.
        self.to(device).eval()

    @classmethod
    def load(cls, path: Path, config: UnitConfig, device: torch.device) -> "UnitExtractor":
        extractor = cls(config, device)
        extractor.load_state_dict(load_weights(path)[0], strict=False)
        return extractor

    def save(self, path: Path) -> None:
        """Save only the tensors that differ from the pretrained encoder."""
        tuned = {name: parameter for name, parameter in self.named_parameters() if parameter.requires_grad}
        save_weights(path, {"mean": self.mean, **tuned}, {})

    def compute_states(self, samples: np.ndarray) -> Tensor:
        """Return [frames, width]. Recordings are not batched, since most encoders normalise over padding too."""
        frame_count = max(1, len(samples) // _STRIDE)
        padded_length = -(-frame_count // _FRAME_MULTIPLE) * _FRAME_MULTIPLE * _STRIDE + _RECEPTIVE_FIELD
        normalised_samples = np.pad(
            (samples - samples.mean()) / (samples.std() + 1e-7), (0, padded_length - len(samples))
        )
        with enable_autocast(self.mean.device):
            return (
                self.encoder(to_device(normalised_samples[None], self.mean.device))
                .last_hidden_state[0, :frame_count]
                .float()
            )

    def compute_logits(self, states: Tensor) -> Tensor:
        return _LOGIT_SCALE * F.normalize(states - self.mean) @ self.centroids.t()

    @torch.no_grad()
    def label_frames(self, samples: np.ndarray) -> np.ndarray:
        """Return a zero-based unit for every 20 ms. A blank repeats the preceding unit."""
        logits = self.compute_logits(self.compute_states(samples)).cpu().numpy()
        last_non_blank = np.maximum.accumulate(np.arange(len(logits)) * (logits.argmax(1) > 0))
        return logits[last_non_blank, 1:].argmax(1)


def train_extractor(recordings: Sequence[Recording], config: UnitConfig, device: torch.device) -> UnitExtractor:
    random, extractor = np.random.default_rng(config.seed), UnitExtractor(config, device)
    sample_size = max(config.updates * _BATCH_SIZE // _PERTURBATIONS, 3 * config.clusters)
    sample = [recordings[index] for index in random.permutation(len(recordings))[:sample_size]]
    logger.info("Finding %d units in %s recordings.", config.clusters, f"{len(sample):,}")
    targets = _build_pseudo_labels(extractor, sample, config, random)
    order = iter(np.resize(random.permutation(len(sample)), config.updates * _BATCH_SIZE).reshape(-1, _BATCH_SIZE))

    def compute_loss() -> Tensor:
        rows = next(order)
        waveforms = [sample[row].read_samples() for row in rows]
        waveforms = [perturb_speech(waveform, random) for waveform in waveforms] if config.perturbs else waveforms
        logits = [extractor.compute_logits(extractor.compute_states(waveform)) for waveform in waveforms]
        padded, expected = nn.utils.rnn.pad_sequence(logits, batch_first=True), targets[rows]
        return compute_ctc_loss(padded, np.array(list(map(len, logits))), expected) / len(expected.tokens)

    tuned = [parameter for parameter in extractor.parameters() if parameter.requires_grad]
    run_training_loop("units", torch.optim.Adam(tuned, _LR, fused=True), config.updates, compute_loss)
    return extractor


@torch.no_grad()
def _build_pseudo_labels(
    extractor: UnitExtractor, sample: Sequence[Recording], config: UnitConfig, random: np.random.Generator
) -> RaggedArray:
    """Fit the centroids, and return each style-normalised recording's units, collapsed and counted from 1."""
    pitch = float(
        np.ma.masked_invalid(
            [compute_median_pitch(recording.read_samples()) for recording in sample[:_PITCH_SAMPLE_SIZE]]
        ).mean()
    )
    waveforms = (
        normalise_style(recording.read_samples(), pitch, random) if config.perturbs else recording.read_samples()
        for recording in sample
    )
    states, clustered, frame_count = map(extractor.compute_states, waveforms), [], 0
    while frame_count < _FRAMES_PER_CLUSTER * config.clusters and (next_states := next(states, None)) is not None:
        clustered.append(next_states)
        frame_count += len(next_states)
    if frame_count < config.clusters:
        raise AnchoredError(f"{sample[0].path.parent}: too little speech for {config.clusters} units; give more")
    points = torch.cat(clustered).cpu().numpy()
    extractor.mean.copy_(torch.from_numpy(mean := points.mean(0)))
    centroids = compute_centroids(normalize_rows(points - mean), config.clusters, config.seed)
    extractor.centroids[1:].copy_(torch.from_numpy(centroids))
    units = (
        extractor.compute_logits(frame_states)[:, 1:].argmax(1).cpu().tolist()
        for part in (clustered, states)
        for frame_states in part
    )
    labels = collapse_repeats(RaggedArray.from_lists(list(units)))[0]
    return RaggedArray(labels.tokens + 1, labels.lengths)


def _load_encoder(config: UnitConfig, device: torch.device) -> Any:
    """Load the encoder up to `config.layer`, with only the top _TUNED_LAYERS trainable."""
    name = config.encoder
    transformers_logging.set_verbosity_error()  # It would list the weights of the layers that are left out.
    transformers_logging.disable_progress_bar()
    clamp_hub_timeouts()
    try:
        encoder_config = AutoConfig.from_pretrained(name)
        if getattr(encoder_config, "inputs_to_logits_ratio", None) != _STRIDE or getattr(
            encoder_config, "add_adapter", False
        ):
            raise AnchoredError(f"--encoder {name}: not a speech encoder like HuBERT or wav2vec 2.0; give one of those")
        if config.layer > encoder_config.num_hidden_layers:
            raise AnchoredError(f"--layer {config.layer}: {name} has only {encoder_config.num_hidden_layers} layers")
        encoder = AutoModel.from_pretrained(name, num_hidden_layers=config.layer, dtype=torch.float32)
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise AnchoredError(f"--encoder {name}: no such encoder on the hub or in a directory ({cause})") from error
    for module in list(encoder.modules()):
        if parametrize.is_parametrized(module, "weight"):  # The weight would be recomputed for each recording.
            parametrize.remove_parametrizations(module, "weight")
    encoder.requires_grad_(False).encoder.layers[-_TUNED_LAYERS:].requires_grad_()
    for module in encoder.modules() if has_fast_bf16(device) else ():
        if isinstance(module, nn.Linear | nn.Conv1d) and not module.weight.requires_grad:
            module.bfloat16()  # Autocast would convert it for each recording.
    return encoder
