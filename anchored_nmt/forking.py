"""Data parallelism over forked processes, which share a loaded model and so need no start-up time."""

import os
import pickle
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import BinaryIO

CAN_FORK = sys.platform == "linux"  # On macOS, system frameworks may crash in a forked process.


def map_shards[Shard, Result](function: Callable[[Shard], Result], shards: Sequence[Shard]) -> list[Result]:
    """Return `function` of each shard: of the first in this process, and of each other in a child process.

    `function` must not depend on threads that exist already. A shard whose child fails is repeated in this process,
    which therefore raises any exception.
    """
    with ExitStack() as cleanup:
        pipes = [None, *(_start_child(function, shard, cleanup) for shard in shards[1:])]
        return [_get_result(function, shard, pipe) for shard, pipe in zip(shards, pipes, strict=True)]


def _start_child[Shard](function: Callable[[Shard], object], shard: Shard, cleanup: ExitStack) -> BinaryIO | None:
    """Return the pipe on which the child will pickle its result, or None if it cannot be started."""
    read_descriptor, write_descriptor = os.pipe()
    reader = cleanup.enter_context(os.fdopen(read_descriptor, "rb"))
    with os.fdopen(write_descriptor, "wb") as writer, suppress(OSError):
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # It warns of any other thread.
            process_id = os.fork()
        if not process_id:
            try:
                reader.close()  # If the parent dies, writing must fail and not block.
                pickle.dump(function(shard), writer)
                writer.flush()
            finally:
                os._exit(0)  # The parent's buffers, temporary files and exit handlers are not the child's.
        cleanup.callback(_stop_child, process_id)
        return reader
    return None


def _get_result[Shard, Result](function: Callable[[Shard], Result], shard: Shard, pipe: BinaryIO | None) -> Result:
    if pipe:
        with suppress(EOFError, pickle.UnpicklingError):
            return pickle.load(pipe)
    return function(shard)


def _stop_child(process_id: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):  # If SIGCHLD is ignored, the child is reaped already.
        os.kill(process_id, signal.SIGKILL)
        os.waitpid(process_id, 0)
