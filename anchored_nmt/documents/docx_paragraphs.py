"""Converting a Word paragraph to text and inline codes, and back. Elements are moved, so none of them loses data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from anchored_nmt.documents import xml
from anchored_nmt.documents.inline import InlineCode, Piece
from anchored_nmt.documents.rewriting import RewritePass
from anchored_nmt.documents.runs import Atom, Style, convert_runs_to_spans, convert_spans_to_runs
from anchored_nmt.documents.xml import Element, find_child, get_local_name, qualify_name
from anchored_nmt.markup.tags import TagRole

_CONTAINERS = {"hyperlink", "smartTag", "customXml", "ins", "moveTo", "dir", "bdo", "sdt"}
_PROPERTIES = {"pPr", "rPr", "smartTagPr", "customXmlPr"}
_DISCARDED = {"proofErr", "lastRenderedPageBreak", "softHyphen", ""}  # Valid only for the source text.
# What Word, LibreOffice and Pandoc call their styles for program code.
_CODE_STYLES = {"HTMLCode", "HTMLPreformatted", "SourceText", "PreformattedText", "SourceCode", "VerbatimChar", "Code"}
_VISIBLE = {"fldSimple", "oMath", "oMathPara", "AlternateContent", "subDoc"}


@dataclass(frozen=True)
class _Item:
    """A string or an opaque element. `style` is set if the item is inside a run."""

    content: Element  # Or a string.
    style: Style | None = None

    @property
    def name(self) -> str:
        return "" if isinstance(self.content, str) else get_local_name(self.content)

    @property
    def field_char_type(self) -> str:
        return self.content.get(qualify_name(self.content, "fldCharType"), "") if self.name == "fldChar" else ""


@dataclass(frozen=True)
class _ContainerBoundary:
    element: Element
    is_start: bool


def rewrite_paragraph(job: RewritePass, paragraph: Element, location: str) -> None:
    if _is_code(find_child(paragraph, "pPr")):
        return
    base, pieces = convert_runs_to_spans(list(_iter_atoms(list(_iter_items(paragraph)))))
    if not (translation := job.translate_paragraph(pieces, location)):
        return
    parents = [_clear_content(paragraph)]
    for style, piece in convert_spans_to_runs(base, translation):
        native = [_Item(piece, style)] if isinstance(piece, str) else piece.native
        if not isinstance(native, _ContainerBoundary):
            _append_items(parents[-1], native)
        elif native.is_start:
            parents[-1].append(native.element)
            parents.append(_clear_content(_get_content_element(native.element)))
        else:
            parents.pop()


def _is_code(properties: Element) -> bool:
    styles = properties.iterchildren("{*}pStyle", "{*}rStyle") if properties is not None else ()
    return any(not _CODE_STYLES.isdisjoint(style.values()) for style in styles)


def _get_content_element(container: Element) -> Element:
    return xml.ensure_child(container, "sdtContent") if get_local_name(container) == "sdt" else container


def _clear_content(parent: Element) -> Element:
    parent[:] = [element for element in parent if get_local_name(element) in _PROPERTIES]
    return parent


def _append_items(parent: Element, items: Sequence[_Item]) -> None:
    for item in items:
        container = parent
        if item.style:
            item.style.copy_to_run(container := xml.append_child(parent, "r"))
        if not isinstance(item.content, str):
            container.append(item.content)
            continue
        for index, part in enumerate(item.content.split("\u2011")):  # Few fonts have this hyphen, so Word draws it.
            if index:
                xml.append_child(container, "noBreakHyphen")
            (text := xml.append_child(container, "t")).text = part
            text.set(xml.SPACE, "preserve")


def _iter_items(parent: Element) -> Iterator[_Item]:
    for element in parent:
        if element.tag == qualify_name(parent, "r"):
            style = Style.from_properties(find_child(element, "rPr"))
            for part in element:
                if get_local_name(part) in ("t", "noBreakHyphen"):
                    yield _Item(part.text or "" if get_local_name(part) == "t" else "\u2011", style)
                elif get_local_name(part) not in _PROPERTIES | _DISCARDED:
                    yield _Item(part, style)
        elif get_local_name(element) not in _PROPERTIES | _DISCARDED:
            yield _Item(element)


def _iter_atoms(items: list[_Item]) -> Iterator[Atom]:
    index, fields = 0, _find_fields(items)
    while index < len(items):
        item = items[index]
        if item.field_char_type == "begin":
            atom, index = _parse_field(items, index, *fields[index])
            yield atom
            continue
        index += 1
        if item.style and isinstance(item.content, str) and not _is_code(item.style.properties):
            yield item.style, item.content
        elif item.name in _CONTAINERS or (item.name == "fldSimple" and _is_link([item])):
            start, end = (_ContainerBoundary(item.content, is_start) for is_start in (True, False))
            yield _build_span(start, list(_iter_items(_get_content_element(item.content))), end)
        else:
            yield InlineCode(
                _get_role(item), [item], _get_plain_text([item]), ordered=item.name in ("fldChar", "instrText")
            )


def _get_role(item: _Item) -> TagRole:
    if item.name in ("br", "cr", "tab", "ptab"):
        return TagRole.BREAK
    return (
        TagRole.STANDALONE
        if item.name in _VISIBLE or (item.style and item.name != "commentReference")
        else TagRole.HIDDEN
    )


def _get_plain_text(items: list[_Item]) -> str:
    """Return the displayed text of fields and formulas. Text boxes are separate paragraphs."""
    texts = [item.content for item in items if isinstance(item.content, str)]
    inner = (item.content for item in items if item.name in ("fldSimple", "oMath"))
    return "".join([*texts, *(text.text or "" for element in inner for text in element.iter("{*}t"))])


def _build_span(start: object, items: list[_Item], end: object) -> list[Piece]:
    base, pieces = convert_runs_to_spans(list(_iter_atoms(items)))
    name = object()
    opening = [InlineCode(TagRole.OPENING, start, name=name), InlineCode(TagRole.OPENING, base, name=base)]
    return [
        *opening,
        *pieces,
        InlineCode(TagRole.CLOSING, base, name=base),
        InlineCode(TagRole.CLOSING, end, name=name),
    ]


def _find_fields(items: list[_Item]) -> dict[int, list[int | None]]:
    """Map each field's `begin` index to its `separate` and `end` indices, which are None if not in `items`."""
    fields: dict[int, list[int | None]] = {}
    open_indices: list[int] = []
    for index, item in enumerate(items):
        if item.field_char_type == "begin":
            open_indices.append(index)
            fields[index] = [None, None]
        elif item.field_char_type == "separate" and open_indices:
            fields[open_indices[-1]][0] = index
        elif item.field_char_type == "end" and open_indices:
            fields[open_indices.pop()][1] = index
    return fields


def _parse_field(items: list[_Item], begin: int, separate: int | None, end: int | None) -> tuple[Atom, int]:
    """Return a field and the index after it. Word recomputes results, so only a hyperlink's is translated."""
    if end is None:  # Such as a table of contents, whose entries follow as paragraphs.
        stop = len(items) if separate is None else separate + 1
        return InlineCode(TagRole.BREAK, items[begin:stop]), stop
    if separate is not None and _is_link(items[begin:separate]) and not _contains_link(items[separate:end]):
        return _build_span(items[begin : separate + 1], items[separate + 1 : end], items[end : end + 1]), end + 1
    field_items = items[begin : end + 1]
    return InlineCode(
        TagRole.STANDALONE if separate or _is_form_field(items[begin]) else TagRole.HIDDEN,
        field_items,
        _get_plain_text(field_items),
    ), end + 1


def _is_form_field(begin: _Item) -> bool:
    return find_child(begin.content, "ffData") is not None


def _get_instruction(item: _Item) -> str:
    if item.name == "fldSimple":
        return item.content.get(qualify_name(item.content, "instr"), "")
    return item.content.text or "" if item.name == "instrText" else ""


def _is_link(items: list[_Item]) -> bool:
    return "".join(map(_get_instruction, items)).lstrip().upper().startswith("HYPERLINK")


def _contains_link(items: list[_Item]) -> bool:
    return any("HYPERLINK" in _get_instruction(item).upper() for item in items)
