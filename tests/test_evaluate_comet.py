"""COMET in another interpreter. Most tests use a fake package; the real one needs its own environment."""

import json
import os
import sys
from pathlib import Path

import pytest
from support import get_cli_error, run_checked, run_cli, write_file_lines

from anchored_nmt import AnchoredError
from anchored_nmt.evaluation.comet_metric import Comet
from anchored_nmt.evaluation.comparison import evaluate

SOURCE, REFERENCE = ["a man sleeps", "two dogs run"], ["un homme dort", "deux chiens courent"]
POOR = ["un homme", "deux chats\rdorment"]

# Scores the fraction of reference words in the hypothesis, and has a maximum length of 6 words.
FAKE_COMET_MODULE = """
import os
from types import SimpleNamespace as Fields

print("noise on import")
__version__ = "0.0"

def download_model(name):
    raise KeyError(f"Model '{name}' not supported by COMET.")

def load_from_checkpoint(path):
    return Fields(predict=predict, encoder=Fields(tokenizer=Fields(encode=str.split), max_positions=8))

def predict(samples, **options):
    assert os.environ["HF_HUB_DISABLE_TELEMETRY"] == "1" and all(sample["src"] for sample in samples)
    if samples[0]["mt"] == "crash":
        os._exit(9)
    if samples[0]["mt"] == "nan":
        return Fields(scores=[float("nan")] * len(samples))
    pairs = [(set(sample["mt"].split()), set(sample["ref"].split())) for sample in samples]
    return Fields(scores=[len(words & right) / len(right) for words, right in pairs])
"""


@pytest.fixture
def model(tmp_path, monkeypatch):
    """A model directory. The fake package is put on PYTHONPATH."""
    (tmp_path / "comet.py").write_text(FAKE_COMET_MODULE)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    (tmp_path / "model" / "checkpoints").mkdir(parents=True)
    (tmp_path / "model" / "checkpoints" / "model.ckpt").touch()
    return str(tmp_path / "model")


def build_command(directory):
    good, poor = (
        write_file_lines(directory / "good", REFERENCE),
        write_file_lines(directory / "poor", [" ".join(x.split()) for x in POOR]),
    )
    return [
        "evaluate",
        poor,
        good,
        "--lang",
        "fr",
        "--reference",
        good,
        "--source",
        write_file_lines(directory / "src", SOURCE),
    ]


def compute_score(lines, metric, reference=REFERENCE):
    return evaluate({"one": lines}, reference, "fr", SOURCE, more_metrics=[metric]).systems[0].scores["COMET"]


def test_comet_joins_the_scores_intervals_and_signatures(model, tmp_path):
    result = json.loads(run_cli(*build_command(tmp_path), "--comet", model, "--json").stdout)
    good, poor = result["systems"]
    assert (good["scores"]["COMET"], poor["scores"]["COMET"]) == pytest.approx((100, 50))
    assert poor["intervals"]["COMET"] == pytest.approx([100 / 3, 200 / 3]) and poor["differences"]["COMET"][1] < 0
    assert result["signatures"]["COMET"] == f"model:{model}|prec:fp32|version:0.0"


def test_a_line_takes_its_best_reference_and_a_long_one_is_reported(model, caplog):
    references = {"A": [POOR[0], "x y z x y z x"], "B": ["x", POOR[1]]}
    assert compute_score(POOR, Comet(f"{model}/checkpoints/model.ckpt"), references) == 100
    assert "start of a long line, such as one, line 2" in caplog.text


def test_the_python_beside_comet_score_is_used(model, tmp_path, monkeypatch):
    """As pipx installs it: a link to the command in an environment of its own."""
    for directory in "bin", "own":
        (tmp_path / directory).mkdir()
    write_file_lines(tmp_path / "own" / "comet-score", []).chmod(0o755)
    write_file_lines(tmp_path / "own" / "python", ["#!/bin/sh", f'exec "{sys.executable}" -I -S "$@"']).chmod(0o755)
    (tmp_path / "bin" / "comet-score").symlink_to(tmp_path / "own" / "comet-score")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with pytest.raises(AnchoredError, match=r"does not import in .*own/python .*pip install unbabel-comet"):
        compute_score(POOR, Comet(model))


@pytest.mark.parametrize(("line", "cause"), [("nan", "not numbers"), ("crash", "status 9 and no scores")])
def test_a_failure_is_never_a_score(model, line, cause):
    with pytest.raises(AnchoredError, match=cause):
        compute_score([line, line], Comet(model))


def test_what_is_missing_is_named(model, tmp_path):
    with pytest.raises(AnchoredError, match=r"not supported by COMET.*name on the hub"):
        compute_score(POOR, Comet("no/such"))
    with pytest.raises(AnchoredError, match="--source"):
        evaluate({"one": POOR}, REFERENCE, "fr", more_metrics=[Comet(model)])
    with pytest.raises(AnchoredError, match=r"give a \.ckpt file"):
        Comet(str(tmp_path / "absent"))
    with pytest.raises(AnchoredError, match="no such program"):
        Comet(model, str(tmp_path / "python"))


@pytest.mark.slow
@pytest.mark.skipif("COMET_PYTHON" not in os.environ, reason="set COMET_PYTHON to a Python that has unbabel-comet")
def test_scores_are_those_of_the_real_package(tmp_path):
    python, directory = Path(os.environ["COMET_PYTHON"]).absolute(), tmp_path / "tiny"
    samples = [
        {"src": source, "mt": line, "ref": reference}
        for lines in (POOR, REFERENCE)
        for source, line, reference in zip(SOURCE, lines, REFERENCE, strict=True)
    ]
    expected = json.loads(
        run_checked(python, Path(__file__).with_name("tiny_comet.py"), directory, stdin=json.dumps(samples)).stdout
    )
    options = [*build_command(tmp_path), "--comet", directory, "--comet-python", python]
    result = run_cli(*options, "--json")
    actual = {Path(system["name"]).name: system["scores"]["COMET"] for system in json.loads(result.stdout)["systems"]}
    assert actual == pytest.approx({"poor": 50 * sum(expected[:2]), "good": 50 * sum(expected[2:])}, abs=1e-4)
    assert abs(actual["poor"] - actual["good"]) > 0.01 and result.stderr == ""
    (directory / "checkpoints" / "model.ckpt").write_text("damaged")
    assert "give a COMET model's directory" in get_cli_error(*options)
