"""The sheet of missing words, out to a spreadsheet and back."""

import openpyxl
import pytest

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.cells import escape_cell
from anchored_nmt.lexicon.formats import read_dictionary
from anchored_nmt.lexicon.sheet import read_corrections, write_sheet

LANGUAGES = ("lg", "en")
RISKY = ["=1+1", "+256", "-tuufu", "@home", "007", "1e5", "3/4", "1-Mar", "SEPT2", "12:30", "5%", "TRUE", "#", "'-a"]
WORDS = [*RISKY, "'ika", 'a"b', "ŋŋoma", "march", "1,000"]
ROWS = [(word, 3, '=Say "it", then;\tstop\x0b.') for word in WORDS]


def test_only_risky_cells_are_guarded():
    assert [word for word in WORDS[:-1] if escape_cell(word) != word] == RISKY


@pytest.mark.parametrize("suffix", [".tsv", ".csv", ".xlsx"])
def test_words_read_back_unchanged(tmp_path, suffix):
    path = tmp_path / f"sheet{suffix}"
    write_sheet(path, LANGUAGES, [*ROWS, ("unfilled", 1, "Left.")])
    assert read_corrections(path, LANGUAGES).pairs == []
    if suffix == ".xlsx":
        book = openpyxl.load_workbook(path)
        for word, translation, _, example in list(book.active)[1:-1]:
            assert (word.data_type, example.data_type, translation.number_format) == ("s", "s", "@")
            translation.value = "filled"
        book.save(path)
    else:
        delimiter = b"," if suffix == ".csv" else b"\t"
        assert path.read_bytes().startswith(b"\xef\xbb\xbflg" + delimiter + b"en")
        path.write_bytes(path.read_bytes().replace(delimiter * 2 + b"3", delimiter + b"filled" + delimiter + b"3"))
    assert read_corrections(path, LANGUAGES).pairs == [(word, "filled") for word in WORDS]
    assert read_dictionary(path, ("en", "lg")).pairs == [("filled", word) for word in WORDS]


@pytest.mark.parametrize(
    "saved",
    [
        "lg;en;count;example\r\n-tuufu;right ;3;Kituufu, nnyo, ddala.\r\nnnyo;;2;Kituufu, nnyo.\r\n;;;\r\n",
        "example,en,lg,who\nKituufu.,right,'-tuufu,Ann\nNnyo.,?,nnyo,\n",
        "lg\ten\nnnyo\nddala\nera\n-tuufu\tright\n",
        "-tuufu right\n",
    ],
)
def test_sheets_as_saved(tmp_path, saved):
    (tmp_path / "sheet.csv").write_bytes(saved.encode())
    assert read_corrections(tmp_path / "sheet.csv", LANGUAGES).pairs == [("-tuufu", "right")]


def test_stdout(capfd):
    write_sheet(None, LANGUAGES, [("nnyo", 2, "Kituufu nnyo.")])
    assert capfd.readouterr().out == "lg\ten\tcount\texample\nnnyo\t\t2\tKituufu nnyo.\n"


@pytest.mark.parametrize(
    ("name", "cause"), [("a.csv", "already exists"), ("a.ods", "xlsx"), ("b/a.csv", "no directory")]
)
def test_refused_paths(tmp_path, name, cause):
    (tmp_path / "a.csv").write_text("work")
    with pytest.raises(AnchoredError, match=cause):
        write_sheet(tmp_path / name, LANGUAGES, ROWS)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["work"]
