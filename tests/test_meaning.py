"""Every engine preserves negation and number words, and a line that may have lost one gets a doubt."""

import json
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import INPUTS, read_file_lines, run_cli, write_file_lines, write_pair_file

from anchored_nmt import Translator
from anchored_nmt.codec.engine_choice import EngineSelection
from anchored_nmt.codec.form import Form

NOUNS = {"man": "homme", "dog": "chien", "boy": "garçon", "cat": "chat", "shirt": "chemise", "ball": "balle"}
VERBS = {"sees": "voit", "helps": "aide", "chases": "chasse", "holds": "tient"}
NUMBERS = {"two": "deux", "three": "trois", "seven": "sept"}
WORDS = NOUNS | VERBS | NUMBERS | {f"{noun}s": f"{other}s" for noun, other in NOUNS.items()}
WORDS |= {"the": "le", "and": "et", "never": "jamais", "eleven": "onze", "twenty": "vingt", "is": "est"}
FRENCH_NEGATOR = re.compile(r"\b(pas|jamais|ne|sans|non|aucun)\b|\bn'", re.IGNORECASE)
ENGLISH_NEGATOR = re.compile(r"\b(not|no|never)\b|n't", re.IGNORECASE)
METHODS = "word-by-word", "gloss", "at"


def generate_sentences(is_french, count):
    rng = random.Random(is_french)
    for _ in range(count):
        first, second, third = rng.choices(list(NOUNS), k=3)
        verb, number = rng.choice(list(VERBS)), rng.choice(list(NUMBERS))
        words = ["the", first, verb, *rng.choice([["the", second], [number, f"{second}s", "and", "the", third]])]
        words = [WORDS[word] for word in words] if is_french else words
        if rng.random() < 0.1:
            words[2:3] = ["ne", words[2], "pas"] if is_french else ["does", "not", verb]
        yield " ".join(words).capitalize() + "."


@pytest.fixture(scope="module")
def runs(prepare, tmp_path_factory):
    """Runs on synthetic French. The subword method's network is never trained: the tests supply its output."""
    directory = tmp_path_factory.mktemp("french")
    corpora = tuple(
        write_file_lines(directory / f"mono.{code}", generate_sentences(code == "fr", 600)) for code in ("en", "fr")
    )
    dictionary = write_pair_file(directory / "words.tsv", WORDS.items()), INPUTS / "meaning" / "negation.en-fr.tsv"
    return {
        method: prepare(corpora=corpora, langs=("en", "fr"), dictionary=dictionary, method=method) for method in METHODS
    }


@pytest.fixture(scope="module", params=METHODS[:2])
def french(runs, request):
    return Translator.load(runs[request.param].directory)


def run_anchor_command(dictionary, langs, text, *flags):
    return run_cli("dictionary", "anchor", dictionary, "--langs", *langs, *flags, stdin=text).stdout.splitlines()


def test_a_contraction_keeps_its_not(french):
    negative = [
        *read_file_lines(INPUTS / "meaning" / "negation.en"),
        "The boy cannot swim.",
        "The boy DOESN'T see.",
        "I dont swim.",
    ]
    assert all(map(FRENCH_NEGATOR.search, french.translate(negative, "fr")))
    assert not any(map(FRENCH_NEGATOR.search, french.translate(["The man is happy.", "The man will swim."], "fr")))


def test_an_ordinary_word_is_no_name_for_opening_a_sentence(prepare, tmp_path):
    entries = [*WORDS.items(), ("please", "svp"), ("please", "please"), ("never", "never")]
    corpora = [
        write_file_lines(tmp_path / f"mono.{code}", generate_sentences(code == "fr", 600)) for code in ("en", "fr")
    ]
    dictionary = (write_pair_file(tmp_path / "words.tsv", entries),)
    run = prepare(corpora=tuple(corpora), langs=("en", "fr"), dictionary=dictionary, method="gloss")
    text = ["Please help the dog.", "See 2. Never help the dog.", "Hardly a dog helps.", "Hope Okello helps the dog."]
    please, never, hardly, name = Translator.load(run.directory).drafts(text, "fr")
    assert please.text.startswith("Svp") and "jamais" in never.text.lower() and "Never" not in never.text
    assert any("hardly" in doubt.lower() for doubt in hardly.doubts) and name.text.startswith("Hope Okello")


def test_the_do_of_a_negative_is_not_translated(runs):
    (draft,) = Translator.load(runs["gloss"].directory).drafts(["The dog doesn't see the cat."], "fr")
    assert (draft.text, draft.doubts) == ("Le chien ne voit pas le chat.", [])


def test_dictionary_anchoring_keeps_negation(tmp_path):
    text = (INPUTS / "meaning" / "negation.en").read_text()
    assert all(
        "pas" in line.split()
        for line in run_anchor_command(INPUTS / "meaning" / "negation.en-fr.tsv", ("en", "fr"), text)
    )
    russian = write_pair_file(
        tmp_path / "ru.tsv", [("answer", "ответ"), ("be", "быть"), ("obvious", "очевидно"), ("man", "муж")]
    )
    output = run_anchor_command(russian, ("en", "ru"), (INPUTS / "meaning" / "negation-ru.en").read_text())
    assert ["не" in line.split() for line in output] == [True, True, False]


def test_a_lemma_does_not_drop_a_negative_prefix():
    text = (INPUTS / "meaning" / "negation.cs").read_text() + "Pes spí.\n"
    output = run_anchor_command(INPUTS / "meaning" / "negation.cs-en.tsv", ("cs", "en"), text)
    assert [line.lower() for line in output] == ["dog not sleep.", "dog not happy.", "not happy dog.", "dog sleep."]


def test_a_lemma_does_not_drop_a_negative_suffix(tmp_path):
    dictionary = write_pair_file(tmp_path / "tr.tsv", [("gel", "come"), ("gelmek", "come"), ("komedi", "comedy")])
    output = run_anchor_command(dictionary, ("tr", "en"), "gelmedi\ngelmiyor\ngelmez\ngeldi\ngelmiş\ngelmek\nkomedi\n")
    assert [bool(ENGLISH_NEGATOR.search(line)) for line in output] == [True] * 3 + [False] * 4


def test_two_negators_that_agree_are_one(runs):
    translator = Translator.load(runs["gloss"].directory)
    for output in translator.translate(["Le chien ne voit pas le chat.", "Le chien ne voit jamais le chat."], "en"):
        assert len(ENGLISH_NEGATOR.findall(output)) == 1


@settings(max_examples=30)
@given(st.lists(st.sampled_from([*WORDS, "not", "isn't", "flurb", "5", ","]), min_size=1, max_size=14))
def test_any_sentence_keeps_its_polarity_and_its_numbers(french, words):
    (output,) = french.translate([" ".join(["the", "dog", *words])], "fr")
    assert bool(FRENCH_NEGATOR.search(output)) == bool({"not", "isn't", "never"} & set(words))
    for number, number_word in (NUMBERS | {"eleven": "onze", "5": "5"}).items():
        assert len(re.findall(number_word, output)) == words.count(number)


def test_a_number_in_words_keeps_its_value_and_its_noun(french):
    text = ["Twenty-three men see the dog.", "Eleven boys chase the cat.", "The man holds 2 balls and 12 shirts."]
    text += ["The boy sees ninety-one dogs and seven cats."]
    expected = [
        r"^Vingt-trois hommes?\b",
        r"^Onze garçons?\b",
        "2 balles? et 12 chemise",
        "quatre-vingt-onze chiens? et sept chat",
    ]
    for pattern, output in zip(expected, french.translate(text, "fr"), strict=True):
        assert re.search(pattern, output)
    assert "twenty-three" in french.translate(["Le garçon voit vingt-trois chiens."], "en")[0]


def test_lines_that_are_minimal_pairs_keep_their_contrast(french):
    source = read_file_lines(INPUTS / "meaning" / "contrasts.en")
    output = dict(zip(source, french.translate(source, "fr"), strict=True))
    for line, translation in output.items():
        is_negative = re.search(r"\b(not|no|never|nobody|without)\b|n't", line, re.IGNORECASE)
        assert bool(FRENCH_NEGATOR.search(translation)) == bool(is_negative), translation
    for start, expected in {
        "A dog chases": "chien.*chasse.*garçon",
        "A boy chases": "garçon.*chasse.*chien",
        "Two men": "^Deux homme.*trois",
        "Three men": "^Trois homme.*deux",
        "Seven": "^Sept",
        "Eleven": "^Onze",
    }.items():
        assert re.search(expected, next(output[line] for line in source if line.startswith(start)))


def test_a_number_is_in_digits_in_a_language_whose_numbers_are_not_known(prepare):
    assert "23" in Translator.load(prepare(method="gloss").directory).translate(["Twenty-three dogs wait."], "qaa")[0]


@pytest.mark.parametrize("method", ["gloss", "at"])
@pytest.mark.parametrize(
    ("source", "network_output", "is_accepted"),
    [
        ("The dog sees not the cat.", "le chien ne voit pas le chat", True),
        ("The dog doesn't see the cat.", "le chien voit le chat", False),
        ("The dog sees the cat.", "le chien ne voit pas le chat", False),
        ("The dog sees two cats.", "le chien voit deux chats", True),
        ("The dog sees two cats.", "le chien voit trois chats", False),
        ("The dog sees twenty-three cats.", "le chien voit trois chats", False),
        (
            "Two dogs see the boy and the man and seven cats.",
            "sept chiens voit le garçon et le homme et deux chats",
            False,
        ),
    ],
)
def test_network_output_is_rejected_if_it_changes_negation_or_a_number(
    runs, method, source, network_output, is_accepted
):
    data = runs[method].data
    model_directory, codec = data.build_model_directory(data.directory), data.codec
    codec.selections["fr"] = EngineSelection(tolerance=9)
    translator = Translator(model_directory, codec)
    (output,) = translator.decode(
        translator.encode([source], "fr"), codec.encode([network_output], Form("fr")).rows, "fr"
    )
    fallback = Translator(model_directory, codec, engine="glosses" if method == "gloss" else "word-by-word")
    assert output == (f"{network_output.capitalize()}." if is_accepted else fallback.translate([source], "fr")[0])


@pytest.fixture(scope="module")
def prefixing(prepare, toy, tmp_path_factory):
    """The synthetic pair, where te- negates a verb. Return a translator factory, and (line, is_negative) cases."""
    directory, rng = tmp_path_factory.mktemp("prefixing"), random.Random(0)

    def negate_line(line, code):
        *before, last = line.split()
        return (
            " ".join([*before, f"te{last}"])
            if code == "qaa"
            else re.sub(r" (\w+(?:ed|s)) (the|near|behind|in) ", r" not \1 \2 ", line, count=1)
        )

    corpora = tuple(
        write_file_lines(
            directory / code,
            (
                negate_line(line, code) if rng.random() < 0.15 else line
                for line in read_file_lines(toy / f"mono.{code}")
            ),
        )
        for code in ("en", "qaa")
    )
    pairs = [
        pair
        for pair in zip(read_file_lines(toy / "test.en"), read_file_lines(toy / "test.qaa"), strict=True)
        if negate_line(pair[0], "en") != pair[0]
    ]
    training_pairs = [(negate_line(a, "en"), negate_line(b, "qaa")) for a, b in pairs[:30]] + pairs[30:70]
    tests = [(line, False) for _, line in pairs[70:]] + [(negate_line(line, "qaa"), True) for _, line in pairs[70:]]

    def make_translator(how, method="gloss"):
        options = {
            "pairs": {"pairs": (write_pair_file(directory / "pairs.tsv", training_pairs),)},
            "declared": {"corrections": write_file_lines(directory / "sheet.csv", ["te-,not"])},
            "nothing": {},
        }
        return Translator.load(prepare(corpora=corpora, method=method, **options[how]).directory)

    return make_translator, tests


@pytest.mark.parametrize("method", METHODS[:2])
@pytest.mark.parametrize("affix_source", ["pairs", "declared"])
def test_a_negative_affix_is_learnt_or_declared(prefixing, affix_source, method):
    make, tests = prefixing
    output = make(affix_source, method).translate([line for line, _ in tests], "en")
    assert [bool(ENGLISH_NEGATOR.search(line)) for line in output] == [negative for _, negative in tests]


def test_an_unknown_negative_affix_gets_a_doubt_on_its_word_and_inspect_lists_it(prefixing, tmp_path):
    make, tests = prefixing
    negative = [line for line, is_negative in tests if is_negative]
    for line, draft in zip(negative, make("nothing").drafts(negative, "en"), strict=True):
        assert any(f"“{line.split()[-1].strip('.')}”" in doubt for doubt in draft.doubts) and draft.confidence < 0.5
    text = write_file_lines(tmp_path / "text", [line for line, _ in tests] * 2)
    dictionary = write_pair_file(tmp_path / "words.tsv", [("waru", "dog")])
    assert re.search(
        r"(?m)^te-\t\t\d+\tte",
        run_cli("dictionary", "inspect", dictionary, "--langs", "qaa", "en", "--text", text).stdout,
    )


def test_a_line_with_a_doubt_ranks_below_one_without(runs):
    text = ["The dog sees the cat.", "The dog sees the flurb.", "", "Le chien voit le chat et le garçon."]
    output = run_cli("translate", runs["gloss"].directory, "--to", "fr", "--json", stdin="\n".join(text) + "\n").stdout
    valid, unknown, blank, french = map(json.loads, output.splitlines())
    assert valid.items() >= {"text": "Le chien voit le chat.", "engine": "glosses", "doubts": []}.items()
    assert unknown["doubts"] == ["“flurb” was left untranslated."] and blank["doubts"] == []
    assert french["text"] == text[3] and french["engine"] == "unchanged" and "already" in french["doubts"][0]
    assert valid["confidence"] > 0.5 > max(unknown["confidence"], french["confidence"])


@pytest.mark.parametrize(
    ("source", "translation", "doubt"),
    [
        ("The dog isn't happy.", "Le chien est heureux.", "The negation in “not” may be lost."),
        (
            "The dog sees the cat.",
            "Le chien ne voit pas le chat.",
            "“pas” is negative, but the source does not seem to be.",
        ),
        ("The dog sees 15 cats.", "Le chien voit 51 chats.", "The number “15” may be lost or changed."),
        ("The dog sees the cat.", "Le chien voit.", "“cat” may have been dropped."),
    ],
)
def test_each_doubt_is_in_plain_words(french, source, translation, doubt):
    assert french.judge([source], [translation], "fr")[0].doubts == [doubt]
