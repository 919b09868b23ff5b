"""Methods, the batches that their steps make, validation and plans, without fairseq."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import translate_word_by_word

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.codec.form import Form
from anchored_nmt.codec.vocabulary import EOS, MASK
from anchored_nmt.training.batch_builder import BatchBuilder
from anchored_nmt.training.budget import Budget
from anchored_nmt.training.losses import compute_batch_loss
from anchored_nmt.training.networks import Networks
from anchored_nmt.training.noise import Noise, drop_and_shuffle_words, mask_tokens
from anchored_nmt.training.prepared_data import EMBEDDINGS_FILE
from anchored_nmt.training.steps import Input
from anchored_nmt.training.validation import Validator


@pytest.fixture(scope="module")
def full(prepare, toy):
    """Data with every kind of step."""
    parallel, extra_corpora = (toy / "test.en", toy / "test.qaa"), (("en", toy / "test.en"),)
    flags = {"acp_restore": True, "acp_join": True, "init_decoder": True}
    return prepare(method="bi-view", pretrain="acp", parallel=parallel, pretrain_data=extra_corpora, **flags).data


@pytest.fixture(scope="module")
def at(prepare):
    return prepare(method="at").data


def make_batch_builder(data, stage, **options):
    return BatchBuilder(data=data, stage=stage, **{"max_tokens": 60, "batches_per_update": 16, "seed": 1} | options)


def copy_input(rows, route):
    return rows


def decode_word_set(data, rows):
    return set(data.codec.vocabulary.decode(rows.tokens))


def test_every_step_of_every_stage_gives_a_finite_loss(full):
    for stage in full.method.stages:
        networks = Networks(replace(full.network, width=16), full, stage)
        batches = {batch.step: batch for batch in make_batch_builder(full, stage).build_round(0, 0, copy_input)}
        assert set(batches) == set(stage.steps)
        for step, batch in batches.items():
            network, language_indices = (
                networks.get_network(step.route.network),
                step.route.get_language_indices(full.languages),
            )
            assert network.writable[language_indices[1], batch.target.tokens].all()
            assert compute_batch_loss(network, batch, language_indices, 0.1).isfinite()


def test_pretraining_reads_its_own_corpus_and_can_join_languages(full):
    assert len(full.open_corpus("pretrain", Form("en"))) < 101 < len(full.open_corpus("pretrain", Form("qaa")))
    joined = next(
        batch
        for batch in make_batch_builder(full, full.method.stages[0]).build_round(0, 0, copy_input)
        if batch.step.joined
    )
    assert all(row.count(EOS) == 1 for row in joined.target)


def test_the_decoder_can_start_from_the_encoder(full):
    network = Networks(full.network, full, full.method.stages[1]).get_network("forward")
    assert torch.equal(
        network.encoder.get_layers(1)[1].feed_forward.expand.weight,
        network.decoder.get_layers(1)[1].feed_forward.expand.weight,
    )


def test_only_the_other_views_output_is_anchored(full):
    constant_output = full.codec.encode(["the dog"], Form("en")).rows

    def translate_to_constant(rows, route):
        return constant_output[np.zeros(len(rows), int)]

    batches = make_batch_builder(full, full.method.stages[-1]).build_round(0, 0, translate_to_constant)
    seen = {
        b.step.via.network: decode_word_set(full, b.source)
        for b in batches
        if b.step.via and str(b.step.route) == "en*>qaa"
    }
    assert seen == {"mirror": {"the", "waru"}, "forward": {"the", "dog"}}


def test_steps_with_no_weight_and_steps_that_wait_get_no_batches(at):
    stage = at.method.stages[0]
    assert {batch.step.input for batch in make_batch_builder(at, stage).build_round(0, 1, copy_input)} == {
        Input.DECODED
    }
    assert {
        batch.step.input for batch in make_batch_builder(at, stage).build_round(0, 0, copy_input, waiting=True)
    } == {Input.NOISED}


def test_ranks_read_separate_shards(at):
    parts = [
        make_batch_builder(at, at.method.stages[0], rank=rank, world_size=2).build_round(0, 0, copy_input)
        for rank in (0, 1)
    ]
    first, second = (
        {tuple(row) for b in part if b.step.route.target == Form("qaa") for row in b.target} for part in parts
    )
    assert len(first) > 100 and not first & second


def test_more_ranks_than_sentences_still_get_full_rounds(at):
    batches = make_batch_builder(at, at.method.stages[0], rank=4999, world_size=5000, max_tokens=1).build_round(
        0, 0, copy_input
    )
    assert len(batches) == 128 and all(batch.size > 0 for batch in batches)


@given(st.lists(st.lists(st.sampled_from(["dog", "waru", "xyzzy"]), min_size=1), min_size=1), st.integers(0, 99))
def test_noise_moves_whole_words_within_their_row_and_leaves_one(at, sentences, seed):
    vocabulary, rng = at.codec.vocabulary, np.random.default_rng(seed)
    rows = RaggedArray.from_lists([vocabulary.encode(sentence) for sentence in sentences])
    for sentence, row in zip(sentences, drop_and_shuffle_words(rows, vocabulary, Noise(), rng), strict=True):
        noised = vocabulary.decode(row)
        assert noised and all(noised.count(word) <= sentence.count(word) for word in noised)
    masked, predicted = mask_tokens(rows, Noise(), rng)
    assert predicted.any() and MASK not in masked.tokens[~predicted]


@pytest.mark.parametrize(
    ("translate", "fault"),
    [
        (copy_input, "copies its input"),
        (lambda rows, route: rows[np.zeros(len(rows), int)], "same output"),
        (lambda rows, route: RaggedArray.from_lists([[]] * len(rows)), "same output"),
    ],
)
def test_a_degenerate_network_is_reported_and_scores_zero(at, translate, fault):
    validation = Validator(at, at.method.stages[0])(translate, translate)
    assert validation.score == 0 and fault in validation.faults["qaa"]


def test_a_larger_budget_extends_only_the_last_stage():
    assert [part.updates for part in Budget(updates=100).split([1, 2, 2], Budget(updates=300))] == [20, 40, 240]


@pytest.mark.parametrize("method", ["unmt-uwet", "unmt-swet"])
def test_mapped_embeddings_start_the_network(prepare, method):
    data = prepare(method=method).data
    (dog,) = data.codec.vocabulary.encode(["dog"])
    network = Networks(data.network, data, data.method.stages[0]).get_network("forward")
    assert torch.equal(network.embedding[dog], torch.from_numpy(np.load(data.directory / EMBEDDINGS_FILE)[dog]))
    assert not data.codec.pair.anchorers["en"].anchors.entries


def test_held_out_entries_anchor_nothing_in_either_direction(prepare):
    data = prepare(method="at", hold_out=2).data
    held_out = [line.split("\t") for line in (data.directory / "held-out.tsv").read_text().splitlines()]
    assert len(held_out) == 2
    for english, other in held_out:
        assert (
            translate_word_by_word(data.codec, [english], "en"),
            translate_word_by_word(data.codec, [other], "qaa"),
        ) == (
            [english],
            [other],
        )


def test_more_text_is_added_and_validation_text_is_left_out(prepare, toy, at):
    english = at.open_corpus("mono", Form("en", True))
    assert len(english) + len(at.read_text("held", "en")) == 2000
    data = prepare(method="at", mono=(("en", toy / "test.en"),)).data
    assert len(data.open_corpus("mono", Form("en", True))) + len(data.read_text("held", "en")) == 2100
