"""The pointer network with random weights: its oracle, its constraints, and agreement of training and search."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import read_file_lines, translate_phrase_based

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.codec.form import Form
from anchored_nmt.model.pointer import PointerNetwork
from anchored_nmt.smt.pointer.kernels import advance_decoder, compute_move_log_probs, compute_option_log_probs
from anchored_nmt.smt.pointer.oracle import compute_oracle_steps
from anchored_nmt.smt.pointer.word_features import WordFeatures
from anchored_nmt.smt.search import MAX_PHRASE_LENGTH
from anchored_nmt.training.pointer_batches import PointerBatchBuilder


@pytest.fixture(scope="module")
def data(prepare):
    return prepare().data


def make_pointer_network(codec, seed, scale):
    torch.manual_seed(seed)
    network = PointerNetwork(
        WordFeatures.learn(codec.smt_model), 16, codec.smt_model.decoders[0].config.pointer_distortion_limit
    )
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.normal_(0, scale)
    return network, {name: tensor.numpy() for name, tensor in network.state_dict().items()}


def encode_test_pairs(codec, toy, count):
    return [
        codec.synthetic_source_generator.to_word_ids(
            codec.encode(read_file_lines(toy / f"test.{code}")[:count], Form(code)).rows
        )
        for code in ("en", "qaa")
    ]


@pytest.mark.parametrize("language_index", [0, 1])
def test_the_oracle_covers_each_word_once_and_writes_the_translation(data, toy, language_index):
    source, target = encode_test_pairs(data.codec, toy, 100)[:: -1 if language_index else 1]
    engine = data.codec.get_clause_decoder(data.languages[language_index])
    options = engine.build_options_from_ids(source, uses_pointer=True)
    lattice = engine.decoder.build_lattice(options, engine.decoder.score_options(options))
    steps, counts = compute_oracle_steps(lattice, target, np.arange(len(engine.decoder.words)), 9)
    covered = [
        index for start, length in zip(steps.start, steps.length, strict=True) for index in range(start, start + length)
    ]
    assert sorted(covered) == list(range(len(source.tokens))) != covered
    assert list(RaggedArray(steps.last_word, counts).filter_tokens(steps.last_word > 0)) == list(target)
    has_arc = steps.arc >= 0
    assert has_arc[steps.length > 0].mean() > 0.8 and (steps.move >= 0).mean() > 0.8
    assert (options.spans[0][steps.arc[has_arc]] == steps.start[has_arc]).all()


def test_the_compiled_network_gives_the_probabilities_that_were_trained(data, toy):
    (network, tensors), (source, target) = (
        make_pointer_network(data.codec, 0, 0.4),
        encode_test_pairs(data.codec, toy, 12),
    )
    batch, engine = (
        PointerBatchBuilder(data).build_batch(source, target, 0, tensors),
        data.codec.get_clause_decoder("en"),
    )
    options = engine.build_options_from_ids(source, uses_pointer=True)
    pointer_state = engine.create_pointer_decoder(tensors).encode_options(
        options, engine.decoder.score_options(options)
    )
    first_arcs, distortion_limit = (
        np.r_[options.arcs.starts, len(options.arcs.tokens)][::MAX_PHRASE_LENGTH],
        len(pointer_state.skips) - 1,
    )
    # The decoder's input is the reference, which need not be an option, so its words are appended as options.
    words = batch.inputs.feature_weights @ tensors["embedding"]
    pointer_state = pointer_state._replace(
        vectors=np.r_[pointer_state.vectors, words[batch.inputs.extra_words.reshape(2, -1)].mean(0)]
    )
    workspace, result, total = np.zeros((3, 200), np.float32), np.zeros(200, np.float32), 0
    for row in RaggedArray(np.arange(len(batch.steps.arc)), batch.step_counts):
        hidden_state, last_option, last_source_index = np.zeros((2, len(pointer_state.output)), np.float32), -1, -1
        for index in row:
            arc, start, length, _, _, gap, end, starts, move = (column[index] for column in batch.steps)
            advance_decoder(pointer_state, last_option, last_source_index, hidden_state.copy(), hidden_state, workspace)
            insertions = options.fillers[: len(options.fillers) * (starts >> distortion_limit + 1)]
            compute_move_log_probs(pointer_state, gap, end, starts, insertions, workspace, result)
            total -= result[move] * (move >= 0)
            if arc >= 0:
                compute_option_log_probs(
                    pointer_state,
                    start,
                    options.arcs.tokens[first_arcs[start] : first_arcs[start + 1]],
                    workspace,
                    result,
                )
                total -= result[arc - first_arcs[start]]
            last_option, last_source_index = len(options.targets) + index, start + length - 1 if length else -1
    assert total == pytest.approx(network.compute_loss(batch, 0).item(), rel=1e-3)


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.sampled_from([0.3, 3]))
def test_no_weights_can_invent_a_word_or_lose_one(data, toy, seed, scale):
    codec = data.codec
    engine, text = (
        codec.get_clause_decoder("en"),
        [*read_file_lines(toy / "test.en")[:8], "The flurb helps Zbigniew near 42 lions."],
    )
    function_words = codec.smt_model.function_words
    assert "the" in function_words[0] and not {"farmer", "dog", "waru", "toma"} & {
        *function_words[0],
        *function_words[1],
    }
    for line, output in zip(
        text, translate_phrase_based(codec, text, "en", make_pointer_network(codec, seed, scale)[1]), strict=True
    ):
        output_words, allowed = output.lower().replace(".", " ").split(), {*function_words[1], "zbigniew", "42"}
        for word in line.lower().strip(".").split():
            options = engine.build_options(codec.build_smt_clauses([word], "en"))
            spellings = engine.decoder.words.words + options.new_words
            word_translations = {spellings[index] for index in options.targets[options.arcs.tokens].tokens}
            allowed |= word_translations | {spellings[index] for index in options.targets[options.fillers].tokens}
            can_be_dropped = (
                word in (*function_words[0], "zbigniew", "42") or 0 in options.targets.lengths[options.arcs.tokens]
            )
            assert can_be_dropped or word_translations & set(output_words), word
        assert set(output_words) <= allowed
    assert output.count("Zbigniew") == output.count("42") == 1


def test_word_keys_are_stable_in_an_smt_model_with_other_word_ids(data):
    smt_model = data.codec.smt_model
    parts = WordFeatures.learn(smt_model)
    reduced_parts = WordFeatures.learn(
        replace(smt_model, stems=[dict(list(stems.items())[1:]) for stems in smt_model.stems])
    )
    first, *others = smt_model.stems[0]
    assert [reduced_parts.keys[reduced_parts.find_row(word, 0)] for word in others] == [
        parts.keys[parts.find_row(word, 0)] for word in others
    ]
    assert reduced_parts.find_row(first, 0) == reduced_parts.find_row("flurb", 0) != reduced_parts.find_row("flurb", 1)
