"""Reading sentence pairs from TSV, CSV, xlsx and TMX."""

import csv
import gzip

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import INPUTS

from anchored_nmt.errors import AnchoredError
from anchored_nmt.lexicon.formats.collector import normalize_sentence
from anchored_nmt.pairs import files, read_pairs

PAIRS_DIRECTORY = INPUTS / "pairs"
SAMPLES = ["plain.tsv", "header.csv", "title-semicolons.csv", "small.tmx"]
CODES = ("en", "fr")
PAIRS = [
    ("Wash your hands, then dry them; that's all.", "Lavez-vous les mains, puis séchez-les ; c'est tout."),
    ('"Is it safe?" she asked.', "« Est-ce sûr ? » demanda-t-elle."),
    ("- Use soap and/or ash (about 2,5 g).", "- Prenez du savon et/ou de la cendre (environ 2,5 g)."),
]
SENTENCES = (
    st.lists(st.text("a é\"',;|=-#/(1.", max_size=4), min_size=2, max_size=2).map("q".join).map(normalize_sentence)
)


def parse_content(directory, content, codes=CODES):
    (directory / "pairs").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_pairs(directory / "pairs", codes)


@pytest.mark.parametrize("name", SAMPLES)
def test_samples_under_any_name_compression_and_encoding(tmp_path, name):
    assert read_pairs(PAIRS_DIRECTORY / name, CODES) == PAIRS
    text = (PAIRS_DIRECTORY / name).read_text("utf-8").replace("UTF-8", "UTF-16").replace("\n", "\r\n")
    (tmp_path / "pairs.gz").write_bytes(gzip.compress(text.encode("utf-16")))
    assert read_pairs(tmp_path / "pairs.gz", CODES, "utf-16") == PAIRS


@pytest.mark.parametrize("name", SAMPLES[1:])
def test_a_file_that_names_its_languages_is_swapped_or_refused(name):
    assert read_pairs(PAIRS_DIRECTORY / name, ("fra", "en")) == [pair[::-1] for pair in PAIRS]
    with pytest.raises(AnchoredError, match="not en and sw; check --langs"):
        read_pairs(PAIRS_DIRECTORY / name, ("en", "sw"))


def test_tmx_prefers_the_region_asked_for():
    assert read_pairs(PAIRS_DIRECTORY / "small.tmx", ("en", "fr-CA"))[1][1] == "« Est-ce sécuritaire ? »"


def test_every_sheet_with_a_header_is_read(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me", "Fill in the next sheets."])
    for rows in [["Leaflet"], CODES, *PAIRS[:2]], [["fr", "page", "en"], [PAIRS[2][1], 4, PAIRS[2][0]]]:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
    workbook.save(tmp_path / "pairs.xlsx")
    assert read_pairs(tmp_path / "pairs.xlsx", CODES) == PAIRS


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('"Go on.\t"Va.\nNow."\tVite."\n', [('"Go on.', '"Va.'), ('Now."', 'Vite."')]),
        ('"Go."\t"Va."\nA 5" nail.\tUn clou.\n', [('"Go."', '"Va."'), ('A 5" nail.', "Un clou.")]),
        ('"Go\non."\t"""Va."""\n', [("Go on.", '"Va."')]),
        ('"""Go."""\tVa.\nA 5" nail.\tUn clou.\n', [('"Go."', "Va."), ('A 5" nail.', "Un clou.")]),
        ("7\tGo, go.\t91\tVa, va.\t0.5\n", [("Go, go.", "Va, va.")]),
        ("Go, go. ||| Va, va.\nNo. ||| Non.\n", [("Go, go.", "Va, va."), ("No.", "Non.")]),
        ("Go, go.;Va.\nNo.;Non, non.\n", [("Go, go.", "Va."), ("No.", "Non, non.")]),
        ("Target,Source sentence\nVa.,Go.\nTarget,Source sentence\n#NAME?,No.\n", [("Go.", "Va.")]),
        ("# A comment, this\nGo.,Va.\nGo.,Va.\n", [("Go.", "Va.")] * 2),
    ],
)
def test_cells(tmp_path, content, expected):
    assert parse_content(tmp_path, content) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "the file is empty"),
        ("en\tfr\n", "no sentence pairs"),
        ("en\tfr\nGo.\t\n", r"no sentence pairs \(no translation: 1\)"),
        ("Go on.\nWell, no.\nStop.\n", "line 1: only one column of text"),
        ("Well, go on.\nWell, no.\n", "line 1: only one column of text"),
        ("Oluganda,English\nGenda.,Go.\n", "line 1: the header names Oluganda and English"),
        ("Go.\tVa.\nNo.\tNon.\tNein.\n", "line 2: 3 columns of text; add a header"),
        ("en,fr\nGo.,Va.\nWell, no.,Non.\n", "line 3: more cells than the header"),
        ('en,fr\nGo.,Va.\n"No," he said.,Non.\n', "line 3: a stray quotation mark"),
        ('en,fr\n"Go.,Va.\nNo.,Non.\n', "line 2: a stray quotation mark"),
        ("Go.\tVa.\nSummer.\tÉté.\n".encode("cp1252"), "line 2: not utf-8"),
        ('<?xml version="1.0"?>\n<xliff/>', "not TMX"),
        ("<tmx>\n<body><tu></body>", "line 2: damaged XML"),
    ],
)
def test_refusals(tmp_path, content, cause):
    with pytest.raises(AnchoredError, match=cause):
        parse_content(tmp_path, content)


def test_max_pairs_is_enforced(monkeypatch):
    monkeypatch.setattr(files, "MAX_PAIRS", 3)
    assert len(read_pairs(PAIRS_DIRECTORY / "plain.tsv", CODES)) == 3
    monkeypatch.setattr(files, "MAX_PAIRS", 2)
    with pytest.raises(AnchoredError, match="line 3: over 2 sentence pairs"):
        read_pairs(PAIRS_DIRECTORY / "plain.tsv", CODES)


def test_scored_output_stays_text_in_a_spreadsheet():
    lines = files.format_pair_lines(CODES, [("=1+1", '- "Va."')], [-2.5])
    assert list(lines) == ["en\tfr\tscore", '\'=1+1\t"\'- ""Va."""\t-2.50']


def test_scored_output_reads_back_even_when_saved_as_csv(tmp_path):
    @settings(max_examples=150)
    @given(st.lists(st.tuples(SENTENCES, SENTENCES), min_size=1, max_size=4), st.sampled_from(",;"))
    def check_example(pairs, delimiter):
        lines = list(files.format_pair_lines(CODES, pairs, [1.5] * len(pairs)))
        assert parse_content(tmp_path, "\n".join(lines)) == pairs
        with (tmp_path / "saved").open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream, delimiter=delimiter).writerows(csv.reader(lines, delimiter="\t"))
        assert read_pairs(tmp_path / "saved", CODES) == pairs

    check_example()


@pytest.mark.parametrize("name", SAMPLES)
def test_a_corrupt_file_gives_pairs_or_a_one_line_error(tmp_path, name):
    original = (PAIRS_DIRECTORY / name).read_bytes()
    noise = st.binary(max_size=3) | st.text('\t\n\r ",;|<>&#', max_size=3).map(str.encode)

    @settings(max_examples=60)
    @given(st.integers(0, len(original)), st.sampled_from([0, 1, 40, 9999]), noise)
    def check_example(start, deleted_count, inserted):
        try:
            pairs = parse_content(tmp_path, original[:start] + inserted + original[start + deleted_count :])
        except AnchoredError as error:
            assert str(tmp_path) in str(error) and "\n" not in str(error)
        else:
            assert all(text and len(text.splitlines()) == 1 and "\t" not in text for pair in pairs for text in pair)

    check_example()
