"""Decode spectrograms to units, with the teacher's beam search or the student's mask-predict."""

from collections.abc import Sequence

import numpy as np
import torch

from anchored_nmt.arrays.ragged import RaggedArray, map_batches
from anchored_nmt.codec.vocabulary import EOS
from anchored_nmt.decoding.beam import beam_search
from anchored_nmt.decoding.candidates import select_best_candidates
from anchored_nmt.model.packed import to_device
from anchored_nmt.speech.direct.config import STUDENT_BEAM, TEACHER_BEAM, DecodingConfig
from anchored_nmt.speech.direct.network import (
    FIRST_UNIT,
    LANGUAGE_INDICES,
    MAX_SLOTS,
    TARGET,
    SpeechBatch,
    Teacher,
    UnitStudent,
    standardise_spectrogram,
)
from anchored_nmt.speech.direct.units import collapse_repeats
from anchored_nmt.student.search import EncodedSource, build_length_beam, build_output_without_eos, fill_slots

_BATCH_FRAMES = 40_000  # Over all hypotheses.
_MAX_UNITS_PER_FRAME, _EXTRA_UNITS = 4, 50  # Per encoder frame, and per output: together they limit its length.
_LENGTH_STEP = 0.04  # The spacing of the student's length candidates, as a fraction of the predicted length.


@torch.inference_mode()
def translate_to_units(
    network: Teacher, spectrograms: Sequence[np.ndarray], decoding: DecodingConfig, rescorer: Teacher | None = None
) -> RaggedArray:
    """Return collapsed zero-based units. `rescorer` selects among a student's length candidates."""
    beam = decoding.beam or (STUDENT_BEAM if isinstance(network, UnitStudent) else TEACHER_BEAM)

    def translate_batch(rows: np.ndarray) -> RaggedArray:
        speech = SpeechBatch([standardise_spectrogram(spectrograms[row]) for row in rows], network.embedding)
        limits = np.minimum(_MAX_UNITS_PER_FRAME * speech.layout.lengths + _EXTRA_UNITS, MAX_SLOTS)
        if isinstance(network, UnitStudent):
            return _run_mask_predict(network, speech, limits, beam, decoding.iterations, rescorer)
        device_limits = to_device(limits, network.embedding.device)
        hypotheses = (
            beam_search(network, speech, LANGUAGE_INDICES, device_limits, int(limits.max()) + 1, beam).cpu().numpy()
        )
        return collapse_repeats(RaggedArray(hypotheses[hypotheses != EOS], (hypotheses != EOS).sum(1)))[0]

    tokens = map_batches(translate_batch, np.array(list(map(len, spectrograms))), _BATCH_FRAMES // beam)
    return RaggedArray(tokens.tokens - FIRST_UNIT, tokens.lengths)


def _run_mask_predict(
    student: UnitStudent, speech: SpeechBatch, limits: np.ndarray, beam: int, iterations: int, rescorer: Teacher | None
) -> RaggedArray:
    source = student.encode_speech(speech)
    predicted_lengths = student.predict_lengths(source.states, speech).cpu().numpy()
    lengths = build_length_beam(
        predicted_lengths, limits, beam, np.ceil(_LENGTH_STEP * predicted_lengths).astype(np.int64).clip(1)
    )
    output = build_output_without_eos(student, TARGET)
    candidates, scores = fill_slots(student, output, source.repeat_rows(beam), TARGET, lengths, iterations)
    distinct = {(index // beam, *units) for index, units in enumerate(candidates)}
    if rescorer and len(distinct) > speech.row_count:  # Two lengths often give the same units.
        scores = _compute_mean_log_probabilities(rescorer, rescorer.encode_speech(speech).repeat_rows(beam), candidates)
    return select_best_candidates(speech.layout, candidates, scores.reshape(-1, beam), None)


def _compute_mean_log_probabilities(teacher: Teacher, source: EncodedSource, candidates: RaggedArray) -> np.ndarray:
    output, expected = teacher.build_projection(TARGET), candidates.append_token(EOS)
    columns = torch.searchsorted(output.ids, to_device(expected.tokens, output.ids.device))
    values = (
        output.compute_logits(teacher.compute_decoder_states(candidates, source))
        .log_softmax(1)
        .gather(1, columns[:, None])
    )
    return np.add.reduceat(values[:, 0].cpu().numpy(), expected.starts) / expected.lengths
