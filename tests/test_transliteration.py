import json
import random
from itertools import product
from string import ascii_lowercase

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st
from support import translate_phrase_based, translate_word_by_word

from anchored_nmt.anchoring.anchors import Anchors
from anchored_nmt.anchoring.graphones import mine_transliterations
from anchored_nmt.codec.codec import Codec
from anchored_nmt.codec.word_vocabulary import WordVocabulary
from anchored_nmt.demo import DICTIONARY
from anchored_nmt.language_pair import LanguagePair
from anchored_nmt.lexicon.lexicon import Lexicon
from anchored_nmt.storage.schema import deserialize, serialize
from anchored_nmt.text.language import Language

ONSETS = dict(zip([*"tmnlrdbks", "sh"], "тмнлрдбксш", strict=True))
VOWELS = dict(zip("aiou", "аиоу", strict=True))
SYLLABLES = [(a + b, ONSETS[a] + VOWELS[b]) for a, b in product(ONSETS, VOWELS)]
ENDINGS = [("", ""), ("s", "с"), ("n", "н"), ("st", "ст"), ("sm", "см")]
ENGLISH = ["we see the dog and the cat"]
RUSSIAN = ["мы видим собаку и кошку", "мы видим бал"]


def generate_names(count):
    """Invented names of three syllables and an ending. Most have c for k, so that к has two spellings."""
    rng, name_pairs = random.Random(0), []
    for index in range(count):
        latin, cyrillic = map("".join, zip(*rng.choices(SYLLABLES, k=3), rng.choice(ENDINGS), strict=True))
        name_pairs.append((latin.replace("k", "c") if index % 4 else latin, cyrillic))
    return name_pairs


def build_codec(entries, first=ENGLISH, second=RUSSIAN, corrections=(), later_corrections=()):
    """The anchors make a round trip through JSON, as a stored model's do."""
    languages = Language.learn("qaa", first), Language.learn("qab", second)
    lexicon = Lexicon(("qaa", "qab"), entries, list(corrections))
    anchors = [
        Anchors.build(lexicon, *direction).with_transliteration(*direction)
        for direction in (languages, languages[::-1])
    ]
    anchors = [deserialize(Anchors, stored) for stored in json.loads(json.dumps(serialize(anchors)))]
    return Codec(
        LanguagePair(languages, anchors, Lexicon(lexicon.languages, [], list(later_corrections))),
        WordVocabulary([[], []]),
    )


def translate_line(codec, line, source="qaa"):
    return translate_word_by_word(codec, [line], source)[0]


@pytest.fixture(scope="module")
def codec():
    first = [*ENGLISH, "we see Karl and Tom and Dan and Kurt", "we see the bal"]
    second = [*RUSSIAN, "мы видим Тома и Том", "мы видим Linux и CD и DVD и USB"]
    declined = [("milan", "милана"), ("ramona", "рамона"), ("marina", "марина"), ("luna", "луна")]
    return build_codec([*generate_names(800), *declined, ("dog", "собака"), ("kurt", "краткий")], first, second)


def test_mining_aligns_transliterations_and_drops_translations():
    mined = dict(
        mine_transliterations([*generate_names(300), ("sashimi", "сашими"), ("moon", "луна"), ("brush", "метла")])
    )
    assert list(filter(None, mined["sashimi"])) == list("сашими")
    assert not {"moon", "brush"} & mined.keys()


@pytest.mark.parametrize(
    ("source", "line", "expected"),
    [
        ("qaa", "Shurik, dog", "Шурик, собака"),
        ("qaa", "SHURIK DOG", "ШУРИК СОБАКА"),
        ("qaa", "O'Brin-Smit", "О'Брин-Смит"),
        ("qaa", "Łucas", "Лукас"),
        ("qaa", "dog, salamis", "собака, саламис"),
        ("qaa", "Tim", "Тим"),  # The corpus has only Том.
        ("qab", "Тим", "Tim"),
        ("qab", "Крис", "Cris"),
        ("qab", "Карл", "Karl"),  # The corpus's spelling,
        ("qab", "Курт", "Curt"),  # unless the dictionary gives that to another word.
        ("qab", "Дана", "Dana"),  # The corpus has Dan, which spells back as Дан.
        ("qab", "Жуков, МГУ", "Zhukov, MGU"),  # No entry has these letters.
    ],
)
def test_words_get_the_script_of_the_target(codec, source, line, expected):
    assert translate_line(codec, line, source) == expected


@pytest.mark.parametrize(
    "text",
    [
        "www.tim.ru/boris tim@boris.ru Boris.ru /usr/bin",
        '<link rol="sort"> &sim; {nomad} %slot [url]',
        "3.5 Mark2 sort_list",
        "NATO",
        "Linux",
        "a, b",
        "bal",  # An everyday word, which would read as another.
        "Quixx",  # Nothing says how these letters are written.
    ],
)
def test_text_that_is_not_transliterated(codec, text):
    assert translate_line(codec, f"Timur, {text}") == f"Тимур, {text}"


@pytest.mark.parametrize("keyword", ["corrections", "later_corrections"])
def test_a_correction_is_written_as_given(keyword):
    codec = build_codec(generate_names(200), **{keyword: [("dog", "Mini Bus")]})
    assert translate_line(codec, "Timur, dog") == "Тимур, Mini Bus"


def test_with_few_entries_words_are_romanised_or_copied():
    codec = build_codec(generate_names(20))
    assert translate_line(codec, "Timur") == "Timur"
    assert translate_line(codec, "Щедрин, самовар", "qab") == "Shchedrin, samovar"


def test_a_script_that_cannot_be_learnt_is_copied_into():
    """Each syllable has several characters, and nothing says which one a name takes."""
    spellings = {"ma": "马玛麻妈码", "li": "李利丽里力", "shi": "石师史士诗", "tu": "图土突徒涂", "bo": "波博伯播勃"}
    rng = random.Random(0)
    entries = [
        ("".join(syllables), "".join(rng.choice(spellings[s]) for s in syllables))
        for syllables in product(spellings, repeat=4)
    ]
    assert build_codec(entries, second=["我们看见一只狗"]).pair.transliterators["qab"] is None


def test_han_is_romanised_only_where_it_is_chinese():
    assert translate_line(build_codec([], second=["我们看见一只狗"]), "北京", "qab") == "Beijing"
    assert translate_line(build_codec([], second=["私は犬を見ます"]), "東京", "qab") == "東京"


def test_a_shared_script_needs_no_transliterator():
    codec = build_codec(
        [(latin, latin.replace("sh", "š")) for latin, _ in generate_names(800)], second=["vidíme psa a kočku"]
    )
    assert codec.pair.transliterators == {"qaa": None, "qab": None}


@given(st.lists(st.text(min_size=1) | st.text("".join(ONSETS.values()) + "аиъь'Ж", min_size=1)))
def test_only_words_in_the_script_of_the_source_change_and_none_is_lost(codec, words):
    for word, output in zip(words, codec.pair.transliterators["qaa"].apply(words, ""), strict=True):
        assert output == word or (regex.match(r"\p{Cyrillic}", word) and regex.fullmatch("[A-Za-z']+", output))


def test_a_prepared_model_transliterates(prepare, toy, tmp_path):
    cyrillic = str.maketrans(ascii_lowercase, "абцдефгхийклмнопщрстувшжыз")
    (tmp_path / "mono.qaa").write_text((toy / "mono.qaa").read_text().lower().translate(cyrillic))
    rows = [line.split("\t") for line in DICTIONARY.read_text().splitlines() if "\t" in line]
    (tmp_path / "words.tsv").write_text("".join(f"{row[0]}\t{row[1].translate(cyrillic)}\n" for row in rows))
    run = prepare(corpora=(toy / "mono.en", tmp_path / "mono.qaa"), dictionary=(tmp_path / "words.tsv",))
    assert translate_phrase_based(run.data.codec, ["Жуков"], "qaa") == ["Zhukov"]
