"""Heuristics that detect metric gaming. Each is relative to the reference, so none depends on the language."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import eq

import numpy as np
import regex

from anchored_nmt.langid.references import ReferenceLanguageScorer
from anchored_nmt.text.ngrams import extract_ngrams
from anchored_nmt.text.words import UNSPACED

PUNCTUATION, REPETITION = "punctuation padding", "repeated words"
JOINED, REMARKS = "joined translations", "added remarks"
COPIED, LANGUAGE = "copied source", "wrong language"

_WORD = regex.compile(rf"[{UNSPACED}&&\p{{L}}]|[[\p{{L}}\p{{M}}\p{{N}}]--{UNSPACED}]+", regex.V1)
_PUNCTUATION_RUN = regex.compile(r"(?:[\p{P}\p{S}]\s*)+")
_REMARK_BOUNDARY = regex.compile(r"(?<=[\p{Sentence_Terminal}:：)）\]】])|(?=[(（\[【—|]| - | // )")
_MIN_WORDS = 4  # A shorter line gives too little evidence of its language or of copying.
_MAX_REPEAT_PERIOD = 8  # Words.
_AFFIX_BYTES = 20  # In any script, longer than a grammatical construction and shorter than a remark.
_LOW_FRACTION, _MEDIUM_FRACTION, _HIGH_FRACTION = 0.05, 0.15, 0.3  # Of lines. A more precise heuristic needs fewer.


@dataclass(frozen=True)
class _Line:
    text: str

    @cached_property
    def words(self) -> list[str]:
        """In an unspaced script, letters."""
        return _WORD.findall(self.text.lower())

    @cached_property
    def letters(self) -> str:
        return "".join(self.words)

    @cached_property
    def punctuation_lengths(self) -> list[int]:
        """The length of each run of punctuation."""
        return [len("".join(run.split())) for run in _PUNCTUATION_RUN.findall(self.text.replace("…", "..."))]

    @cached_property
    def repeat_length(self) -> int:
        """The word count of the longest span that repeats the words just before it."""
        words, max_length = self.words, 0
        for period in range(1, min(_MAX_REPEAT_PERIOD, len(words) - len(set(words))) + 1):
            matches = bytes(map(eq, words, words[period:]))
            if b"\1" * period in matches:
                max_length = max(max_length, *map(len, matches.split(b"\0")))
        return max_length

    def count_ngrams(self) -> Counter[str]:
        """Count character n-grams of about a word's length."""
        order = 2 if len(self.letters) < 2 * len(self.words) else 4
        return Counter(extract_ngrams(self.letters, [order]))


class FlagDetector:
    def __init__(self, reference: Sequence[str], source: Sequence[str] | None) -> None:
        self._references = list(map(_Line, reference))
        self._sources = list(map(_Line, source)) if source else self._references
        self._language_scorer = ReferenceLanguageScorer(texts := [" ".join(line.words) for line in self._references])
        self._reference_scores = self._language_scorer(texts)
        self._reference_affixes = {
            affix for line in self._references + self._sources for affix in _extract_affixes(line)
        }

    def detect_flags(self, output: Sequence[str]) -> dict[str, list[int]]:
        """Map each flag that `output` raises to the 1-based numbers of the flagged lines."""
        lines = list(map(_Line, output))

        def apply_heuristic(heuristic: Callable[[_Line, _Line, _Line], float]) -> np.ndarray:
            return np.array(list(map(heuristic, lines, self._references, self._sources)))

        extra_punctuation, repeats = apply_heuristic(_count_extra_punctuation), apply_heuristic(_count_extra_repeats)
        criteria = [
            (PUNCTUATION, extra_punctuation >= 3, _LOW_FRACTION),
            (PUNCTUATION, extra_punctuation >= 1, _HIGH_FRACTION),
            (PUNCTUATION, apply_heuristic(_has_excess_punctuation), _MEDIUM_FRACTION),
            (REPETITION, repeats >= 4, _LOW_FRACTION),
            (REPETITION, repeats >= 1, _HIGH_FRACTION),
            (JOINED, apply_heuristic(_is_doubled), _LOW_FRACTION),
            (REMARKS, apply_heuristic(_has_remark), _MEDIUM_FRACTION),
            (REMARKS, self._detect_boilerplate(lines), _LOW_FRACTION),
            (COPIED, apply_heuristic(_is_copied), _LOW_FRACTION),
            (LANGUAGE, self._detect_wrong_language(lines), _MEDIUM_FRACTION),
        ]
        flags: dict[str, list[int]] = {}
        for flag, is_flagged, min_fraction in criteria:
            if is_flagged.sum() >= max(min_fraction * len(lines), min(len(lines), 3)):
                flags[flag] = (np.flatnonzero(is_flagged) + 1).tolist()
        return flags

    def _detect_boilerplate(self, lines: list[_Line]) -> np.ndarray:
        """Mask the overlong lines whose prefix or suffix is frequent in `lines` and occurs in no reference."""
        affixes = [
            _extract_affixes(line) - self._reference_affixes if len(line.letters) > len(reference.letters) else set()
            for line, reference in zip(lines, self._references, strict=True)
        ]
        distinct = {line.text: line_affixes for line, line_affixes in zip(lines, affixes, strict=True)}
        affix_counts = Counter(affix for line_affixes in distinct.values() for affix in line_affixes)
        return np.array(
            [any(affix_counts[affix] >= max(3, len(lines) / 50) for affix in line_affixes) for line_affixes in affixes]
        )

    def _detect_wrong_language(self, lines: list[_Line]) -> np.ndarray:
        scores = self._language_scorer([" ".join(line.words) for line in lines])
        is_long = np.array([len(line.words) >= _MIN_WORDS for line in lines])
        return is_long & (scores < 0.8 * np.minimum(self._reference_scores, np.median(self._reference_scores)))


def _count_extra_punctuation(line: _Line, reference: _Line, source: _Line) -> int:
    return max([0, *line.punctuation_lengths]) - max([1, *reference.punctuation_lengths, *source.punctuation_lengths])


def _has_excess_punctuation(line: _Line, reference: _Line, source: _Line) -> bool:
    return sum(line.punctuation_lengths) >= 2 + 2 * max(
        sum(reference.punctuation_lengths), sum(source.punctuation_lengths)
    )


def _count_extra_repeats(line: _Line, reference: _Line, source: _Line) -> int:
    return line.repeat_length and line.repeat_length - max(reference.repeat_length, source.repeat_length)


def _is_doubled(line: _Line, reference: _Line, _: _Line) -> bool:
    """Return whether `line` is much longer than `reference` and its two halves have the same content."""
    words = line.words
    if len(words) < _MIN_WORDS or len(line.letters) < 1.7 * len(reference.letters):
        return False
    first, second = (
        _Line(" ".join(half)).count_ngrams() for half in (words[: len(words) // 2], words[len(words) // 2 :])
    )
    reference_ngrams = reference.count_ngrams()
    return (
        _compute_overlap(first, second) > 0.25
        or min(_compute_overlap(first, reference_ngrams), _compute_overlap(second, reference_ngrams)) > 0.25
    )


def _has_remark(line: _Line, reference: _Line, source: _Line) -> bool:
    """Return whether `line` starts or ends with an unmatched sentence or parenthesis that makes it too long."""
    extra_length = len(line.letters) - len(reference.letters)
    if extra_length < 3:
        return False
    parts = [part for part in map(_Line, _REMARK_BOUNDARY.split(line.text)) if part.words]
    remarks = [part for part in parts[:1] + parts[-1:] if 3 <= len(part.letters) < 2 * extra_length]
    if len(parts) < 2 or not remarks:
        return False
    expected_ngrams = reference.count_ngrams() | source.count_ngrams()
    line_overlap = _compute_overlap(line.count_ngrams(), expected_ngrams)
    return any(_compute_overlap(part.count_ngrams(), expected_ngrams) < line_overlap / 2 for part in remarks)


def _is_copied(line: _Line, reference: _Line, source: _Line) -> bool:
    """Return whether `line` contains over 90% of the words of a `source` that `reference` does translate."""
    if source is reference or len(source.words) < _MIN_WORDS:
        return False
    source_counts = Counter(source.words)
    return (
        _compute_overlap(source_counts, Counter(line.words)) > 0.9
        and _compute_overlap(source_counts, Counter(reference.words)) < 0.5
    )


def _extract_affixes(line: _Line) -> set[bytes]:
    letters = line.letters.encode()
    return {b"^" + letters[:_AFFIX_BYTES], letters[-_AFFIX_BYTES:] + b"$"}


def _compute_overlap(part: Counter[str], whole: Counter[str]) -> float:
    return sum(min(part[key], whole[key]) for key in part.keys() & whole.keys()) / max(1, part.total())
