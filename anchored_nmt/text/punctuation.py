"""Mapping sentence punctuation between scripts."""

import unicodedata
from collections import defaultdict
from functools import cache

import regex

from anchored_nmt.text.language import Language
from anchored_nmt.text.words import JOINER, find_han

_ASCII_BY_NAME_SUFFIX = {
    "FULL STOP": ".",
    "COMMA": ",",
    "QUESTION MARK": "?",
    "EXCLAMATION MARK": "!",
    "SEMICOLON": ";",
    " COLON": ":",
}
_TO_FULL_WIDTH = str.maketrans(".,?!;:", "。，？！；：")
_ENDS_SENTENCE = regex.compile(r"\p{Sentence_Terminal}")


@cache
def to_ascii_punctuation(punctuation: str) -> str | None:
    """Return the ASCII character with the same function as `punctuation`, or None."""
    if (
        len(punctuation) != 1
        or unicodedata.category(punctuation) != "Po"
        or "INVERTED" in (name := f" {unicodedata.name(punctuation)}")
    ):
        return None
    if equivalent := next(
        (ascii_form for suffix, ascii_form in _ASCII_BY_NAME_SUFFIX.items() if name.endswith(suffix)), None
    ):
        return equivalent
    if name.endswith("LITTLE SECTION"):  # Burmese's comma.
        return ","
    return "." if name.endswith("SHAD") or (_ENDS_SENTENCE.match(punctuation) and "BANG" not in name) else None


def group_punctuation(language: Language) -> dict[str, list[str]]:
    """Group the corpus's punctuation by ASCII equivalent, most frequent first, with its usual leading JOINER."""
    groups = defaultdict(list)
    for key in language.counts:
        if len(key) == 1 and (ascii_form := to_ascii_punctuation(key)):
            groups[ascii_form].append(language.truecase_forms.get(key, key).removesuffix(JOINER))
    return groups


def convert_punctuation(punctuation: str, target: Language, sample: str) -> str | None:
    """Return the equivalent of `punctuation` if the `target` corpus lacks it. `sample` is target-language text."""
    ascii_form = to_ascii_punctuation(target.get_key(punctuation))
    if not ascii_form or target.get_count(punctuation):
        return None
    if target_forms := group_punctuation(target).get(ascii_form):
        return target_forms[0]
    if find_han(sample):
        return ascii_form.translate(_TO_FULL_WIDTH)
    return (
        JOINER + ascii_form if sample.upper() != sample.lower() and not target.get_key(punctuation).isascii() else None
    )
