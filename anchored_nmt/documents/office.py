"""What docx and xlsx share: the text of shapes, charts and diagrams, alt text, and the file's title."""

from collections.abc import Iterator

from anchored_nmt.documents import xml
from anchored_nmt.documents.inline import InlineCode, split_breaks
from anchored_nmt.documents.package import Package
from anchored_nmt.documents.rewriting import RewritePass
from anchored_nmt.documents.runs import Atom, Style, convert_runs_to_spans, convert_spans_to_runs
from anchored_nmt.documents.xml import Element, find_child, get_local_name
from anchored_nmt.markup.tags import TagRole

_DRAWING_PARAGRAPHS = (
    "{http://schemas.openxmlformats.org/drawingml/2006/main}p",
    "{http://purl.oclc.org/ooxml/drawingml/main}p",
)


def rewrite_shared_parts(job: RewritePass, package: Package) -> None:
    for _, root in package.parse_parts("drawing", "chart", "chartshapes", "diagramData", "diagramDrawing"):
        rewrite_drawings(job, root)
    for _, root in package.parse_parts("core-properties"):
        for element in root:
            if get_local_name(element) in ("title", "subject") and element.text:
                element.text = job.translate_text(element.text, "properties")
            elif get_local_name(element) == "language" and element.text:
                element.text = job.target.choose_language_tag(element.text)


def rewrite_drawings(job: RewritePass, root: Element) -> None:
    for paragraph in list(root.iter(*_DRAWING_PARAGRAPHS)):
        _rewrite_paragraph(job, paragraph)
    for picture in root.iter("{*}docPr", "{*}cNvPr", "{urn:schemas-microsoft-com:vml}shape"):
        translate_attributes(job, picture, ("descr", "title", "alt"), "alt text")


def translate_attributes(job: RewritePass, element: Element, names: tuple[str, ...], location: str) -> None:
    for name, value in element.items():
        if name.rpartition("}")[2] in names:
            element.set(name, job.translate_text(value, location))


def _rewrite_paragraph(job: RewritePass, paragraph: Element) -> None:
    content = [element for element in paragraph if get_local_name(element) not in ("pPr", "endParaRPr")]
    base, pieces = convert_runs_to_spans(list(_iter_atoms(content)))
    if not (translation := job.translate_paragraph(pieces, "drawing")):
        return
    for element in content:
        paragraph.remove(element)
    for style, piece in convert_spans_to_runs(base, translation):
        native = piece if isinstance(piece, str) else piece.native
        if isinstance(native, str):
            style.copy_to_run(run := xml.append_child(paragraph, "r"))
            xml.append_child(run, "t").text = native
        else:
            paragraph.append(native)
    if (ending := find_child(paragraph, "endParaRPr")) is not None:
        paragraph.append(ending)
    for element in paragraph.iterfind(".//*[@lang]"):
        element.set("lang", job.target.choose_language_tag(element.get("lang")))
    if job.target.direction:
        xml.ensure_child(paragraph, "pPr", None).set("rtl", str(int(job.target.direction == "rtl")))


def _iter_atoms(content: list[Element]) -> Iterator[Atom]:
    for element in content:
        text = "".join(element.itertext("{*}t", with_tail=False)) if get_local_name(element) else ""
        if get_local_name(element) == "r":
            style = Style.from_properties(find_child(element, "rPr"))
            yield from ((style, piece) if isinstance(piece, str) else piece for piece in split_breaks(text))
        else:
            yield InlineCode(TagRole.BREAK if get_local_name(element) == "br" else TagRole.STANDALONE, element, text)
