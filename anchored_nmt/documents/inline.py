"""The format-independent paragraph model: strings, and inline codes for all other content."""

import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from anchored_nmt.markup.tags import TagRole

LINE_END = r"\r\n?|\n"
_BREAKS = re.compile(rf"\t|{LINE_END}")


@dataclass(frozen=True, eq=False)
class InlineCode:
    role: TagRole
    native: Any  # The format-specific data from which the adapter serializes the code.
    plain_text: str = ""  # The code's equivalent in plain text.
    name: Hashable = None  # An opening code and its closing one share this.
    ordered: bool = False  # Whether it keeps its order among ordered and paired codes, as one of several %s must.


Piece = str | InlineCode


def split_codes(text: str, pattern: re.Pattern[str], build_code: Callable[[re.Match[str]], InlineCode]) -> list[Piece]:
    """Split `text` at the matches of `pattern`, and convert each match with `build_code`."""
    pieces: list[Piece] = []
    end = 0
    for match in pattern.finditer(text):
        pieces += [text[end : match.start()], build_code(match)]
        end = match.end()
    return [piece for piece in [*pieces, text[end:]] if piece]


def split_breaks(text: str) -> list[Piece]:
    """Split `text` at its tabs and line ends, each of which becomes a BREAK code."""
    return split_codes(text, _BREAKS, lambda match: InlineCode(TagRole.BREAK, match[0]))


def serialize_pieces(pieces: Iterable[Piece], escape: Callable[[str], str] = str) -> str:
    """Join `pieces`, applying `escape` to the strings. Each code's `native` must be a string."""
    return "".join(escape(piece) if isinstance(piece, str) else piece.native for piece in pieces)
