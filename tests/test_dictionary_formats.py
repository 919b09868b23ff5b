"""The formats that hold glosses, word forms and examples."""

import gzip

import pytest
from dictionary_support import FORMATS, SAMPLES, parse_pairs, read_dictionary_text
from support import DATA, needs_data

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.cells import format_row
from anchored_nmt.lexicon.formats import read_dictionary
from anchored_nmt.lexicon.formats.glosses import extract_translations
from anchored_nmt.lexicon.lexicon import Lexicon


@pytest.mark.parametrize(("name", "codes", "expected", "forms"), SAMPLES)
def test_samples_either_way_round_and_under_any_name(tmp_path, name, codes, expected, forms):
    first, second = codes.split()
    dictionary = read_dictionary(FORMATS / name, (first, second))
    assert (dictionary.pairs, dictionary.forms[first], dictionary.has_language_labels) == (
        parse_pairs(expected),
        parse_pairs(forms),
        True,
    )
    resaved = tmp_path / "words.gz"
    resaved.write_bytes(gzip.compress(b"\xef\xbb\xbf" + (FORMATS / name).read_bytes().replace(b"\n", b"\r\n")))
    flipped = read_dictionary(resaved, (second, first))
    assert ([pair[::-1] for pair in flipped.pairs], flipped.forms) == (dictionary.pairs, dictionary.forms)


@pytest.mark.parametrize(
    ("name", "codes", "expected"),
    [
        ("small.sfm", "qaa en", "Kelu ma.=Sit here.|Na kelu, na ma; kelu (ve).=He sits, he stays; sit (please)."),
        ("small.sfm", "qaa id", "Kelu ma.=Duduk di sini."),
        ("small.lift", "en qaa", "I go down.=Ta'umi."),
        ("small.lift", "qaa fr", ""),
        ("small.tei", "en fr", "on horseback=à cheval"),
        ("small.jsonl", "en de", "A house, please.=Ein Haus, bitte."),
        ("small.jsonl", "ru en", ""),
        ("paradigms.sfm", "qaa en", "Akelu.=I sit."),
        ("dictionary", "en tio", "Sit!=Hio!"),
    ],
)
def test_example_sentences(name, codes, expected):
    assert read_dictionary(FORMATS / name, tuple(codes.split())).examples == parse_pairs(expected)


def test_examples_are_counted_and_turn_with_the_pairs():
    dictionary = read_dictionary(FORMATS / "small.tei", ("fr", "en"))
    assert dictionary.format_summary() == "3 pairs, 1 word form and 1 example sentence read; 0 skipped"
    lexicon = Lexicon(("en", "fr")).merge_dictionary(dictionary, reverse=True)
    assert lexicon.examples == [("on horseback", "à cheval")]
    assert lexicon.orient_from("fr").examples == dictionary.examples


@needs_data
def test_examples_of_a_real_toolbox_file():
    examples = read_dictionary(DATA / "dictionaries/toolbox/teop.sfm.gz", ("en", "tio")).examples
    assert len(examples) > 9_500
    assert ("To a chiefly person.", "Tea aba vai a beera.") in examples


@pytest.mark.parametrize(
    ("name", "file_languages"),
    [("small.cedict", "zh and en"), ("gatitos.jsonl", "lg and sw"), ("small.lift", "qaa"), ("small.jsonl", "de")],
)
def test_other_languages_are_refused(name, file_languages):
    with pytest.raises(AnchoredError, match=f"holds .*{file_languages}.*, not en and es"):
        read_dictionary(FORMATS / name, ("en", "es"))


def test_toolbox_without_english_reads_the_national_language():
    dictionary = read_dictionary(FORMATS / "small.sfm", ("qaa", "id"))
    assert (dictionary.pairs, dictionary.has_language_labels) == ([("kelu", "duduk")], False)


def test_a_cedict_variant_is_a_word_form(tmp_path):
    text = "貓 猫 [mao1] /cat/\n貍 貍 [li2] /old variant of 貓|猫[mao1]/\n"
    text += "里 里 [li3] /mile/\n里 里 [li3] /variant of 裏[li3]/"
    assert read_dictionary_text(tmp_path, text, "zh en").forms["zh"] == parse_pairs("貍=猫")
    assert read_dictionary_text(tmp_path, text, "zh-Hant en").forms["zh-Hant"] == parse_pairs("貍=貓")


@pytest.mark.parametrize(
    ("gloss", "expected"),
    [
        ("to pile or to heap; more or less", ["pile", "heap", "more or less"]),
        ("n. cat; adj.feline; n.b.", ["cat", "feline", "n.b."]),
        ("[[cats|cat]] ‹animal, pet›", ["cat"]),
        ("k.o. tree", "description or note"),
        ("(bot. (rare)) fern [fɜːn]", ["fern"]),
        ("1. to run, to flee 2. race", ["run", "flee", "race"]),
        ("to and fro; to; a few; a", ["to and fro", "to", "a few", "a"]),
        ("fig. to wipe sth off", ["wipe off"]),
        ("colo(u)r /ˈkʌlə/", ["color"]),
        ("see; see off; km/h; 1,000; species", ["see", "see off", "km/h", "1,000", "species"]),
        ("shoe\u2010lace", ["shoe-lace"]),
        ("moss species, unidentified", "description or note"),
        ("wait for something to sprout", "long definition"),
        ("old variant of thee", "cross-reference"),
        ("classifier for boats", "description or note"),
        ("a tree that grows by rivers, tall", "long definition"),
    ],
)
def test_glosses(gloss, expected):
    words, reason = extract_translations([gloss], "en")
    assert (words or reason) == expected


@needs_data
@pytest.mark.parametrize(
    ("name", "codes", "min_pair_count", "pair"),
    [
        ("muse/en-fr.txt.gz", "en fr", 113_000, "cat=chat"),
        ("cedict/cedict_1_0_ts_utf-8_mdbg.txt.gz", "en zh", 170_000, "flour=面粉"),
        ("freedict/fra-eng.tei.gz", "en fr", 16_000, "embassy=ambassade"),
        ("freedict/freedict-eng-fra.dict.dz", "en fr", 15_000, "account=facture"),
        ("apertium/apertium-grn-spa.dix.gz", "es gn", 13_000, "lagarto=teju"),
        ("gatitos/en_lg.tsv", "en lg", 3_900, "accurate=-tuufu"),
        ("kaikki/en-en-extract.jsonl", "fr en", 5, "faucon=falcon"),
        ("kaikki/de-en-extract.jsonl", "de en", 30, "Fuchs=fox"),
        ("lift/FlexLiftExport.lift", "qaa en", 140, "ape=bird"),
        ("toolbox/teop.sfm.gz", "tio en", 8_000, "biras=decoration"),
    ],
)
def test_real_dictionaries_convert_and_read_back(tmp_path, name, codes, min_pair_count, pair):
    languages = tuple(codes.split())
    dictionary = read_dictionary(DATA / "dictionaries" / name, languages).pairs
    assert len(dictionary) >= min_pair_count
    assert parse_pairs(pair)[0] in dictionary
    (tmp_path / "converted.tsv").write_text("\n".join(map(format_row, dictionary)), encoding="utf-8")
    assert set(read_dictionary(tmp_path / "converted.tsv", languages).pairs) ^ set(dictionary) == set()
