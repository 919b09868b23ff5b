"""A number of several words keeps its value, or has a doubt that names it."""

import random
import sys
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import write_file_lines, write_pair_file

from anchored_nmt import Translator
from anchored_nmt.morphology.numerals import Numerals
from anchored_nmt.text.language import Language

# Each word in English, in French, and in a synthetic language whose numbers are formed as Luganda's are.
NOUNS = [("men", "hommes", "basajja"), ("dogs", "chiens", "mbwa"), ("cats", "chats", "kkapa")]
NUMBERS = [("two", "deux", "bbiri"), ("three", "trois", "ssatu"), ("eight", "huit", "munaana"), ("ten", "dix", "kkumi")]
NUMBERS += [("hundred", "cent", "kikumi"), ("thousand", "mille", "lukumi"), ("billion", "billion", "kawumbi")]
OTHERS = [("see", "voient", "balaba"), ("and", "et", "mu"), ("both", "les deux", "bombi"), ("not", "pas", "si")]
PHRASES = [("fifty", "cinquante", "makumi ataano"), ("eighteen", "eighteen", "kkumi na munaana")]
CODES = "en", "fr", "qaa"


def generate_sentences(language_index, seed, count=300):
    rng = random.Random(seed)
    for _ in range(count):
        (first, second, third), number = rng.choices(NOUNS, k=3), rng.choice(NUMBERS)
        yield (
            " ".join(word[language_index] for word in (first, OTHERS[0], number, second, OTHERS[1], third)).capitalize()
            + "."
        )


@pytest.fixture(scope="module")
def run_for(prepare, tmp_path_factory):
    @cache
    def make_run(code):
        directory, language_index = tmp_path_factory.mktemp(code), CODES.index(code)
        corpora = tuple(
            write_file_lines(directory / CODES[index], generate_sentences(index, index))
            for index in (0, language_index)
        )
        entries = [(row[0], row[language_index]) for row in NOUNS + NUMBERS + OTHERS + PHRASES]
        dictionary = (write_pair_file(directory / "words.tsv", entries),)
        return prepare(corpora=corpora, langs=("en", code), dictionary=dictionary, method="gloss").directory

    return make_run


@pytest.fixture(scope="module")
def translator(run_for):
    return cache(lambda code: Translator.load(run_for(code)))


@cache
def get_numerals(code):
    return Numerals(Language.learn(code, []))


@settings(max_examples=60)
@given(st.sampled_from(["en", "fr", "de", "es", "pt", "ru", "tr", "hi", "zh", "th"]), st.integers(1, 10**13))
def test_a_number_in_words_parses_to_its_value(code, value):
    expected = 0 if code == "th" and value >= 10**12 else value  # Thai repeats "million", which is given no value.
    assert get_numerals(code).compose_value(get_numerals(code).decompose_value(value)) == expected


@pytest.mark.parametrize(
    ("code", "text"),
    [("en", "two thousand ten thousand eleven"), ("en", "hundred ten three"), ("zh", "三万五"), ("sw", "mia mbili")],
)
def test_what_the_rules_would_not_write_has_no_value(code, text):
    assert get_numerals(code).compose_value(get_numerals(code).parse_parts(text)) == 0


@pytest.mark.parametrize(
    ("english", "french"),
    [
        ("two hundred and fifty", "deux cent cinquante"),
        ("three thousand two hundred", "trois mille deux cents"),
        ("three hundred one thousand", "trois cent un mille"),
        ("eighty thousand", "quatre-vingt mille"),
        ("two billion", "deux milliards"),
        ("5 billion", "5 milliard"),
        ("two hundred and three hundred", "deux cents et trois cents"),
        ("eighteen", "dix-huit"),
    ],
)
def test_a_number_is_regenerated_from_its_value(translator, english, french):
    (draft,) = translator("fr").drafts([f"Men see {english} dogs."], "fr")
    assert draft.text == f"Hommes voient {french} chiens." and not any("number" in doubt for doubt in draft.doubts)


def test_a_correction_of_its_words_still_wins(run_for, tmp_path):
    translator = Translator.load(
        run_for("fr"), corrections=write_file_lines(tmp_path / "a.csv", ["en,fr", "ten thousand,myriade"])
    )
    assert translator.translate(["Men see ten thousand dogs."], "fr") == ["Hommes voient myriade chiens."]


@pytest.mark.parametrize(
    ("source", "translation", "doubt"),
    [
        ("two hundred dogs", "cent deux chiens", "The number “two hundred” may be lost or changed."),
        ("two billion dogs", "deux billions chiens", "The number “two billion” may be lost or changed."),
        ("dogs", "trois chiens", "The number “trois” does not seem to be in the source."),
        ("two hundred dogs", "cent cent chiens", "“cent cent” is not a well-formed number."),
        (
            "two hundred and three thousand",
            "deux cent trois mille",
            "The number “two hundred and three thousand” could",
        ),
        ("1,500 dogs", "1,500 chiens", "The number “1,500” may be misread, since fr has another decimal mark."),
        ("1.250 kg", "1.250 kg", "The number “1.250” may be misread"),
        ("dogs 03/04/2025", "chiens 03/04/2025", "The date “03/04/2025” may be read with its day and month exchanged."),
        ("both dogs", "les deux chiens", None),
        ("2.5 dogs and 0.125 cats and 1,500,000 men", "2.5 chiens et 0.125 chats et 1,500,000 hommes", None),
        ("dogs 13/04/2025", "chiens 13/04/2025", None),
        ("180 kilometres", "180 km", None),
    ],
)
def test_any_translation_is_checked(translator, source, translation, doubt):
    (check_result,) = translator("fr").judge([f"Men see {source}."], [f"Hommes voient {translation}."], "fr")
    number_doubts = [message for message in check_result.doubts if "number" in message or "date" in message]
    assert any(message.startswith(doubt) for message in number_doubts) if doubt else not number_doubts


@pytest.mark.parametrize(
    "number", ["lukumi mu kikumi", "nkumi bbiri mu kkumi na gumu", "kkumi na bbiri", "bikumi bisatu", "basatu"]
)
def test_out_of_a_language_that_icu_lacks_a_doubt_names_it(translator, number):
    (draft,) = translator("qaa").drafts([f"Basajja balaba {number} mbwa."], "en")
    assert any(f"“{number}”" in doubt and "could not be checked" in doubt for doubt in draft.doubts)


def test_into_a_language_that_icu_lacks_a_doubt_names_the_number(translator):
    (draft,) = translator("qaa").drafts(["Men see two hundred dogs."], "qaa")
    assert draft.doubts == ["The number “two hundred” could not be checked, and may be wrong."]
    assert "3000000" in translator("qaa").translate(["Men see three million dogs."], "qaa")[0].split()


@pytest.mark.parametrize("row", [NUMBERS[0], *PHRASES], ids=lambda row: row[0])
def test_a_number_that_the_dictionary_lists_needs_no_doubt(translator, row):
    texts = f"Men see {row[0]} dogs.", f"Basajja balaba {row[2]} mbwa."
    for source, translation, to in (*texts, "qaa"), (*texts[::-1], "en"):
        (draft,) = translator("qaa").drafts([source], to)
        assert (draft.text, draft.doubts) == (translation, [])


@pytest.mark.parametrize("label", ["No. 5", "3 pm", "9:30 am", "2-4 PM", "4 g", "2 h"])
def test_a_label_stays_with_its_digits(translator, label):
    (draft,) = translator("fr").drafts([f"Men see dogs {label}."], "fr")
    assert (draft.text, draft.doubts) == (f"Hommes voient chiens {label}.", [])


def test_text_between_comparison_signs_is_not_a_tag(translator):
    assert "chiens et chats" in translator("fr").translate(["Men see <35 dogs and cats >100."], "fr")[0]


def test_a_negator_that_may_mean_only_gets_a_doubt(translator):
    sources = ["Hommes ne voient que deux chiens.", "Hommes ne voient pas que chiens."]
    only, plain = translator("fr").judge(sources, ["Men see not two dogs."] * 2, "en")
    doubt = "“ne … que” may mean “only”, and not be negative."
    assert doubt in only.doubts and doubt not in plain.doubts


def count_executed_lines(function, *arguments):
    line_count, previous_tracer = 0, sys.gettrace()

    def count_line(frame, event, argument):
        nonlocal line_count
        line_count += 1
        return count_line

    sys.settrace(count_line)
    try:
        function(*arguments)
    finally:
        sys.settrace(previous_tracer)
    return line_count


@pytest.mark.parametrize("template", ["{}", "{} dogs", "two", "two hundred and three cats,"])
def test_work_is_linear_in_the_count_of_numbers_in_a_line(run_for, template):
    translator = Translator.load(run_for("fr"))
    short_line, long_line = ("Men see " + " ".join(map(template.format, range(count))) for count in (200, 800))
    translator.drafts([short_line, long_line], "fr")  # Fills the caches of words.
    short_cost, long_cost = (count_executed_lines(translator.drafts, [line], "fr") for line in (short_line, long_line))
    assert long_cost < 5 * short_cost  # Linear work gives a ratio of 4, and quadratic work 16.
