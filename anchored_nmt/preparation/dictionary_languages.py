"""Detecting that one side of a dictionary is not in its corpus's language, as when the wrong field was read.

A corpus lacks most words of a large or a technical dictionary, so a low fraction of attested words proves nothing.
"""

import math
import unicodedata
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from statistics import fmean

import regex

from anchored_nmt.errors import AnchoredError
from anchored_nmt.langid.characters import count_foreign_script_words, get_script, measure_typical_fraction
from anchored_nmt.lexicon.formats import ParsedDictionary
from anchored_nmt.lexicon.formats.collector import format_names
from anchored_nmt.lexicon.formats.known_words import compute_known_fraction
from anchored_nmt.text.language import Language

_MAX_CHECKED_PAIRS, _MAX_CORPUS_WORDS = 600, 10_000
_MIN_WORDS, _MIN_CORPUS_WORDS = 12, 500
_MIN_WORD_LENGTH = 4  # Shorter ones are found in any language.
_ATTESTED_THRESHOLD = 0.4
# Thresholds on `measure_typical_fraction`. Real dictionaries of the corpus's language have 0.47 to 0.92.
_LOW_TYPICAL_FRACTION, _HIGH_TYPICAL_FRACTION = 0.35, 0.7
# Spelling does not tell French from English, but word lists do. These are the languages most used for glosses.
_GLOSS_LANGUAGES = {"en": "English", "fr": "French", "es": "Spanish", "pt": "Portuguese", "id": "Indonesian"}
_WORD_LIST_THRESHOLD, _OTHER_LIST_THRESHOLD, _OTHER_LIST_MARGIN = 0.55, 0.65, 0.3
_WORD = regex.compile(r"[\p{L}\p{M}]+")
_COMBINING_MARK = regex.compile(r"\p{M}")


def check_languages(path: Path, reading: ParsedDictionary, languages: Sequence[Language]) -> None:
    """`languages` are in the order of the reading's pairs. Names and loans, the same on both sides, do not count."""
    pairs = [pair for pair in reading.pairs if pair[0].lower() != pair[1].lower()]
    pairs = pairs[:: 1 + len(pairs) // _MAX_CHECKED_PAIRS]
    for language_index, language in enumerate(languages):
        entries = [pair[language_index] for pair in pairs]
        words = list(dict.fromkeys(word for entry in entries for word in _WORD.findall(entry.lower())))
        if language.counts and (
            cause := _detect_other_script(words, language) or _detect_other_language(words, language)
        ):
            raise AnchoredError(
                f"{path}: its {language.code} entries, such as "
                f"{format_names(entries[:: 1 + len(entries) // 3])}, are mostly "
                f"{cause}; check --langs and the order of its columns, or name the two to read with --fields"
            )


def _detect_other_script(words: list[str], language: Language) -> str | None:
    foreign_count = count_foreign_script_words(words, islice(language.counts.items(), _MAX_CORPUS_WORDS))
    return (
        f"in another script than the {language.code} text"
        if len(words) > 2 and foreign_count > 0.8 * len(words)
        else None
    )


def _detect_other_language(words: list[str], language: Language) -> str | None:
    words = [word for word in words if len(word) >= _MIN_WORD_LENGTH and get_script(word) != "CJK"]
    if len(words) < _MIN_WORDS or fmean(language.get_count(word) > 0 for word in words) >= _ATTESTED_THRESHOLD:
        return None
    common = [word for word in islice(language.counts, _MAX_CORPUS_WORDS) if _WORD.fullmatch(word)]
    common = [word for word in common if len(word) >= _MIN_WORD_LENGTH]
    list_fraction = compute_known_fraction(words, language.primary_code)
    if len(common) < _MIN_CORPUS_WORDS or (list_fraction or 0) >= _WORD_LIST_THRESHOLD:
        return None
    typical_fraction = measure_typical_fraction(
        list(map(_strip_diacritics, words)), list(map(_strip_diacritics, common))
    )
    for code, name in (
        _GLOSS_LANGUAGES.items() if list_fraction is not None or typical_fraction < _HIGH_TYPICAL_FRACTION else ()
    ):
        other_fraction = compute_known_fraction(words, code) or 0
        # The words of a creole are found in its lexifier's list, but then so are those of its corpus.
        if (
            other_fraction >= _OTHER_LIST_THRESHOLD
            and other_fraction
            >= max(list_fraction or 0, compute_known_fraction(common, code) or 0) + _OTHER_LIST_MARGIN
        ):
            return f"{name}, unlike the {language.code} text"
    if typical_fraction + 1 / math.sqrt(len(words)) < _LOW_TYPICAL_FRACTION:  # Two standard errors, at their largest.
        return f"in another language or spelling than the {language.code} text"
    return None


def _strip_diacritics(word: str) -> str:
    """Dictionaries write tones and vowels that text leaves out."""
    return _COMBINING_MARK.sub("", unicodedata.normalize("NFD", word))
