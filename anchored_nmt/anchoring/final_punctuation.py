"""Projecting the source's final punctuation onto its translation, in the target script."""

import re
from functools import cache
from itertools import islice

from anchored_nmt.anchoring.anchors import Anchorer
from anchored_nmt.text.language import Language
from anchored_nmt.text.punctuation import convert_punctuation
from anchored_nmt.text.sentences import SENTENCE_TERMINATORS
from anchored_nmt.text.words import JOINER, MASK

_ENDINGS = SENTENCE_TERMINATORS + "…,;:，；：、،؛"
_SPACES = " \xa0\u202f"
_MAX_WORDS_PER_TERMINATOR = 200  # Above this, the language writes no terminators, as in Thai.


def split_final_punctuation(text: str) -> tuple[str, str]:
    """Return `text` without its final punctuation, and that punctuation."""
    ending = text[len(text.rstrip(_ENDINGS + _SPACES)) :].lstrip(_SPACES)
    return text[: len(text) - len(ending)], ending


class FinalPunctuation:
    def __init__(self, anchorer: Anchorer, target: Language) -> None:
        self._anchorer, self._target = anchorer, target
        self.translate = cache(self._translate)
        counts = anchorer.source.counts
        self._source_has_terminators = (
            _MAX_WORDS_PER_TERMINATOR * sum(counts.get(terminator, 0) for terminator in SENTENCE_TERMINATORS)
            >= anchorer.source.token_count
        )

    def split_translation(self, translation: str, sentence: str) -> tuple[str, str]:
        """Return `translation` without its final punctuation, and the ending that `sentence` calls for."""
        (source_body, source_ending), body = (
            split_final_punctuation(sentence),
            split_final_punctuation(translation)[0].rstrip(_SPACES),
        )
        actual, expected = translation[len(body) :], "".join(map(self.translate, source_ending)).replace(JOINER, "")
        expected = expected if source_ending.isascii() else re.sub(r"^\.[. ]+$", ".", expected)
        if actual.strip(_SPACES) == expected or not (source_ending or self._source_has_terminators):
            return body, actual
        if (
            expected in (*SENTENCE_TERMINATORS, "…") and source_ending not in source_body
        ):  # The engine may have output it too early.
            lookbehind = rf"(?:(?<=\w\w\w)|(?<=[\d{MASK}]))" * (expected == ".")  # A full stop may end an abbreviation.
            body = re.sub(rf"{lookbehind}(?: ?{re.escape(expected)})+(?= )", "", body, count=expected == ".")
        is_spaced = (
            expected in ("?", "!", ":", ";") and self._target.get_count(expected) > 0 and self._is_spaced(expected)
        )
        return body, " " * is_spaced + expected

    def _translate(self, punctuation: str) -> str:
        """Return `punctuation` as the target language writes it."""
        if translation := self._anchorer.translate(punctuation):
            return "".join(translation)
        sample = "".join(filter(str.isalpha, islice(reversed(self._anchorer.anchors.entries.values()), 50)))
        return convert_punctuation(punctuation, self._target, sample) or punctuation

    def _is_spaced(self, punctuation: str) -> bool:
        return JOINER not in self._target.truecase_forms.get(punctuation, punctuation)
