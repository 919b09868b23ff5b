"""In-place rewriting of text formats: everything outside the segments is preserved byte for byte."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence

from anchored_nmt.documents.inline import LINE_END, InlineCode, Piece
from anchored_nmt.documents.rewriting import RewritePass
from anchored_nmt.markup.tags import TagRole


class LineIndex:
    """Maps a character offset to a line number."""

    def __init__(self, text: str) -> None:
        self._ends = [match.end() for match in re.finditer(LINE_END, text)]

    def format_location(self, offset: int) -> str:
        return f"line {bisect_right(self._ends, offset) + 1}"


class ParagraphBuffer:
    """Receives a file's chunks in order. The chunks between two `add_verbatim` calls form a paragraph."""

    def __init__(self, job: RewritePass, serialize: Callable[[Sequence[Piece]], str]) -> None:
        self.location = ""  # Of the next chunk.
        self._job, self._serialize, self._start_location = job, serialize, ""
        self._output: list[str] = []
        self._raw: list[str] = []
        self._pieces: list[Piece] = []

    def add_pieces(self, raw: str, pieces: Iterable[Piece]) -> None:
        if raw.strip() and not self._start_location:
            self._start_location = self.location
        self._raw.append(raw)
        self._pieces += pieces

    def add_code(self, role: TagRole, raw: str, plain_text: str = "", name: str = "", ordered: bool = False) -> None:
        self.add_pieces(raw, [InlineCode(role, raw, plain_text, name, ordered)])

    def add_verbatim(self, raw: str) -> None:
        translation = self._start_location and self._job.translate_paragraph(self._pieces, self._start_location)
        self._output += [self._serialize(translation), raw] if translation else [*self._raw, raw]
        self._raw, self._pieces, self._start_location = [], [], ""

    def finish_text(self) -> str:
        self.add_verbatim("")
        return "".join(self._output)
