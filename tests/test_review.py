"""`review`: exporting a sheet of drafts, and applying its corrections to the document."""

import gzip
import shutil

import openpyxl
import pytest
from document_support import SAMPLES, read_zip_parts
from serving_support import copy_served_run
from support import get_cli_error, run_cli

from anchored_nmt import AnchoredError, Translator, learn
from anchored_nmt.cli.review import review
from anchored_nmt.documents import Document
from anchored_nmt.fileio.spreadsheet import Column, write_spreadsheet
from anchored_nmt.pairs import read_pairs
from anchored_nmt.text.direction import is_right_to_left

PAGE = """<p>The dog waits.</p><p>The <b>king</b> calls the <a href="q.html">queen</a>. The cat plays.</p>
<p>The girl wants <code>x = 1</code> near the river.</p><p>=The xylophone waits.</p><p>The <i>dog</i> waits.</p>"""


@pytest.fixture(scope="module")
def model(shared, prepare, toy, tmp_path_factory):
    return copy_served_run("gloss", shared, prepare, toy, tmp_path_factory.mktemp("review"))


def read_sheet_rows(sheet):
    return [[cell or "" for cell in row] for row in openpyxl.load_workbook(sheet).active.values]


def test_corrections_are_applied_to_the_document(model, tmp_path):
    page, sheet = tmp_path / "page.html", tmp_path / "sheet.xlsx"
    page.write_text(PAGE)
    assert "4 rows" in run_cli("review", model, "--to", "qaa", page, "--output", sheet).stderr
    header, worst, *others = read_sheet_rows(sheet)
    assert header == ["source", "draft", "correction", "doubts"]
    assert worst[0] == "=The xylophone waits." and "xylophone" in worst[3]
    assert not any(correction or "<" in source + draft for source, draft, correction, _ in others)

    corrections = {  # The first makes one sentence of two.
        "The king calls the queen. The cat plays.": "Reku rina voka, e misa ludi.",
        "The girl wants x = 1 near the river.": "Nila x = 1 suvi ke volu.",
        "The dog waits.": "Waru spera nun.",
    }
    workbook = openpyxl.load_workbook(sheet)
    for source, _, correction, _ in workbook.active.iter_rows(min_row=2):
        assert source.data_type == "s"
        correction.value = corrections.get(source.value)
    workbook.save(sheet)
    translator, document = learn(model, pairs=sheet, output=tmp_path / "new"), Document.open(page, "qaa")
    output = document.write([draft.text for draft in document.drafts(translator.drafts)]).decode()
    assert '<p><b>Reku</b> <a href="q.html">rina</a> voka, e misa ludi.</p>' in output
    assert "<p>Nila <code>x = 1</code> suvi ke volu.</p>" in output
    assert "<p>Waru spera nun.</p>" in output and "<p><i>Waru</i> spera nun.</p>" in output


@pytest.mark.parametrize("sample", sorted(path.name for path in SAMPLES.iterdir()))
def test_each_format_takes_a_correction_of_each_row(model, tmp_path, sample):
    run, sheet = shutil.copytree(model / "model", tmp_path / "model"), tmp_path / "sheet.xlsx"
    review(run, SAMPLES / sample, "qaa", sheet)
    translator, document = Translator.load(run), Document.open(SAMPLES / sample, "qaa")
    corrections = {source: f"Nun {draft}" for source, draft, _, _ in read_sheet_rows(sheet)[1:]}
    for source, correction in corrections.items():
        translator.correct(source, correction, "qaa")
    for segment, draft in zip(document.segments, document.drafts(translator.drafts), strict=True):
        assert segment.without_codes(draft.text) == corrections[segment.plain]


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
def test_text_in_a_text_sheet(model, tmp_path, suffix):
    text, sheet = tmp_path / "news.en.gz", tmp_path / f"sheet{suffix}"
    text.write_bytes(gzip.compress(b'\xef\xbb\xbf=The dog, "Rex", waits.\r\n\r\n12\r\n'))
    review(model, text, "qaa", sheet)
    delimiter, content = "," if suffix == ".csv" else "\t", sheet.read_text("utf-8-sig")
    assert content.count("\n") == 2 and "\n\"'=The dog" in content
    sheet.write_text(content.replace(delimiter * 2, f"{delimiter}Waru spera.{delimiter}"))
    assert read_pairs(sheet, ("en", "qaa")) == [('=The dog, "Rex", waits.', "Waru spera.")]


def test_refusals_leave_files_as_they_were(model, tmp_path):
    sheet, text = tmp_path / "sheet.xlsx", tmp_path / "a.txt"
    sheet.write_text("work")
    assert "already exists" in get_cli_error("review", model, "--to", "qaa", SAMPLES / "leaflet.md", "--output", sheet)
    text.write_text("12\n\n")
    with pytest.raises(AnchoredError, match="nothing to review"):
        review(model, text, "qaa", tmp_path / "new.xlsx")
    with pytest.raises(AnchoredError, match="at most 32,767"):
        write_spreadsheet(tmp_path / "new.xlsx", [Column("source", 9)], [["dog " * 9_000]], is_right_to_left)
    assert sorted(tmp_path.iterdir()) == [text, sheet] and sheet.read_text() == "work"


def test_columns_have_the_text_direction_of_their_language(tmp_path):
    columns = Column("source", 9), Column("draft", 9), Column("correction", 9, direction_column=1)
    write_spreadsheet(
        tmp_path / "a.xlsx", columns, [("Dog", "كلب", ""), ("Rex sleeps", "Rex ينام", "")], is_right_to_left
    )
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active[3]
    assert [(cell.alignment.readingOrder, cell.alignment.wrap_text) for cell in cells] == [(0, 1), (2, 1), (2, 1)]


def test_a_row_is_as_tall_as_its_text_and_can_grow(tmp_path):
    write_spreadsheet(tmp_path / "a.xlsx", [Column("source", 20)], [["dog"], ["dog " * 20]], is_right_to_left)
    rows = openpyxl.load_workbook(tmp_path / "a.xlsx").active.row_dimensions
    assert rows[3].height > 3 * rows[2].height
    assert b"customHeight" not in read_zip_parts((tmp_path / "a.xlsx").read_bytes())["xl/worksheets/sheet1.xml"]
