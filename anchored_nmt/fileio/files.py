"""Reading plain or compressed files, and writing files atomically."""

import bz2
import codecs
import errno
import gzip
import io
import json
import lzma
import os
import shutil
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from safetensors import SafetensorError

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.locks import lock_output

if TYPE_CHECKING:
    import numpy as np

MAX_LINE_CHARACTERS = 1_000_000
_ENCODING_REMEDY = "save it as UTF-8, or name its encoding with --encoding (such as cp1252 or utf-16)"
DECOMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".dz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open `path`, decompressing according to its suffix. Read errors are raised as AnchoredError."""
    try:
        with DECOMPRESSORS.get(path.suffix.lower(), open)(path, "rb") as stream:
            yield stream
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        if getattr(error, "strerror", None):
            raise AnchoredError(f"{path}: {error.strerror.lower()}; check the path") from error  # type: ignore[union-attr]
        raise AnchoredError(
            f"{path}: damaged, or not a {path.suffix} file ({error}); fetch or pack it again"
        ) from error


def strip_compression_suffix(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in DECOMPRESSORS else path


def resolve_text_codec(encoding: str) -> str:
    """Return the codec name for an --encoding value. UTF-8 may start with a byte order mark."""
    try:
        "".encode(encoding)
    except LookupError:
        raise AnchoredError(f"--encoding {encoding}: no such text encoding; try utf-8, utf-16 or cp1252") from None
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


def decode_lines(
    stream: IO[bytes], name: object, encoding: str = "utf-8", max_line_length: int = MAX_LINE_CHARACTERS
) -> Iterator[str]:
    """Yield the lines of `stream` without terminators. Only LF ends a line; a CR before it is dropped."""
    text = io.TextIOWrapper(stream, encoding=resolve_text_codec(encoding), newline="\n")
    line_number = 0
    try:
        for line_number, line in enumerate(iter(partial(text.readline, max_line_length + 2), ""), 1):
            line = line.removesuffix("\n").removesuffix("\r")
            check_line(line, name, line_number, encoding, max_line_length)
            yield line
    except UnicodeError as error:
        raise build_decode_error(error, name, line_number + 1, encoding) from error
    finally:
        if not stream.closed:
            text.detach()


def check_line(
    line: str, name: object, line_number: int, encoding: str, max_line_length: int = MAX_LINE_CHARACTERS
) -> None:
    if len(line) > max_line_length:
        raise AnchoredError(
            f"{name}, line {line_number}: over {max_line_length:,} characters; break it into shorter lines"
        )
    if "\0" in line:
        raise AnchoredError(
            f"{name}, line {line_number}: contains a zero byte, so it is not {encoding} text; {_ENCODING_REMEDY}"
        )


def build_decode_error(error: UnicodeError, name: object, line_number: int, encoding: str) -> AnchoredError:
    """`line_number` is the line on which the undecodable buffer, `error.object`, begins."""
    line_offset = error.object[: error.start].count(b"\n") if isinstance(error, UnicodeDecodeError) else 0
    return AnchoredError(f"{name}, line {line_number + line_offset}: not {encoding} text; {_ENCODING_REMEDY}")


def read_lines(path: Path, encoding: str = "utf-8", max_line_length: int = MAX_LINE_CHARACTERS) -> Iterator[str]:
    """Yield the lines of a plain or compressed file."""
    with open_bytes(path) as stream:
        yield from decode_lines(stream, path, encoding, max_line_length)


def read_aligned_lines(paths: Sequence[Path], encoding: str = "utf-8", max_line_count: int = 10**9) -> list[list[str]]:
    """Return the lines of the line-aligned files `paths`. Surplus trailing blank lines are dropped."""
    files = [list(islice(read_lines(path, encoding), max_line_count + 1)) for path in paths]
    if max(map(len, files)) > max_line_count:
        raise AnchoredError(f"{paths[0]}: over {max_line_count:,} lines, which is the limit; give a part of them")
    line_count = min(map(len, files))
    for path, lines in zip(paths, files, strict=True):
        if any(map(str.strip, lines[line_count:])):
            shortest_path = paths[list(map(len, files)).index(line_count)]
            raise AnchoredError(
                f"{shortest_path} ends after line {line_count:,}, but {path} has more lines; line N of each must match"
            )
    return [lines[:line_count] for lines in files]


@contextmanager
def create_directory(path: Path) -> Iterator[Path]:
    """Yield an empty temporary directory, which is renamed to `path` on success. Nothing is overwritten."""
    _check_absent_or_empty(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replace_atomically(path.resolve()) as temporary_path:
        _check_absent_or_empty(path)  # Another writer may have finished before this one got the lock.
        temporary_path.mkdir()
        yield temporary_path


def _check_absent_or_empty(path: Path) -> None:
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise AnchoredError(f"{path}: exists already; remove it, or choose another --output")


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or a new directory, which atomically replaces `path` on success.

    Raises AnchoredError if another process or thread is writing `path`.
    """
    temporary_path = path.with_name(f".{path.name}.part")
    with lock_output(path):
        _remove_path(temporary_path)
        try:
            yield temporary_path
            for file_path in filter(Path.is_file, [temporary_path, *temporary_path.rglob("*")]):
                with file_path.open("rb+") as stream:
                    os.fsync(stream.fileno())
            if temporary_path.is_dir() and path.is_dir():
                path.rmdir()  # Windows cannot rename onto an empty directory. This fails if it is not empty.
            temporary_path.replace(path)
        finally:
            _remove_path(temporary_path)


@contextmanager
def create_file(path: Path) -> Iterator[Path]:
    """Like `replace_atomically`, but raise FileExistsError if `path` exists when the content is complete."""
    with replace_atomically(path) as temporary_path:
        yield temporary_path
        path.touch(exist_ok=False)  # Another process may have created it since the caller's check.


def check_absent(path: Path) -> None:
    if os.path.lexists(path):
        raise AnchoredError(f"{path}: exists already; remove it, or choose another --output")


def _remove_path(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_json(path: Path, value: object, indent: int | None = None) -> None:
    with replace_atomically(path) as temporary_path:
        temporary_path.write_text(
            json.dumps(value, ensure_ascii=False, indent=indent) + "\n", encoding="utf-8", newline="\n"
        )


def read_json(path: Path) -> Any:
    return _parse_file(path, json.loads)


def read_large_json(path: Path) -> Any:
    """Three times as fast as `read_json`, but the file must contain no NaN or infinity."""
    import msgspec

    return _parse_file(path, msgspec.json.decode)


def write_arrays(path: Path, arrays: dict[str, "np.ndarray"], metadata: dict[str, str] | None = None) -> None:
    """Write `arrays` as safetensors, without copying them in memory."""
    from safetensors.numpy import save_file

    path.touch()
    default_mode = path.stat().st_mode  # safetensors would restrict the permissions to the owner.
    try:
        save_file(arrays, path, metadata)
    except SafetensorError as error:
        raise OSError(errno.EIO, str(error).rpartition(": ")[2], str(path)) from error
    path.chmod(default_mode)


def read_arrays(path: Path) -> dict[str, "np.ndarray"]:
    from safetensors.numpy import load_file

    with open_bytes(path), _wrap_parse_errors(path):  # open_bytes is used only for its errors, which name the file.
        return load_file(path)


def _parse_file(path: Path, parser: Callable[[bytes], Any]) -> Any:
    with open_bytes(path) as stream, _wrap_parse_errors(path):
        return parser(stream.read())


@contextmanager
def _wrap_parse_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, SafetensorError) as error:
        raise AnchoredError(f"{path}: damaged ({error}); restore it from a copy") from error
