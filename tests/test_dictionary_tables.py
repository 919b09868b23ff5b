"""Word lists and spreadsheets, as people save and type them."""

import bz2
import datetime
import lzma

import openpyxl
import pytest
from support import INPUTS, get_cli_error, run_cli

from anchored_nmt.errors import AnchoredError
from anchored_nmt.lexicon.formats import read_dictionary

CLEAN = (INPUTS / "same-dictionary/clean.tsv").read_text(encoding="utf-8")
PAIRS = [tuple(line.split("\t")) for line in CLEAN.splitlines()]


def format_rows(row, header=""):
    return header + "".join(row.format(*pair, n=number) + "\n" for number, pair in enumerate(PAIRS, 1))


def read_table(directory, text, languages=("en", "fr"), fields=None):
    (directory / "words.txt").write_bytes(text.encode())
    return read_dictionary(directory / "words.txt", languages, fields=fields)


def write_workbook(directory, *sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(directory / "words.xlsx")
    return directory / "words.xlsx"


@pytest.mark.parametrize("path", sorted((INPUTS / "same-dictionary").iterdir()), ids=lambda path: path.name)
def test_the_same_dictionary(path):
    assert read_dictionary(path, ("en", "fr")).pairs == PAIRS


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("ambiguous-spaces.txt", "line 2: 3 words with only spaces"),
        ("empty.tsv", "the file is empty"),
        ("error-page.txt", "error page"),
        ("one-column.txt", "line 1: only one column"),
        ("windows-1252.tsv", "line 3: not utf-8.*--encoding"),
    ],
)
def test_refused_files(name, cause):
    with pytest.raises(AnchoredError, match=f"{name}.*{cause}"):
        read_dictionary(INPUTS / "refused" / name, ("en", "fr"))


@pytest.mark.parametrize(
    "text",
    [
        *map(format_rows, ["{},{}", "{};{}", "{} | {}", '"{}", "{}"', '"{}"\t"{}"', "{} = {}", "{} - {}", "{}: {}"]),
        *map(format_rows, ["{:14}{}", "{n}\t{}\t{}", "{}\tnoun\t{}", "\t{}\t{}\t\t", "{};{};0,5\n;;", "{}\t{} (n.)"]),
        format_rows("{},{}", "sep=,\n"),
        format_rows("{},{}", "Word,Translation\n"),
        format_rows("{1},{0}", "FRENCH,ENGLISH\n"),
        format_rows("{1};{0}", "Français;Anglais\n"),
        format_rows("{1}\t{0}", "fra\teng\n"),
        format_rows("{1},{0}", "Headword,English\n"),
        format_rows(
            "Wort,{1},a note,{0}", "Market words,,,\nSaved,May,,\n,,,\nGerman,French (fr),Notes,English word\n"
        ),
        format_rows("{}\t{}", "My market words\n\n"),
        format_rows("{},{}", "en,fr\n") + format_rows("{},{}", "\ufeffen,fr\n"),
        format_rows("{1},{1}s,{0}", "French,French (plural),English\n"),
        format_rows("to {}\t{}"),
        format_rows("the {}\tn. {}"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\tbanque", '\t"banque'),
        CLEAN.replace("\tbanque\nbank", '\t"banque\n"bank'),
        CLEAN.replace("bank\t", '"bank\t'),
        CLEAN.replace("\nbank\trive", "<br>rive"),
        pytest.param(CLEAN.replace("\tbanque", " " * 100_000 + "\tbanque"), id="100,000 spaces"),
        CLEAN.replace("café", "<b>caf&eacute;</b>&nbsp;"),
        CLEAN.replace(" ", "\u00a0 "),
        CLEAN.replace("\nbank\trive", ", rive"),
        CLEAN.replace("\nbank\trive", "/rive"),
        CLEAN.replace("banque\nbank\trive", '"banque\nrive"'),
    ],
)
def test_other_table_layouts(tmp_path, text):
    assert read_table(tmp_path, text).pairs == PAIRS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("English,German\ncat,Katze\n", "line 1: the header names English and German, not en and fr"),
        ("de\tes\nKatze\tgato\n", "names de and es"),
        ("cat,chat\nbank,banque,rive\n", r"line 2: 3 columns of words.*--fields, out of 1 \(bank\), 2"),
        ("English,French (IPA),French (spelling)\ncat,ʃa,chat\n", "line 1: several columns are headed fr.*--fields"),
        ('cat\t"chat\ndog"\tchien\n', "line 1: a quotation mark joins"),
        ('cat,"chat\ndog,chien\nbank,"rive\n', "line 1: a quotation mark"),
        ("en,fr\nbank,banque,rive\n", "line 2: more cells than the header"),
        ('cat,chat\ndog,"chien\nbank,rive\n', "line 2: a quotation mark"),
        ("cat\t12\ndog\t7\nbank\t3\n", "only one column"),
        ("en,fr\ncat,\n", "no translation: 1"),
        ("cat\ndog\nice cream\n", "line 1: only one column"),
        ("%PDF-1.7", "a document"),
    ],
)
def test_ambiguous_tables_name_the_cause(tmp_path, text, cause):
    with pytest.raises(AnchoredError, match=cause):
        read_table(tmp_path, text)


def test_words_that_look_like_syntax_stay_words(tmp_path):
    assert read_table(tmp_path, "the le\n#the #le\nc# c# 0.5\n").pairs == [("the", "le"), ("#the", "#le"), ("c#", "c#")]
    rows = [("Right", "-tuufu"), ("1,000", "mille"), ("fish", "'ika"), ("yes of course", "oui, bien sûr"), ('"', "«")]
    assert read_table(tmp_path, "".join(f"{a}\t{b}\n" for a, b in [*rows, rows[0]])).pairs == rows


@pytest.mark.parametrize("fields", [("gloss 2", "MOT"), ("4", "2"), ("Gloss 2", "2")])
def test_columns_by_heading_or_number(tmp_path, fields):
    rows = [["Id", "Mot", "Gloss 1", "Gloss 2"], *(["x", french, "Wort", english] for english, french in PAIRS)]
    rows = rows[fields[0] == "4" :]
    assert read_table(tmp_path, "\n".join(map(",".join, rows)), fields=fields).pairs == PAIRS
    assert read_dictionary(write_workbook(tmp_path, [["Cover"]], rows), ("en", "fr"), fields=fields).pairs == PAIRS
    with pytest.raises(AnchoredError, match=r"does not have both of --fields .*choose from 1"):
        read_table(tmp_path, CLEAN, fields=fields)


def test_articles_go_only_where_a_list_cites_its_words_with_them(tmp_path):
    learners = read_table(tmp_path, "the dog\tder Hund\nThe Hague\tThe Hague\na lot\tviel\n", ("en", "de"))
    assert learners.pairs == [("dog", "Hund"), ("The Hague", "The Hague"), ("a lot", "viel")]
    words = "".join(f"{'a' * size}\tb\n" for size in range(1, 60))
    assert read_table(tmp_path, words + "to date\tà ce jour\n").pairs[-1] == ("to date", "à ce jour")


@pytest.mark.parametrize("separator", ["; ", ", "])
def test_long_cells_and_wide_sheets_are_read_whole_or_refused(tmp_path, separator):
    words = [f"mot{chr(0x4E00 + index)}" for index in range(300)]
    assert read_table(tmp_path, f"word\t{separator.join(words)}\n").pairs == [("word", word) for word in words]
    with pytest.raises(AnchoredError, match=r"line 1: .* over 100 words in each language"):
        read_table(tmp_path, f"{separator.join(words)}\t{separator.join(words)}\n")
    wide = write_workbook(tmp_path, [["en", *words, "fr"], ["cat", *words, "chat"]])
    assert read_dictionary(wide, ("en", "fr")).pairs == [("cat", "chat")]


def test_only_a_header_flips_a_file(tmp_path):
    unnamed = read_table(tmp_path, CLEAN, ("fr", "en"))
    assert (unnamed.pairs, unnamed.has_language_labels) == (PAIRS, False)
    named = read_table(tmp_path, "pt-PT,pt-BR\ncomboio,trem\n", ("pt-BR", "pt-PT"))
    assert (named.pairs, named.has_language_labels) == ([("trem", "comboio")], True)
    assert read_table(tmp_path, "Kelu,English\nta'u,sit\n", ("en", "qaa")).pairs == [("sit", "ta'u")]


@pytest.mark.parametrize("delimiter", ["\t", ",", ";", " = ", " "])
def test_corrections_come_through_as_typed(tmp_path, delimiter):
    rows = [("te-", "will"), ("-me-", "has"), ("ni", "∅"), ("US", "Eau"), ("us", "eau"), ("dog", "b"), ("dog", "a")]
    body = "".join(delimiter.join(row) + "\n" for row in [("dog", "a"), *rows])
    for header, named, flipped in [((), False, False), (("sw", "en"), True, False), (("en", "sw"), True, True)]:
        (tmp_path / "sheet").write_text(delimiter.join(header) + "\n" + body, encoding="utf-8")
        dictionary = read_dictionary(tmp_path / "sheet", ("sw", "en"), is_correction_sheet=True)
        assert (dictionary.has_language_labels, dictionary.flipped) == (named, flipped)
        assert dictionary.pairs == [row[::-1] if flipped else row for row in rows]


def test_skipped_rows_are_counted(tmp_path):
    summary = read_table(tmp_path, CLEAN + "owl\t\nelk\t?\nright\t#NAME?\n").format_summary()
    assert summary.startswith("7 pairs read; 3 skipped (no translation: 2, turned into an error")


@pytest.mark.parametrize(("suffix", "pack"), [("bz2", bz2.compress), ("xz", lzma.compress)])
def test_compressed_and_in_another_encoding(tmp_path, suffix, pack):
    path = tmp_path / f"words.{suffix}"
    path.write_bytes(pack(CLEAN.encode("utf-16")))
    assert read_dictionary(path, ("en", "fr"), "utf-16").pairs == PAIRS


def test_workbooks(tmp_path):
    assert read_dictionary(write_workbook(tmp_path, PAIRS), ("en", "fr")).pairs == PAIRS
    rows = [["Title"], [], ["French", "English"], *(pair[::-1] for pair in PAIRS), ["dix", 10, "a stray note"]]
    others = [["de", "es"], ["Katze", "gato"]]
    dictionary = read_dictionary(
        write_workbook(tmp_path, others, [*rows, [datetime.date(2020, 5, 1), "May"]]), ("en", "fr")
    )
    assert (dictionary.pairs, dictionary.skipped.total()) == ([*PAIRS, ("10", "dix")], 1)
    with pytest.raises(AnchoredError, match="several sheets"):
        read_dictionary(write_workbook(tmp_path, PAIRS, PAIRS), ("en", "fr"))


def test_convert_command():
    legacy = INPUTS / "refused/windows-1252.tsv"
    result = run_cli("dictionary", "convert", legacy, "--langs", "en", "fr", "--encoding", "cp1252")
    assert result.stdout == CLEAN
    assert "7 pairs read" in result.stderr
    assert "--encoding" in get_cli_error("dictionary", "convert", legacy, "--langs", "en", "fr")
    chosen = run_cli("dictionary", "convert", INPUTS / "entries/anki-tags.txt", "--langs", "en", "fr", "--fields", 2, 1)
    assert chosen.stdout == "dog\tchien\ncat\tchat\nwater\teau\n"
