"""Folding visually identical letters, using Unicode's list of confusables (UTS #39)."""

import unicodedata
from collections import Counter, defaultdict
from functools import cache

import regex

_WORD = regex.compile(r"\p{L}+")
# Thai's and Han's confusables are different letters to their readers. Keyboards mix up those of these scripts.
_SCRIPTS = "ARABIC", "LATIN", "CYRILLIC", "GREEK"
_PREFILTER = regex.compile(
    r"[\p{Arabic}[\p{Latin}--\p{Latin1Supplement}--\p{ASCII}]]|\p{Latin}[\p{Cyrillic}\p{Greek}]|[\p{Cyrillic}\p{Greek}]\p{Latin}",
    regex.V1,
)


def compute_skeleton(text: str) -> str:
    """Map each set of confusables in lower-case `text` to one letter, in the majority script of its word."""
    return _WORD.sub(_compute_word_skeleton, text) if _PREFILTER.search(text) else text


def _compute_word_skeleton(match: regex.Match[str]) -> str:
    if match[0].isascii():
        return match[0]
    ((script, _),) = Counter(map(_get_script, match[0])).most_common(1)
    return match[0].translate(_build_prototype_table(script)) if script in _SCRIPTS else match[0]


@cache
def _get_script(letter: str) -> str:
    return unicodedata.name(letter, "").partition(" ")[0]


@cache
def _build_prototype_table(script: str) -> dict[int, str]:
    """Return a `str.translate` table from each letter to its lowest confusable in `script`."""
    from confusable_homoglyphs.confusables import confusables_data

    confusable_sets = defaultdict(set)
    for character, confusables in confusables_data.items():
        letter = character.strip("\u200e")
        if len(letter) == 1 and letter.isalpha() and letter == letter.lower() and _get_script(letter) in _SCRIPTS:
            # A prototype lists all its confusables, and each of those lists only the prototype.
            prototype = confusables[0]["c"].strip("\u200e") if len(confusables) == 1 else letter
            confusable_sets[prototype].add(letter)
            confusable_sets[min(prototype, letter)].add(letter)
    table: dict[int, str] = {}
    for letters in sorted(confusable_sets.values(), key=len):
        if script_letters := [letter for letter in letters if _get_script(letter) == script]:
            table |= {
                ord(letter): min(script_letters) for letter in letters if script != "LATIN" or not letter.isascii()
            }
    return table
