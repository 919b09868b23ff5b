"""Simultaneous translation, and its lag beside SimulEval's."""

import json
import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BIN, INPUTS, get_cli_error, read_file_lines, run_checked, run_cli, write_file_lines
from test_markup import EXPECTED_PATTERNS, assert_markup_preserved

from anchored_nmt import Translator
from anchored_nmt.evaluation.metrics import compute_bleu
from anchored_nmt.streaming import Simultaneous
from anchored_nmt.streaming.lag import compute_average_lagging, compute_differentiable_average_lagging

EDGE_CASE_WORDS = ["Ann", "Lee", "42", "(see)", "dog.", ",", "!", "狗在跑", "<b>"]
WORDS = st.lists(st.sampled_from(["The", "the", "king", "dog", "helps", "waits", "big", *EDGE_CASE_WORDS]))


@pytest.fixture(scope="module", params=["trained", "transformer_run"])
def run(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def wait_2(run):
    return Simultaneous.load(run, to="qaa", k=2)


@settings(max_examples=25)
@given(WORDS, WORDS, WORDS)
def test_later_input_cannot_change_earlier_output(wait_2, start, one, other):
    alone = wait_2.stream()
    early = [piece for word in start for piece in alone.read(word)]
    for stream in wait_2.translate([" ".join(start + rest) for rest in (one, other)]):
        assert stream.pieces[: len(early)] == early
        assert stream.delays[: len(early)] == alone.delays


def test_output_is_incremental_and_never_sooner_than_k_allows(wait_2, toy):
    streams = wait_2.translate(read_file_lines(toy / "test.en"))
    if wait_2.uses_torch:  # A pointer may write two words for one.
        assert all(delay >= min(s.words_read, index + 2) for s in streams for index, delay in enumerate(s.delays))
    assert min(stream.delays[0] for stream in streams) >= 2
    assert sum(stream.delays[0] <= (2 if wait_2.uses_torch else 4) for stream in streams) > 80


def test_waiting_for_the_whole_sentence_is_as_good_as_greedy_search(run, toy):
    source, references = read_file_lines(toy / "test.en"), read_file_lines(toy / "test.qaa")
    waited = [stream.text for stream in Simultaneous.load(run, to="qaa", k=99).translate(source)]
    offline = Translator.load(run).translate(source, "qaa", beam=1)
    assert compute_bleu(waited, references, "13a") > compute_bleu(offline, references, "13a") - 3


@pytest.mark.parametrize("k", [1, 3])
def test_names_numbers_and_addresses_are_written_once_however_long_the_line(run, k):
    numbers = [str(number) for number in range(1000, 1030)]
    text = " ".join(
        [*read_file_lines(INPUTS / "text" / "keep-as-typed.en"), *(f"the dog {n}" for n in numbers), "a-" * 400 + "z"]
    )
    (stream,) = Simultaneous.load(run, to="qaa", k=k).translate([text])
    assert [stream.text.count(kept) for kept in ("https://example.org/a_b?x=1&y=2", "Zbigniew", *numbers)] == [1] * 32


@pytest.mark.parametrize("name", EXPECTED_PATTERNS)
def test_markup_is_written_as_it_is_reached(wait_2, name):
    source = read_file_lines(INPUTS / name)
    assert_markup_preserved(name, [stream.text for stream in wait_2.translate(source)])
    for line, expected in zip(source, wait_2.translate(source), strict=True):
        stream = wait_2.stream()
        pieces = [piece for word in re.findall(r"\S+\s*", line) for piece in stream.read(word)] + stream.finish()
        assert ("".join(pieces), stream.words_read) == (expected.text, len(line.split()))


def test_the_command_answers_before_the_line_ends(default_run, toy):
    first, *others = [max(read_file_lines(toy / "test.en"), key=len), "", *read_file_lines(toy / "test.en")[:5]]
    start, end = first.rsplit(" ", 1)
    command = [BIN / "anchored-nmt", "translate", default_run, "--to", "qaa", "--wait-k", "2"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(f"\ufeff{start} {end[:2]}".encode())
        early = process.stdout.read(3)
        rest = process.communicate("\r\n".join([end[2:], *others]).encode())[0]
    streams = Simultaneous.load(default_run, to="qaa", k=2).translate([first, *others])
    assert (early + rest).decode() == "".join(f"{stream.text}\n" for stream in streams)


def test_bad_input_is_named(default_run, toy, tmp_path):
    assert "line 3" in get_cli_error("translate", default_run, "--to", "qaa", "--wait-k", 2, stdin=b"a\nb\ncaf\xe9 x\n")
    assert "--beam" in get_cli_error("translate", default_run, "--to", "qaa", "--wait-k", 2, "--beam", 4)
    files = ["--source", toy / "test.en", "--reference", write_file_lines(tmp_path / "short", ["a"])]
    assert "ends after line 1" in get_cli_error("analyze", "lag", default_run, "--to", "qaa", *files)


def test_an_ideal_wait_k_lags_by_k():
    delays = [3, 4, 5, 6, 6, 6]
    assert compute_average_lagging(delays, 6, 6) == compute_differentiable_average_lagging(delays, 6) == 3


def test_the_lag_is_simulevals(default_run, toy, tmp_path):
    source, reference = (
        write_file_lines(tmp_path / code, read_file_lines(toy / f"test.{code}")[:30]) for code in ("en", "qaa")
    )
    flags = ["--to", "qaa", "--wait-k", 2, "--source", source]
    lag_process = run_cli(
        "analyze", "lag", default_run, *flags, "--reference", reference, "--json", "--plot", tmp_path / "p.svg"
    )
    actual = json.loads(lag_process.stdout)["points"][0]["lag"]
    assert "k=2" in (tmp_path / "p.svg").read_text()
    flags += ["--agent-class", "anchored_nmt.streaming.agent.WaitKAgent", "--run", default_run, "--target", reference]
    for name, extra_flags in ("al_reference", []), ("al", ["--no-use-ref-len"]):
        run_checked("simuleval", *flags, *extra_flags, "--latency-metrics", "AL", "DAL", "--output", tmp_path / name)
        simuleval_scores = dict(zip(*map(str.split, read_file_lines(tmp_path / name / "scores.tsv")), strict=True))
        assert [actual[name], actual["dal"]] == pytest.approx(
            [float(simuleval_scores["AL"]), float(simuleval_scores["DAL"])], abs=6e-4
        )
