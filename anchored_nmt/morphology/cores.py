"""Matching a word to a headword by a shared inner substring, its core, for languages that have no lemmatiser.

Luganda's a-gamb-ye and oku-gamb-a differ at both ends, which no single affix can bridge.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator

from anchored_nmt.text.words import find_unspaced

# Log-probabilities of prefixes and of suffixes in the corpus, and then of prefixes and of suffixes in headwords.
Affixes = list[dict[str, float]]

_MIN_CORE_LENGTH, _RELIABLE_CORE_LENGTH = 3, 5  # A whole headword is reliable with one letter less.
_MAX_AFFIX_LENGTH = 7
_MIN_CORE_COUNT = 3
_MAX_WORD_COUNT = 20_000
_NATS_PER_LETTER = 2  # The cost of a word under the null hypothesis that it derives from no headword.
_MIN_LOG_ODDS = 2


def _generate_splits(
    word: str, min_core_length: int, prefixes: Container[str] | None = None, suffixes: Container[str] | None = None
) -> Iterator[tuple[str, str, str]]:
    affix_budget = len(word) - min_core_length
    for core_start in range(min(affix_budget, _MAX_AFFIX_LENGTH) + 1):
        if prefixes is None or word[:core_start] in prefixes:
            for core_end in range(len(word), len(word) - min(affix_budget - core_start, _MAX_AFFIX_LENGTH) - 1, -1):
                if suffixes is None or word[core_end:] in suffixes:
                    yield word[:core_start], word[core_start:core_end], word[core_end:]


def _select_alphabetic(keys: Iterable[str]) -> list[str]:
    return [key for key in keys if key.isalpha() and not find_unspaced(key)][:_MAX_WORD_COUNT]


def learn_affixes(words: Iterable[str], headwords: Iterable[str]) -> Affixes:
    """Estimate from each word's longest reliable match with a headword. `words` is in descending order of frequency."""
    words = _select_alphabetic(words)
    affixes_by_core = {
        core: (prefix, suffix)
        for word in _select_alphabetic(headwords if words else ())
        for prefix, core, suffix in _generate_splits(word, _RELIABLE_CORE_LENGTH - (len(word) < _RELIABLE_CORE_LENGTH))
    }
    seen = set()
    for word in words:
        if matches := [
            split for split in _generate_splits(word, _RELIABLE_CORE_LENGTH - 1) if split[1] in affixes_by_core
        ]:
            prefix, core, suffix = max(matches, key=lambda split: len(split[1]))
            seen |= {(kind, affix, core) for kind, affix in enumerate((prefix, suffix, *affixes_by_core[core]))}
    counts = Counter((kind, affix) for kind, affix, _ in seen)
    totals = Counter(kind for kind, _, _ in seen)
    affixes: Affixes = [{}, {}, {}, {}]
    for (kind, affix), count in sorted(counts.items()):
        if count >= _MIN_CORE_COUNT:
            affixes[kind][affix] = round(math.log(count / totals[kind]), 2)
    return affixes


class CoreMatcher:
    def __init__(self, affixes: Affixes, headwords: Iterable[str]) -> None:
        self._prefix_scores, self._suffix_scores, prefixes, suffixes = affixes
        self._cores: dict[str, tuple[float, str]] = defaultdict(lambda: (-math.inf, ""))
        for headword in (key for key in headwords if key.strip("-").isalpha()):
            for prefix, core, suffix in _generate_splits(headword.strip("-"), _MIN_CORE_LENGTH, prefixes, suffixes):
                self._cores[core] = max(self._cores[core], (prefixes[prefix] + suffixes[suffix], headword))

    def find_headword(self, word: str) -> str | None:
        """Return the likeliest headword for `word`, if its log-odds against the null hypothesis are high enough."""
        matches = [
            (self._prefix_scores[prefix] + self._suffix_scores[suffix] + entry[0], entry[1])
            for prefix, core, suffix in _generate_splits(
                word, _MIN_CORE_LENGTH, self._prefix_scores, self._suffix_scores
            )
            if (entry := self._cores.get(core))
        ]
        score, headword = max(matches, default=(-math.inf, None))
        return headword if score + _NATS_PER_LETTER * len(word) > _MIN_LOG_ODDS else None
