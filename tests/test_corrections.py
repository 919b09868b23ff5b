"""A correction decides its own headword, in the direction that it was written, whenever it is given."""

import pytest
from support import INPUTS, read_file_lines, run_cli, write_file_lines, write_pair_file

from anchored_nmt import Translator

SHEETS = INPUTS / "corrections"
WORDS = {"a": "un", "boy": "garçon", "man": "homme", "dog": "chien", "cat": "chat", "horse": "cheval", "water": "eau"}
WORDS |= {"the": "le", "us": "nous", "at": "à", "looks": "regarde", "drinks": "boit", "sleeps": "dort", "lead": "mener"}
WORDS |= {"child": "enfant", "on": "sur", "led": "mena", "dogs": "chiens"}
ENGLISH = [
    f"A {who} {what}."
    for who in ("boy", "man", "dog", "cat", "child")
    for what in ("looks at us", "drinks water", "sleeps on the horse", "led the dogs", "looks at a man")
]
FRENCH = [" ".join(WORDS[word] for word in line.lower().strip(".").split()).capitalize() + "." for line in ENGLISH]


@pytest.fixture(
    scope="module", params=[(method, when) for method in ("word-by-word", "gloss") for when in ("train", "translate")]
)
def corrected(request, prepare, tmp_path_factory):
    """Returns a function that creates a translator from a corrections sheet."""
    (method, when), directory = request.param, tmp_path_factory.mktemp("corrected")
    settings = {
        "corpora": (write_file_lines(directory / "en", 4 * ENGLISH), write_file_lines(directory / "fr", 4 * FRENCH)),
        "dictionary": (write_pair_file(directory / "words.tsv", WORDS.items()),),
    }
    settings |= {"langs": ("en", "fr"), "method": method}
    plain = prepare(**settings).directory

    def create_translator(sheet):
        sheet = write_file_lines(directory / "sheet.csv", sheet) if isinstance(sheet, list) else sheet
        return (
            Translator.load(prepare(**settings, corrections=sheet).directory)
            if when == "train"
            else Translator.load(plain, corrections=sheet)
        )

    return create_translator


def test_the_other_direction_only_gains_a_sense(corrected):
    translator = corrected(SHEETS / "rare-words.tsv")
    assert translator.translate(["A fellow sleeps upon the horse."], "fr") == ["Un homme dort sur le cheval."]
    assert translator.translate(FRENCH, "en") == ENGLISH
    assert "zebra" in corrected(["en,fr", "zebra,zèbre"]).translate(["Un zèbre dort."], "en")[0]


def test_case_counts_the_later_row_wins_and_other_forms_keep_theirs(corrected):
    output = corrected(SHEETS / "case.tsv").translate(
        [*read_file_lines(SHEETS / "case.en"), "A boy looks at the US."], "fr"
    )
    assert output[:4] == [
        "Un garçon regarde à nous.",
        "Un garçon boit Eau.",
        "Un garçon mena le cheval.",
        "Un toutou dort.",
    ]
    assert "États-Unis" in output[4]


@pytest.mark.parametrize(
    "sheet", [SHEETS / "fr-first.tsv", ["fr,en", "chien,hound", "chat,kitty"], ["Chien,Hound", "Chat,Kitty"]]
)
def test_a_sheet_may_lead_out_of_the_second_language(corrected, sheet):
    translator = corrected(sheet)
    assert translator.translate(["Un chien regarde à un chat."], "en") == ["A hound looks at a kitty."]
    assert translator.translate(["A dog drinks water."], "fr") == ["Un chien boit eau."]


def test_a_word_may_have_no_counterpart_and_a_phrase_its_own(corrected):
    translator = corrected(["en,fr", "at,∅", "drinks water,se désaltère"])
    drafts = translator.drafts(["A boy looks at us.", "A dog drinks water."], "fr")
    assert [(draft.text, draft.doubts) for draft in drafts] == [
        ("Un garçon regarde nous.", []),
        ("Un chien se désaltère.", []),
    ]


def test_a_row_with_a_hyphen_is_an_affix_or_a_stem_and_never_both(corrected):
    translator = corrected(["en,fr", "-cow,vache", "anti-,pas", "over-,sur"])
    output = translator.translate(["A boy looks at a mucow.", "A dog antisleeps.", "A dog oversleeps."], "fr")
    assert "vache" in output[0] and "pas" in output[1] and "sur" in output[2]
    assert "dort" in output[1] and "dort" in output[2]


def test_a_sheet_for_the_other_direction_gives_a_warning(prepare, tmp_path):
    sheet = write_file_lines(tmp_path / "sheet.csv", ["en,qaa", "dog,wawa"])
    result = run_cli(
        "translate", prepare(method="word-by-word").directory, "--to", "en", "--corrections", sheet, stdin="Waru.\n"
    )
    assert result.stdout == "Dog.\n" and "put qaa in the first column" in result.stderr


def test_an_entry_in_the_words_own_case_wins():
    entries = INPUTS / "entries"
    output = run_cli(
        "dictionary",
        "anchor",
        entries / "case-pair.de-en.tsv",
        "--langs",
        "de",
        "en",
        stdin=(entries / "case-pair.de").read_text(),
    )
    assert output.stdout.lower() == "we eat the food.\n"
