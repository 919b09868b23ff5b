"""Differences between POSIX shells and those of Windows."""

import glob
import os
import shlex
import subprocess
import sys
from collections.abc import Iterable


def expand_wildcards(arguments: list[str]) -> list[str]:
    """Expand `*` and `?` on Windows, whose shells leave that to the program. A pattern with no match is kept.

    Typer's expansion would also substitute environment variables in arguments that are sentences.
    """
    if sys.platform != "win32":
        return arguments
    return [match for argument in arguments for match in _find_matches(argument) or [argument]]


def _find_matches(pattern: str) -> list[str]:
    if "*" not in pattern and "?" not in pattern:
        return []
    return sorted(glob.glob(pattern.replace("[", "[[]")))  # noqa: PTH207  Path.glob refuses an absolute pattern.


def quote_arguments(arguments: Iterable[str | os.PathLike[str]]) -> str:
    """Join `arguments` for the user to paste into a shell. cmd.exe does not understand single quotes."""
    words = [os.fspath(argument) for argument in arguments]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
