"""A user's input file: size-limited reading, and errors that name the path and the line."""

from collections.abc import Iterator
from pathlib import Path

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import MAX_LINE_CHARACTERS, open_bytes, read_lines

MAX_BYTES = 2_000_000_000  # After decompression.
MAX_LINES = 100_000_000


class InputFile:
    def __init__(self, path: Path, encoding: str) -> None:
        self.path, self.encoding = path, encoding

    def build_error(self, message: str, line: int | None = None) -> AnchoredError:
        return AnchoredError(f"{self.path}{f', line {line}' if line else ''}: {message}")

    def build_size_error(self, limit: int) -> AnchoredError:
        return self.build_error(f"over {limit:,} bytes once unpacked; split it into smaller files")

    def read_lines(self, max_line_length: int = MAX_LINE_CHARACTERS, max_bytes: int | None = None) -> Iterator[str]:
        size, max_bytes = 0, max_bytes or MAX_BYTES
        for line_number, line in enumerate(read_lines(self.path, self.encoding, max_line_length), 1):
            size += len(line) + 1
            if size > max_bytes:
                raise self.build_size_error(max_bytes)
            if line_number > MAX_LINES:
                raise self.build_error(f"over {MAX_LINES:,} lines; split it into smaller files")
            yield from line.split("\r")  # Excel for Mac ends lines with a lone CR.

    def read_bytes(self, path: Path, max_bytes: int | None = None) -> bytearray:
        """Return the decompressed content of `path`, which is this file or one of its companion files."""
        data, max_bytes = bytearray(), max_bytes or MAX_BYTES
        with open_bytes(path) as stream:
            while chunk := stream.read(1 << 20):
                data += chunk
                if len(data) > max_bytes:
                    raise self.build_size_error(max_bytes)
        return data
