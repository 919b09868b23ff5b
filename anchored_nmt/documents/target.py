"""A document's target language, with the text direction and script class detected in its translations."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import regex

from anchored_nmt.text.codes import score_label_match
from anchored_nmt.text.direction import RIGHT_TO_LEFT, compute_script_fraction

# The scripts that Office formats by a second and a third set of properties.
_COMPLEX = regex.compile(r"[\u0590-\u109f\u1780-\u17ff\ufb1d-\ufdff\ufe70-\ufefc]")
_EAST_ASIAN = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")
_MIN_SCRIPT_FRACTION = 0.2  # Names and unknown words leave much of a draft in the source's script.


@dataclass(frozen=True)
class TargetLocale:
    code: str
    direction: Literal["ltr", "rtl"] | None = None  # None if it equals the source's.
    script: Literal["complex", "east-asian"] | None = None

    @classmethod
    def from_texts(cls, code: str, sources: Iterable[str], translations: Iterable[str]) -> "TargetLocale":
        source, translation = "".join(sources), "".join(translations)
        rtl_change = compute_script_fraction(RIGHT_TO_LEFT, translation) - compute_script_fraction(
            RIGHT_TO_LEFT, source
        )
        complex_, east_asian = (
            compute_script_fraction(script, translation) > _MIN_SCRIPT_FRACTION for script in (_COMPLEX, _EAST_ASIAN)
        )
        return cls(
            code,
            "rtl" if rtl_change > _MIN_SCRIPT_FRACTION else "ltr" if rtl_change < -_MIN_SCRIPT_FRACTION else None,
            "complex" if complex_ else "east-asian" if east_asian else None,
        )

    def choose_language_tag(self, existing: str | None) -> str:
        """Return `existing` if it matches the target language, as fr-CA does fr, and otherwise the target's code."""
        return existing if existing and score_label_match(existing, self.code) > 1 else self.code.replace("_", "-")
