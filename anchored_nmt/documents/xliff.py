"""XLIFF 1.2 and 2. Each unit without a translation gets one, marked for review."""

from collections.abc import Iterator
from copy import deepcopy

from anchored_nmt.documents import xml
from anchored_nmt.documents.inline import InlineCode, Piece, split_breaks
from anchored_nmt.documents.rewriting import MAX_TEXT_BYTES, RewritePass
from anchored_nmt.documents.xml import Element, find_child, get_local_name
from anchored_nmt.markup.tags import TagRole
from anchored_nmt.text.codes import score_label_match

_SPANS = {"g", "mrk", "pc"}
_PAIRED_CODE_ROLES = {
    **dict.fromkeys(["bpt", "bx", "sc", "sm"], TagRole.OPENING),
    **dict.fromkeys(["ept", "ex", "ec", "em"], TagRole.CLOSING),
}
_UNSTARTED = {"new", "needs-translation", "initial"}


def rewrite_xliff(job: RewritePass) -> bytes:
    if len(job.data) > MAX_TEXT_BYTES:
        raise job.build_size_error(MAX_TEXT_BYTES)
    root = xml.parse_xml(job, job.data)
    if get_local_name(root) != "xliff":
        raise job.build_error(f"not XLIFF: its root element is <{get_local_name(root)}>; export it as XLIFF 1.2 or 2")
    is_version_2 = root.get("version", "").startswith("2")
    for scope in [root] if is_version_2 else root.iterfind("{*}file"):
        attribute = "trgLang" if is_version_2 else "target-language"
        units = list(scope.iter(xml.qualify_name(root, "segment" if is_version_2 else "trans-unit")))
        language = scope.get(attribute)
        if language and not score_label_match(language, job.target.code) and any(map(_is_translated, units)):
            raise job.build_error(f"has translations into {language}, not {job.target.code}; export it without them")
        scope.set(attribute, job.target.choose_language_tag(language))
        for unit in units:
            if find_child(unit, "source") is not None and _is_translatable(unit) and not _is_translated(unit):
                _fill_target(job, unit, is_version_2)
    if is_version_2 and job.target.direction:
        for file in root.iterfind("{*}file"):
            file.set("trgDir", job.target.direction)
    return xml.serialize_xml(root)


def _is_translatable(unit: Element) -> bool:
    flags = (element.get("translate") for element in [unit, *unit.iterancestors()])
    return next(filter(None, flags), "yes") != "no" and unit.get("approved") != "yes"


def _is_translated(unit: Element) -> bool:
    """Some tools start each target as a copy of its source."""
    source, target = find_child(unit, "source"), find_child(unit, "target")
    if source is None or target is None or not (text := "".join(target.itertext()).strip()):
        return False
    state = target.get("state") or unit.get("state") or "new"
    return state not in _UNSTARTED or text != "".join(source.itertext()).strip()


def _fill_target(job: RewritePass, unit: Element, is_version_2: bool) -> None:
    source = find_child(unit, "source") if find_child(unit, "seg-source") is None else find_child(unit, "seg-source")
    pieces = list(_iter_pieces(source))
    if not pieces:
        return
    if (target := find_child(unit, "target")) is None:
        target = xml.append_child(unit, "target")
        source.addnext(target)
        target.tail, source.tail = source.tail, unit.text
    target[:], target.text = [], None
    _write_pieces(job.translate_paragraph(pieces, f"line {source.sourceline}") or pieces, target)
    if xml.SPACE in source.attrib:
        target.set(xml.SPACE, source.get(xml.SPACE))
    if xml.LANGUAGE in target.attrib:
        target.set(xml.LANGUAGE, job.target.choose_language_tag(target.get(xml.LANGUAGE)))
    if is_version_2:
        unit.attrib.update({"state": "translated", "subState": "anchored-nmt:draft"})
    else:
        target.attrib.update({"state": "needs-review-translation", "state-qualifier": "mt-suggestion"})


def _iter_pieces(parent: Element) -> Iterator[Piece]:
    """A code's native form is a line break, an element to copy whole, or (element, whether it starts) for a span."""
    yield from split_breaks(parent.text or "")
    for element in parent:
        name, get = get_local_name(element), element.get
        if name in _SPANS and get("translate") != "no" and get("mtype") != "protected":
            roles = (TagRole.BREAK, TagRole.BREAK) if get("mtype") == "seg" else (TagRole.OPENING, TagRole.CLOSING)
            yield InlineCode(roles[0], (element, True), name=element)
            yield from _iter_pieces(element)
            yield InlineCode(roles[1], (element, False), name=element)
        elif name in _PAIRED_CODE_ROLES:
            yield InlineCode(_PAIRED_CODE_ROLES[name], element, name=get("rid") or get("startRef") or get("id"))
        elif get("ctype") == "lb" or get("subType") == "xlf:lb":
            yield InlineCode(TagRole.BREAK, element)
        elif name:
            plain_text = get("equiv-text") or get("disp") or get("equiv") or "".join(element.itertext())
            yield InlineCode(
                TagRole.STANDALONE, element, plain_text, ordered=name == "it" or get("canReorder", "yes") != "yes"
            )
        else:
            yield InlineCode(TagRole.HIDDEN, element)
        yield from split_breaks(element.tail or "")


def _write_pieces(pieces: list[Piece], parent: Element) -> None:
    last: Element = None  # The element that text follows, if it does not start its parent.
    for piece in pieces:
        native = piece if isinstance(piece, str) else piece.native
        if isinstance(native, str) and last is None:
            parent.text = (parent.text or "") + native
        elif isinstance(native, str):
            last.tail = (last.tail or "") + native
        elif not isinstance(native, tuple):
            parent.append(last := deepcopy(native))
            last.tail = None
        elif native[1]:
            parent, last = xml.append_child(parent, get_local_name(native[0])), None
            parent.attrib.update(native[0].attrib)
        else:
            parent, last = parent.getparent(), parent
