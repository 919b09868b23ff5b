import subprocess
import sys

import pytest

from anchored_nmt.errors import AnchoredError
from anchored_nmt.text.codes import check_code, get_primary_code, score_label_match


@pytest.mark.parametrize(
    ("code", "expected"),
    {
        **{"fra": "fr", "fre": "fr", "fr-CA": "fr", "FR": "fr", "cmn": "zh", "zh-Hant": "zh", "pt_BR": "pt"},
        **{"qaa": "qaa", "tio": "tio", "qaa-x-kelu": "qaa", "x-foo": "x-foo", "swh": "sw", "es-419": "es"},
    }.items(),
)
def test_well_formed_codes_pass_and_shorten(code, expected):
    check_code(code)
    assert get_primary_code(code) == expected


@pytest.mark.parametrize("code", ["", "e", "x", "en-", "en fr", "../en", "en/fr", "en.txt", "en\n", "-en", "ру", "12"])
def test_malformed_codes_are_refused(code):
    with pytest.raises(AnchoredError, match="language code"):
        check_code(code)


def test_a_name_given_for_a_code_is_answered_with_the_code():
    with pytest.raises(AnchoredError, match=r"use fr$"):
        check_code("French")


@pytest.mark.parametrize(
    ("label", "code"),
    [("FRENCH", "fr"), ("Français", "fra"), ("eng", "en"), ("Luganda", "lg"), ("Teop", "tio"), ("Word (fr)", "fr")],
)
def test_labels_fit_their_own_language_only(label, code):
    assert score_label_match(label, code) >= 2
    assert score_label_match(label, "de") == 0


def test_varieties_are_told_apart():
    assert (
        score_label_match("pt_br", "pt-BR") > score_label_match("pt", "pt-BR") > score_label_match("pt-PT", "pt-BR") > 0
    )


def test_two_letter_codes_and_the_readers_load_no_large_library():
    program = (
        "import sys, anchored_nmt.lexicon.sheet; from anchored_nmt.text.codes import *;"
        "check_code('pt-BR'); get_primary_code('pt-BR');"
        "print({'pycountry', 'numpy', 'torch', 'openpyxl'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
