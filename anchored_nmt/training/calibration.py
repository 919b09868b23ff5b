"""Unsupervised calibration of the pointer's insertion bias, to match real text's fraction of function words."""

import numpy as np

from anchored_nmt.codec.codec import Codec
from anchored_nmt.engines.pointer import PointerEngine
from anchored_nmt.pipeline import Pipeline
from anchored_nmt.smt.clause_decoder import Tensors
from anchored_nmt.smt.pointer.decoder import FILLER_SHIFTS
from anchored_nmt.training.prepared_data import PreparedData

_CANDIDATE_SHIFTS = -1.7, 0.8, 3.3
_SENTENCE_COUNT = 120
_MIN_FUNCTION_WORDS = 8  # With fewer function words, their fraction depends mostly on the topic.
_SHIFT_SCALE = 0.6  # Below 1, because an inserted word is more often wrong than a translated one.


def calibrate_pointer(data: PreparedData, pointer: Tensors) -> dict[str, np.ndarray]:
    codec, shifts = data.codec, []
    assert codec.smt_model
    for source, target in data.languages, data.languages[::-1]:
        if len(codec.smt_model.function_words[data.languages.index(target)]) < _MIN_FUNCTION_WORDS:
            shifts.append(0.0)
            continue
        lines = data.read_text("held", source)[:_SENTENCE_COUNT]
        translate = Pipeline(codec, source).translate_with
        candidates = ({**pointer, FILLER_SHIFTS: np.full(2, shift)} for shift in _CANDIDATE_SHIFTS)
        fractions = [
            _measure_function_fraction(codec, translate(PointerEngine(codec, source, tensors), lines), target)
            for tensors in candidates
        ]
        expected = _measure_function_fraction(codec, data.read_text("held", target), target)
        shifts.append(
            _SHIFT_SCALE * np.interp(expected, fractions, _CANDIDATE_SHIFTS) if (np.diff(fractions) > 0).all() else 0
        )
    return {**pointer, FILLER_SHIFTS: np.array(shifts, np.float32).round(2)}


def _measure_function_fraction(codec: Codec, lines: list[str], language: str) -> float:
    assert codec.smt_model
    encoder = codec.get_encoder(language, for_smt=True)
    function_ids = encoder.table.encode_words(codec.smt_model.function_words[codec.pair.codes.index(language)])
    tokens = encoder.tokenise_truecased(lines).tokens
    return float(np.isin(tokens, function_ids).sum() / max(1, len(tokens)))
