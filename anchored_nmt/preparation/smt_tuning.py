"""Tuning the SMT decoders' feature weights on held-out sentence pairs."""

from dataclasses import replace

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.codec.codec import Codec
from anchored_nmt.lexicon.lexicon import Pair
from anchored_nmt.smt.config import SmtConfig
from anchored_nmt.smt.model import SmtModel
from anchored_nmt.smt.training.tuning import TuningSet, tune_weights
from anchored_nmt.smt.weights import OPTION_FEATURE_COUNT, FeatureWeights
from anchored_nmt.smt.words import COPY_CLASSES, ExtendedWordTable

_BLOCK_COUNT = 10
_MAX_TEXT_LENGTH = 1_000  # In characters. A longer one is a document, which would take most of the time.


def select_held_out_pairs(count: int, config: SmtConfig) -> np.ndarray:
    """Return indices in contiguous blocks, since a sentence is too easy if its neighbours are in the training set."""
    block_size = min(config.max_held_out_pairs, count // 3) // _BLOCK_COUNT
    return (
        np.arange(_BLOCK_COUNT)[:, None] * count // _BLOCK_COUNT
        + np.arange(block_size * (block_size * _BLOCK_COUNT >= config.min_held_out_pairs))
    ).ravel()


def tune_decoders(codec: Codec, features: list[np.ndarray], pairs: list[Pair], seed: int) -> list[FeatureWeights]:
    """Tune the decoder from each language, whose translation options have `features`."""
    assert codec.smt_model
    decoders = codec.smt_model.decoders
    pairs = [pair for pair in pairs if max(map(len, pair)) <= _MAX_TEXT_LENGTH]
    if not pairs:
        return [decoder.weights for decoder in decoders]
    return [
        tune_weights(
            decoders[language_index], features[language_index], build_tuning_set(codec, language_index, pairs), seed
        )
        for language_index in (0, 1)
    ]


def build_tuning_set(codec: Codec, language_index: int, pairs: list[Pair]) -> TuningSet:
    source, target = codec.pair.codes[language_index], codec.pair.codes[1 - language_index]
    clauses = codec.build_smt_clauses([pair[language_index] for pair in pairs], source)
    translator = codec.get_clause_decoder(source)
    options = translator.build_options(clauses)
    words = ExtendedWordTable(translator.decoder.words, options.new_words)
    copies = np.zeros(len(options.source.tokens), np.int64)
    copies[np.isin(options.source.tokens, COPY_CLASSES)] = words.encode_words(
        " ".join(span.words) for clause in clauses for span in clause.protected_spans
    )
    split = codec.pair.languages[target].tokeniser.split
    references = RaggedArray.from_lists([words.encode_words(split(pair[1 - language_index])) for pair in pairs])
    return TuningSet(options, copies, translator.decoder.words.words + words.added.words, references)


def apply_weights(smt_model: SmtModel, features: list[np.ndarray], weights: list[FeatureWeights]) -> SmtModel:
    decoders = [
        replace(
            decoder,
            weights=tuned,
            table=replace(decoder.table, scores=option_features @ tuned.vector[:OPTION_FEATURE_COUNT]),
        )
        for decoder, option_features, tuned in zip(smt_model.decoders, features, weights, strict=True)
    ]
    return replace(smt_model, decoders=decoders)
