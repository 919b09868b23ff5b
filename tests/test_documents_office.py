"""Word documents and Excel workbooks."""

import io
from collections import Counter

import openpyxl
from document_support import (
    arbitrary_translations,
    build_docx,
    build_paragraph,
    build_text_run,
    find_xpath,
    get_segment_texts,
    open_document,
    read_zip_parts,
    translate_content,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.table import Table

BODY, BOLD = "word/document.xml", "<w:b/>"
NOTE = '<w:r><w:footnoteReference w:id="1"/></w:r>'
PICTURE = '<w:r><w:drawing><docPr xmlns="urn:wp" name="Picture 1" descr="A well"/></w:drawing></w:r>'
FIELD_CHARACTER = '<w:r><w:fldChar w:fldCharType="{}"/></w:r>'.format


def build_field(instruction, result):
    begin, separator, end = map(FIELD_CHARACTER, ("begin", "separate", "end"))
    return f"{begin}<w:r><w:instrText>{instruction}</w:instrText></w:r>{separator}{result}{end}"


def build_link(*content):
    return f'<w:hyperlink w:anchor="x">{"".join(content)}</w:hyperlink>'


def extract_text(data, path="//w:t", part=BODY):
    return "".join(find_xpath(data, part, f"{path}/text()"))


def test_runs_that_look_alike_are_one_and_formatting_follows_its_words():
    content = build_docx(
        build_paragraph(
            '<w:pPr><w:jc w:val="center"/></w:pPr>',
            build_text_run("The "),
            build_text_run("re", BOLD) + '<w:proofErr/><w:bookmarkStart w:id="0"/><w:bookmarkEnd w:id="0"/>',
            build_text_run("d", BOLD + '<w:lang w:val="en-GB"/>'),
            build_text_run(" ", '<w:rFonts w:hint="cs"/>')
            + build_link(build_text_run("car", "<w:u/>"))
            + NOTE
            + build_text_run(" on page "),
            build_field("PAGEREF x", build_text_run("7")),
        )
    )
    (segment,) = open_document(content, "a.docx").segments
    assert (segment.text, segment.plain) == (
        "The <g1>red</g1> <g2>car</g2><x3/> on page <x4/>",
        "The red car on page 7",
    )
    output = translate_content(content, "a.docx", lambda _: "Page <x4/> : la <g2>voiture</g2><x3/> <g1>rouge</g1>")
    assert extract_text(output) == "Page 7 : la voiture rouge"
    assert extract_text(output, "//w:r[w:rPr/w:b]/w:t") == "rouge"
    assert extract_text(output, "//w:hyperlink/w:r[w:rPr/w:u]/w:t") == "voiture"
    assert (
        find_xpath(output, BODY, "count(//w:p/*[1]/w:jc | //w:bookmarkStart | //w:footnoteReference | //w:fldChar)")
        == 6
    )
    assert find_xpath(output, "word/styles.xml", "//w:rPrDefault//w:lang/@w:val") == ["fr"]


def test_every_story_of_a_document_is_translated():
    box = f"<w:r><w:pict><w:txbxContent>{build_paragraph(build_text_run('box'))}</w:txbxContent></w:pict></w:r>"
    contents = FIELD_CHARACTER("begin") + "<w:r><w:instrText>TOC</w:instrText></w:r>" + FIELD_CHARACTER("separate")
    content = build_docx(
        build_paragraph(
            contents,
            build_link(build_text_run("entry"), "<w:r><w:tab/></w:r>", build_field("PAGEREF x", build_text_run("ii"))),
        )
        + build_paragraph(FIELD_CHARACTER("end"), build_text_run("around "), box, build_text_run(" it"), PICTURE)
        + f"<w:tbl><w:tr><w:tc>{build_paragraph(build_field('HYPERLINK x', build_text_run('cell')))}"
        + "</w:tc></w:tr></w:tbl>"
        + build_paragraph(f"<w:ins>{build_text_run('new')}</w:ins><w:del><w:r><w:delText>old</w:delText></w:r></w:del>")
        + build_paragraph(f"<w:sdt><w:sdtPr/><w:sdtContent>{build_text_run('choice')}</w:sdtContent></w:sdt>"),
        header=build_paragraph(build_text_run("top")),
        footer=build_paragraph(build_text_run("bottom")),
        footnotes=f"<w:footnote>{build_paragraph('<w:r><w:footnoteRef/></w:r>', build_text_run(' note'))}</w:footnote>",
    )
    output = translate_content(content, "a.docx")
    assert extract_text(output) + extract_text(output, "//w:delText") == "ENTRYiiAROUND BOX ITCELLNEWCHOICEold"
    assert find_xpath(output, BODY, "//@descr | //@name") == ["Picture 1", "A WELL"]
    others = [extract_text(output, part=f"word/{name}.xml") for name in ("header", "footer", "footnotes")]
    assert others == ["TOP", "BOTTOM", " NOTE"]
    assert read_zip_parts(output)["word/media/a.png"] == b"\x89PNG"


def test_text_in_a_style_for_code_is_left():
    block = build_paragraph('<w:pPr><w:pStyle w:val="SourceCode"/></w:pPr>', build_text_run("make test"))
    content = build_docx(
        build_paragraph(build_text_run("type "), build_text_run("ls", '<w:rStyle w:val="VerbatimChar"/>')) + block
    )
    assert extract_text(translate_content(content, "a.docx")) == "TYPE lsmake test"


def test_a_document_takes_the_direction_and_the_type_of_its_script():
    content = build_docx(
        build_paragraph('<w:pPr><w:keepNext/><w:jc w:val="both"/></w:pPr>', build_text_run("Water", BOLD + "<w:lang/>"))
    )
    arabic = translate_content(content, "a.docx", {"Water": "ماء"}, to="ar")
    settings = [element.tag.partition("}")[2] for element in find_xpath(arabic, BODY, "//w:pPr/* | //w:rPr/*")]
    assert settings == ["keepNext", "bidi", "jc", "b", "bCs", "rtl", "lang"]
    assert find_xpath(arabic, BODY, "//w:lang/@w:bidi") == ["ar"]
    assert not find_xpath(translate_content(arabic, "a.docx", {"ماء": "Eau"}), BODY, "//w:bidi | //w:rtl")


_CONTENT = [
    *(
        build_text_run("a dog "),
        build_text_run("cat", BOLD),
        build_text_run(" ", "<w:u/>"),
        build_text_run("It runs.", "<w:i/>"),
        NOTE,
        "<w:r><w:tab/></w:r>",
    ),
    *(
        build_link(build_text_run("see "), build_text_run("it", BOLD)),
        build_field("PAGE", build_text_run("7")),
        build_field("HYPERLINK x", build_text_run("here")),
    ),
    *(
        build_link(build_text_run("a"), "<w:r><w:br/></w:r>", build_text_run("B")),
        '<w:bookmarkStart w:id="0"/>',
        f"<w:ins>{build_text_run('new')}</w:ins>",
    ),
]


@given(st.lists(st.sampled_from(_CONTENT), max_size=7), arbitrary_translations)
def test_any_answer_loses_nothing_of_a_paragraph(content, answer):
    def extract_structure(data):
        kept = find_xpath(data, BODY, "//w:p//*[not(self::w:r or self::w:t or ancestor-or-self::w:rPr)]")
        field_types = "".join(field_type[0] for field_type in find_xpath(data, BODY, "//@w:fldCharType"))
        return Counter(element.tag for element in kept), field_types.replace("bse", "").replace("bse", "")

    document = build_docx(build_paragraph(*content))
    assert extract_text(translate_content(document, "a.docx", str)) == extract_text(document)
    output = translate_content(document, "a.docx", lambda _: answer)
    assert extract_structure(output) == extract_structure(document)
    assert not find_xpath(output, BODY, "//w:hyperlink//w:hyperlink | //w:hyperlink[not(.//w:t)]")


def build_workbook(*rows, change=lambda sheet: None):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(data)
    return data.getvalue()


def load_active_sheet(data):
    return openpyxl.load_workbook(io.BytesIO(data), rich_text=True).active


def test_a_workbook_keeps_its_formulas_working():
    def edit_sheet(sheet):
        sheet.add_table(Table(displayName="Stock", ref="A1:D2"))
        sheet.add_data_validation(DataValidation("list", '"yes,no"', sqref="B2", prompt="choose"))

    formulas = ['=COUNTIF(A:A,"Soap")', "=SUM(Stock[price])", "=A2"]
    content = build_workbook(
        ["item", "goods", "price", "note"], ["soap", "yes", 2.5, "cheap"], formulas, change=edit_sheet
    )
    names = {"item": "article", "goods": "Article", "note": "a\nb", "cheap": "no", "choose": "choisir"}
    sheet = load_active_sheet(translate_content(content, "a.xlsx", names))
    headings = ["article", "goods", "price", "a b"]
    assert [list(row) for row in sheet.values] == [headings, ["soap", "yes", 2.5, "cheap"], [*formulas, None]]
    assert sheet.tables["Stock"].column_names == headings
    assert sheet.data_validations.dataValidation[0].prompt == "choisir"
    assert "3 ('price', 'soap', 'yes')" in open_document(content, "a.xlsx").notices[0]


def test_a_cell_in_which_a_formula_searches_is_left():
    content = build_workbook(["too late", "soap bar", "water", '=SEARCH("late",A1)+COUNTIF(B1:C1,"soap*")'])
    assert get_segment_texts(content, "a.xlsx") == ["water"]


def test_all_the_text_of_a_workbook_is_translated():
    def edit_sheet(sheet):
        sheet["A1"] = CellRichText("do ", TextBlock(InlineFont(b=True), "not"), " go\nStop")
        sheet["A1"].comment = Comment("why", "Ann")
        sheet.oddFooter.center.text = "page &P of &N"
        chart = BarChart()
        chart.title = "doses"
        chart.add_data(Reference(sheet, 2, 1))
        sheet.add_chart(chart)

    content = build_workbook([None, 4], change=edit_sheet)
    assert get_segment_texts(content, "a.xlsx") == ["do <g1>not</g1> go", "Stop", "why", "page <x1/> of <x2/>", "doses"]
    output = translate_content(content, "a.xlsx")
    sheet = load_active_sheet(output)
    assert (str(sheet["A1"].value), sheet["A1"].value[1].font.b) == ("DO NOT GO\nSTOP", True)
    assert (sheet["A1"].comment.text, sheet.oddFooter.center.text) == ("WHY", "PAGE &P OF &N")
    assert find_xpath(output, "xl/charts/chart1.xml", "//a:t/text()") == ["DOSES"]
    assert load_active_sheet(translate_content(content, "a.xlsx", lambda _: "ماء", to="ar")).sheet_view.rightToLeft


_ONE_CELL = build_workbook(["water"])


@settings(max_examples=30)
@given(arbitrary_translations)
def test_any_answer_stays_text_in_a_cell(answer):
    output = translate_content(_ONE_CELL, "a.xlsx", lambda _: f"={answer}")
    assert load_active_sheet(output)["A1"].data_type == "s"
    assert get_segment_texts(output, "a.xlsx") == [" ".join(f"={answer}".replace("\x01", "").split())]
