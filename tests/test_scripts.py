"""Matching ignores invisible and optional characters, and each script has its own separators and terminators."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import INPUTS, read_file_lines, run_cli, translate_phrase_based, translate_word_by_word
from test_anchoring import anchor_sentence

from anchored_nmt.text.language import Language
from anchored_nmt.text.sentences import split_sentences
from anchored_nmt.text.words import join_words

SCRIPTS = INPUTS / "scripts"


@pytest.mark.parametrize(
    ("dictionary", "text", "expected"),
    [
        ("rtl-marks.ar-en.tsv", "plain.ar", ["dog house book"]),
        ("vowelled.ar-en.tsv", "plain.ar", ["dog house book"]),
        ("tibetan.bo-en.tsv", "tibetan.bo", ["dog water drink.", "house big.", "dog."]),
        ("amharic.am-en.tsv", "amharic.am", ["dog water drank.", "dog water drank. child slept.", "good day"]),
    ],
)
def test_anchoring_the_input_files(dictionary, text, expected):
    process = run_cli(
        "dictionary", "anchor", SCRIPTS / dictionary, "--langs", text[-2:], "en", stdin=(SCRIPTS / text).read_text()
    )
    assert process.stdout.splitlines() == expected


@pytest.mark.parametrize(
    ("codes", "entries", "text", "expected"),
    [
        ("fa en", "کتاب=book|ایران=Iran", "كتاب ايران", "book Iran"),
        ("ar en", "كتاب=book|لا=no", "\ufedb\ufe98\ufe8e\ufe8f \ufefb كتـــاب \u202bكِتَاب\u202c", "book no book book"),
        ("ar en", "عَلَم=flag|عِلْم=science", "عِلْم عَلَم", "science flag"),
        ("ar en", "على=on|علي=Ali", "علي على", "Ali on"),
        ("ar en", "صَبَاح الخَيْر=hello", "صباح الخير", "hello"),
        ("he en", "סֵפֶר=book", "ספר", "book"),
        ("en fr", "fish=poisson", "\ufb01sh ｆｉｓｈ", "poisson poisson"),
        ("ru en", "собака=dog", "сoбaка", "dog"),
        ("km en", "ផឹក=drink|ទឹក=water", "ផឹក\u200bទឹក។", "drink water."),
        ("en bo", "big=ཆེན་པོ།|house=ཁང་པ་", "house big", "ཁང་པ་ཆེན་པོ"),
        ("en zh", "cat=猫", "cat?", "猫？"),
    ],
)
def test_matching(codes, entries, text, expected):
    assert anchor_sentence(text, entries, codes) == expected


@pytest.mark.parametrize(("code", "terminator", "separator"), [("bo", "།", "་"), ("km", "។", "")])
def test_separators_and_sentence_terminators_are_converted(prepare, code, terminator, separator):
    dictionary = SCRIPTS / f"toy.en-{code}.tsv"
    files = {"corpora": (SCRIPTS / "toy.en", SCRIPTS / f"toy.{code}"), "dictionary": (dictionary,)}
    codec, words = (
        prepare(method="gloss", langs=("en", code), **files).data.codec,
        dict(map(str.split, read_file_lines(dictionary))),
    )
    expected = separator.join(words[word] for word in ("child", "drinks", "water")) + terminator
    assert translate_word_by_word(codec, ["Child drinks water."], "en") == [expected]
    assert translate_word_by_word(codec, [expected * 2], code) == ["Child drinks water. Child drinks water."]
    forward, backward = (
        translate_phrase_based(codec, ["Child drinks water."], "en")[0],
        translate_phrase_based(codec, [expected], code)[0],
    )
    assert forward.endswith(terminator) and " " not in forward and words["child"] in forward
    assert re.fullmatch(r"[A-Za-z ]+\.", backward) and "child" in backward.lower()


@pytest.mark.parametrize("line", ["ውሻ፡ውሃ፡ጠጣ።", "ውሻ ውሃ ጠጣ።", "ཁྱི་ཆུ་འཐུང་།", "ཁྱི་ཆུ་འཐུང།"])
def test_text_is_written_as_its_corpus_is(line):
    language = Language.learn("qaa", [line])
    assert language.insert_separators(join_words(language.tokeniser.split(line))) == line


@given(
    st.lists(st.sampled_from(["ውሻ ጠጣ።", "ልጅ፡ተኛ፡፡", "ཁྱི་ཆུ།", "ឆ្កែ\u200bដេក។"]), min_size=1), st.sampled_from(["", " "])
)
def test_sentences_end_at_each_scripts_terminator(sentences, gap):
    assert split_sentences([gap.join(sentences)], "qaa") == [sentences]
