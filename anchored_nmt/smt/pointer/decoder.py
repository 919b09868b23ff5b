"""Pointer network inference. Each step selects an option of an uncovered span, or inserts a function word.

It runs without torch, inside the phrase-based search. model/pointer.py has the same computation, for training.
"""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.arrays.word_table import VectorisedWordFunction
from anchored_nmt.smt.config import InterpolationWeights
from anchored_nmt.smt.decoder import PhraseBasedDecoder
from anchored_nmt.smt.options import Derivations, TranslationOptions
from anchored_nmt.smt.pointer.kernels import PointerInputs, run_lstm
from anchored_nmt.smt.pointer.word_features import WordFeatures, create_csr_array
from anchored_nmt.smt.weights import FeatureWeights
from anchored_nmt.smt.words import NULL_WORD

FILLER_SHIFTS = (
    "filler_shifts"  # The tensor of a calibrated network that is added to `InterpolationWeights.filler`, by language.
)
_MIN_OPTION_PROBABILITY = 0.05  # Options with a lower probability for a word are left out of the encoder's input.


@dataclass(frozen=True)
class PointerFeatures:
    """The pointer network's input for a batch of sentences. Word indices are rows of `feature_weights`."""

    feature_weights: sparse.csr_array  # [words, features]
    source: RaggedArray
    ends: np.ndarray  # [2, options]: each option's first and last word, whose mean is the option's vector.
    mixture: sparse.csr_array  # [source tokens, options]: the phrase-based model's probabilities.
    scores: np.ndarray  # [options]: the phrase-based model's scores.
    fillers: np.ndarray
    extra_words: np.ndarray  # The word indices of the caller's `extra_ids`.


class PointerVocabulary:
    """Maps a phrase-based decoder's word ids to rows of the pointer network's word features."""

    def __init__(self, word_features: WordFeatures, decoder: PhraseBasedDecoder, language_index: int) -> None:
        self._word_features, self._size, self._decoder, self._lock = (
            word_features,
            len(word_features),
            decoder,
            threading.Lock(),
        )
        self._source_rows = VectorisedWordFunction(
            decoder.words, lambda word: (word_features.find_row(word, language_index),)
        )
        self._target_rows = VectorisedWordFunction(
            decoder.words, lambda word: (word_features.find_row(word, 1 - language_index),)
        )

    def extract_features(
        self, options: TranslationOptions, scores: np.ndarray, extra_ids: np.ndarray | None = None
    ) -> PointerFeatures:
        targets, map_to_vocabulary, size = (
            options.targets,
            self._decoder.replace_unknown_ids,
            len(options.source.tokens),
        )
        end_indices = np.where(targets.lengths > 0, [targets.starts, targets.starts + targets.lengths - 1], -1)
        target_ids = np.append(
            np.append(targets.tokens, NULL_WORD)[end_indices], () if extra_ids is None else extra_ids
        )
        with self._lock:
            rows = np.append(
                self._source_rows.map_words(map_to_vocabulary(options.source.tokens)).tokens,
                self._target_rows.map_words(map_to_vocabulary(target_ids)).tokens,
            )
        distinct, words = np.unique(rows, return_inverse=True)
        source, ends, extra_words = np.split(words, [size, size + end_indices.size])
        starts, _ = options.spans
        probabilities = np.exp(scores.clip(-100, 100) / 2)[options.arcs.tokens]
        probabilities /= np.bincount(starts, probabilities)[starts]
        kept = probabilities > _MIN_OPTION_PROBABILITY
        return PointerFeatures(
            self._word_features.build_weight_matrix(distinct, self._size),
            RaggedArray(source, options.source.lengths),
            ends.reshape(2, -1),
            create_csr_array(
                probabilities[kept].astype(np.float32), starts[kept], options.arcs.tokens[kept], (size, len(targets))
            ),
            scores.astype(np.float32),
            options.fillers,
            extra_words,
        )


def load_word_features(tensors: Mapping[str, np.ndarray]) -> WordFeatures:
    return WordFeatures(tensors["word_keys"], tensors["word_parts"])


@dataclass(frozen=True)
class PointerDecoder:
    """Decodes one direction. `tensors` are named as in model/pointer.py."""

    decoder: PhraseBasedDecoder
    vocabulary: PointerVocabulary
    tensors: Mapping[str, np.ndarray]
    language_index: int

    def find_best_derivations(
        self, options: TranslationOptions, blend: InterpolationWeights | None = None
    ) -> Derivations:
        """Search with the sum of the network's log-probabilities and the phrase-based scores."""
        scores, weights, beam_size, pointer_inputs = self.score_options(options, blend)
        return self.decoder.search_derivations(options, scores, weights, beam_size, pointer_inputs=pointer_inputs)

    def score_options(
        self, options: TranslationOptions, blend: InterpolationWeights | None = None
    ) -> tuple[np.ndarray, FeatureWeights, int, PointerInputs]:
        """Return the search's inputs: blended option scores, feature weights, beam size and the network's encoding."""
        decoder, config = self.decoder, self.decoder.config
        if not blend:
            blend = (
                config.interpolation_with_pairs if "pairs_model" in decoder.language_models else config.interpolation
            )
            blend = replace(
                blend, filler=blend.filler + float(self.tensors.get(FILLER_SHIFTS, np.zeros(2))[self.language_index])
            )
        scores, base_weights = decoder.score_options(options), decoder.weights
        factors: dict[str, Any] = dict.fromkeys(decoder.language_models, blend.language_models) | {
            "jump": blend.distortion,
            "distance": blend.distortion,
        }
        weights = base_weights.scale_features(factors)
        blended = blend.options * scores + blend.characters * decoder.count_characters(options)
        blended[options.fillers] = blended[options.fillers] / 2 + blend.filler
        return blended, weights, blend.beam_size, self.encode_options(options, scores)

    def encode_options(self, options: TranslationOptions, scores: np.ndarray) -> PointerInputs:
        features, get_tensor = self.vocabulary.extract_features(options, scores), self._get_tensor
        words = features.feature_weights @ self.tensors["embedding"]
        vectors = (words[features.ends[0]] + words[features.ends[1]]) / 2
        x = words[features.source.tokens] + self._apply_linear("mixed", features.mixture @ vectors)
        states = np.concatenate(
            [
                x,
                self._run_encoder_lstm("onward", x, features.source),
                self._run_encoder_lstm("back", x, features.source),
            ],
            1,
        )
        priors = get_tensor("trust")[0] * features.scores
        priors[options.fillers] = get_tensor("trust")[1] * features.scores[options.fillers] + get_tensor("filler_bias")
        return PointerInputs(
            1.0,
            self._kernel_weights["decoder"],
            get_tensor("decoder.bias_ih_l0") + get_tensor("decoder.bias_hh_l0"),
            self._kernel_weights["output"],
            self._apply_linear("uses", states).reshape(len(x), 4, x.shape[1]),
            vectors,
            priors,
            get_tensor("jumps").copy(),
            get_tensor("skips").copy(),
        )

    @cached_property
    def _kernel_weights(self) -> dict[str, np.ndarray]:
        """Transposed and contiguous, as the kernels need them."""
        get_tensor = self._get_tensor
        matrices = {name: get_tensor(f"{name}.weight_hh_l0") for name in ("onward", "back")} | {
            "decoder": np.c_[get_tensor("decoder.weight_ih_l0"), get_tensor("decoder.weight_hh_l0")],
            "output": get_tensor("output.weight"),
        }
        return {name: matrix.T.copy() for name, matrix in matrices.items()}

    def _get_tensor(self, name: str) -> np.ndarray:
        return self.tensors[f"directions.{self.language_index}.{name}"]

    def _apply_linear(self, name: str, x: np.ndarray) -> np.ndarray:
        return x @ self._get_tensor(f"{name}.weight").T + self._get_tensor(f"{name}.bias")

    def _run_encoder_lstm(self, name: str, x: np.ndarray, rows: RaggedArray) -> np.ndarray:
        get_tensor, step = self._get_tensor, -1 if name == "back" else 1
        gates = x @ get_tensor(f"{name}.weight_ih_l0").T + (
            get_tensor(f"{name}.bias_ih_l0") + get_tensor(f"{name}.bias_hh_l0")
        )
        is_start = (rows.positions if step > 0 else (rows.lengths[rows.row_of_token] - rows.positions - 1)[::-1]) == 0
        return run_lstm(gates, self._kernel_weights[name], np.arange(len(x))[::step].copy(), is_start)
