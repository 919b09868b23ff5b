"""Fake translators and small Office files, for the document tests."""

import io
import re
import zipfile

from hypothesis import strategies as st
from lxml import etree
from support import INPUTS

from anchored_nmt.documents import Document

SAMPLES = INPUTS / "documents"
INLINE_CODE = re.compile(r"</?g\d+>|<x\d+/>")
WORD_NAMESPACE = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
SHEET_NAMESPACE = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
DRAWING_NAMESPACE = "http://schemas.openxmlformats.org/drawingml/2006/main"
NAMESPACES = {"w": WORD_NAMESPACE, "s": SHEET_NAMESPACE, "a": DRAWING_NAMESPACE}

# Fragments of arbitrary translations: the markup of every format, and inline codes that may be unbalanced.
_FRAGMENTS = [
    *(
        "dog",
        "eau",
        "水",
        "。",
        " ",
        " ",
        " ",
        "\n",
        ".",
        "1.",
        "- ",
        "# ",
        "> ",
        "=1+1",
        "!",
        "(",
        ":",
        '"',
        "'",
        "\\",
    ),
    *("*", "**", "_", "`", "~~", "|", "$", "[a](b)", "<b>", "</p>", "<!--", "&amp;", "&", "-->", "\\v 3", "_x0041_"),
    *("<g1>", "</g1>", "<g2>", "</g2>", "<g3>", "</g3>", "<x1/>", "<x2/>", "<x3/>", "<x4/>", "\x01"),
]
arbitrary_translations = st.lists(st.sampled_from(_FRAGMENTS), max_size=12).map(
    lambda parts: "".join(parts) + " chat noir dort"
)


def uppercase_text(text):
    return re.sub(rf"({INLINE_CODE.pattern})|.", lambda match: match[1] or match[0].upper(), text)


def open_document(content, name, to="fr"):
    return Document(content.encode() if isinstance(content, str) else content, name, to)


def get_segment_texts(content, name):
    return [segment.text for segment in open_document(content, name).segments]


def translate_content(content, name, translate=uppercase_text, to="fr"):
    """`translate` is a function, or a dict of the segments to change."""
    document = open_document(content, name, to)
    sources = [segment.text for segment in document.segments]
    if isinstance(translate, dict):
        assert set(translate) <= set(sources), sources
    output = document.write([translate.get(s, s) if isinstance(translate, dict) else translate(s) for s in sources])
    return output.decode() if isinstance(content, str) else output


def read_zip_parts(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def build_zip(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def find_xpath(data, part, path):
    return etree.fromstring(read_zip_parts(data)[part]).xpath(path, namespaces=NAMESPACES)


def build_docx(body, **extra_parts):
    """`extra_parts` maps the kind of a further part, such as header, to its XML content."""
    roots = {"document": "document", "header": "hdr", "footer": "ftr"}
    contents = {"document": f"<w:body>{body}</w:body>", "styles": "", **extra_parts}
    kind = "application/vnd.openxmlformats-officedocument.wordprocessingml."
    types = "".join(
        f'<Override PartName="/word/{name}.xml" ContentType="{kind}{name}{".main" * (name == "document")}+xml"/>'
        for name in contents
    )
    files = {
        f"word/{name}.xml": '<w:{0} xmlns:w="{1}">{2}</w:{0}>'.format(roots.get(name, name), WORD_NAMESPACE, content)
        for name, content in contents.items()
    }
    return build_zip({"[Content_Types].xml": f"<Types>{types}</Types>", "word/media/a.png": b"\x89PNG", **files})


def build_text_run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def build_paragraph(*content):
    return f"<w:p>{''.join(content)}</w:p>"
