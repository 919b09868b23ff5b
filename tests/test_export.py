"""Exports, in the real libraries."""

import sys

import pytest
from support import INPUTS, get_cli_error, read_file_lines, run_cli

from anchored_nmt import AnchoredError, Translator
from anchored_nmt.decoding.backend import TorchBackend
from anchored_nmt.decoding.search import Search
from anchored_nmt.evaluation.metrics import compute_bleu
from anchored_nmt.export import export
from anchored_nmt.storage.model_directory import ModelDirectory


@pytest.fixture(scope="module")
def source(toy):
    return [*read_file_lines(toy / "test.en"), "", *read_file_lines(INPUTS / "text" / "keep-as-typed.en")]


@pytest.mark.parametrize("format", ["ctranslate2", "huggingface"])
@pytest.mark.parametrize(("run", "to"), [("trained", "qaa"), ("transformer_run", "qaa"), ("transformer_run", "en")])
def test_an_export_translates_as_its_run_does(request, toy, source, tmp_path, format, run, to):
    run, text = request.getfixturevalue(run), source if to == "qaa" else read_file_lines(toy / "test.qaa")
    export(run, tmp_path / "new" / "export", to=to, format=format)
    original, exported = load_with_torch_search(run), Translator.load(tmp_path / "new" / "export")
    assert exported.translate(text, to, beam=1) == original.translate(text, to, beam=1)
    assert compute_bleu(exported.translate(text, to), original.translate(text, to), "13a") > 90


def test_the_papers_methods_run_in_ctranslate2_with_the_same_greedy_output(trained, source, monkeypatch):
    expected = [load_with_torch_search(trained).translate(source, "qaa", beam) for beam in (1, 4)]
    monkeypatch.delattr(Search, "translate")
    actual = [Translator.load(trained, device="cpu").translate(source, "qaa", beam) for beam in (1, 4)]
    assert actual[0] == expected[0] and compute_bleu(actual[1], expected[1], "13a") > 90


def load_with_torch_search(run):
    bundle = ModelDirectory.open(run)
    return Translator(bundle, bundle.load_codec(), backend=TorchBackend(bundle, "cpu"))


def test_the_libraries_can_be_called_as_the_docs_show(transformer_run, source, tmp_path):
    import ctranslate2
    import torch
    from transformers import AutoModelForSeq2SeqLM

    expected = Translator.load(transformer_run).translate(source[:9], "qaa", beam=1)
    for format in "ctranslate2", "huggingface":
        export(transformer_run, tmp_path / format, to="qaa", format=format)
    text = Translator.load(tmp_path / "ctranslate2")
    encoded = text.encode(source[:9], to="qaa")
    tokens = [list(map(str, row)) for row in encoded.rows]
    results = ctranslate2.Translator(str(tmp_path / "ctranslate2")).translate_batch(tokens, beam_size=1)
    assert text.decode(encoded, [result.hypotheses[0] for result in results], to="qaa") == expected
    model = AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "huggingface")
    outputs = [model.generate(torch.tensor([[*row, model.config.eos_token_id]]))[0] for row in encoded.rows]
    assert text.decode(encoded, outputs, to="qaa") == expected


def test_int8_is_smaller_nearly_the_same_and_takes_corrections(transformer_run, source, tmp_path):
    run_cli(
        "export", transformer_run, "--to", "qaa", "--format", "ctranslate2", "--int8", "--output", tmp_path / "int8"
    )
    export(transformer_run, tmp_path / "float", to="qaa", format="ctranslate2")
    assert (tmp_path / "int8" / "model.bin").stat().st_size < (tmp_path / "float" / "model.bin").stat().st_size / 1.5
    output = run_cli("translate", tmp_path / "int8", "--to", "qaa", stdin="\n".join(source)).stdout.splitlines()
    assert compute_bleu(output, Translator.load(transformer_run).translate(source, "qaa"), "13a") > 90
    (tmp_path / "sheet.csv").write_text("en,qaa\ndog,woofo\n")
    corrected = Translator.load(tmp_path / "int8", corrections=tmp_path / "sheet.csv")
    assert "oofo" in corrected.translate(["The king helps the dog."], "qaa")[0]


def test_what_cannot_be_done_is_refused_and_nothing_is_overwritten(transformer_run, prepare, tmp_path, monkeypatch):
    flags, out = ["--to", "qaa", "--format", "ctranslate2", "--output"], tmp_path / "out"
    assert "no network" in get_cli_error("export", prepare(method="word-by-word").directory, *flags, out)
    assert "exists already" in get_cli_error("export", transformer_run, *flags, transformer_run)
    export(transformer_run, out, to="qaa", format="ctranslate2")
    assert "only into qaa" in get_cli_error("translate", out, "--to", "en")
    assert "is a ctranslate2 model" in get_cli_error("translate", out, "--to", "qaa", "--wait-k", 3)
    (out / "model.bin").write_bytes(b"cut")
    assert "export it again" in get_cli_error("translate", out, "--to", "qaa")
    for format, library in ("ctranslate2", "ctranslate2"), ("huggingface", "transformers"):
        monkeypatch.setitem(sys.modules, library, None)
        with pytest.raises(AnchoredError, match=rf"pip install '\.\[{library}\]'"):
            export(transformer_run, tmp_path / "other", to="qaa", format=format)
    assert not (tmp_path / "other").exists()
