"""Overwriting generated plots and reports, without overwriting any other file.

Each generated file ends with a comment that contains a checksum of the rest, so manual edits are detected too.
"""

import hashlib
import zlib
from pathlib import Path

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import replace_atomically

_MAX_BYTES = 200_000_000  # Far above the size of any generated file.
_PNG_TRAILER_BYTES = 12  # The IEND chunk, which must stay last.


def check_replaceable(path: Path, legacy_signature: bytes | None = None) -> None:
    """Raise if `path` may not be overwritten. `legacy_signature` identifies files that predate the checksum."""
    if not path.parent.is_dir():
        raise AnchoredError(f"{path}: there is no directory {path.parent}; create it first")
    if not path.exists():
        return
    if path.is_file() and path.stat().st_size <= _MAX_BYTES:
        content = path.read_bytes()
        if not content or _has_valid_checksum(content, path) or (legacy_signature and legacy_signature in content):
            return
    raise AnchoredError(
        f"{path}: exists, and is not a file as anchored-nmt wrote it; remove it, or choose another name"
    )


def write_with_checksum(path: Path, content: bytes, legacy_signature: bytes | None = None) -> None:
    check_replaceable(path, legacy_signature)
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(_insert_checksum(content, path))


def _has_valid_checksum(content: bytes, path: Path) -> bool:
    offset = _get_comment_offset(content, path)
    return _insert_checksum(content[: offset - len(_build_comment(b"", path))] + content[offset:], path) == content


def _insert_checksum(content: bytes, path: Path) -> bytes:
    offset = _get_comment_offset(content, path)
    return content[:offset] + _build_comment(content, path) + content[offset:]


def _get_comment_offset(content: bytes, path: Path) -> int:
    return len(content) - _PNG_TRAILER_BYTES * (path.suffix.lower() == ".png")


def _build_comment(content: bytes, path: Path) -> bytes:
    comment = f"anchored-nmt {hashlib.sha256(content).hexdigest()}".encode()
    match path.suffix.lower():
        case ".png":
            chunk = b"tEXtComment\0" + comment
            return (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
        case ".pdf":
            return b"% " + comment + b"\n"
        case _:
            return b"<!-- " + comment + b" -->\n"
