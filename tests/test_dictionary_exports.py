"""Exports from other programs, choosing their fields, and noticing that the wrong ones were read."""

import shutil

import pytest
from dictionary_support import ENTRIES, FORMATS, parse_pairs, read_dictionary_text
from support import INPUTS

from anchored_nmt.errors import AnchoredError
from anchored_nmt.lexicon.formats import read_dictionary


@pytest.mark.parametrize(
    ("name", "codes", "fields", "expected"),
    [
        ("entries/anki-html.txt", "fr en", "", "chien=dog|chien=hound|chat=cat|chat=tomcat|eau=water"),
        ("entries/anki-tags.txt", "fr en", "", "chien=dog|chat=cat|eau=water"),
        ("entries/bilingual.dix", "en fr", "", "dog=chien"),
        ("entries/flat.json", "en fr", "", "dog=chien|water=eau"),
        ("entries/french-in-ge.sfm", "en qaa", "\\gn lx", "dog=bura|water=tolo|house=mika"),
        ("entries/flex-export.sfm", "fr en", "g_Fre g_Eng", "chien=dog|eau=water"),
        ("formats/paradigms.sfm", "qaa en", "lx_Ipa g_Eng", "keːlu=sit"),
        ("formats/small.lift", "qab fr", "qaa-fonipa fr", "taːʔu=descendre"),
        ("formats/apertium-spa-eng.dix", "en es", "", "dog=perro|miss=echar de menos|nation=nación"),
        ("formats/wordlist", "en tio", "", "dog=guu|sit=hio|stay=hio"),
        ("formats/wordlist/cldf/cldf-metadata.json", "tio fr", "", "guu=chien|hio=s’asseoir|hio=rester"),
        ("formats/wordlist/cldf", "sps tio", "", "kas=guu"),
        ("formats/wordlist", "qaa en", "Saposa Name", "kas=dog"),
        ("formats/dictionary/entries.csv", "en tio", "", "pig=guu|sit=hio|stay=hio|live=hio"),
        ("formats/dictionary", "tio tpi", "tio alt_translation1", "guu=pik|hio=sindaun"),
    ],
)
def test_exports_and_chosen_fields(name, codes, fields, expected):
    dictionary = read_dictionary(INPUTS / name, tuple(codes.split()), fields=tuple(fields.split()) or None)
    assert dictionary.pairs == parse_pairs(expected)


@pytest.mark.parametrize(
    ("name", "codes", "fields", "cause"),
    [
        ("entries/flex-export.sfm", "fr en", "", "--fields, out of lx, lx_Qaa, g_Eng, g_Fre"),
        ("entries/flex-export.sfm", "qaa es", "", "--fields, out of"),
        ("entries/flex-export.sfm", "qaa en", "lx ge", "does not have both of --fields lx ge; choose from lx"),
        ("formats/small.tei", "fr en", "a b", "none to choose"),
        ("formats/wordlist", "qaa en", "", "named qaa.*--fields, out of .*teop1 and saposa1"),
        ("formats/wordlist", "tio es", "", "named es.*--fields"),
        ("formats/dictionary", "de en", "", "named de.*--fields"),
        ("refused", "fr en", "", "nor a CLDF"),
    ],
)
def test_a_file_with_several_candidates_asks_for_fields(name, codes, fields, cause):
    with pytest.raises(AnchoredError, match=cause):
        read_dictionary(INPUTS / name, tuple(codes.split()), fields=tuple(fields.split()) or None)


def test_the_language_of_an_mdf_field_is_checked(tmp_path):
    assert "en was found in \\gn" in read_dictionary(ENTRIES / "french-in-ge.sfm", ("qaa", "en")).format_summary()
    with pytest.raises(AnchoredError, match=r"hold qaa and en.*--fields"):
        read_dictionary_text(tmp_path, (ENTRIES / "french-in-ge.sfm").read_text().replace("\\gn", "\\nt"), "qaa en")


@pytest.mark.parametrize(
    "text",
    [
        '{\n "chien": "dog",\n "eau": ["water", null],\n "chien": "hound"\n}',
        '```json\n// Mine\n{"chien": ["dog", "hound"], "eau": "water"}\n```\n',
        '"##name","Mine"\n"chien","dog\\nhound",checked\n"eau","water"\n',
        "id;language id;parameter id;form\n1;fra;dog;chien\n2;fra;hound;chien\n3;fra;water;eau\n4;deu;dog;Hund\n",
        '[["chien", "dog; hound"], ["eau", "water"]]',
        '[{"id": 1, "en": ["dog", "hound"], "fr": "chien"}, {"fr": "eau", "en": "water"}]',
        '{"word": "chien", "translation": "dog, hound"}\n{"word": "eau", "translation": "water"}\n',
        '{"name": "Mine", "entries": [{"a": "chien", "b": "dog;hound"}, {"a": "eau", "b": "water"}]}',
        '{"chien": [{"en": "dog", "pos": "n"}, {"en": "hound"}], "eau": {"en": "water"}}',
        "#separator:Semicolon\n#guid column:1\n#deck column:2\n"
        'f#x;Mots;chien;"dog; hound";[sound:a.mp3]\n"#yz";Mots;"eau&nbsp;";water;<img src="b.png">\n',
        "#separator:pipe\n#columns:English|Note|French\ndog<br/>hound|a pet|chien\nwater||eau\n",
        "#html:false\n#columns:Recto\tVerso\nchien\tdog, hound\neau\twater\n",
    ],
)
def test_shapes_of_exports(tmp_path, text):
    assert sorted(read_dictionary_text(tmp_path, text).pairs) == parse_pairs("chien=dog|chien=hound|eau=water")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"message": "Not Found", "status": "404"}', "a server's error message"),
        ('{"chien": "dog",\n"eau" "water"}', "line 2: damaged JSON"),
        ('[{"a": "chien", "b": "dog", "c": "Hund"}]', "--fields, out of a, b and c"),
        ('{"chien": 3, "chat": 12, "eau": 7}', "the en entries are mostly digits, such as 3 and 12"),
        ("fr,en\nchien,LX0001\nchat,LX0002\neau,LX0003\n", "mostly digits.*--fields"),
        ("chien\ta.wav\nchat\tb.wav\neau\tc.wav\n", "mostly addresses or file names"),
        ("chien\t\\b dog\nchat\t\\b cat\neau\t\\b water\n", "mostly markup"),
        ("fr\ten\nchien\tn\nchat\tn\ncourir\tv\n", "mostly parts of speech"),
        ('<dictionary><sdefs/><e><p><l>dogs</l><r>dog<s n="pl"/></r></p></e></dictionary>', "monolingual"),
    ],
)
def test_misreads_are_noticed(tmp_path, text, cause):
    with pytest.raises(AnchoredError, match=cause):
        read_dictionary_text(tmp_path, text)


def test_cldf_tables_are_only_read_from_the_dataset(tmp_path):
    metadata = shutil.copytree(FORMATS / "wordlist/cldf", tmp_path / "cldf") / "cldf-metadata.json"
    (tmp_path / "cldf/words.csv").rename(tmp_path / "words.csv")
    metadata.write_text(metadata.read_text().replace("words.csv", "../words.csv"))
    with pytest.raises(AnchoredError, match="is not beside it"):
        read_dictionary(metadata, ("tio", "en"))
