"""The xlsx adapter. Translates strings, except those that a formula depends on."""

import re
from collections.abc import Iterator

from anchored_nmt.documents import office, xml
from anchored_nmt.documents.inline import InlineCode, serialize_pieces, split_breaks, split_codes
from anchored_nmt.documents.package import Package
from anchored_nmt.documents.rewriting import RewritePass
from anchored_nmt.documents.runs import Atom, Style, convert_runs_to_spans, convert_spans_to_runs
from anchored_nmt.documents.xlsx_formulas import ReferencedStrings
from anchored_nmt.documents.xml import Element, find_child, get_local_name
from anchored_nmt.markup.tags import TagRole

_HEADERS = ("oddHeader", "oddFooter", "evenHeader", "evenFooter", "firstHeader", "firstFooter")
_HEADER_CODE = re.compile(r'&(?:"[^"]*"|K[\w+-]{6}|\d+|.)|\n')
# Excel reports a file with longer strings as corrupt.
_MAX_LENGTHS = {"cell": 32_767, "header": 255, "prompt": 255, "error": 255, "promptTitle": 32, "errorTitle": 32}


def rewrite_xlsx(job: RewritePass) -> bytes:
    package = Package(job, ".xlsx")
    if not (workbooks := package.parse_parts("sheet.main")):
        raise job.build_error("an Office file but not a workbook; give it its own suffix, or save it as .xlsx")
    sheets = [root for _, root in package.parse_parts("worksheet", "chartsheet")]
    tables = [root for _, root in package.parse_parts("table")]
    pivots = [root for _, root in package.parse_parts("pivotCacheDefinition")]
    columns = [column for table in tables for column in table.iter("{*}tableColumn")]
    cells = _CellRewriter(job, ReferencedStrings([workbooks[0][1], *sheets, *tables, *pivots]), columns)
    for name, root in [*package.parse_parts("sharedStrings", "worksheet"), *package.parse_parts("comments")]:
        for string in list(root.iter("{*}si", "{*}is", xml.qualify_name(root, "text"))):
            cells.rewrite_string(string, "comments" if "comments" in name else "cells")
    for _, root in package.parse_parts("threadedcomments"):
        for text in root.iterfind("*/{*}text"):
            if text.getparent().find("{*}mentions") is None:  # Mentions are stored as character offsets.
                text.text = job.translate_text(text.text or "", "comments")
    cells.rename_columns(columns)
    for sheet in sheets:
        _rewrite_sheet(job, sheet)
    office.rewrite_shared_parts(job, package)
    if cells.replacements and (calculation := find_child(workbooks[0][1], "calcPr")) is not None:
        calculation.set("fullCalcOnLoad", "1")  # Formulas that show a cell's text hold a copy of it.
    if cells.skipped:
        examples = ", ".join(map(repr, list(cells.skipped)[:3]))
        job.notices.append(
            f"Texts left as they are, since formulas or filters name them: {len(cells.skipped)} ({examples})."
        )
    return package.to_bytes()


class _CellRewriter:
    def __init__(self, job: RewritePass, referenced: ReferencedStrings, columns: list[Element]) -> None:
        self._job, self._referenced = job, referenced
        self._headings = {_unescape_xstring(column.get("name", "")) for column in columns}
        self._heading_owners = {heading.casefold(): heading for heading in self._headings}
        self.replacements: dict[str, str] = {}
        self.skipped: dict[str, None] = {}

    def rewrite_string(self, string: Element, location: str) -> None:
        old = "".join(text for _, text in _iter_runs(string))
        if location == "cells" and old in self._referenced:
            self.skipped |= dict.fromkeys([old] if any(map(str.isalpha, old)) else [])
            return
        base, pieces = convert_runs_to_spans(list(_iter_atoms(string)))
        if not (translation := self._job.translate_paragraph(pieces, location)):
            return
        runs = [(style, serialize_pieces([piece])) for style, piece in convert_spans_to_runs(base, translation)]
        new = "".join(text for _, text in runs)
        if len(new) > _MAX_LENGTHS["cell"] or not self._can_replace(old, new):
            return
        self.replacements[old] = new
        string[:] = []  # Also removes the source's phonetic readings.
        if all(style.properties is None for style, _ in runs):
            _add_text(string, new)
            return
        for style, text in runs:
            style.copy_to_run(run := xml.append_child(string, "r"))
            _add_text(run, text)

    def _can_replace(self, old: str, new: str) -> bool:
        """Column names must stay unique, and a formula must not match a cell that it did not match before."""
        if new in self._referenced:
            return False
        return old not in self._headings or (
            len(new) <= 255 and self._heading_owners.setdefault(new.casefold(), old) == old
        )

    def rename_columns(self, columns: list[Element]) -> None:
        """A table repeats the text of its first and last rows, and Excel demands that they agree."""
        for column in columns:
            for attribute in "name", "totalsRowLabel":
                if new := self.replacements.get(_unescape_xstring(column.get(attribute, ""))):
                    column.set(attribute, _escape_xstring(new).replace("\n", "_x000a_"))


def _iter_runs(string: Element) -> Iterator[tuple[Style, str]]:
    for element in string:
        if get_local_name(element) == "t":
            yield Style.from_properties(None), _unescape_xstring(element.text or "")
        elif get_local_name(element) == "r":
            yield Style.from_properties(find_child(element, "rPr")), _unescape_xstring(element.findtext("{*}t") or "")


def _iter_atoms(string: Element) -> Iterator[Atom]:
    for style, text in _iter_runs(string):
        yield from ((style, piece) if isinstance(piece, str) else piece for piece in split_breaks(text))


def _add_text(parent: Element, text: str) -> None:
    (element := xml.append_child(parent, "t")).text = _escape_xstring(text)
    element.set(xml.SPACE, "preserve")


def _unescape_xstring(text: str) -> str:
    return re.sub(r"_x((?![dD][89a-fA-F])[0-9a-fA-F]{4})_", lambda match: chr(int(match[1], 16)), text)


def _escape_xstring(text: str) -> str:
    return re.sub(r"[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)", lambda m: f"_x{ord(m[0]):04X}_", text)


def _rewrite_sheet(job: RewritePass, sheet: Element) -> None:
    for header in sheet.iter(*(f"{{*}}{name}" for name in _HEADERS)):
        pieces = split_codes(header.text or "", _HEADER_CODE, _build_header_code)
        if translation := job.translate_paragraph(pieces, "header or footer"):
            new = serialize_pieces(translation, lambda text: text.replace("&", "&&"))
            header.text = new if len(new) <= _MAX_LENGTHS["header"] else header.text
    for validation in sheet.iter("{*}dataValidation"):
        for name, old in validation.items():
            if name in _MAX_LENGTHS and len(new := job.translate_text(old, "validation")) <= _MAX_LENGTHS[name]:
                validation.set(name, new)
    for link in sheet.iter("{*}hyperlink"):
        office.translate_attributes(job, link, ("tooltip",), "alt text")
    if job.target.direction and get_local_name(sheet) == "worksheet":
        followers = tuple(name for name in map(get_local_name, sheet) if name not in ("sheetPr", "dimension"))
        views = xml.ensure_child(sheet, "sheetViews", followers)
        if not len(views):
            xml.append_child(views, "sheetView").set("workbookViewId", "0")
        for view in views.iter("{*}sheetView"):
            view.set("rightToLeft", str(int(job.target.direction == "rtl")))


def _build_header_code(match: re.Match[str]) -> InlineCode:
    """&P is the page number, &D the date and so on. The others start a section or change the type."""
    if match[0] == "&&" or match[0][1:] in tuple("PNDTFAZ"):
        return InlineCode(TagRole.STANDALONE, match[0], "&" if match[0] == "&&" else match[0])
    return InlineCode(TagRole.BREAK, match[0])
