"""Converting Office runs (text with uniform character properties) to inline spans, and back."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import groupby

from anchored_nmt.documents.inline import InlineCode, Piece
from anchored_nmt.documents.xml import Element, get_local_name
from anchored_nmt.markup.tags import TagRole

# Editors split a word into runs for these properties, which do not affect its appearance.
_INVISIBLE_PROPERTIES = {
    "lang",
    "altLang",
    "noProof",
    "dirty",
    "err",
    "smtClean",
    "hint",
    "webHidden",
    "bCs",
    "iCs",
    "szCs",
    "rtl",
    "cs",
}
_VISIBLE_ON_SPACES = {"u", "strike", "dstrike", "highlight", "shd", "vanish", "rStyle"}


@dataclass(frozen=True)
class Style:
    key: Hashable
    properties: Element = field(compare=False)  # The run's rPr, or None.

    @classmethod
    def from_properties(cls, properties: Element) -> "Style":
        return cls(_compute_style_key(properties) if properties is not None else (), properties)

    def copy_to_run(self, run: Element) -> None:
        if self.properties is not None:
            run.append(deepcopy(self.properties))

    def is_visible_on_spaces(self) -> bool:
        rpr = self.properties
        return rpr is not None and not _VISIBLE_ON_SPACES.isdisjoint([*map(get_local_name, rpr), *rpr.attrib])


Atom = tuple[Style, str] | InlineCode | list[Piece]  # A list is a container, such as a link, with its own styles.


def _compute_style_key(element: Element) -> tuple[Hashable, ...]:
    attributes = [
        (name, value) for name, value in element.items() if name.rpartition("}")[2] not in _INVISIBLE_PROPERTIES
    ]
    children = [
        (get_local_name(child), _compute_style_key(child))
        for child in element
        if get_local_name(child) not in _INVISIBLE_PROPERTIES
    ]
    return (*sorted(attributes), *(child for child in children if child != ("rFonts", ())))


def convert_runs_to_spans(atoms: Sequence[Atom]) -> tuple[Style, list[Piece]]:
    """Return the base style, and the text with a span around each other style. A span's `native` is its Style."""
    character_counts: Counter[Style] = Counter()
    for atom in atoms:
        if isinstance(atom, tuple):
            character_counts[atom[0]] += len(atom[1].strip())
    base = max(
        character_counts,
        key=lambda style: (style.key == () and character_counts[style] > 0, character_counts[style]),
        default=Style.from_properties(None),
    )
    pieces: list[Piece] = []
    for style, group in groupby(_assign_styles(atoms, base), lambda pair: pair[0]):
        content = [piece for _, piece in group]
        pieces += (
            content
            if style == base
            else [
                InlineCode(TagRole.OPENING, style, name=style),
                *content,
                InlineCode(TagRole.CLOSING, style, name=style),
            ]
        )
    return base, pieces


def _assign_styles(atoms: Sequence[Atom], base: Style) -> Iterator[tuple[Style, Piece]]:
    """Spaces and standalone codes between two runs of one style take that style, so the runs form one span."""
    last = base
    pending: list[Piece] = []
    for atom in [*atoms, []]:
        if isinstance(atom, InlineCode):
            pending.append(atom)
        elif isinstance(atom, tuple) and not atom[1].strip() and not atom[0].is_visible_on_spaces():
            pending.append(atom[1])
        else:
            style, pieces = (atom[0], [atom[1]]) if isinstance(atom, tuple) else (base, atom)
            yield from ((style if style == last else base, piece) for piece in pending)
            yield from ((style, piece) for piece in pieces)
            last, pending = style, []


def convert_spans_to_runs(base: Style, pieces: Sequence[Piece]) -> Iterator[tuple[Style, Piece]]:
    """Yield each string and each non-style code with its effective style."""
    styles = [base]
    for piece in pieces:
        if isinstance(piece, str) or not isinstance(piece.native, Style):
            yield styles[-1], piece
        elif piece.role is TagRole.OPENING:
            styles.append(piece.native)
        else:
            styles.pop()
