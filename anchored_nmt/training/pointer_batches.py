"""Building the pointer's training batches, over the SMT model's vocabulary, which is larger than a Transformer's."""

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.arrays.word_table import WordTable
from anchored_nmt.model.pointer import PointerBatch
from anchored_nmt.smt.clause_decoder import Tensors
from anchored_nmt.smt.config import SmtConfig
from anchored_nmt.smt.pointer.oracle import compute_oracle_steps
from anchored_nmt.smt.search import WALL
from anchored_nmt.smt.words import COPY_CLASSES, NAME, SENTENCE_BOUNDARY
from anchored_nmt.training.prepared_data import PreparedData

# Noise in synthetic sources. More noise makes the pointer ignore parts of real sources.
_DROP_PROBABILITY, _COPY_DROP_PROBABILITY = 0.08, 0.8  # For function words, and for those that were left untranslated.
_MOVE_PROBABILITY = 0.04  # For each word, by up to the distortion limit.
_SHUFFLE_DISTANCE = 2.5  # For the SMT decoder's output.


class PointerBatchBuilder:
    """`language_index` is that of a method's first argument."""

    def __init__(self, data: PreparedData) -> None:
        codec = data.codec
        assert codec.smt_model
        self._engines = list(map(codec.get_clause_decoder, data.languages))
        words = self._engines[0].decoder.words.words
        self._stems = [
            np.array(WordTable().encode_words(stems.get(word, word) for word in words))
            for stems in codec.smt_model.stems
        ]

    def infer_placeholder_kinds(self, rows: RaggedArray, language_index: int) -> RaggedArray:
        """Stored text has one placeholder for names, numbers and other spans. Choose each one's kind by LM score."""
        decoder, positions = self._engines[1 - language_index].decoder, np.flatnonzero(rows.tokens == NAME)
        windows = np.r_[SENTENCE_BOUNDARY, rows.tokens, SENTENCE_BOUNDARY][positions[:, None] + np.arange(3)]
        scores = []
        for kind in COPY_CLASSES:
            windows[:, 1] = kind
            lm_scores = decoder.language_models["word_model"].score_sentences(
                RaggedArray(windows.ravel(), np.full(len(positions), 3))
            )
            scores.append(decoder.unigram_log_probs[kind] + lm_scores)
        tokens = rows.tokens.copy()
        tokens[positions] = COPY_CLASSES.start + np.argmax(scores, 0)
        return RaggedArray(tokens, rows.lengths)

    def generate_source(
        self, target: RaggedArray, language_index: int, tensors: Tensors | None, random: np.random.Generator
    ) -> RaggedArray:
        """Translate `target` with the pointer's `tensors`, or if None by sampling the SMT decoder, and add noise."""
        engine = self._engines[language_index]
        options = engine.build_options_from_ids(target, uses_pointer=bool(tensors))
        derivations = (
            engine.create_pointer_decoder(tensors).find_best_derivations(options, SmtConfig.training_interpolation)
            if tensors
            else engine.decoder.sample_derivations(options, random)
        )
        words = RaggedArray(engine.decoder.replace_unknown_ids(derivations.words.tokens), derivations.words.lengths)
        source_function_words, target_function_words = engine.function_words
        copies = source_function_words[~engine.decoder.is_translated[source_function_words]]
        probabilities = np.maximum(
            _DROP_PROBABILITY * np.isin(words.tokens, target_function_words),
            _COPY_DROP_PROBABILITY * np.isin(words.tokens, copies),
        )
        words = words.filter_tokens((random.random(len(probabilities)) >= probabilities) | (words.positions == 0))
        count, distortion_limit = len(words.tokens), engine.decoder.config.pointer_distortion_limit
        shifts = (random.random(count) < _MOVE_PROBABILITY) * random.uniform(-distortion_limit, distortion_limit, count)
        shifts += 0 if tensors else _SHUFFLE_DISTANCE * random.random(count)
        walls = engine.decoder.compute_barriers(words.tokens) == WALL
        spans = np.cumsum(walls | np.roll(walls, 1) | (words.positions == 0))
        moved = RaggedArray(words.tokens[np.lexsort((np.arange(count) + shifts, spans))], words.lengths)
        return moved.replace_rows(empty := np.flatnonzero(moved.lengths == 0), target[empty])

    def build_batch(
        self, source: RaggedArray, target: RaggedArray, language_index: int, tensors: Tensors
    ) -> PointerBatch:
        engine = self._engines[language_index]
        decoder, options = engine.decoder, engine.build_options_from_ids(source, uses_pointer=True)
        scores = decoder.score_options(options)
        steps, counts = compute_oracle_steps(
            decoder.build_lattice(options, scores),
            target,
            self._stems[1 - language_index],
            decoder.config.pointer_distortion_limit,
        )
        reading = engine.create_pointer_decoder(tensors).vocabulary.extract_features(
            options, scores, np.r_[steps.first_word, steps.last_word]
        )
        return PointerBatch(reading, options.arcs, steps, counts)
