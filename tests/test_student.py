"""A student, trained by the real fairseq-train."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import INPUTS, get_cli_error, kill_when, read_file_lines, read_weights, run_cli

from anchored_nmt import AnchoredError, Translator
from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.evaluation.metrics import compute_bleu
from anchored_nmt.report.page import write_report
from anchored_nmt.student.search import find_lowest

STORED = Path(__file__).parent / "stored" / "format-1-student"


@pytest.fixture(scope="module")
def student(transformer_run, tmp_path_factory):
    directory = tmp_path_factory.mktemp("student") / "run"
    run_cli(
        "distill", transformer_run, "--to", "qaa", "--updates", 250, "--output", directory, "--", "--max-tokens", 250
    )
    return directory


def test_the_student_learns_its_teachers_translations(student, transformer_run, toy, tmp_path):
    source, model = read_file_lines(toy / "test.en"), shutil.copytree(student / "model", tmp_path / "model")
    teacher_output = Translator.load(transformer_run).translate(source, "qaa")

    def compute_agreement(beam=None, **options):
        return compute_bleu(Translator.load(model, **options).translate(source, "qaa", beam), teacher_output, "13a")

    assert 75 < compute_agreement() < compute_agreement(beam=5, rescore=True)
    assert 75 < compute_agreement(iterations=1) != compute_agreement()


def test_translate_and_report_open_it_like_a_run(student):
    text = "\n".join(["", *read_file_lines(INPUTS / "text" / "keep-as-typed.en"), "dog " * 600])
    output = run_cli("translate", student, "--to", "qaa", "--iterations", 2, "--beam", 3, stdin=text).stdout
    assert output.count("\n") == text.count("\n") + 1 and output.count("Zbigniew") == 1
    assert "Stage: distill" in write_report(student).read_text()


def test_a_killed_student_of_a_subword_teacher_ends_with_the_same_weights(trained, tmp_path):
    def build_distill_command(name):
        flags = ["--max-tokens", 100, "--save-interval-updates", 21]
        return [
            "distill",
            trained,
            "--to",
            "qaa",
            "--updates",
            60,
            "--processes",
            2,
            "--output",
            tmp_path / name,
            "--",
            *flags,
        ]

    kill_when(
        (tmp_path / "killed" / "checkpoints" / "distill" / "checkpoint_last.pt").exists,
        *build_distill_command("killed"),
    )
    assert "Resuming" in run_cli(*build_distill_command("killed")).stderr
    run_cli(*build_distill_command("whole"))
    assert read_weights(tmp_path / "killed") == read_weights(tmp_path / "whole")


def test_invalid_distill_requests_are_refused(student, transformer_run, tmp_path):
    output_flags = ["--to", "qaa", "--output", tmp_path / "new"]
    assert "is a student model" in get_cli_error("distill", student, *output_flags)
    assert "no data directory" in get_cli_error("distill", transformer_run / "model", *output_flags)
    assert "other settings (--to)" in get_cli_error("distill", transformer_run, "--to", "en", "--output", student)
    assert "other settings" in get_cli_error("distill", transformer_run, "--to", "qaa", "--output", transformer_run)
    with pytest.raises(AnchoredError, match="only for a student"):
        Translator.load(transformer_run, rescore=True)
    assert not (tmp_path / "new").exists()


def test_a_stored_student_still_gives_the_same_output():
    source, expected = zip(*(line.split("\t") for line in read_file_lines(STORED / "expected.tsv")), strict=True)
    assert Translator.load(STORED, rescore=True).translate(source, to="qaa") == list(expected)


@given(st.lists(st.tuples(st.lists(st.integers(0, 9), min_size=1), st.integers(0, 5)), min_size=1))
def test_each_rows_least_confident_tokens_are_masked(cases):
    rows, counts = RaggedArray.from_lists([row for row, _ in cases]), np.array([count for _, count in cases])
    is_masked = np.isin(np.arange(len(rows.tokens)), find_lowest(rows.tokens, rows, counts))
    assert list(map(sorted, rows.filter_tokens(is_masked))) == [sorted(row)[:count] for row, count in cases]
