"""Detecting text direction from the characters, since a low-resource language's code often has no script subtag."""

from collections.abc import Iterable

import regex

RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
LETTER = regex.compile(r"\p{L}")


def compute_script_fraction(script: regex.Pattern[str], text: str) -> float:
    """Return the fraction of the letters of `text` that `script` matches."""
    sample = text[:: 1 + len(text) // 100_000]
    return len(script.findall(sample)) / max(1, len(LETTER.findall(sample)))


def is_right_to_left(texts: Iterable[str]) -> bool:
    return compute_script_fraction(RIGHT_TO_LEFT, "".join(texts)) > 0.5
