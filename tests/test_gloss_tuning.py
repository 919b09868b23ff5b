"""Tuning the phrase-based decoder's feature weights."""

from dataclasses import replace

import numpy as np
import pytest
from sacrebleu.metrics import BLEU, CHRF
from support import generate_unseen_pairs, read_file_lines, score_chrf, translate_phrase_based

from anchored_nmt.arrays.word_table import WordTable
from anchored_nmt.codec.codec import Codec
from anchored_nmt.preparation.smt_tuning import tune_decoders
from anchored_nmt.smt.training.tuning import BLEU_WEIGHT, Metric, compute_objective
from anchored_nmt.smt.weights import OPTION_FEATURE_COUNT


@pytest.mark.parametrize(("substitution_rate", "deletion_rate"), [(0, 0), (0.1, 0), (0.4, 0), (0.1, 0.2)])
def test_the_metric_is_sacrebleus_chrf_plus_its_bleu(toy, substitution_rate, deletion_rate):
    rng, table = np.random.default_rng(0), WordTable()
    references = [line.replace(".", " .").split() for line in read_file_lines(toy / "test.en")]
    words = sorted({word for line in references for word in line})
    outputs = [
        [
            rng.choice(words) if rng.random() < substitution_rate else word
            for word in line
            if rng.random() >= deletion_rate
        ]
        for line in references
    ]
    hypothesis_ids, reference_ids = table.encode_sentences(outputs), table.encode_sentences(references)
    texts = list(map(" ".join, outputs)), [list(map(" ".join, references))]
    expected = sum(
        weight * metric(lowercase=True).corpus_score(*texts).score
        for metric, weight in ((CHRF, 1), (BLEU, BLEU_WEIGHT))
    )
    assert compute_objective(
        Metric(table.words, reference_ids).compute_statistics(hypothesis_ids).sum(0)
    ) == pytest.approx(expected, abs=0.3)


def test_tuning_corrects_bad_weights(prepare, toy):
    default_codec = prepare(method="gloss").data.codec

    def build_codec(weights):
        decoders = [
            replace(decoder, weights=new)
            for decoder, new in zip(default_codec.smt_model.decoders, weights, strict=True)
        ]
        return Codec(default_codec.pair, default_codec.vocabulary, replace(default_codec.smt_model, decoders=decoders))

    def compute_chrf(weights):
        return score_chrf(
            translate_phrase_based(build_codec(weights), read_file_lines(toy / "test.qaa"), "qaa"),
            read_file_lines(toy / "test.en"),
        )

    # With its stored score as an option's only feature, the weights to be found are those of words and paths.
    features = [
        np.eye(OPTION_FEATURE_COUNT)[0] * decoder.table.scores[:, None] for decoder in default_codec.smt_model.decoders
    ]
    bad_weights = [
        replace(decoder.weights, direct=1, word_model=0, class_model=0, jump=0.2, distance=0.2)
        for decoder in default_codec.smt_model.decoders
    ]
    assert (
        compute_chrf(tune_decoders(build_codec(bad_weights), features, generate_unseen_pairs(toy, 200), seed=0))
        > compute_chrf(bad_weights) + 10
    )
