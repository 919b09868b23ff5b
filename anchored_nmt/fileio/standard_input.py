"""Reading standard input: in large blocks from a file, and with low latency from a pipe."""

import os
import queue
import threading
from collections.abc import Iterator
from functools import cache
from io import BufferedReader

from anchored_nmt.fileio.files import decode_lines

_BLOCK_LINES = 10_000
BLOCK_CHARACTERS = 2_000_000
_FLUSH_TIMEOUT_SECONDS = 0.002


@cache
def detach_stdin() -> int:
    """Return a duplicate of file descriptor 0, and reopen 0 on the null device.

    Windows serialises synchronous I/O on a pipe, and some DLLs, such as NumPy's BLAS, query the standard handles as
    they load. An import therefore hangs while another thread is blocked reading a piped descriptor 0
    (https://github.com/numpy/numpy/issues/24290).
    """
    descriptor = os.dup(0)
    null_descriptor = os.open(os.devnull, os.O_RDONLY)
    os.dup2(null_descriptor, 0)
    os.close(null_descriptor)
    return descriptor


@cache
def open_stdin() -> BufferedReader:
    """Return a reader separate from sys.stdin, whose lock Python would wait for at exit."""
    return open(detach_stdin(), "rb", closefd=False)


def read_stdin_blocks(encoding: str) -> Iterator[list[str]]:
    line_queue: queue.Queue[str | BaseException | None] = queue.Queue(1_000)

    def enqueue_lines() -> None:
        try:
            for line in decode_lines(open_stdin(), "standard input", encoding):
                line_queue.put(line)
            line_queue.put(None)
        except BaseException as error:
            line_queue.put(error)

    threading.Thread(target=enqueue_lines, daemon=True).start()
    block: list[str] = []
    character_count = 0
    while True:
        try:
            item = line_queue.get(timeout=_FLUSH_TIMEOUT_SECONDS if block else None)
            if isinstance(item, str):
                block.append(item)
                character_count += len(item)
                if len(block) < _BLOCK_LINES and character_count < BLOCK_CHARACTERS:
                    continue
        except queue.Empty:
            item = ""
        if block:
            yield block
        if isinstance(item, BaseException):
            raise item
        if item is None:
            return
        block, character_count = [], 0
