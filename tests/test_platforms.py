"""Behaviour that differs between platforms. Each platform is simulated, so these tests run on all of them."""

import errno
import json
import mimetypes
import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import numpy as np
import pytest

import anchored_nmt
from anchored_nmt import AnchoredError, openmp
from anchored_nmt.alignment.eflomal import align_words
from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.cli import main, options, shell
from anchored_nmt.demo import DICTIONARY
from anchored_nmt.evaluation.comet_metric import Comet
from anchored_nmt.fileio import locks
from anchored_nmt.fileio.files import create_directory, replace_atomically, write_json
from anchored_nmt.memory.database import MEMORY_FILENAME, TranslationMemory
from anchored_nmt.preparation import inputs
from anchored_nmt.preparation.run import acquire_run_directory
from anchored_nmt.serving import learner
from anchored_nmt.serving.server import create_app
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.vectors.clustering import compute_centroids
from anchored_nmt.vectors.neighbours import find_hamming_neighbours, find_nearest
from anchored_nmt.workers import WorkerPool

STORED = Path(__file__).parent / "stored" / "format-2-run"
TRANSLATE = [sys.executable, "-m", "anchored_nmt.cli.main", "translate", str(STORED / "run"), "--to", "qaa"]
TIMEOUT_SECONDS = 120
LOCKED_MESSAGE = "another command is writing it"

posix_only = pytest.mark.skipif(os.name != "posix", reason="the simulation needs a POSIX system")


def run_python(code, *arguments, **run_options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, **run_options)
    assert result.returncode == 0, result.stderr
    return result


def run_main(monkeypatch, *arguments):
    """Run the command in this process, and return its exit status."""
    monkeypatch.setattr(sys, "argv", ["anchored-nmt", *map(str, arguments)])
    with pytest.raises(SystemExit) as exit_info:
        main.main()
    return exit_info.value.code


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_kernels_run_with_no_writable_cache_directory():
    package = Path(anchored_nmt.__file__).parent
    kernel_modules = [
        ".".join(path.relative_to(package.parent).with_suffix("").parts)
        for path in package.rglob("*.py")
        if any(decorator in path.read_text(encoding="utf-8") for decorator in ("njit", "@compile_kernel"))
    ]
    code = """
import importlib, sys
from numba.core.caching import _CacheLocator

def refuse(self):
    raise OSError(30, "Read-only file system")

_CacheLocator.ensure_cache_path = refuse
for name in sys.argv[1:]:
    importlib.import_module(name)
from anchored_nmt.smt.language_model import _compute_fingerprint
print(_compute_fingerprint.targetoptions["inline"], _compute_fingerprint(2**33), len(_compute_fingerprint.signatures))
"""
    result = run_python(code, *kernel_modules)
    assert result.stdout.split() == ["always", "3", "1"]
    assert result.stderr.count("NUMBA_CACHE_DIR") == 1


def test_kernels_are_cached_where_a_directory_is_writable():
    from anchored_nmt.smt.language_model import _compute_fingerprint

    assert Path(_compute_fingerprint.stats.cache_path).is_dir()


@posix_only
@pytest.mark.parametrize("name", [r"\\server\share\run\memory.sqlite", r"C:\a b#c%41 é\memory.sqlite"])
def test_sqlite_receives_a_windows_path_unchanged(name, tmp_path, monkeypatch):
    class AbsoluteWindowsPath(PureWindowsPath):
        def absolute(self):
            return self

    monkeypatch.chdir(tmp_path)  # Here, the whole path is one relative file name.
    TranslationMemory(AbsoluteWindowsPath(name), ("en", "qaa")).add_correction("A dog.", "Waru.", "qaa")
    assert list_names(tmp_path) == [name]


# On Windows, a DLL that queries descriptor 0 hangs if that is a pipe on which a thread is blocked.
STDIN_IS_PIPE = "__import__('stat').S_ISFIFO(__import__('os').fstat(0).st_mode)"


def test_a_worker_does_not_block_on_descriptor_0():
    with WorkerPool(1) as workers:
        assert workers.run_in_subprocess(eval, STDIN_IS_PIPE, {}) is False


def test_the_stdin_reader_does_not_block_on_descriptor_0():
    code = "from anchored_nmt.fileio.standard_input import read_stdin_blocks; "
    code += f"print(next(read_stdin_blocks('utf-8')), {STDIN_IS_PIPE})"
    assert run_python(code, input="line\n").stdout.strip() == "['line'] False"


JOB = "import sys, time; print('started', file=sys.stderr, flush=True); time.sleep(60)"
CHILD = f"from anchored_nmt.workers import exit_with_parent; exit_with_parent(); {JOB}"


@pytest.mark.parametrize(
    "call",
    [f"WorkerPool(1).run_in_subprocess(exec, {JOB!r})", f"start_python({CHILD!r}, env=dict(os.environ)).wait()"],
    ids=["worker", "trainer"],
)
def test_a_busy_child_exits_when_its_parent_is_killed(call):
    code = f"import os; from anchored_nmt.workers import WorkerPool, start_python; {call}"
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) as parent:
        assert parent.stderr.readline().strip() == b"started"
        parent.kill()
        parent.communicate(timeout=20)  # The child holds stderr open until it exits.


def test_a_dead_worker_is_reported_when_its_pipe_raises_einval():
    def raise_einval(*_):
        raise OSError(errno.EINVAL, "Invalid argument")

    with WorkerPool(1) as workers:
        assert workers.run_in_subprocess(abs, -1) == 1
        process = workers._processes[0]
        with process.stdin:
            process.stdin = SimpleNamespace(write=raise_einval, close=raise_einval)
            with pytest.raises(AnchoredError, match="a worker process died"):
                workers.run_in_subprocess(abs, -1)


@pytest.fixture
def run_directory(tmp_path):
    directory = shutil.copytree(STORED / "run", tmp_path / "run")
    ModelDirectory.open(directory).memory.add_correction("The zebra waits.", "Zibo spera.", "qaa")
    return directory


def learn_corrections(run_directory, monkeypatch):
    """Run the server's learner, with a copy of the model in place of the slow `relearn`."""
    monkeypatch.setattr(learner, "relearn", lambda run, output: shutil.copytree(run / "model", output / "model"))
    monkeypatch.setattr(learner, "WorkerPool", lambda _: WorkerPool(1))
    run_learner = learner.Learner(run_directory, lambda open_bundle: open_bundle())
    run_learner.start()
    wait_until(lambda: not run_learner.progress.running)
    assert run_learner.progress.error is None
    return run_learner


def assert_one_memory(*directories):
    for index, directory in enumerate(directories):
        ModelDirectory.open(directory).memory.add_correction("The cow rests.", f"Mumo {index}.", "qaa")
        for other in directories:
            assert (
                ModelDirectory.open(other).memory.look_up_lines(["The cow rests."], "qaa")[0][0].translation
                == f"Mumo {index}."
            )


def test_learning_needs_no_symbolic_link(run_directory, monkeypatch):
    def raise_os_error(*_, **__):
        raise OSError(errno.EINVAL, "A required privilege is not held by the client")

    monkeypatch.setattr(os, "symlink", raise_os_error)
    learnt_directory = run_directory / "learnt"
    assert learn_corrections(run_directory, monkeypatch).open_latest_model().directory == learnt_directory / "model"
    assert_one_memory(run_directory, learnt_directory)
    assert not (learnt_directory / "model" / MEMORY_FILENAME).exists()
    moved = run_directory.rename(run_directory.with_name("moved"))
    shutil.copytree(moved / "learnt", moved / "nested")
    (moved / "nested").rename(moved / "learnt" / "learnt")  # As `serve RUN/learnt` makes.
    assert_one_memory(moved, moved / "learnt", moved / "learnt" / "learnt")


@posix_only
def test_a_learnt_run_with_a_symbolic_link_is_used_and_replaced(run_directory, monkeypatch):
    run_learner, learnt_directory = learn_corrections(run_directory, monkeypatch), run_directory / "learnt"
    for path in (learnt_directory / "model").glob(f"{MEMORY_FILENAME}*"):
        path.unlink()
    (learnt_directory / "model" / MEMORY_FILENAME).symlink_to(Path("..", "..", "model", MEMORY_FILENAME))
    assert run_learner.open_latest_model().directory == learnt_directory / "model"
    assert_one_memory(run_directory, learnt_directory)
    learn_corrections(run_directory, monkeypatch)
    assert not (learnt_directory / "model" / MEMORY_FILENAME).is_symlink()
    assert_one_memory(run_directory, learnt_directory)


def test_a_learnt_run_with_its_own_memory_is_not_replaced(run_directory, monkeypatch):
    run_learner = learn_corrections(run_directory, monkeypatch)
    shutil.copyfile(run_directory / "model" / MEMORY_FILENAME, run_directory / "learnt" / "model" / MEMORY_FILENAME)
    assert run_learner.open_latest_model().directory == run_directory / "model"
    with pytest.raises(AnchoredError, match="is in the way"):
        run_learner.start()


def test_a_student_of_a_learnt_run_gets_a_copy_of_the_memory(run_directory, tmp_path, monkeypatch):
    from anchored_nmt.student import data
    from anchored_nmt.training.budget import Budget

    def stop_before_translating(*_):
        raise InterruptedError

    learn_corrections(run_directory, monkeypatch)
    shutil.copytree(run_directory / "data", run_directory / "learnt" / "data")
    monkeypatch.setattr(data, "_Teacher", stop_before_translating)
    with pytest.raises(InterruptedError):
        data.prepare_student_data(run_directory / "learnt", "qaa", Budget(updates=1), "cpu", 1, tmp_path / "student")
    assert (
        ModelDirectory.open(tmp_path / "student" / "init").memory.read_entries()
        == ModelDirectory.open(run_directory).memory.read_entries()
    )


def test_an_empty_output_directory_is_replaced(tmp_path, monkeypatch):
    def replace_as_on_windows(source, target, replace=os.replace):
        if Path(target).is_dir():
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_as_on_windows)
    (tmp_path / "output").mkdir()
    with create_directory(tmp_path / "output") as directory:
        (directory / "file").touch()
    assert list_names(tmp_path / "output") == ["file"]


@pytest.mark.parametrize(
    ("platform", "expected"),
    [("win32", ["[1]a.txt", "[1]b.txt", "Why?", "$PATH"]), ("linux", ["[1]*.txt", "Why?", "$PATH"])],
)
def test_wildcards_are_expanded_only_on_windows(platform, expected, tmp_path, monkeypatch):
    for name in "[1]b.txt", "[1]a.txt", "1c.txt":
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shell, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(main, "app", lambda arguments, **_: arguments)
    assert run_main(monkeypatch, "[1]*.txt", "Why?", "$PATH") == expected


def test_printed_commands_are_quoted_for_windows(monkeypatch, capsys):
    monkeypatch.setattr(shell, "sys", SimpleNamespace(platform="win32"))
    options.print_done_notice(PureWindowsPath(r"C:\my runs\a"), "fr")
    assert r'translate "C:\my runs\a" --to fr' in capsys.readouterr().err


def test_stored_json_has_lf_line_ends_on_windows(tmp_path, monkeypatch):
    def write_as_on_windows(path, text, encoding=None, newline=None):
        path.write_bytes(text.replace("\n", newline or "\r\n").encode(encoding or "cp1252"))

    monkeypatch.setattr(Path, "write_text", write_as_on_windows)
    write_json(tmp_path / "a.json", ["é"], indent=0)
    assert (tmp_path / "a.json").read_bytes() == '[\n"é"\n]\n'.encode()


def test_scripts_are_served_as_javascript_whatever_the_registry_says(monkeypatch):
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")
    app = create_app(SimpleNamespace(), SimpleNamespace(check_request=lambda: None))
    with app.test_client().get("/static/page.js") as response:
        assert response.mimetype == "text/javascript"


@pytest.mark.skipif(not find_spec("thot"), reason="sil-thot is not installed")
def test_faiss_and_thot_run_in_separate_processes_on_macos(monkeypatch):
    monkeypatch.setattr(openmp, "NEEDS_ISOLATION", True)
    for library in "faiss", "thot":
        monkeypatch.setitem(sys.modules, library, None)  # An import in this process now fails.
    monkeypatch.setattr("anchored_nmt.alignment.eflomal.find_spec", lambda name: True)
    vectors, hashes = np.eye(3, dtype=np.float32), np.array([[0], [15], [255]], np.uint8)
    assert find_nearest(vectors[::-1], vectors, 1)[1].tolist() == [[2], [1], [0]]
    assert find_hamming_neighbours(hashes[:1], hashes, 9).tolist() == [[0, 1, 2]]
    assert sorted(compute_centroids(vectors, 3, seed=1).tolist()) == sorted(vectors.tolist())
    rows = RaggedArray.from_lists([[1], [2]] * 20)
    assert align_words(rows, rows, seed=1).tolist() == [list(range(40))] * 2
    list_libraries = "sorted({'faiss', 'thot', 'torch'} & __import__('sys').modules.keys())"
    for library in "faiss", "thot":
        assert openmp.call_isolated(library, eval, list_libraries, {}) == [library]


def test_no_module_imports_faiss_or_thot_at_import_time():
    top_level_imports = [
        (path.name, line)
        for path in Path(anchored_nmt.__file__).parent.rglob("*.py")
        for line in path.read_text(encoding="utf-8").splitlines()
        if line.startswith(("import faiss", "from faiss", "import thot", "from thot"))
    ]
    assert top_level_imports == []


# COMET 2.2.7's `predict` where MPS is available, and the check in torch's DataLoader.
FAKE_COMET_BASE = """
from types import SimpleNamespace

def DataLoader(dataset, num_workers, multiprocessing_context):
    if multiprocessing_context and not num_workers:
        raise ValueError("multiprocessing_context can only be used with multi-process loading")
    return dataset

def predict(samples, num_workers, **options):
    loader = DataLoader(dataset=samples, num_workers=num_workers, multiprocessing_context="fork")
    return SimpleNamespace(scores=[0.5 for _ in loader])

def load_from_checkpoint(path):
    encoder = SimpleNamespace(tokenizer=SimpleNamespace(encode=str.split), max_positions=8)
    return SimpleNamespace(predict=predict, encoder=encoder)
"""


def test_comet_scores_where_mps_is_available(tmp_path, monkeypatch):
    (tmp_path / "comet" / "models").mkdir(parents=True)
    (tmp_path / "comet" / "models" / "base.py").write_text(FAKE_COMET_BASE)
    package_code = "from comet.models.base import load_from_checkpoint\n__version__, download_model = '0', str\n"
    (tmp_path / "comet" / "__init__.py").write_text(package_code)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    segment = SimpleNamespace(source="a dog", hypothesis="un chien", references=["un chien"])
    assert Comet("fake/model", sys.executable).score_lines([segment]) == [50]


CORPORA = [STORED / "mono.en", STORED / "mono.qaa", "--langs", "en", "qaa", "--dictionary", DICTIONARY]


@pytest.mark.parametrize(
    "arguments",
    [
        ["train", *CORPORA, "--pairs", STORED / "pairs.tsv", "--output", "output"],
        ["learn", STORED / "run", "--pairs", STORED / "pairs.tsv", "--output", "output"],
        ["pairs", "align", *CORPORA],
        ["pairs", "mine", *CORPORA],
    ],
    ids=["train", "learn", "align", "mine"],
)
def test_a_missing_aligner_is_reported_before_the_corpora_are_read(arguments, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "thot", None)
    monkeypatch.setattr(inputs, "read_text", lambda *_: pytest.fail("a corpus was read"))
    assert run_main(monkeypatch, *arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ") and "pip install sil-thot" in line
    assert list_names(tmp_path) == []


def test_a_model_with_no_sentence_pairs_needs_no_aligner(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "thot", None)
    corpora = STORED / "mono.en", STORED / "mono.qaa"
    translator = anchored_nmt.train(
        corpora, langs=("en", "qaa"), dictionary=DICTIONARY, method="gloss", output=tmp_path / "run"
    )
    assert "waru" in translator.translate(["The dog waits."], to="qaa")[0].lower()


def test_a_second_command_with_the_same_output_is_refused(tmp_path):
    source, expected = (STORED / "expected.tsv").read_text(encoding="utf-8").splitlines()[0].split("\t")
    output = tmp_path / "output.txt"
    with subprocess.Popen([*TRANSLATE, "--output", output], stdin=subprocess.PIPE) as first:
        first.stdin.write(f"{source}\n".encode())
        first.stdin.flush()
        wait_until(lambda: first.poll() is not None or (tmp_path / ".output.txt.part").exists())
        command = [*TRANSLATE, "--output", output]
        second = subprocess.run(command, input="The dog waits.\n", capture_output=True, text=True)
    assert (first.returncode, second.returncode) == (0, 1)
    (line,) = second.stderr.splitlines()
    assert line.startswith("error: ") and LOCKED_MESSAGE in line
    assert output.read_text(encoding="utf-8") == f"{expected}\n"
    assert list_names(tmp_path) == ["output.txt"]


@pytest.mark.parametrize(("command", "name"), [("translate", "a.txt"), ("review", "a.tsv"), ("ask", "a.tsv")])
def test_a_locked_output_is_refused_before_the_model_is_opened(command, name, tmp_path, monkeypatch, capsys):
    arguments = [command, tmp_path / "missing-run", STORED / "mono.en", "--to", "qaa", "--output", tmp_path / name]
    with replace_atomically(tmp_path / name) as temporary_path:
        temporary_path.touch()
        assert run_main(monkeypatch, *arguments) == 1
    assert LOCKED_MESSAGE in capsys.readouterr().err


def test_a_run_cannot_claim_a_directory_that_is_being_written(tmp_path):
    with create_directory(tmp_path / "run"), pytest.raises(AnchoredError, match=LOCKED_MESSAGE):
        ExitStack().enter_context(acquire_run_directory(tmp_path / "run", {}, Path.mkdir))


def test_a_killed_writer_does_not_block_the_next(tmp_path):
    code = """
import os, pathlib, sys
from anchored_nmt.fileio.files import replace_atomically
run = pathlib.Path(sys.argv[1])
with replace_atomically(run / "data") as data, replace_atomically(run / "anchored-nmt.json") as manifest:
    data.mkdir()
    manifest.touch()
    os._exit(0)
"""
    run_python(code, tmp_path)
    assert ".data.lock" in list_names(tmp_path)
    with acquire_run_directory(tmp_path, {}, Path.mkdir):
        assert set(list_names(tmp_path)) - {".lock"} == {"anchored-nmt.json", "data"}


def test_a_reserved_output_admits_one_writer_in_the_reserving_thread(tmp_path):
    path = tmp_path / "a.json"
    with locks.reserve_output(path), ThreadPoolExecutor(1) as pool:
        with pytest.raises(AnchoredError, match=LOCKED_MESSAGE):
            pool.submit(write_json, path, "other thread").result()
        with replace_atomically(path) as temporary_path:
            temporary_path.write_text('"first"')
            with pytest.raises(AnchoredError, match=LOCKED_MESSAGE):
                write_json(path, "same thread")
    assert json.loads(path.read_text()) == "first"
    assert list_names(tmp_path) == ["a.json"]


@posix_only
def test_a_lock_on_a_deleted_file_is_acquired_again(tmp_path, monkeypatch):
    path, try_lock, has_deleted = tmp_path / "a.json", locks._try_lock, threading.Event()

    def delete_and_lock(descriptor):
        if not has_deleted.is_set():  # As the previous holder does on release.
            has_deleted.set()
            locks.get_lock_path(path).unlink()
        return try_lock(descriptor)

    monkeypatch.setattr(locks, "_try_lock", delete_and_lock)
    with locks.lock_output(path), pytest.raises(AnchoredError, match=LOCKED_MESSAGE):
        write_json(path, "second")


@posix_only
def test_a_file_system_with_no_locks_is_writable(tmp_path, monkeypatch):
    def raise_os_error(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", raise_os_error)
    write_json(tmp_path / "a.json", 1)
    assert list_names(tmp_path) == ["a.json"]
