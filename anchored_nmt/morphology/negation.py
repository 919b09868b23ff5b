"""Classifying words as negative: negators, and words with a negative affix."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated

from anchored_nmt.morphology.analyser import Analyser
from anchored_nmt.morphology.negators import CONCORD_LANGUAGES, INFLECTIONS, get_negators
from anchored_nmt.text.language import Language
from anchored_nmt.text.ngrams import extract_ngrams
from anchored_nmt.text.words import MAX_WORD_LENGTH, WORD_CACHE_SIZE

_CONCORD_WINDOW = 5  # A weak negator agrees with a strong one within this many words.
_BIAS = -6  # The log-odds that a word with no known n-gram is negative.
_NGRAM_ORDERS = range(2, 7)
_MIN_NGRAM_COUNT = 3  # In negative examples.
_RIDGE, _LASSO, _MIN_WEIGHT = 0.3, 0.8, 0.03
_LEAK_RATE = 0.01  # The rate of negative translations that no word accounts for.
# A translator often rephrases a negative, so even a negator's probability is only about 0.5.
LIKELY_THRESHOLD, POSSIBLE_THRESHOLD = 0.24, 0.1
_HEADWORD_THRESHOLD = 0.45  # For a headword that is longer than a particle.
_MAX_PARTICLE_LENGTH, _MIN_STEM_LENGTH = 4, 3


@dataclass(frozen=True)
class Negation:
    """The stored negation model of one language."""

    # Headwords that the dictionary translates by negators.
    words: Annotated[list[str], "words"] = field(default_factory=list)
    # Log-odds weights of character n-grams.
    weights: Annotated[dict[str, float], "weights"] = field(default_factory=dict)


def _extract_features(key: str) -> set[str]:
    text = f"<{key}>"
    return {*extract_ngrams(text, _NGRAM_ORDERS), text}


def learn_weights(examples: Sequence[tuple[list[str], bool]]) -> dict[str, float]:
    """Fit n-gram weights to (keys, is_negative) `examples` with a noisy-or model: any word may negate its text."""
    import numpy as np
    from scipy import optimize, sparse, special

    def build_matrix(rows: list[list[int]], width: int) -> sparse.csr_array:
        columns = [column for row in rows for column in row]
        return sparse.csr_array((np.ones(len(columns)), columns, np.cumsum([0, *map(len, rows)])), (len(rows), width))

    ngram_counts = Counter(
        ngram for keys, negative in examples if negative for ngram in set().union(*map(_extract_features, keys))
    )
    ngram_ids = {
        ngram: index
        for index, ngram in enumerate(
            sorted(ngram for ngram in ngram_counts if ngram_counts[ngram] >= _MIN_NGRAM_COUNT)
        )
    }
    if not ngram_ids:
        return {}
    words = {key: index for index, key in enumerate(sorted({key for keys, _ in examples for key in keys}))}
    features = build_matrix(
        [sorted(ngram_ids[ngram] for ngram in _extract_features(key) if ngram in ngram_ids) for key in words],
        len(ngram_ids),
    )
    texts = build_matrix([sorted({words[key] for key in keys}) for keys, _ in examples], len(words))
    labels = np.array([negative for _, negative in examples])

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, magnitudes = features @ weights + _BIAS, np.hypot(weights, 0.1)
        hazards = texts @ np.logaddexp(0, logits) + _LEAK_RATE
        probabilities = -np.expm1(-hazards)
        gradient = features.T @ (texts.T @ np.where(labels, 1 - 1 / probabilities, 1) * special.expit(logits))
        total = np.where(labels, -np.log(probabilities), hazards).sum() + _RIDGE * weights @ weights / 2
        return total + _LASSO * magnitudes.sum(), gradient + _RIDGE * weights + _LASSO * weights / magnitudes

    solution = optimize.minimize(
        compute_loss, np.zeros(len(ngram_ids)), jac=True, method="L-BFGS-B", options={"maxiter": 80}
    ).x
    return {
        ngram: round(weight, 2)
        for ngram, weight in zip(ngram_ids, solution.tolist(), strict=True)
        if abs(weight) > _MIN_WEIGHT
    }


class PolarityClassifier:
    def __init__(self, language: Language, negation: Negation, analyser: Analyser) -> None:
        self._language, self._weights, self._analyser = language, negation.weights, analyser
        builtin, weak = get_negators(language.primary_code)
        self.negators = frozenset(map(language.get_key, builtin + negation.words))
        self._weak = frozenset(map(language.get_key, weak + [word for word in negation.words if word not in builtin]))
        self.concord_negators = (
            weak[:2] if language.primary_code in CONCORD_LANGUAGES else []
        )  # Those that a strong negator requires.
        self.has_builtin_negators = bool(builtin)
        # The negator to output when the dictionary gives none.
        self.default_negator = next(iter(builtin + sorted(negation.words, key=language.get_count, reverse=True)), None)
        self._inflection = re.compile(INFLECTIONS.get(language.primary_code, "$^"))
        self.get_probability = lru_cache(WORD_CACHE_SIZE)(self._compute_probability)

    def is_negator(self, word: str) -> bool:
        return self._language.get_key(word) in self.negators

    def is_weak(self, word: str) -> bool:
        return self._language.get_key(word) in self._weak

    def strip_negation(self, word: str) -> str | None:
        """Return `word` without its negative inflection, or None if it has none."""
        key, analyser = self._language.get_key(word), self._analyser
        if len(key) > MAX_WORD_LENGTH or key in self.negators or not (match := self._inflection.match(key)):
            return None
        start, end = match.span(match.lastindex or 0)
        stem = analyser.analyse(word).stem
        if start:  # A suffix. If the lemmatiser does not know the word, prefer a reading that gives a headword.
            if stem != key and key[:start].startswith(stem[:-1]):
                return None if stem.startswith(key[:end]) else stem
            is_word_before = start > _MIN_STEM_LENGTH and analyser.find_headwords(key[:start])
            return key[:start] if is_word_before or not analyser.find_headwords(key) else None
        rest = key[end:]
        if stem != key and not stem.startswith(key[:end]) and stem == analyser.analyse(rest).stem:
            return rest
        return rest if end > 1 and self._is_prefixed_form(key, rest) else None

    def _is_prefixed_form(self, key: str, rest: str) -> bool:
        """Return whether the dictionary lacks `key`, while its remainder `rest` is in the dictionary or corpus."""
        return not self._analyser.find_headwords(key) and bool(
            self._analyser.find_headwords(rest) or self._language.get_count(rest)
        )

    def _compute_probability(self, word: str) -> float:
        """Return the probability that `word` is negative, by the built-in rules or the learned weights."""
        key = self._language.get_key(word)
        if key in self.negators:
            return 1
        if not key[:1].isalpha():
            return 0
        is_name = self._analyser.is_likely_name(word)
        if self.strip_negation(word) and not (is_name and self._analyser.analyse(word).stem == key):
            return 1
        if is_name or not self._weights or len(key) > MAX_WORD_LENGTH:
            return 0
        probability = 1 / (
            1 + math.exp(-_BIAS - sum(self._weights.get(ngram, 0) for ngram in sorted(_extract_features(key))))
        )
        is_headword = len(key) > _MAX_PARTICLE_LENGTH and self._analyser.find_headwords(key) == [key]
        return probability / 4 if is_headword and probability < _HEADWORD_THRESHOLD else min(probability, 0.99)


def remove_concord(negative: Iterable[int], weak: Iterable[int]) -> list[int]:
    """Return the sorted `negative` positions, without the `weak` ones that only agree with a strong negator."""
    weak = set(weak)
    positions = sorted(negative)
    near_strong = {
        position + offset
        for position in positions
        if position not in weak
        for offset in range(-_CONCORD_WINDOW, _CONCORD_WINDOW + 1)
    }
    return [position for position in positions if position not in weak or position not in near_strong]
