"""Numba compilation, with an on-disk cache where one can be written."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any

from numba import njit

logger = logging.getLogger(__name__)


def compile_kernel[Kernel: Callable[..., Any]](**options: Any) -> Callable[[Kernel], Kernel]:
    """Return `njit(cache=True, **options)`, which falls back to no cache if no cache directory is writable.

    A shared temporary directory is no alternative: the cache holds pickles, which another user could replace.
    """

    def decorate(function: Any) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError as error:
            if "no locator available" not in str(error):
                raise
        _warn_no_cache()
        return njit(**options)(function)

    return decorate


@cache
def _warn_no_cache() -> None:
    logger.warning(
        "Numba has no writable cache directory, so each process compiles its kernels again; "
        "set NUMBA_CACHE_DIR to a directory that only you can write."
    )
