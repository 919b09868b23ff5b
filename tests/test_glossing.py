"""Phrase-based translation, on the synthetic language pair."""

import itertools
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    DATA,
    needs_data,
    read_file_lines,
    run_cli,
    translate_phrase_based,
    translate_word_by_word,
    write_file_lines,
)

from anchored_nmt import Translator
from anchored_nmt.anchoring.respelling import respell_lexicon
from anchored_nmt.arrays.word_table import WordTable
from anchored_nmt.codec.form import Form
from anchored_nmt.demo import DICTIONARY
from anchored_nmt.evaluation.metrics import compute_bleu
from anchored_nmt.fileio.files import read_lines
from anchored_nmt.lexicon.formats import read_dictionary
from anchored_nmt.lexicon.lexicon import Lexicon
from anchored_nmt.morphology.cores import CoreMatcher, learn_affixes
from anchored_nmt.smt.config import SmtConfig
from anchored_nmt.smt.training.stem_links import Links
from anchored_nmt.text.language import Language
from anchored_nmt.text.phrases import PhraseMatcher


@pytest.fixture(scope="module")
def codec(prepare):
    return prepare().data.codec


def encode_lines(codec, language, *lines):
    return codec.encode(lines, Form(language)).rows


def test_phrase_based_translation_beats_word_by_word(codec, toy):
    texts = {code: (toy / f"test.{code}").read_text().splitlines() for code in ("en", "qaa")}
    for source, target in itertools.permutations(texts):
        phrase_based, word_by_word = (
            translate(codec, texts[source], source) for translate in (translate_phrase_based, translate_word_by_word)
        )
        assert compute_bleu(phrase_based, texts[target], "13a") > compute_bleu(word_by_word, texts[target], "13a")


def test_an_article_that_the_other_language_lacks_is_dropped_and_not_copied(codec, toy):
    assert "the" not in " ".join(translate_phrase_based(codec, read_file_lines(toy / "test.en"), "en")).lower().split()


@given(st.lists(st.text(max_size=30) | st.sampled_from(["The dog waits.", "", "7 Ann", "the the"]), max_size=6))
def test_each_line_is_translated_as_if_it_were_alone_and_stays_one_line(codec, lines):
    translations = translate_phrase_based(codec, ["The cat jumps.", *lines], "en")
    assert translations[1:] == [translate_phrase_based(codec, [line], "en")[0] for line in lines]
    assert "misa" in translations[0].lower() and all(len(translation.splitlines()) <= 1 for translation in translations)


@given(st.lists(st.sampled_from(["the", "dog", "helps", "near", "small", "flurb", ",", None, None]), max_size=60))
def test_each_name_and_number_is_written_once_and_never_moves_across_a_comma(codec, words):
    words = [word or (f"{index}" if index % 2 else f"Zb{index}") for index, word in enumerate(["the", *words])]
    (translation,) = translate_phrase_based(codec, [" ".join(words)], "en")
    pattern = re.compile(r"(?:Zb)?\d+")
    clauses = " ".join(words).split(",")  # The decoder may drop a comma, as it may any function word.
    clause_indices = {span: index for index, clause in enumerate(clauses) for span in pattern.findall(clause)}
    spans = pattern.findall(translation)
    assert sorted(spans) == sorted(clause_indices) and spans == sorted(spans, key=clause_indices.get)


def test_a_back_translation_that_loses_words_is_not_learnt_from(codec, toy):
    english, other = ((toy / f"test.{code}").read_text().splitlines() for code in ("en", "qaa"))
    target, references, rng = (
        encode_lines(codec, "en", *english),
        encode_lines(codec, "qaa", *other),
        np.random.default_rng(0),
    )
    sources = codec.synthetic_source_generator.generate_sources(target, references, 0, rng)
    assert np.mean([a == b for a, b in zip(sources, references, strict=True)]) > 0.8
    truncated = references.filter_tokens(references.positions < 1)
    assert (codec.synthetic_source_generator.generate_sources(target, truncated, 0, rng).lengths > 1).mean() > 0.5


def test_unknown_words_are_looked_up_and_names_are_kept(prepare, tmp_path):
    (tmp_path / "more.tsv").write_text("zebra\tzibo\n")
    codec = prepare(dictionary=(DICTIONARY, tmp_path / "more.tsv")).data.codec
    (line,) = translate_phrase_based(codec, ["The zebra helps Zbigniew near the flurb, 42."], "en")
    assert all(word in line for word in ("ibo", "Zbigniew", "flurb", "42")) and "zebra" not in line


def test_a_name_that_the_other_text_borrows_is_copied(prepare, toy, tmp_path):
    corpora = tmp_path / "mono.en", tmp_path / "mono.qaa"
    corpora[0].write_text((toy / "mono.en").read_text() + "The girl greets the Red King near the Red River.\n" * 3)
    corpora[1].write_text((toy / "mono.qaa").read_text() + "Nila Red River ke salta.\n" * 3)
    codec = prepare(corpora=corpora).data.codec
    text = ["The dog waits near the Red River.", "Then the Red King waits.", "The dog waits near the red river."]
    name, title, plain = translate_phrase_based(codec, text, "en")
    assert "Red River" in name and "reku" in title.lower() and "suvi" in plain


def test_the_dictionary_is_respelt_only_where_the_text_prefers_a_spelling_that_it_lacks():
    text = Language.learn("qaa", ["omwana ayagala kola kóla ekitabo"] * 4 + ["ekitaabo ekitaabo"])
    dictionary_entries = ["omwaana", "ayágala omwaana", "koola", "kola", "kóla", "ekitaabo"]
    lexicon = respell_lexicon(Lexicon(("en", "qaa"), [("word", entry) for entry in dictionary_entries]), text)
    assert lexicon.languages == ("en", "qaa")
    assert lexicon.get_headwords("qaa") == ["omwana", "ayágala omwana", *dictionary_entries[2:]]


def test_an_unseen_form_is_encoded_as_a_form_of_its_stem(codec):
    assert list(encode_lines(codec, "en", "The king helping the dog.")) in [
        list(encode_lines(codec, "en", f"The king {verb} the dog.")) for verb in ("help", "helps", "helped")
    ]


@pytest.mark.parametrize("translation", ["woofo", "reku"])
def test_a_correction_overrides_the_dictionary(prepare, tmp_path, translation):
    (tmp_path / "sheet.csv").write_text(f"en,qaa\ndog,{translation}\n")
    (line,) = translate_phrase_based(prepare(corrections=tmp_path / "sheet.csv").data.codec, ["The dog waits."], "en")
    assert translation in line.lower() and "waru" not in line.lower()


def test_held_out_entries_are_never_linked(prepare):
    data = prepare(hold_out=2).data
    for english, other in (line.split("\t") for line in (data.directory / "held-out.tsv").read_text().splitlines()):
        assert other not in translate_phrase_based(data.codec, [english], "en")[0]


@needs_data
def test_completion_finds_the_entries_removed_from_a_real_dictionary(tmp_path):
    removed = {"dog": "chien", "water": "eau", "red": "rouge", "street": "rue", "hat": "chapeau", "beach": "plage"}
    dictionary_entries = read_dictionary(DATA / "dictionaries" / "gatitos" / "en_fr.tsv", ("en", "fr"), "utf-8").pairs
    kept = [
        f"{a}\t{b}\n"
        for a, b in dictionary_entries
        if a.rstrip("s") not in removed and b.rstrip("sx") not in removed.values()
    ]
    (tmp_path / "words.tsv").write_text("".join(kept))
    texts = [DATA / "corpora" / "multi30k.en-fr" / f"mono.{code}.gz" for code in ("en", "fr")]
    flags = ["--langs", "en", "fr", "--source-text", texts[0], "--target-text", texts[1]]
    (tmp_path / "added.tsv").write_text(run_cli("dictionary", "complete", tmp_path / "words.tsv", *flags).stdout)
    assert len(set(removed.items()) & set(read_dictionary(tmp_path / "added.tsv", ("en", "fr"), "utf-8").pairs)) >= 5


@pytest.mark.parametrize(("step", "low", "high"), [(1, 0.8, 1), (-1, -1, -0.8)])
def test_word_order_agreement_distinguishes_the_same_order_from_its_reverse(prepare, toy, tmp_path, step, low, high):
    english = [line.lower().rstrip(".").split() for line in read_file_lines(toy / "mono.en")]
    entries = {word: f"zu{word[::-1]}" for line in english for word in line}
    corpora = (
        write_file_lines(tmp_path / "en", map(" ".join, english[::2])),
        write_file_lines(tmp_path / "qaa", (" ".join(map(entries.get, line[::step])) for line in english[1::2])),
    )
    dictionary = write_file_lines(tmp_path / "words.tsv", map("\t".join, entries.items()))
    assert low <= prepare(corpora=corpora, dictionary=(dictionary,)).data.codec.smt_model.order_agreement <= high


def train_small_translator(prepare, directory, langs, texts, entries):
    corpora = tuple(write_file_lines(directory / code, text * 6) for code, text in zip(langs, texts, strict=True))
    dictionary = write_file_lines(directory / "words.tsv", entries.replace("=", "\t").split("|"))
    return Translator.load(prepare(corpora=corpora, langs=langs, dictionary=(dictionary,), method="gloss").directory)


def test_chinese_is_translated_by_its_headwords_in_either_script(prepare, tmp_path):
    texts = ["学生喜欢滑雪板。", "猫喜欢学生。"], ["The student likes the cat.", "The cat likes the ski board."]
    translator = train_small_translator(
        prepare, tmp_path, ("zh", "en"), texts, "學生=student|貓=cat|喜歡=like|滑雪=ski|板=board"
    )
    (english,) = translator.translate(["學生喜歡滑雪板。"], "en")
    assert english.lower().replace("the ", "") == "student likes ski board."
    assert translator.translate(["cat likes student."], "zh") == ["猫喜欢学生。"]


def test_one_abbreviation_does_not_put_a_hindi_sentence_in_capitals(prepare, tmp_path):
    texts = ["कुत्ता घर देखता है।", "बिल्ली कुत्ता देखती है।"], ["The dog sees the house.", "The cat sees the dog."]
    translator = train_small_translator(prepare, tmp_path, ("hi", "en"), texts, "कुत्ता=dog|घर=house|बिल्ली=cat|देखता=sees")
    (english,) = translator.translate(["कुत्ता BBC घर देखता है।"], "en")
    assert "BBC" in english and "house" in english


def test_an_unseen_compound_is_translated_by_its_parts(prepare, tmp_path):
    texts = ["Die Katze sieht das Haus.", "Das Haus steht."], ["The cat sees the house.", "The cat house stands."]
    entries = "Katze=cat|Haus=house|sehen=see|stehen=stand|die=the|das=the"
    translator = train_small_translator(prepare, tmp_path, ("de", "en"), texts, entries)
    assert translator.translate(["Das Katzenhaus steht."], "en") == ["The cat house stands."]


@needs_data
def test_inspect_lists_just_the_words_that_the_default_methods_dictionary_lacks(prepare, tmp_path):
    directory, dictionary = DATA / "corpora" / "news.en-lg", DATA / "dictionaries" / "gatitos" / "lg_en.tsv"
    corpora = tuple(
        write_file_lines(tmp_path / code, list(read_lines(directory / f"mono.{code}.gz"))[:1500])
        for code in ("lg", "en")
    )
    process = run_cli(
        "dictionary", "inspect", dictionary, "--langs", "lg", "en", "--text", corpora[0], "--missing", 10**6
    )
    missing = {row.split("\t")[0] for row in process.stdout.splitlines()[1:]}
    codec = prepare(corpora=corpora, langs=("lg", "en"), dictionary=(dictionary,)).data.codec
    language = codec.pair.languages["lg"]
    words = [word for word in map(language.truecase_word, language.counts) if word.isalpha() and word.islower()]
    copied = {
        word
        for word, translation in zip(words, translate_phrase_based(codec, words, "lg"), strict=True)
        if word in translation.split()
    }
    # They differ by words that the dictionary translates as themselves, or in phrases, and by completion's guesses.
    assert len(copied ^ (missing & set(words))) < 0.03 * len(words) < len(copied) < 0.8 * len(words)


def test_balancing_gives_a_common_stem_its_common_translation():
    links = Links.from_weights({(0, 0): 1, (0, 1): 1, (1, 0): 1, (1, 1): 1})
    rates = np.array([1000.0, 10]), np.array([900.0, 12])
    balanced = links.balance_weights(rates, SmtConfig())
    assert balanced.weights[0] > 800
    assert all((fractions <= 1.01).all() for fractions in balanced.compute_coverage(rates))


def test_a_word_that_differs_at_both_ends_maps_to_its_headword():
    cores = ["".join(letters) + "mb" for letters in itertools.product("gstl", "aeiou", "kn")]
    headwords = [f"oku{core}a" for core in cores]
    words = [start + core + end for core in cores[1:] for start, end in (("ba", "ye"), ("tu", "a"))]
    core_index = CoreMatcher(learn_affixes(words, headwords), headwords)
    assert core_index.find_headword(f"ba{cores[0]}ye") == headwords[0]
    assert core_index.find_headword("bazzzzzye") is None


@given(st.lists(st.lists(st.sampled_from("abc"), max_size=8), max_size=5))
def test_phrases_merge_from_the_left_by_longest_match(sentences):
    def merge_phrases(words):
        size = next((size for size in (3, 2) if " ".join(words[:size]) in ("a b", "a b c", "b a", "c c")), 1)
        return [" ".join(words[:size]), *merge_phrases(words[size:])] if words else []

    table = WordTable()
    result, _ = PhraseMatcher(table, ["a b", "a b c", "b a", "c c"]).merge_matches(table.encode_sentences(sentences))
    assert table.decode_ids(result) == list(map(merge_phrases, sentences))
