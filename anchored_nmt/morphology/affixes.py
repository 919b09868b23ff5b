"""Splitting off affixes that a user has declared, such as te-, -me- or -siz, and finding candidates to ask about."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import cached_property

from anchored_nmt.text.words import find_unspaced

_MIN_BASE_LENGTH = 3
_MIN_UNAMBIGUOUS_LENGTH = 3  # An affix of this many letters seldom matches by coincidence.
_MIN_WORD_COUNT, _MIN_REGULAR_FRACTION = 5, 0.4  # A context is regular if enough of its words have an attested base.
_MAX_WORD_COUNT = 100_000
_CANDIDATE_LENGTHS = 2, 3, 4


def is_affix(entry: str) -> bool:
    return "-" in entry[:1] + entry[-1:] and entry.strip("-").isalpha()


def _find_positions(affix: str, key: str) -> Iterator[int]:
    letters = affix.strip("-")
    last = len(key) - len(letters)
    if last >= _MIN_BASE_LENGTH - 1:
        positions = range(1, last) if affix.endswith("-") else (last,)
        yield from (
            position for position in (positions if affix[0] == "-" else (0,)) if key.startswith(letters, position)
        )


def _generate_bases(key: str, position: int, size: int) -> Iterator[str]:
    """Yield candidate bases of `key` without its affix, which may have replaced a vowel or added a linking letter."""
    before, after = key[:position], key[position + size :]
    yield before + after
    if size > 1:
        yield before + key[position + size - 1] + after
    if before and len(after) > 2:
        yield before + after[1:]


class AffixSplitter:
    """Accepts a match as an affix if the base is a known word, or usually is in that context."""

    def __init__(self, affixes: Iterable[str], counts: Mapping[str, int], is_covered: Callable[[str], bool]) -> None:
        self._affixes, self._counts, self._is_covered = sorted(affixes, key=len, reverse=True), counts, is_covered

    def split(self, key: str) -> tuple[str, str] | None:
        """Return the affix of `key` and its base, or None."""
        for affix in self._affixes:
            size = len(affix.strip("-"))
            for position in _find_positions(affix, key):
                bases = [base for base in _generate_bases(key, position, size) if len(base) >= _MIN_BASE_LENGTH]
                regular = self._is_regular_by_context.get((affix, key[position + size :][:1]))
                if regular is False and position:
                    continue
                known_bases = [base for base in bases if base in self._counts]
                if regular is not False and (not position or size >= _MIN_UNAMBIGUOUS_LENGTH or regular):
                    known_bases += [base for base in (*bases, key[:position]) if base and self._is_covered(base)]
                if bases and (known_bases or regular):
                    return affix, (known_bases or bases)[0]
        return None

    @cached_property
    def _is_regular_by_context(self) -> dict[tuple[str, str], bool]:
        """By affix and following letter, for contexts that have at least `_MIN_WORD_COUNT` words."""
        context_counts: Counter[tuple[str, str]] = Counter()
        known_base_counts: Counter[tuple[str, str]] = Counter()
        for affix in self._affixes:
            letters = affix.strip("-")
            for key in (key for key, _ in zip(self._counts, range(_MAX_WORD_COUNT), strict=False) if letters in key):
                for position in _find_positions(affix, key):
                    context = affix, key[position + len(letters) :][:1]
                    context_counts[context] += 1
                    known_base_counts[context] += any(
                        base in self._counts for base in _generate_bases(key, position, len(letters))
                    )
        return {
            context: known_base_counts[context] >= _MIN_REGULAR_FRACTION * count
            for context, count in context_counts.items()
            if count >= _MIN_WORD_COUNT
        }


def find_candidate_affixes(
    words: Mapping[str, int], headwords: Container[str], max_count: int
) -> list[tuple[str, int, list[str]]]:
    """Return (affix, token count, examples) for the affixes that most often derive a non-headword from `words`."""
    examples: dict[str, list[tuple[str, str]]] = {}
    for key in sorted(words, key=words.__getitem__, reverse=True):
        for size in _CANDIDATE_LENGTHS if key not in headwords and key.isalpha() and not find_unspaced(key) else ():
            for affix, base in (f"{key[:size]}-", key[size:]), (f"-{key[-size:]}", key[:-size]):
                if len(base) > _MIN_BASE_LENGTH and words.get(base, 0) >= words[key]:
                    examples.setdefault(affix, []).append((key, base))
    ranked = sorted(
        (affix for affix in examples if len(examples[affix]) >= _MIN_WORD_COUNT),
        key=lambda affix: -len(examples[affix]),
    )
    return [
        (affix, sum(words[key] for key, _ in examples[affix]), [f"{key} ({base})" for key, base in examples[affix][:5]])
        for affix in ranked[:max_count]
    ]
