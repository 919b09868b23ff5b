"""Training from Python, wherever Python runs."""

import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from subprocess import PIPE, Popen

import pytest
from support import TINY_MODEL_FLAGS, build_input_flags, run_checked, run_cli, wait_for_condition

from anchored_nmt import AnchoredError, train
from anchored_nmt.demo import DICTIONARY
from anchored_nmt.workers import WorkerPool

SCRIPT = """
import gc, logging, os, signal, sys
from anchored_nmt import train
from anchored_nmt.preparation import prepare
from anchored_nmt.workers import WorkerPool

def get_process_state():
    handlers = signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)
    logs = [(log.level, log.handlers[:]) for log in (logging.root, logging.getLogger("anchored_nmt"))]
    return handlers, logs, dict(os.environ), sys.path[:], sys.stdout, sys.stderr, gc.isenabled(), gc.get_threshold()

print("started", flush=True)
prepare.create_workers = lambda *_: WorkerPool(2)  # As for a large corpus.
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
before = get_process_state()
try:
    print(*train(**{keywords!r}).translate(["The dog waits."], to="qaa"))
except KeyboardInterrupt:
    print("interrupted")
assert get_process_state() == before
"""


@pytest.fixture
def usual(toy, tmp_path):
    corpora = [str(toy / "mono.en"), str(toy / "mono.qaa")]
    return {"corpora": corpora, "langs": ("en", "qaa"), "dictionary": str(DICTIONARY), "output": str(tmp_path / "run")}


@pytest.mark.parametrize("program", ["script.py", "-"])
def test_a_script_needs_no_main_guard(usual, tmp_path, program):
    script = SCRIPT.format(keywords=usual | {"method": "word-by-word"})
    (tmp_path / "script.py").write_text(script)
    started, translation = run_checked("python", program, stdin=script, cwd=tmp_path).stdout.splitlines()
    assert started == "started" and "waru" in translation


@pytest.mark.slow
def test_an_interrupt_saves_and_reaches_the_caller(usual, tmp_path):
    script = SCRIPT.format(keywords=usual | {"updates": 10**6, "processes": 1, "fairseq_flags": TINY_MODEL_FLAGS})
    with Popen([sys.executable, "-c", script], stdout=PIPE, stderr=PIPE, text=True) as process:
        wait_for_condition(process, (tmp_path / "run" / "log.jsonl").exists)
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate()
    assert (process.returncode, output.split()) == (0, ["started", "interrupted"]), errors
    assert (tmp_path / "run" / "checkpoints" / "translate" / "checkpoint_last.pt").exists()


@pytest.mark.slow
def test_a_thread_trains_the_run_that_the_command_would(usual, toy):
    extra_keywords = {"mono": ("en", toy / "test.en"), "seed": 3, "fairseq_flags": " ".join(map(str, TINY_MODEL_FLAGS))}
    with ThreadPoolExecutor() as threads:
        translator = threads.submit(train, **usual, **extra_keywords, updates=2, processes=1).result()
    assert "waru" in translator.translate(["The dog waits."], to="qaa")[0].lower()
    flags = [
        "--mono",
        *extra_keywords["mono"],
        "--seed",
        3,
        "--updates",
        2,
        "--output",
        usual["output"],
        "--",
        *TINY_MODEL_FLAGS,
    ]
    assert "is finished" in run_cli("train", *build_input_flags(toy), *flags).stderr


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"dictionry": "a"}, TypeError, "dictionry: no such keyword; use dictionary"),
        ({"corpora": "ab"}, TypeError, r"corpora='ab': give a tuple \(path, path\)"),
        ({"langs": ["en", "qaa", "fr"]}, TypeError, r"give a tuple \(string, string\)"),
        ({"output": None}, TypeError, "output=None: give a path"),
        ({"dictionary": {"a", "b"}}, TypeError, "give a path, or a list of them"),
        ({"mono": "more.txt"}, TypeError, r"give a tuple \(string, path\), or a list of them"),
        ({"updates": 1.5}, TypeError, "give a whole number"),
        ({"minutes": True}, TypeError, "give a number"),
        ({"acp_join": "no"}, TypeError, "give a boolean"),
        ({"fairseq_flags": {"--lr": 1}}, TypeError, "give a string or a list"),
        ({"fairseq_flags": "lr 1"}, AnchoredError, "start with a flag"),
        ({"updates": 0}, AnchoredError, "updates=0: give a number from 1"),
        ({"dictionary": iter([DICTIONARY, "missing.tsv"])}, AnchoredError, "missing.tsv: no such file"),
    ],
)
def test_wrong_arguments_are_named(usual, tmp_path, changes, error, message):
    with pytest.raises(error, match=message):
        train(**usual | changes)
    assert not (tmp_path / "run").exists()


def test_workers_keep_order_and_report_errors_and_deaths():
    with WorkerPool(2) as workers:
        assert list(workers.map(pow, [(2, power) for power in range(20)])) == [2**power for power in range(20)]
        assert len(set(workers.map(os.getpid, [()] * 20)) - {os.getpid()}) == 2
        assert list(workers.map(os.write, [(1, b"noise")])) == [5]
        with pytest.raises(ValueError, match="invalid literal"):
            list(workers.map(int, [("x",)]))
        with pytest.raises(AnchoredError, match="worker process died"):
            list(workers.map(os._exit, [(1,)]))


def test_a_large_corpus_is_prepared_in_a_worker_with_the_same_files_logs_and_errors(prepare, toy, monkeypatch, caplog):
    caplog.set_level("INFO", "anchored_nmt")
    in_process_directory, notes = prepare(method="at").data.directory, caplog.messages
    caplog.clear()
    monkeypatch.setattr("anchored_nmt.preparation.prepare.LARGE_BYTES", 0)
    worker_directory = prepare(method="at").data.directory
    assert caplog.messages == notes and {record.process for record in caplog.records}.isdisjoint([os.getpid()])
    assert (in_process_directory / "mono.qaa.tokens").read_bytes() == (
        worker_directory / "mono.qaa.tokens"
    ).read_bytes()
    with pytest.raises(AnchoredError, match=r"mono\.en"):
        prepare(corpora=(toy / "mono.en", toy / "mono.en"))


def test_version():
    assert run_cli("--version").stdout == f"anchored-nmt {version('anchored-nmt')}\n"
