"""Names, abbreviations and capitalisation are preserved, and a line in the target language is unchanged."""

import pytest
from support import INPUTS, read_file_lines, translate_phrase_based, translate_word_by_word

from anchored_nmt.anchoring.anchors import Anchors
from anchored_nmt.codec.codec import Codec
from anchored_nmt.codec.vocabulary import Vocabulary
from anchored_nmt.language_pair import LanguagePair
from anchored_nmt.lexicon.lexicon import Lexicon
from anchored_nmt.pipeline import Pipeline
from anchored_nmt.text.language import Language

ENGLISH = [
    "A man from the park is walking with us.",
    "A man with a phone is eating an apple in the park.",
    "The children play in the water with a dog near the gates.",
    "The man hits a brown ball and walks to the President on Monday.",
] * 6 + ["A man in Germany sees John."]
FRENCH = [
    "Un homme dort sur un banc dans le parc avec nous.",
    "Le président mange une pomme en jean lundi en Allemagne.",
] * 6 + ["Un chien ne joue JAMAIS avec John, pas de facture."]
ENTRIES = (
    "a=un man=homme us=nous apple=pomme apple=apple never=jamais gates=portes gates=gates bill=facture bill=bill "
    "john=jean john=john mary=marie mary=mary hits=frappe park=parc dog=chien brown=brun brown=brown who=qui "
    "germany=allemagne monday=lundi president=président not=pas un=onu with=avec from=de the=le is=est"
)


def build_word_by_word_codec(codes, corpora, entries):
    lexicon = Lexicon(codes, [tuple(pair.split("=")) for pair in entries.split()])
    languages = [Language.learn(code, text) for code, text in zip(codes, corpora, strict=True)]
    anchors = Anchors.build(lexicon, *languages), Anchors.build(lexicon, *languages[::-1])
    return Codec(LanguagePair(languages, anchors), Vocabulary.train({"a": 1}, 400))


@pytest.fixture(scope="module")
def glosser(prepare, tmp_path_factory):
    directory = tmp_path_factory.mktemp("names")
    sentence_starts = {
        "en": ["The man sees", "A dog hits", "The children never see"],
        "fr": ["Un homme voit", "Le chien frappe"],
    }
    for code, text in ("en", ENGLISH), ("fr", FRENCH):
        extra_lines = [f"{start} {number}." for start in sentence_starts[code] for number in range(20)]
        (directory / code).write_text(
            "".join(f"{line[:-1]} {number}.\n" for number, line in enumerate(text + extra_lines))
        )
    (directory / "words.tsv").write_text(ENTRIES.replace(" ", "\n").replace("=", "\t"))
    files = {"corpora": (directory / "en", directory / "fr"), "dictionary": (directory / "words.tsv",)}
    return prepare(method="gloss", langs=("en", "fr"), **files).data.codec


@pytest.fixture(scope="module", params=["word by word", "gloss"])
def translate(request):
    if request.param == "gloss":
        codec = request.getfixturevalue("glosser")
        return lambda line: translate_phrase_based(codec, [line], "en")[0]
    codec = build_word_by_word_codec(("en", "fr"), (ENGLISH, FRENCH), ENTRIES)
    return lambda line: translate_word_by_word(codec, [line], "en")[0]


CAPITALS, NAMES = (read_file_lines(INPUTS / "meaning" / name) for name in ("capitals.en", "names-and-french.en"))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        *zip(CAPITALS, ["US nous", "Apple pomme", "jamais", "5 a.m"], strict=True),
        *zip(NAMES[:2], ["Mary frappe John", "Bill Gates"], strict=True),
        ("Mr Brown hits the brown dog.", "Brown brun"),
        ("A man from the WHO is NOT a DOG.", "WHO pas chien"),
        ("The President is in Germany on Monday.", "président Allemagne lundi"),
        ("A Man Hits The Brown Dog", "homme brun chien"),
        ("A MAN HITS US.", "HOMME NOUS"),
        ('A man says, "Brown dogs play."', "Brun"),
    ],
)
def test_names_are_kept_and_other_words_translated(translate, line, expected):
    words = [word.strip('".') for word in translate(line).split()]
    assert set(expected.split()) <= {*words, words[0].lower()}


def test_a_line_in_the_target_language_is_unchanged(translate, glosser):
    assert translate(f"<i>{NAMES[2]}</i>") == f"<i>{NAMES[2]}</i>"
    text = [*NAMES, "", "Un", "A man is walking in the parc avec nous."]
    assert list(map(Pipeline(glosser, "en").segmenter.is_in_target, text)) == [False, False, True, False, False, False]


def test_german_nouns_are_no_names():
    corpora = ["Der Mann sieht den Koch im Park."] * 9, ["The man sees the cook in the park."] * 9
    codec = build_word_by_word_codec(("de", "en"), corpora, "Mann=man Koch=cook Hund=dog Hund=hund")
    assert translate_word_by_word(codec, ["ein Mann, ein Koch"], "de") == ["ein man, ein cook"]


def test_a_latin_capital_does_not_put_a_line_in_capitals():
    codec = build_word_by_word_codec(
        ("zh", "en"), (["男人穿衣。"], ["A man wears a shirt."]), "男人=man 穿=wears 恤=shirt"
    )
    assert translate_word_by_word(codec, read_file_lines(INPUTS / "meaning" / "latin-capital.zh"), "zh") == [
        "Man wears T shirt."
    ]


def test_a_corpus_distinguishes_an_abbreviation_from_the_word_that_it_spells():
    language = Language.learn("en", ["They met the US team."] * 9 + ["They met us there."] * 3)
    assert [language.get_medial_form(word) for word in ("US", "us")] == ["US", "us"]
