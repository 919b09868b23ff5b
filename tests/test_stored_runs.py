"""A run in each format, whose networks had ten updates."""

import shutil
from pathlib import Path

import pytest
from support import build_input_flags, read_events, read_file_lines, run_cli, translate_phrase_based

from anchored_nmt import Translator
from anchored_nmt.storage.model_directory import ModelDirectory

FLAGS = ["--", "--width", 8, "--heads", 2, "--feed-forward", 8, "--max-tokens", 100]
CUSTOM_METHOD = Path(__file__).parent / "stored" / "format-2-own-method"  # Its corpora are those of format-2-run.


@pytest.fixture(params=[1, 2])
def stored(request):
    return Path(__file__).parent / "stored" / f"format-{request.param}-run"


def test_a_stored_run_gives_the_same_output(stored):
    source, expected = zip(*(line.split("\t") for line in read_file_lines(stored / "expected.tsv")), strict=True)
    assert Translator.load(stored / "run").translate(source, to="qaa") == list(expected)


def test_a_stored_pointer_gives_the_same_output():
    directory = Path(__file__).parent / "stored" / "format-2-run"
    source, expected = zip(*(line.split("\t") for line in read_file_lines(directory / "pointed.tsv")), strict=True)
    codec = ModelDirectory.open(directory / "run").load_codec()
    assert (
        translate_phrase_based(codec, source, "en", codec.smt_model.pointer)
        == list(expected)
        != translate_phrase_based(codec, source, "en")
    )


def test_a_stored_runs_forms_are_plain(stored):
    assert [str(route) for route in ModelDirectory.open(stored / "run").routes.values()] == ["en>qaa", "qaa>en"]


@pytest.mark.slow
def test_a_stored_run_resumes_extends_and_starts_another_run(stored, tmp_path):
    directory = shutil.copytree(stored / "run", tmp_path / "run")
    pairs = [part for path in stored.glob("pairs.tsv") for part in ("--pairs", path)]
    command = ["train", *build_input_flags(stored), *pairs, "--processes", 1]
    assert "Resuming" in run_cli(*command, "--updates", 24, "--output", directory, *FLAGS).stderr
    assert [event["update"] for event in read_events(directory, "validation")] == [10, 24]
    last_checkpoint = Path("checkpoints", "translate", "checkpoint_last.pt")
    assert (directory / last_checkpoint).read_bytes() != (stored / "run" / last_checkpoint).read_bytes()
    run_cli(*command, "--updates", 1, "--init", directory, "--output", tmp_path / "next", *FLAGS)
    for run_directory in directory, tmp_path / "next":
        assert "waru" in Translator.load(run_directory).translate(["The dog waits."], to="qaa")[0].lower()


def test_a_custom_method_translates_without_its_module():
    source, expected = zip(*(line.split("\t") for line in read_file_lines(CUSTOM_METHOD / "expected.tsv")), strict=True)
    assert Translator.load(CUSTOM_METHOD / "run").translate(source, to="qaa") == list(expected)


@pytest.mark.slow
def test_a_custom_method_resumes_and_extends(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(CUSTOM_METHOD)
    run_directory = shutil.copytree(CUSTOM_METHOD / "run", tmp_path / "run")
    inputs = build_input_flags(CUSTOM_METHOD.with_name("format-2-run"))
    command = ["train", *inputs, "--method", "stored_method:declare_method", "--processes", 1]
    assert "Resuming" in run_cli(*command, "--updates", 24, "--output", run_directory, *FLAGS).stderr
    assert [event["update"] for event in read_events(run_directory, "validation")] == [10, 24]
    assert "waru" in Translator.load(run_directory).translate(["The dog waits."], to="qaa")[0].lower()
    stored_event, new_event = read_events(run_directory, "validation")
    assert stored_event.keys() <= new_event.keys()
