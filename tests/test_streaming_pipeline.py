"""Wait-k uses the pipeline's translation memory, its engines, and its fallback for newly added words."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from support import get_cli_error, read_file_lines, write_file_lines
from test_plugin_engine import model  # noqa: F401

from anchored_nmt import Translator
from anchored_nmt.engines import network
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.streaming import Simultaneous

STORED_MODEL = Path(__file__).parent / "stored" / "format-2-run" / "run" / "model"
MEMORY = {
    "The king helps the small dog.": "first  Entry , as typed",
    'The cat sees "the boy" near <b>42</b> rivers.': "Second entry.",
    "The dog waits. The cat waits.": "Both wait, in one sentence.",
    "The dog waits.": "Fourth entry.",
}


def stream_words(translator, line):
    """Return the finished stream of a line that is fed one word at a time."""
    stream = translator.stream()
    for word in re.findall(r"\S+\s*", line):
        stream.read(word)
    stream.finish()
    return stream


@pytest.fixture(scope="module", params=["default_run", "transformer_run"])
def run(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def memory_model(run, tmp_path_factory):
    directory = shutil.copytree(run / "model", tmp_path_factory.mktemp("memory") / "model")
    for source, translation in MEMORY.items():
        ModelDirectory.open(directory).memory.add_correction(source, translation, "qaa")
    return directory


@pytest.mark.parametrize("k", [1, 3, 20])
def test_a_memory_entry_is_returned_exactly(memory_model, k):
    translator = Simultaneous.load(memory_model, to="qaa", k=k)
    assert [stream.text for stream in translator.translate(MEMORY)] == list(MEMORY.values())
    for source, translation in MEMORY.items():
        stream = stream_words(translator, source)
        assert (stream.text, set(stream.delays)) == (translation, {len(source.split())})
        assert translator.check_translation(source, translation).engine == "memory"


def test_a_memory_entry_is_found_among_others_and_after_markup(run, memory_model):
    translator, other = Simultaneous.load(memory_model, to="qaa", k=2), "The boy sees the river."
    other_translation = stream_words(Simultaneous.load(run, to="qaa", k=2), other).text
    stream = stream_words(translator, f"{other} The dog waits. {other}")
    assert stream.text == f"{other_translation} Fourth entry. {other_translation}"
    assert stream_words(translator, "- <i>The dog waits.</i>").text == "- <i>Fourth entry.</i>"


def test_output_is_delayed_only_while_the_input_is_a_prefix_of_a_memory_source(run, memory_model):
    line = "The king helps the big cat near the river, and The dog waits."
    actual, baseline = (stream_words(Simultaneous.load(path, to="qaa", k=2), line) for path in (memory_model, run))
    assert baseline.delays[0] < 5
    assert (actual.pieces, actual.delays) == (baseline.pieces, [max(delay, 5) for delay in baseline.delays])


def test_a_correction_applies_from_the_next_line(model):  # noqa: F811
    translator, line = Simultaneous.load(model, to="qaa", k=1), "The dog sees the cat."
    original = stream_words(translator, line).text
    Translator.load(model).correct(line, "Remembered.", "qaa")
    assert stream_words(translator, line).text == "Remembered."
    Translator.load(model).forget(line, "qaa")
    assert stream_words(translator, line).text == original


@pytest.mark.parametrize("engine", ["network", "pointer", "glosses", "word-by-word"])
def test_a_named_engine_gives_its_own_output_with_no_memory(model, engine):  # noqa: F811
    line = "The dog waits."
    Translator.load(model).correct(line, "Remembered.", "qaa")
    translator = Simultaneous.load(model, to="qaa", k=3, engine=engine)
    (expected,) = Translator.load(model, engine=engine).drafts([line], "qaa", beam=1)
    assert (stream_words(translator, line).text, translator.check_translation(line, "").engine) == (
        expected.text,
        expected.engine,
    )


def test_word_by_word_output_is_k_words_behind_and_equals_offline_output(toy):
    source = read_file_lines(toy / "test.en")[:20]
    streams = Simultaneous.load(STORED_MODEL, to="qaa", k=2, engine="word-by-word").translate(source)
    expected = Translator.load(STORED_MODEL, engine="word-by-word").translate(source, "qaa")
    assert [stream.text for stream in streams] == expected
    assert {stream.delays[0] for stream in streams} == {2}


def test_an_engine_that_cannot_decode_a_prefix_is_refused(model):  # noqa: F811
    message = get_cli_error("translate", model, "--to", "qaa", "--engine", "mirror", "--wait-k", 2)
    assert "--engine mirror: cannot decode a prefix" in message


@pytest.mark.parametrize("k", [1, 3])
def test_the_fallback_engine_translates_from_a_new_word_to_the_end_of_its_sentence(transformer_run, tmp_path, k):
    directory = ModelDirectory.open(transformer_run)
    codec = directory.load_codec(write_file_lines(tmp_path / "words.csv", ["en,qaa", "zebra,zibo"]))
    translator = Simultaneous(replace(directory, new_words={"en": ["zebra"]}), codec, "qaa", k)
    network_only = Simultaneous(directory, codec, "qaa", k, engine="network")
    familiar = "The king helps the small dog."
    text = stream_words(translator, f"Zbigniew sees the small dog near the zebra, and Ann waits. {familiar}").text
    assert [text.count(word) for word in ("Zbigniew", "zibo", "Ann", ".")] == [1, 1, 1, 2]
    assert text.endswith(f". {stream_words(network_only, familiar).text}")


def test_a_new_word_that_the_network_knows_otherwise_gets_the_fallbacks_translation(transformer_run, monkeypatch):
    directory, line = ModelDirectory.open(transformer_run), "The king helps the small dog."
    monkeypatch.setattr("anchored_nmt.streaming.writer.Writer.write", lambda _, drafts, to_the_end: [[]] * len(drafts))
    translator = Simultaneous(replace(directory, new_words={"en": ["king"]}), directory.load_codec(), "qaa", 3)
    assert "reku" in stream_words(translator, line).text.lower()


def test_the_networks_weights_are_loaded_once_and_not_converted(trained, monkeypatch):
    tensor_loads, load_weights = [], ModelDirectory.load_weights

    def record_load(directory, tensors=True):
        tensor_loads.append(tensors)
        return load_weights(directory, tensors)

    monkeypatch.setattr(ModelDirectory, "load_weights", record_load)
    monkeypatch.setattr(network, "_load_backend", lambda _: pytest.fail("a second backend was loaded"))
    assert Simultaneous.load(trained, to="qaa", k=2).translate(["The dog waits."])[0].text
    assert sum(tensor_loads) == 1
