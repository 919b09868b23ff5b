"""Segments and their codes, the samples, and the refusals that all formats share."""

import re
import zipfile

import pytest
from document_support import (
    INLINE_CODE,
    SAMPLES,
    arbitrary_translations,
    build_docx,
    build_zip,
    get_segment_texts,
    open_document,
    read_zip_parts,
    translate_content,
    uppercase_text,
)
from hypothesis import given
from lxml import etree

from anchored_nmt.documents import Document, package, rewriting
from anchored_nmt.errors import AnchoredError

LINKED = '<p>Do <b>not</b> give <code>it</code> to a <a href="x">small child</a>.</p>'


@pytest.mark.parametrize("path", sorted(SAMPLES.iterdir()), ids=lambda path: path.name)
def test_a_sample_is_unchanged_by_its_own_text_and_takes_any_other(path):
    document = Document.open(path, "en")
    sources = [segment.text for segment in document.segments]
    same, changed = document.write(sources), document.write(list(map(uppercase_text, sources)))
    assert document.write(sources) == same
    if document.format.is_zipped:
        before, after = (
            {name: etree.canonicalize(part.decode()) if name.endswith(".xml") else part for name, part in files.items()}
            for files in (read_zip_parts(path.read_bytes()), read_zip_parts(same))
        )
        assert before == after
    elif path.suffix != ".po":
        assert same == path.read_bytes()
    assert [segment.text for segment in open_document(changed, path.name, "en").segments] == (
        [] if path.suffix == ".po" else list(map(uppercase_text, sources))
    )


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<p> <b><i>Wash\n  them.</i></b> <img src=a></p>", ["Wash them."]),
        ("<p>Do<b> not </b>drink<a href=x><img src=a></a> it</p>", ["Do <g1>not</g1> drink<x2/> it"]),
        ("<p>See <a href=x><b>this</b></a> now</p>", ["See <g1>this</g1> now"]),
        ("<p><b>Clinic<br>Main Street</b></p>", ["Clinic", "Main Street"]),
        ("<p>sugar<br>salt</p>", ["sugar", "salt"]),
        ("<p>medi<!-- note -->cine</p><p>12.5 %</p><p>medicine</p>", ["medicine"]),
        ("<p>Type &lt;g1&gt; <b>here</b></p>", ["Type <g1> <g2>here</g2>"]),
        ("<p>a <b>b <i>c</b> d</i> e</p>", ["a <g1>b <x2/>c</g1> d<x3/> e"]),
    ],
)
def test_extracted_segment_texts(page, expected):
    assert get_segment_texts(page, "a.html") == expected


@pytest.mark.parametrize(
    ("translation", "expected"),
    [
        ("<g3>Kind</g3> <x2/> <g1> nie </g1>.", '<a href="x">Kind</a> <code>it</code> <b>nie</b> .'),
        ("<g1>a</g1> <g1>b</g1> <x2/><x2/> <g3>c</g3>", '<b>a</b> b <code>it</code> <a href="x">c</a>'),
        ("<g1>a <g3>b</g1> c</g3> <x2/>", None),
        ("<g1>a</g1> <x2/> <g3>b</g3> <g9>", '<b>a</b> <code>it</code> <a href="x">b</a> &lt;g9&gt;'),
        (
            "Ne pas donner it à un petit enfant.",
            'Ne <b>pas</b> donner <code>it</code> à un <a href="x">petit enfant</a>.',
        ),
        (" <g1></g1> ", LINKED[3:-4]),
    ],
)
def test_codes_follow_the_translation_and_are_repaired(translation, expected):
    output = translate_content(LINKED, "a.html", lambda _: translation)
    assert sorted(element.tag for element in etree.fromstring(output) if element.text) == ["a", "b", "code"]
    assert expected is None or output == f"<p>{expected}</p>"


def test_a_correction_takes_its_codes_from_the_draft():
    (segment,) = open_document(LINKED, "a.html").segments
    assert segment.plain == "Do not give it to a small child."
    draft = "À un <g3>petit enfant</g3>, ne donner <g1>pas</g1> <x2/>."
    assert segment.without_codes(draft) == "À un petit enfant, ne donner pas it."
    corrected = segment.with_codes("À un jeune enfant, ne donnez pas it !", draft)
    assert corrected == "À un <g3>jeune enfant</g3>, ne donnez <g1>pas</g1> <x2/> !"


@given(arbitrary_translations)
def test_any_answer_gets_each_code_once_and_keeps_its_words(answer):
    def strip_codes_and_spaces(text):
        return "".join(re.sub("|".join(source_codes), "", text).split())

    (segment,) = open_document(LINKED, "a.html").segments
    repaired, source_codes = segment.with_codes(answer), INLINE_CODE.findall(segment.text)
    assert sorted(code for code in INLINE_CODE.findall(repaired) if code in source_codes) == sorted(source_codes)
    assert strip_codes_and_spaces(repaired) == strip_codes_and_spaces(answer.replace("\x01", ""))
    assert segment.with_codes(repaired) == repaired


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", "x", "PDF"),
        ("a.txt", "%PDF-1.7", "PDF"),
        ("a.odt", "x", "OpenDocument"),
        ("a.json", "{}", r"\.json"),
        ("a.docx", b"\xd0\xcf\x11\xe0", "password"),
        ("a.docx", "text", "not a .docx"),
        ("a.docx", build_docx("")[:-30], "damaged"),
        ("a.docx", build_docx("<w:p>"), "word/document.xml: damaged XML"),
        ("a.docx", build_docx("<w:p>" * 300 + "</w:p>" * 300), "limits"),
        ("a.xlsx", build_docx(""), "not a workbook"),
        ("a.xlsx", build_zip({"a": "b"}), "not a .xlsx"),
        ("a.md", build_docx(""), "zip archive"),
        ("a.srt", "Hello", "no timings"),
        ("a.sfm", "\\lx bura\n\\ge dog\n", "no USFM markers"),
        ("a.xlf", "<tmx/>", "not XLIFF"),
        ("a.po", 'msgid "a"\nmsgstr ""\nnonsense\n', "line 3"),
        ("a.md", b"a\ncaf\xe9", "line 2: not utf-8.*--encoding"),
        ("a.md", "a b".encode("utf-16-le"), "zero byte"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_file_and_the_cause(name, content, cause):
    with pytest.raises(AnchoredError, match=f"^{name}.*{cause}"):
        open_document(content, name)


@pytest.mark.parametrize("definition", ['SYSTEM "{}"', '"ha"'])
def test_no_entity_is_read(tmp_path, definition):
    (tmp_path / "secret").write_text("secret")
    doctype = f"<!DOCTYPE xliff [<!ENTITY e {definition.format((tmp_path / 'secret').as_uri())}>]>"
    with pytest.raises(AnchoredError, match="entities"):
        open_document(f"{doctype}<xliff><file><trans-unit><source>&e;</source></trans-unit></file></xliff>", "a.xlf")


@pytest.mark.parametrize(
    ("module", "limit", "name"),
    [
        (package, "MAX_PARTS", "leaflet.docx"),
        (package, "MAX_UNPACKED_BYTES", "leaflet.docx"),
        (package, "MAX_XML_BYTES", "leaflet.xlsx"),
        (rewriting, "MAX_TEXT_BYTES", "leaflet.md"),
        (rewriting, "MAX_SEGMENTS", "leaflet.md"),
    ],
)
def test_a_file_past_a_limit_is_refused(monkeypatch, module, limit, name):
    monkeypatch.setattr(module, limit, 5)
    with pytest.raises(AnchoredError, match="which is the limit"):
        Document.open(SAMPLES / name, "fr")


def test_a_part_that_is_larger_than_it_claims_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (read_zip_parts(build_docx("")) | {"big": bytes(5_000_000)}).items():
            archive.writestr(name, content)
        archive.getinfo("big").file_size = 10
    with pytest.raises(AnchoredError, match="damaged"):
        Document.open(tmp_path / "a.docx", "fr")


@pytest.mark.parametrize(
    ("page", "translation", "expected"),
    [
        ("<b>a b c d e</b> <i>f</i>", "x y", "<b>x</b> <i>y</i>"),
        ("<b>a</b> <i>b c d e f</i>", "x y", "<b>x</b> <i>y</i>"),
        ("a <b>b</b> c", "a x b y c", "a x <b>b</b> y c"),
        ("<b>a</b> c " * 300 + "d", "X Y " * 300 + "Z", "<b>X</b> Y " * 300 + "Z"),
        ("a <b>" * 1100 + "c" + "</b>" * 1100, "X " * 1100 + "Y", "X <b>" * 1100 + "Y" + "</b>" * 1100),
    ],
    ids=["last span", "first span", "inserted words", "many siblings", "deep nesting"],
)
def test_missing_tags_are_projected_by_position(page, translation, expected):
    assert translate_content(page, "a.html", lambda _: translation) == expected
