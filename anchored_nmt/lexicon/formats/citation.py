"""Stripping articles and infinitive markers from citation forms, such as "to run" and "der Hund"."""

import re

from anchored_nmt.lexicon.formats.collector import Pair
from anchored_nmt.lexicon.formats.glosses import ARTICLE, INFINITIVE
from anchored_nmt.text.codes import get_primary_code

# Below this fraction of the pairs, prefixed entries are idioms such as "to date", not a citation convention.
_MIN_PREFIXED_FRACTION = 0.02
_CITATION_PREFIXES = {
    "da": "en |et |at ",
    "de": "der |die |das |eine? ",
    "es": "el |las? |los |una? ",
    "fr": "les? |la |l['’]|une? ",
    "it": "il |l[oae] |l['’]|i |gli |un[oa]? |un['’]",
    "nb": "e[nit] |å ",
    "nl": "de |het |een ",
    "no": "e[nit] |å ",
    "pt": "[oa]s? |uma? ",
    "sv": "en |ett |att ",
}
_PREFIX_PATTERNS = {code: re.compile(rf"(?:{pattern})(?=\w\S*$)") for code, pattern in _CITATION_PREFIXES.items()}
_PREFIX_PATTERNS["en"] = re.compile(rf"{INFINITIVE.pattern}(?=\S+(?: \S+){{0,2}}$)|{ARTICLE.pattern}(?=\S+(?: \S+)?$)")


def strip_citation_prefixes(pairs: list[Pair], languages: Pair) -> list[Pair]:
    for language_index, code in enumerate(languages):
        if pattern := _PREFIX_PATTERNS.get(get_primary_code(code)):
            phrases = (
                (row, pair)
                for row, pair in enumerate(pairs)
                if not pair[language_index].isalpha() and pair[0] != pair[1]
            )
            stripped_words = {
                row: pair[language_index][match.end() :]
                for row, pair in phrases
                if (match := pattern.match(pair[language_index]))
            }
            if len(stripped_words) >= _MIN_PREFIXED_FRACTION * len(pairs):
                pairs = pairs.copy()
                for row, word in stripped_words.items():
                    pairs[row] = (pairs[row][0], word) if language_index else (word, pairs[row][1])
    return pairs
