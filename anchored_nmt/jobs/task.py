"""One input to translate, and its output: each is a file or a standard stream."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING

from anchored_nmt.fileio.files import check_absent, create_file, read_lines
from anchored_nmt.fileio.locks import reserve_output
from anchored_nmt.fileio.standard_input import read_stdin_blocks

if TYPE_CHECKING:
    from anchored_nmt.documents import Document

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    source: Path | None  # None is standard input.
    output: Path | None  # None is standard output.
    document: "Document | None" = None  # None is plain text, which is read as it is translated.
    is_recording: bool = False

    @property
    def name(self) -> str:
        return str(self.source or "standard input")

    def read_blocks(self, encoding: str) -> Iterator[list[str]]:
        from anchored_nmt.text.sentences import group_into_blocks

        return group_into_blocks(read_lines(self.source, encoding)) if self.source else read_stdin_blocks(encoding)

    @contextmanager
    def reserve_output(self) -> Iterator[None]:
        """Lock the output file, so that a second command with the same one is refused before it does the work."""
        if not self.output:
            yield
            return
        with reserve_output(self.output):
            check_absent(self.output)
            yield

    @contextmanager
    def open_output(self) -> Iterator[IO[bytes]]:
        """Open the output. A file is created atomically, when the block exits."""
        if not self.output:
            yield sys.stdout.buffer
            return
        with create_file(self.output) as temporary_path, temporary_path.open("wb") as stream:
            yield stream
        logger.info("Wrote %s", self.output)
