"""Detection of misaligned spans in sentence pairs, where the translations are offset by some lines."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import log

import numpy as np
from scipy import sparse

from anchored_nmt.arrays.word_table import WordTable

Words = Sequence[str]

_MAX_OFFSET = 30  # Lines.
_STEM_LETTERS = 5
_FALSE_ALARM_RATE = 1e-5  # For a file in which every offset is as likely to fit best.
_HIT_RATE = 0.6  # How often the true offset fits best.
_ALIGNED_LOG_RATIO = -3  # Evidence against a shift, in nats, where offset 0 scores best.
_MIN_SENTENCES, _MIN_SENTENCE_WORDS, _MIN_WIN_RATE = 60, 6, 0.62


@dataclass(frozen=True)
class Shift:
    start: int
    end: int
    offset: int  # From `start` up to `end`, the translation of line N is the other language's line N + offset.


class ShiftDetector:
    """Scores pairs of lines by length ratio and by stems that are identical or linked in the dictionary."""

    def __init__(self, pairs: Sequence[tuple[Words, Words]], entries: Iterable[tuple[str, str]]) -> None:
        translations = defaultdict(set)
        for word, translation in entries:
            translations[word[:_STEM_LETTERS]].add(translation[:_STEM_LETTERS])
        sources, targets = ([{word[:_STEM_LETTERS] for word in pair[index]} for pair in pairs] for index in (0, 1))
        table = WordTable()
        rows = [table.encode_sentences([sorted(stems) for stems in targets])]
        vocabulary = set(table.words)
        links = {stem: vocabulary & (translations.get(stem, set()) | {stem}) for stem in set().union(*sources)}
        rows.append(table.encode_sentences([sorted(set().union(*map(links.__getitem__, stems))) for stems in sources]))
        self._actual, self._expected = (
            _build_tf_idf(bags.row_of_token, bags.tokens, (len(pairs), len(table))) for bags in rows
        )
        letters = np.log([[5 + sum(map(len, words)) for words in pair] for pair in pairs])
        self._lengths = letters - letters.mean(0)
        self._is_sentence = np.array([min(map(len, pair)) >= _MIN_SENTENCE_WORDS for pair in pairs])

    def _score_offset(self, offset: int) -> np.ndarray:
        partners = (np.arange(len(self._lengths)) + offset) % len(self._lengths)
        cosines = self._expected.multiply(self._actual[partners]).sum(1)
        return 4 * cosines - np.abs(self._lengths[:, 0] - self._lengths[partners, 1])

    def find_shifts(self) -> list[Shift]:
        """Return the spans in which one non-zero offset consistently scores best, by a CUSUM test."""
        max_offset = min(_MAX_OFFSET, (len(self._lengths) - 1) // 2)
        if not max_offset:
            return []
        offsets = np.array(sorted(range(-max_offset, max_offset + 1), key=abs))
        scores = np.array(list(map(self._score_offset, offsets)))
        runner_up, top = np.partition(scores, -2, axis=0)[-2:]
        best = np.where(top - runner_up > 1e-6, offsets[scores.argmax(0)], 0)  # A tie is no evidence of a shift.
        threshold, shifts = log(len(best) * len(offsets) / _FALSE_ALARM_RATE), []
        for offset in offsets[1:].tolist():
            evidence = np.select(
                [best == offset, best == 0], [log(_HIT_RATE * len(offsets)), _ALIGNED_LOG_RATIO], log(1 - _HIT_RATE)
            )
            shifts += [Shift(start, end, offset) for start, end in _find_cusum_spans(evidence, threshold)]
        return sorted(shifts, key=lambda shift: shift.start)

    def is_unrelated(self) -> bool:
        """Return whether paired sentences outscore distant ones at a rate below `_MIN_WIN_RATE`."""
        if self._is_sentence.sum() < _MIN_SENTENCES:
            return False
        baselines = np.array([self._score_offset(len(self._lengths) * part // 7) for part in range(1, 7)])
        return bool((self._score_offset(0) >= baselines)[:, self._is_sentence].mean() < _MIN_WIN_RATE)


def _build_tf_idf(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """TF-IDF, for rows that have each column at most once."""
    weights = np.log((shape[0] + 1) / np.bincount(columns)[columns])
    return sparse.csr_array((weights / np.sqrt(np.bincount(rows, weights**2))[rows], (rows, columns)), shape)


def _find_cusum_spans(evidence: np.ndarray, threshold: float) -> list[tuple[int, int]]:
    """Return the spans over which the sum of `evidence` exceeds `threshold`."""
    totals = np.r_[0, np.cumsum(evidence)]
    gains = totals - np.minimum.accumulate(totals)
    starts = np.flatnonzero(gains == 0)
    ends, is_significant = np.r_[starts[1:], len(gains)], np.maximum.reduceat(gains, starts) > threshold
    return [
        (start, start + int(gains[start:end].argmax()))
        for start, end in zip(starts[is_significant].tolist(), ends[is_significant].tolist(), strict=True)
    ]
