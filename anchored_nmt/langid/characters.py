"""Language identification from characters, which also covers words that no corpus has."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain

from anchored_nmt.langid.corpora import extract_tokens
from anchored_nmt.text.ngrams import extract_ngrams
from anchored_nmt.text.words import WORD_CACHE_SIZE

_PSEUDOCOUNT, _ALPHABET_SIZE = 0.1, 30  # For additive smoothing.
_MIN_SCRIPT_FRACTION = 0.01  # Of a corpus's running words, for a script to count as one of its own.


class CharacterModel:
    """A character trigram language model of words."""

    def __init__(self, words: Iterable[str]) -> None:
        self._trigram_counts = Counter(chain.from_iterable(map(_extract_trigrams, words)))
        self._context_counts: Counter[str] = Counter()
        for trigram, count in self._trigram_counts.items():
            self._context_counts[trigram[:2]] += count

    def compute_log_probability(self, word: str) -> float:
        return sum(
            math.log(
                (self._trigram_counts[trigram] + _PSEUDOCOUNT)
                / (self._context_counts[trigram[:2]] + _PSEUDOCOUNT * _ALPHABET_SIZE)
            )
            for trigram in _extract_trigrams(word)
        )

    def compute_cross_entropy(self, word: str) -> float:
        """In nats per character, counting the end of `word` as one."""
        return -self.compute_log_probability(word) / (len(word) + 1)


def _extract_trigrams(word: str) -> list[str]:
    return extract_ngrams(f"^^{word}$", [3])


class CharacterClassifier:
    """Discriminates between two languages by the likelihood ratio of their character models."""

    def __init__(self, corpora: Sequence[Iterable[str]]) -> None:
        first, second = (CharacterModel(chain.from_iterable(map(extract_tokens, corpus))) for corpus in corpora)
        self._get_log_odds = lru_cache(WORD_CACHE_SIZE)(
            lambda word: first.compute_log_probability(word) - second.compute_log_probability(word)
        )

    def score_order(self, pair: Sequence[str]) -> float:
        """Return the log odds, in nats, that `pair` is in the order of the corpora and not the reverse."""
        first, second = (sum(map(self._get_log_odds, extract_tokens(text))) for text in pair)
        return first - second


def measure_typical_fraction(words: Sequence[str], corpus_words: Sequence[str]) -> float:
    """Return the fraction of `words` that are in `corpus_words`, or as predictable as 75% of held-out ones."""
    vocabulary, held_out = set(corpus_words), corpus_words[::10]
    model = CharacterModel(vocabulary.difference(held_out))
    max_entropy = sorted(map(model.compute_cross_entropy, held_out))[len(held_out) * 3 // 4]
    return sum(word in vocabulary or model.compute_cross_entropy(word) <= max_entropy for word in words) / len(words)


def count_foreign_script_words(words: Iterable[str], corpus_counts: Iterable[tuple[str, int]]) -> int:
    """Count the `words` in a script that is rare among the (word, count) pairs of `corpus_counts`."""
    script_counts: Counter[str] = Counter()
    for word, count in corpus_counts:
        script_counts[get_script(word)] += count if word[0].isalpha() else 0
    return sum(script_counts[get_script(word)] < _MIN_SCRIPT_FRACTION * script_counts.total() for word in words)


def get_script(word: str) -> str:
    """Return the script of the middle character of `word`. Kana and Hangul count as CJK."""
    name = unicodedata.name(word[len(word) // 2], "").partition(" ")[0]
    return "CJK" if name.startswith(("HIRAGANA", "KATAKANA", "HANGUL")) else name
