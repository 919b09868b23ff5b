"""Vocabulary lookups in simplemma's word lists, for parsers that have no corpus."""

from collections.abc import Sequence
from functools import lru_cache

_SAMPLE_SIZE = 300
# Labels of interlinear glosses that are English acronyms too.
_GRAMMATICAL_LABELS = {
    "AP",
    "AV",
    "CL",
    "DS",
    "DO",
    "DM",
    "FM",
    "IO",
    "NP",
    "PC",
    "PP",
    "PR",
    "PV",
    "SS",
    "VP",
    "ABS",
    "PRO",
}


@lru_cache(maxsize=4096)
def is_acronym(word: str) -> bool:
    """Return whether the upper-case `word` is an English acronym: TV and DNA, but not PL or ART."""
    from simplemma.strategies import LOW_MEMORY_DICTIONARY_FACTORY

    return word not in _GRAMMATICAL_LABELS and LOW_MEMORY_DICTIONARY_FACTORY.get_dictionary("en").get(word) == word


def compute_known_fraction(words: Sequence[str], language: str) -> float | None:
    """Return the fraction of `words` in simplemma's list for `language`; None if either is empty or unavailable."""
    from simplemma import is_known
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    sample = words[:: 1 + len(words) // _SAMPLE_SIZE]
    if not sample or language not in SUPPORTED_LANGUAGES:
        return None
    return sum(is_known(word, language, low_memory=True) for word in sample) / len(sample)
