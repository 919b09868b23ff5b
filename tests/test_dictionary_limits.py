"""Limits on a dictionary file, and damaged files of every format."""

import shutil
import zipfile

import pytest
from dictionary_support import ENTRIES, FORMATS, SAMPLES, write_dictd, write_stardict
from hypothesis import given, settings
from hypothesis import strategies as st
from support import INPUTS

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio import input_file, workbook
from anchored_nmt.lexicon.formats import collector as reading
from anchored_nmt.lexicon.formats import read_dictionary
from anchored_nmt.lexicon.sheet import write_sheet


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a\t" + "b" * 1_000_001, "line 1: over 1,000,000 characters"),
        ("<lift>" + "<a>" * 101, "nested over 100"),
        ('<!DOCTYPE lift [<!ENTITY e "word">]><lift><entry>&e;</entry></lift>', "uses the entity &e;"),
        ('<!DOCTYPE lift [<!ENTITY e SYSTEM "other.txt">]><lift><entry>&e;</entry></lift>', "uses the entity &e;"),
        ('{"word": ' + "[" * 100_000, "line 1: JSON nested too deeply"),
        ('{"lang_code": ' + "[" * 100_000, "line 1: not a whole Wiktextract record"),
        (
            '<sdefs><pardef n="a">'
            + "".join(f"<e><i>{n}</i></e>" for n in range(40))
            + '</pardef><e><par n="a"/><par n="a"/></e></sdefs>',
            "over 1,000 forms",
        ),
    ],
    ids=["line", "nesting", "entity", "external entity", "JSON nesting", "Wiktextract nesting", "paradigms"],
)
def test_limits_on_shape(tmp_path, content, cause):
    (tmp_path / "words").write_text(content)
    with pytest.raises(AnchoredError, match=cause):
        read_dictionary(tmp_path / "words", ("en", "fr"))


@pytest.mark.parametrize(
    ("module", "limit", "cause"),
    [(input_file, "MAX_BYTES", "bytes once unpacked"), (reading, "MAX_ENTRIES", "split it")],
)
def test_limits_on_size(tmp_path, monkeypatch, module, limit, cause):
    monkeypatch.setattr(module, limit, 2)
    for path in (INPUTS / "same-dictionary/packed.tsv.gz", FORMATS / "small.tei", write_dictd(tmp_path)):
        with pytest.raises(AnchoredError, match=cause):
            read_dictionary(path, ("en", "fr"))


def test_a_workbook_is_measured_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_WORKBOOK_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "words.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * 20_000)
    with pytest.raises(AnchoredError, match="over 10,000 bytes once unpacked"):
        read_dictionary(tmp_path / "words.xlsx", ("en", "fr"))


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        *{name: codes for name, codes, *_ in reversed(SAMPLES)}.items(),
        *[(name, "en fr") for name in ("small.index", "sheet.xlsx", "header.csv", "scores.tsv", "packed.tsv.gz")],
        *[(f"star.{suffix}", "en fr") for suffix in ("ifo", "idx", "dict")],
        *[(f"../entries/{name}", "en fr") for name in ("anki-html.txt", "anki-tags.txt", "flat.json")],
        *[(f"wordlist/cldf/{name}", "en tio") for name in ("cldf-metadata.json", "words.csv", "languages.csv")],
        ("dictionary/entries.csv", "en tio"),
        ("apertium-spa-eng.dix", "en es"),
    ],
)
def test_damage_gives_pairs_or_one_line(tmp_path, name, codes):
    directory = shutil.copytree(FORMATS, tmp_path / "formats")
    shutil.copytree(INPUTS / "same-dictionary", directory, dirs_exist_ok=True)
    shutil.copytree(ENTRIES, tmp_path / "entries")
    write_dictd(directory)
    write_stardict(directory, [("chien", b"tshyan\0h<b>dog</b>\0"), ("eau", b"m1. water\0")], types="")
    write_sheet(directory / "sheet.xlsx", ("en", "fr"), [("cat", 1, "A cat.")])
    original = (directory / name).read_bytes()
    path = directory / ("wordlist" if name.startswith("wordlist") else name)
    noise = st.binary(max_size=3) | st.text('\t\n\r "\\,;:/<>[]{}()&#=-1a', max_size=3).map(str.encode)

    @settings(max_examples=40, derandomize=True, deadline=None, database=None)
    @given(st.lists(st.tuples(st.integers(0, len(original)), st.sampled_from([0, 1, 5, 40, 9999]), noise), max_size=3))
    def check_edits(edits):
        data = original
        for start, cut, inserted in edits:
            data = data[:start] + inserted + data[start + cut :]
        (directory / name).write_bytes(data)
        try:
            dictionary = read_dictionary(path, tuple(codes.split()))
        except AnchoredError as error:
            assert str(tmp_path) in str(error) and "\n" not in str(error)
        else:
            assert all(word and word == " ".join(word.split()) for pair in dictionary.pairs for word in pair)

    check_edits()


def test_line_count_is_limited(monkeypatch):
    monkeypatch.setattr(input_file, "MAX_LINES", 2)
    with pytest.raises(AnchoredError, match="over 2 lines"):
        read_dictionary(INPUTS / "same-dictionary/packed.tsv.gz", ("en", "fr"))
