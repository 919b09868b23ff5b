"""Choosing a dictionary's fields in the commands that have a text, and checking them against it."""

import json
import shutil

import pytest
from support import DATA, INPUTS, get_cli_error, needs_data, read_file_lines, run_cli, write_file_lines

import anchored_nmt
from anchored_nmt.demo import DICTIONARY
from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import read_lines
from anchored_nmt.lexicon.formats import read_dictionary
from anchored_nmt.preparation.dictionary_languages import check_languages
from anchored_nmt.preparation.settings import Settings
from anchored_nmt.text.language import Language


def test_cited_words_match_running_text():
    text = (INPUTS / "entries/to-run.en").read_text()
    anchored = run_cli("dictionary", "anchor", INPUTS / "entries/to-run.csv", "--langs", "en", "fr", stdin=text).stdout
    assert anchored == "They courir and manger. The chien hears my chanson.\n"


def test_fields_in_training(toy, tmp_path):
    pairs = read_dictionary(DICTIONARY, ("en", "qaa")).pairs
    rows = ["Id\tMine\tTheirs\tCyrillic", *(f"x\t{b}\t{a}\tслово{chr(1072 + len(a))}" for a, b in pairs)]
    wide, plain = (
        write_file_lines(tmp_path / "wide.tsv", rows),
        write_file_lines(tmp_path / "plain.tsv", ["\t".join(pairs[0][::-1])]),
    )
    corpora = [toy / "mono.en", toy / "mono.qaa"]
    keywords = {"langs": ("en", "qaa"), "dictionary": wide, "reverse_dictionary": plain, "method": "word-by-word"}
    for fields, cause in [
        (None, "4 columns of words.*--fields"),
        (("Theirs", "Ours"), "wide.tsv: does not have both of --fields Theirs Ours"),
        (("Theirs", "Cyrillic"), "its qaa entries, such as слово.* another script than the qaa text.*--fields"),
    ]:
        with pytest.raises(AnchoredError, match=cause):
            anchored_nmt.train(corpora, output=tmp_path / "run", fields=fields, **keywords)
    anchored_nmt.train(corpora, output=tmp_path / "run", fields=("Theirs", "Mine"), **keywords)
    assert read_file_lines(tmp_path / "run/data/dictionary.tsv") == list(map("\t".join, pairs))
    inspect = ["dictionary", "inspect", wide, "--langs", "en", "qaa", "--text", corpora[0]]
    assert "another script than the en text" in get_cli_error(*inspect, "--fields", 4, 2)


def test_a_run_from_before_the_flag_resumes(toy, tmp_path):
    corpora, manifest = [toy / "mono.en", toy / "mono.qaa"], tmp_path / "run/anchored-nmt.json"
    keywords = {"langs": ("en", "qaa"), "dictionary": DICTIONARY, "method": "word-by-word", "output": tmp_path / "run"}
    anchored_nmt.train(corpora, **keywords)
    stored = json.loads(manifest.read_text())
    del stored["settings"]["--fields"]
    manifest.write_text(json.dumps(stored))
    anchored_nmt.train(corpora, **keywords)
    with pytest.raises(AnchoredError, match=r"other settings \(--fields\)"):
        anchored_nmt.train(corpora, fields=("1", "2"), **keywords)


def test_an_edited_table_makes_a_cldf_dataset_another(toy, tmp_path):
    directory = shutil.copytree(INPUTS / "formats/wordlist", tmp_path / "wordlist")
    settings = Settings(corpora=(toy / "mono.en", toy / "mono.qaa"), langs=("en", "tio"), dictionary=(directory,))
    before = settings.compute_fingerprint()
    write_file_lines(directory / "cldf/words.csv", read_file_lines(directory / "cldf/words.csv")[:-1])
    assert settings.compute_fingerprint()["--dictionary"] != before["--dictionary"]


@needs_data
@pytest.mark.parametrize(
    ("name", "codes", "corpus", "cause"),
    [
        ("gatitos/en_fr.tsv", "en fr", "multi30k.en-fr/mono.fr.gz", None),
        ("muse/en-fr.txt.gz", "en fr", "multi30k.en-fr/mono.fr.gz", None),
        ("wiktionary/en-yo.tsv.gz", "en yo", "news.en-yo/mono.yo.gz", None),
        ("gatitos/en_fr.tsv", "qaa en", "multi30k.en-fr/mono.en.gz", "mostly French, unlike the en text"),
        ("gatitos/en_lg.tsv", "en tr", "news.en-tr/mono.tr.gz", "another language or spelling than the tr text"),
    ],
)
def test_real_dictionaries_against_real_text(name, codes, corpus, cause):
    path, (first, second) = DATA / "dictionaries" / name, codes.split()
    text = list(read_lines(DATA / "corpora" / corpus))[:1000]
    languages, reading = (
        [Language.learn(first, []), Language.learn(second, text)],
        read_dictionary(path, (first, second)),
    )
    if cause:
        with pytest.raises(AnchoredError, match=cause):
            check_languages(path, reading, languages)
    else:
        assert check_languages(path, reading, languages) is None
