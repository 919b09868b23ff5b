"""The teacher's loss and the student's. Each is summed over the batch's units."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.codec.vocabulary import EOS, MASK
from anchored_nmt.model.packed import Packed, to_device
from anchored_nmt.speech.direct.config import LossConfig
from anchored_nmt.speech.direct.fitting import compute_ctc_loss
from anchored_nmt.speech.direct.network import (
    FIRST_UNIT,
    MAX_SLOTS,
    TARGET,
    UNITS_PER_FRAME,
    SpeechBatch,
    Teacher,
    UnitStudent,
    standardise_spectrogram,
)
from anchored_nmt.student.search import EncodedSource, find_lowest
from anchored_nmt.training.losses import compute_cross_entropy

_MASKED_LOGIT = -100  # A logit. With -inf, CTC's gradient is NaN.
_LOGIT_SCALE = 20


@dataclass(frozen=True)
class Batch:
    spectrograms: list[np.ndarray]
    letters: RaggedArray  # Of the sources' transcripts, counted from 1. A row is empty where there is no transcript.
    units: RaggedArray  # Counted from 0.
    random: np.random.Generator

    @property
    def size(self) -> int:
        return len(self.units.tokens)


def compute_batch_loss(network: Teacher, batch: Batch, config: LossConfig) -> Tensor:
    speech = SpeechBatch(
        [_augment_spectrogram(spectrogram, batch.random, config) for spectrogram in batch.spectrograms],
        network.embedding,
    )
    layers = network.compute_layer_states(speech)
    source = EncodedSource(speech.layout, speech, layers[-1])
    loss = _compute_auxiliary_loss(network, speech, layers, batch, config)
    if isinstance(network, UnitStudent):
        return loss + _compute_masked_loss(network, source, batch, config)
    return loss + _compute_next_unit_loss(network, source, batch, config)


def _augment_spectrogram(spectrogram: np.ndarray, random: np.random.Generator, config: LossConfig) -> np.ndarray:
    """Apply speed perturbation and SpecAugment masks (Park et al. 2019)."""
    speed = random.uniform(1 - config.max_speed_change, 1 + config.max_speed_change)
    frames = standardise_spectrogram(spectrogram)[
        np.arange(random.integers(4), len(spectrogram) - 1, speed).astype(np.int64)
    ]
    for axis in [frames, frames.T] * config.mask_count:
        start = random.integers(len(axis))
        axis[start : start + random.integers(config.max_mask_width)] = 0
    return frames


def _compute_auxiliary_loss(
    network: Teacher, speech: SpeechBatch, layers: list[Tensor], batch: Batch, config: LossConfig
) -> Tensor:
    """CTC losses train the encoder long before the decoder's attention has learned to align."""
    lengths, transcribed = speech.layout.lengths, batch.letters.lengths > 0
    letters = speech.pad(network.to_letters(layers[len(layers) // 2]), 1, 1)[0, :, 0]
    letters = letters[to_device(np.flatnonzero(transcribed), letters.device)]
    loss = letters.sum() * 0  # Every parameter gets a gradient, as ranks must agree on which have one.
    if transcribed.any():
        loss = config.transcript_weight * compute_ctc_loss(letters, lengths[transcribed], batch.letters[transcribed])
    units = speech.pad(network.to_units(layers[-1]), 1, 1).view(speech.row_count, speech.length * UNITS_PER_FRAME, -1)
    labels = RaggedArray(batch.units.tokens + 1, batch.units.lengths)
    return loss + config.unit_weight * compute_ctc_loss(units, lengths * UNITS_PER_FRAME, labels)


def _compute_next_unit_loss(network: Teacher, source: EncodedSource, batch: Batch, config: LossConfig) -> Tensor:
    tokens, lengths = batch.units.tokens + FIRST_UNIT, batch.units.lengths
    inputs = np.where(batch.random.random(len(tokens)) < config.unit_mask_probability, MASK, tokens)
    expected = to_device(RaggedArray(tokens, lengths).append_token(EOS).tokens, network.embedding.device)
    return compute_cross_entropy(
        network.compute_decoder_states(RaggedArray(inputs, lengths), source),
        network.build_projection(TARGET),
        expected,
        config.smoothing,
    )


def _compute_masked_loss(network: UnitStudent, source: EncodedSource, batch: Batch, config: LossConfig) -> Tensor:
    """Two passes of mask-predict. The second is given the correct labels of the first's most confident slots.

    Each pass's loss sums over every filling of its masked slots that collapses to the target units. As in the
    Imputer (Chan et al. 2020), that is CTC with the other slots fixed. Here it has no blank.
    """
    units, random, device = batch.units, batch.random, network.embedding.device
    labels, expected_lengths = RaggedArray(units.tokens + 1, units.lengths), units.lengths * config.slots_per_unit
    counts = (
        np.rint(expected_lengths * random.uniform(0.95, 1.05, len(units)))
        .astype(np.int64)
        .clip(units.lengths, MAX_SLOTS)
    )
    hypotheses = RaggedArray(np.full(counts.sum(), MASK), counts)
    packed = Packed(slots := hypotheses.prepend_token(EOS), network.embedding)
    layout = F.pad(
        network.compute_slot_inputs(slots, source.states, source.rows),
        (0, 0, 0, len(packed.tokens) - packed.token_count),
    )

    def predict_slots(slot_labels: np.ndarray) -> Tensor:
        """[rows, slots, labels], given each slot's label, or 0 where it is masked."""
        tokens = (
            RaggedArray(np.where(slot_labels, slot_labels - 1 + FIRST_UNIT, MASK), counts).prepend_token(EOS).tokens
        )
        fixed = RaggedArray(slot_labels, counts).append_token(0).tokens  # The state at a slot predicts the next.
        tokens, fixed = to_device(np.stack([np.resize(array, len(layout)) for array in (tokens, fixed)]), device)
        states = network.decode(network.embed_tokens(tokens)[0] + layout, packed, TARGET, source.states, source.packed)
        logits = (
            network.build_projection(TARGET).compute_logits(states).float()
        )  # Column 0, the end token's, is CTC's blank.
        columns = torch.arange(logits.size(1), device=device)
        forbidden = ((fixed[:, None] > 0) & (columns != fixed[:, None])) | (columns == 0)
        return packed.pad(logits.masked_fill(forbidden, _MASKED_LOGIT), 1, 1)[0, :, 0]

    first_pass_logits = predict_slots(np.zeros_like(hypotheses.tokens))
    indices = hypotheses.row_of_token, hypotheses.positions
    slot_labels, confidence = (
        tensor.cpu().numpy()[indices] for tensor in _find_best_alignment(first_pass_logits.detach(), counts, labels)
    )
    slot_labels[find_lowest(confidence, hypotheses, 1 + (random.random(len(units)) * counts).astype(np.int64))] = 0
    errors = network.predict_lengths(source.states, source.packed) - to_device(
        expected_lengths.astype(np.float32), device
    )
    loss = compute_ctc_loss(first_pass_logits, counts, labels) + compute_ctc_loss(
        predict_slots(slot_labels), counts, labels
    )
    return loss + config.length_weight * errors.square().add(1).sqrt().sub(1).sum()


def _find_best_alignment(logits: Tensor, counts: np.ndarray, labels: RaggedArray) -> tuple[Tensor, Tensor]:
    """Return each slot's label in the Viterbi alignment, and that label's probability: both are [rows, slots].

    The CTC gradient is the softmax minus the label posterior, which scaled logits concentrate on the best path.
    """
    scaled = (_LOGIT_SCALE * logits).requires_grad_()
    (gradient,) = torch.autograd.grad(compute_ctc_loss(scaled, counts, labels), scaled)
    best = (scaled.detach().softmax(2) - gradient).argmax(2)
    return best, logits.softmax(2).gather(2, best[:, :, None])[:, :, 0]
