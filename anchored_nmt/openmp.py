"""Keeping each library's OpenMP runtime in a separate process on macOS.

The macOS wheels of torch, FAISS and Thot each bundle libomp, which aborts if a second copy is initialised in one
process. KMP_DUPLICATE_LIB_OK only suppresses that check, and can give wrong results.
"""

import atexit
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from anchored_nmt.workers import WorkerPool

NEEDS_ISOLATION = sys.platform == "darwin"
_lock = threading.Lock()


def call_isolated[Result](library: str, function: Callable[..., Result], *arguments: Any) -> Result:
    """Return `function(*arguments)`, computed on macOS in the worker process that is reserved for `library`.

    `function` must import `library` in its body, and its module must not import torch.
    """
    if not NEEDS_ISOLATION:
        return function(*arguments)
    with _lock:
        worker = _get_worker(library)
        try:
            return worker.run_in_subprocess(function, *arguments)
        except BaseException:
            worker.stop_processes()  # After an interrupt, the next call would read this call's result.
            raise


@cache
def _get_worker(library: str) -> WorkerPool:
    worker = WorkerPool(1)
    atexit.register(worker.stop_processes)
    return worker
