"""Language identification from the relative frequency of each word in two corpora."""

from anchored_nmt.text.language import Language
from anchored_nmt.text.words import is_word


def get_frequency(word: str, language: Language) -> float:
    """Return the relative frequency of `word` in the corpus of `language`."""
    return language.get_count(word) / max(1, language.token_count)


def score_language(text: str, language: Language, other: Language) -> float:
    """Return the fraction of the words of `text` that are more frequent in `language` than in `other`."""
    words = list(filter(is_word, language.tokeniser.split(text)))
    return sum(get_frequency(word, language) > get_frequency(word, other) for word in words) / max(1, len(words))
