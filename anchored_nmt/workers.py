"""A pool of worker subprocesses, and control of this process's threads and memory."""

import ctypes
import gc
import logging
import os
import pickle
import platform
import signal
import subprocess
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from logging.handlers import QueueHandler
from queue import SimpleQueue
from types import SimpleNamespace
from typing import Any, Self

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.standard_input import detach_stdin


def get_core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def get_thread_count() -> int:
    """Return the number of threads to use: the core count, limited by OMP_NUM_THREADS in a rank or worker."""
    setting = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(int(setting), get_core_count())) if setting.isdigit() else get_core_count()


def release_memory() -> None:
    """Return freed memory to the operating system. Only glibc retains it."""
    gc.collect()
    trim_heap()


def trim_heap() -> None:
    """As `release_memory`, without the collection, which takes a large fraction of a second beside a model."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def keep_freed_memory() -> None:
    """By default glibc unmaps each large tensor when it is freed, and the next one pays for its page faults again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**30)
        mallopt(mmap_threshold, 2**25)


def start_python(code: str, *arguments: str, env: dict[str, str], **options: Any) -> subprocess.Popen[bytes]:
    """Run `code` in a new interpreter with the same `sys.path`. Its stdin closes when this process ends."""
    env = env | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    return subprocess.Popen([sys.executable, "-P", "-c", code, *arguments], stdin=subprocess.PIPE, env=env, **options)


def exit_with_parent(on_message: Callable[[bytes], None] = lambda _: None) -> None:
    """In a child of `start_python`, start a thread that exits the process when the parent's end of stdin closes.

    Until then, the thread passes each message that the parent pickles to `on_message`.
    """
    descriptor = detach_stdin()

    def read_messages() -> None:
        with suppress(EOFError, OSError, pickle.UnpicklingError), os.fdopen(descriptor, "rb") as stream:
            while True:
                on_message(pickle.load(stream))
        os._exit(1)

    threading.Thread(target=read_messages, daemon=True).start()


class WorkerPool:
    """Replaces multiprocessing, whose forks inherit the run's lock and whose spawns rerun the caller's script."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._processes: list[subprocess.Popen[bytes]] = []
        self._idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop_processes()

    def stop_processes(self) -> None:
        """Kill the processes, which is the only way to reclaim their memory. The next job starts new ones."""
        for process in self._processes:
            process.kill()
            process.wait()
            for pipe in filter(None, (process.stdin, process.stdout)):
                with suppress(OSError):  # A broken pipe is EPIPE, or on Windows EINVAL.
                    pipe.close()
        self._processes, self._idle = [], SimpleQueue()

    def run_in_subprocess[Result](self, function: Callable[..., Result], *job: Any) -> Result:
        """Return `function(*job)`, computed in a worker process even if `count` is 1."""
        if not self._processes:
            self._start_process()
        return _call_worker(self._idle, function, job)

    def _start_process(self) -> None:
        code = f"from {__name__} import _serve_jobs; _serve_jobs()"
        self._processes.append(start_python(code, env=dict(os.environ), stdout=subprocess.PIPE))
        self._idle.put(self._processes[-1])

    def map[Result](self, function: Callable[..., Result], jobs: Iterable[tuple[Any, ...]]) -> Iterator[Result]:
        """Yield `function(*job)` for each of `jobs`, in order. Prefetching is bounded, to limit memory."""
        if self._count <= 1:
            yield from (function(*job) for job in jobs)
            return
        pending: deque[Future[Result]] = deque()
        executor = ThreadPoolExecutor(self._count)  # Each waits on one process.
        try:
            for job in jobs:
                if len(self._processes) < min(self._count, len(pending) + 1):
                    self._start_process()
                pending.append(executor.submit(_call_worker, self._idle, function, job))
                if len(pending) > 2 * self._count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            executor.shutdown(wait=False, cancel_futures=True)


def _call_worker[Result](idle: SimpleQueue[Any], function: Callable[..., Result], job: tuple[Any, ...]) -> Result:
    process = idle.get()
    try:
        pickle.dump(pickle.dumps((function, job)), process.stdin)  # Twice, so that a bad job cannot desync the pipe.
        process.stdin.flush()
        while isinstance(response := pickle.load(process.stdout), logging.LogRecord):
            if (logger := logging.getLogger(response.name)).isEnabledFor(response.levelno):
                logger.handle(response)
        result, error = response
    except (EOFError, OSError, pickle.UnpicklingError):
        raise AnchoredError("a worker process died, perhaps for lack of memory; free some, and try again") from None
    finally:
        idle.put(process)
    if error:
        raise error
    return result


def _serve_jobs() -> None:
    """Run a worker's job loop. The worker ignores SIGINT, and exits with the parent even during a job."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(200_000)  # Jobs make many short-lived lists beside large tables, which need no rescanning.
    results, messages = os.fdopen(os.dup(1), "wb"), SimpleQueue[bytes]()
    os.dup2(2, 1)  # What a job prints must not mix with the results.

    def send(message: bytes) -> None:
        results.write(message)
        results.flush()

    logger = logging.getLogger("anchored_nmt")  # Its records go to the parent's handlers.
    logger.addHandler(QueueHandler(SimpleNamespace(put_nowait=lambda record: send(pickle.dumps(record)))))
    logger.setLevel(logging.INFO)
    exit_with_parent(messages.put)
    while True:
        send(_run_job(messages.get()))


def _run_job(message: bytes) -> bytes:
    try:
        function, job = pickle.loads(message)
        return pickle.dumps((function(*job), None))
    except Exception as error:
        error.add_note(traceback.format_exc())  # Pickling drops the traceback.
        return pickle.dumps((None, error))
