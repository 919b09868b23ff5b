"""The default method, trained by the real fairseq-train."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import sparse
from support import (
    INPUTS,
    TINY_MODEL_FLAGS,
    build_input_flags,
    get_cli_error,
    kill_when,
    read_file_lines,
    read_weights,
    run_checked,
    run_cli,
    translate_phrase_based,
)

import fairseq_plugins
from anchored_nmt import AnchoredError, Translator
from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.evaluation.metrics import compute_bleu
from anchored_nmt.model.composed import ComposedTransformer
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.training.sampled import Sampler
from anchored_nmt.training.sizes import SIZES

STORED = Path(__file__).parent / "stored" / "format-1-bootstrap"


@pytest.mark.parametrize(
    ("run", "source", "target"),
    [("default_run", "en", "qaa"), ("transformer_run", "en", "qaa"), ("transformer_run", "qaa", "en")],
)
def test_the_network_learns_to_beat_the_phrase_based_decoder(request, run, toy, prepare, source, target):
    run = request.getfixturevalue(run)
    text, references = read_file_lines(toy / f"test.{source}"), read_file_lines(toy / f"test.{target}")
    smt_output = translate_phrase_based(prepare().data.codec, text, source)
    assert (
        compute_bleu(Translator.load(run).translate(text, target), references, "13a")
        > compute_bleu(smt_output, references, "13a") + 3
    )


def test_a_default_run_translates_with_its_pointer(default_run, toy):
    drafts = Translator.load(default_run).drafts(read_file_lines(toy / "test.en"), "qaa")
    assert {draft.engine for draft in drafts} == {"pointer"}


def test_the_network_is_selected_and_translates_lines_with_no_words(transformer_run):
    assert [
        "a network writes the translation" in text for text in ModelDirectory.open(transformer_run).format_summary()
    ] == [True] * 2
    assert Translator.load(transformer_run).translate(["", "42"], "qaa") == ["", "42"]


@pytest.mark.parametrize("run", ["default_run", "transformer_run"])
def test_fairseqs_greedy_output_agrees_with_ours(request, run, toy):
    run = request.getfixturevalue(run)
    source = [*read_file_lines(toy / "test.qaa")[:40], "", "Zbigniew 42"]
    flags = ["--user-dir", Path(fairseq_plugins.__file__).parent, "--task", "anchored_translation", "--beam", 1]
    checkpoints = sorted(
        (run / "checkpoints" / "translate").glob("*.pt")
    )  # There is no best if the Transformer is faulty.
    flags += ["--path", checkpoints[0], "--target-lang", "en"]
    result = run_checked("fairseq-interactive", run / "data", *flags, stdin="\n".join(source) + "\n")
    hypotheses = [line.split("\t")[2] for line in result.stdout.splitlines() if line.startswith("D-")]
    assert hypotheses == Translator.load(run).translate(source, to="en", beam=1)


@pytest.mark.parametrize("run", ["default_run", "transformer_run"])
def test_numbers_addresses_names_and_corrections_reach_the_translation(request, run, tmp_path):
    run = request.getfixturevalue(run)
    (tmp_path / "sheet.csv").write_text("en,qaa\ndog,woofo\n")
    text = "\n".join([*read_file_lines(INPUTS / "text" / "keep-as-typed.en"), "The king helps the dog."])
    output = run_cli("translate", run, "--to", "qaa", "--corrections", tmp_path / "sheet.csv", stdin=text).stdout
    assert all(output.count(kept) == 1 for kept in ("12 m²", "https://example.org/a_b?x=1&y=2", "Zbigniew", "oofo"))


@pytest.mark.slow
def test_an_untrained_network_is_not_used(toy, prepare, tmp_path):
    parallel = ["--parallel", toy / "test.en", toy / "test.qaa", "--pretrain", "mlm"]
    run_cli(
        "train",
        *build_input_flags(toy),
        *parallel,
        "--updates",
        5,
        "--output",
        tmp_path / "run",
        "--",
        *TINY_MODEL_FLAGS,
    )
    assert ModelDirectory.open(tmp_path / "run").load_weights(tensors=False).faults.keys() == {"en", "qaa"}
    (draft,) = Translator.load(tmp_path / "run").drafts(["The dog helps Zbigniew."], "qaa")
    assert "waru" in draft.text.lower() and draft.engine in ("pointer", "glosses")


@pytest.mark.slow
def test_a_killed_run_ends_with_the_same_weights(toy, tmp_path):
    def build_train_command(name):
        options = ["--updates", 60, "--processes", 1, "--output", tmp_path / name]
        return ["train", *build_input_flags(toy), *options, "--", *TINY_MODEL_FLAGS, "--save-interval-updates", 43]

    kill_when(
        (tmp_path / "killed" / "checkpoints" / "translate" / "checkpoint_last.pt").exists,
        *build_train_command("killed"),
    )
    assert "Resuming" in run_cli(*build_train_command("killed")).stderr
    run_cli(*build_train_command("whole"))
    assert read_weights(tmp_path / "killed") == read_weights(tmp_path / "whole")


def test_a_run_started_from_another_keeps_what_that_one_knew(transformer_run, toy, tmp_path):
    options = ["--init", transformer_run, "--seed", 2, "--updates", 12, "--processes", 1]
    run_cli(
        "train",
        *build_input_flags(toy),
        *options,
        "--output",
        tmp_path,
        "--",
        "--max-tokens",
        250,
        "--step-weights",
        "pointer=0",
    )
    assert read_weights(tmp_path) != read_weights(transformer_run)
    text, references = read_file_lines(toy / "test.en"), read_file_lines(toy / "test.qaa")
    first, second = (Translator.load(run).translate(text, "qaa") for run in (transformer_run, tmp_path))
    smt_output = translate_phrase_based(
        ModelDirectory.open(tmp_path).load_codec(), text, "en"
    )  # What 12 updates from random weights would give.
    before, after, baseline = (compute_bleu(output, references, "13a") for output in (first, second, smt_output))
    assert after - baseline > 0.7 * (before - baseline) > 0


def test_another_kind_of_vocabulary_is_refused(transformer_run, toy, tmp_path):
    command = ["train", *build_input_flags(toy), "--output", tmp_path / "run"]
    assert "add --method bootstrap" in get_cli_error(*command, "--method", "at", "--init", transformer_run)
    assert "reads whole words" in get_cli_error(*command, "--subword-model", toy / "mono.en")


@pytest.mark.parametrize("name", ["words.json", "glossary.safetensors"])
def test_a_damaged_model_file_is_named(tmp_path, name):
    path = shutil.copytree(STORED / "model", tmp_path / "model") / name
    path.write_bytes(path.read_bytes()[:101])
    with pytest.raises(AnchoredError, match=name):
        Translator.load(tmp_path)


def test_a_stored_model_still_gives_the_same_output():
    source, expected = zip(*(line.split("\t") for line in read_file_lines(STORED / "expected.tsv")), strict=True)
    assert Translator.load(STORED).translate(source, to="qaa", beam=1) == list(expected)


def test_composed_vectors_and_their_gradient_equal_a_dense_product():
    feature_weights = sparse.random_array((30, 12), density=0.3, format="csr", dtype=np.float32, rng=0)
    network, ids = ComposedTransformer(SIZES["tiny"].network, feature_weights).initialise(), torch.tensor([4, 4, 29, 0])
    composed, dense = network.embed_tokens(ids)[0], torch.from_numpy(feature_weights.toarray())[ids] @ network.embedding
    torch.testing.assert_close(composed, dense)
    torch.testing.assert_close(
        *(torch.autograd.grad(vectors.square().sum(), network.embedding) for vectors in (composed, dense))
    )


def test_sampled_tokens_stand_for_the_whole_vocabulary():
    random, counts = np.random.default_rng(0), np.r_[0, 0, 10**6 // np.arange(1, 20_000)]
    sampler, sums = Sampler(counts, 500), []
    for _ in range(30):
        target = RaggedArray.from_lists([random.choice(len(counts), 500, p=counts / counts.sum())])
        ids, bias = sampler.sample_candidates(target, random)
        assert np.isin(target.tokens, ids).all() and len(ids) < 3_000
        sums.append(np.exp(bias).sum())
    assert np.mean(sums) == pytest.approx(np.count_nonzero(counts), rel=0.12)
