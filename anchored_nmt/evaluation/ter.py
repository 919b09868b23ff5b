"""A Numba implementation of sacreBLEU's TER, with identical results.

TER (Snover et al. 2006) greedily shifts blocks of words while that lowers an edit distance, which is found within a
band about the diagonal. A shift changes only a few rows of the table of distances. So the table is filled once from
each end, and a shift is scored by filling its own rows between the two.
"""

import math
from typing import Any

import numpy as np
from numba import njit
from sacrebleu.metrics import TER

from anchored_nmt.compilation import compile_kernel

# Tercom's limits, as sacreBLEU has them.
_MAX_SHIFT_LENGTH, _MAX_SHIFT_DISTANCE, _BAND_RADIUS, _MAX_CANDIDATES = 10, 50, 25, 1_000
_INFINITY = 10**6
# Faster to compile, but callable only from `_count_edits`: a call from Python would crash.
_kernel = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)  # type: ignore[call-overload]


class FastTER(TER):
    def _compute_segment_statistics(self, hypothesis: str, ref_kwargs: dict[str, Any]) -> list[float]:
        """Return the minimum edit count over the references, and their mean length."""
        word_ids: dict[str, int] = {}
        words, *references = (
            np.array([word_ids.setdefault(word, len(word_ids)) for word in tokens], np.int64)
            for tokens in (hypothesis.split(), *ref_kwargs["ref_words"])
        )
        return [
            min(_count_edits(words.copy(), reference) for reference in references),
            sum(map(len, references)) / len(references),
        ]


@compile_kernel()
def _count_edits(words: np.ndarray, reference: np.ndarray) -> int:
    """Return the shift count plus the remaining edit distance. `words` is shifted in place."""
    if not len(words) or not len(reference):
        return len(words) + len(reference)
    (band, reversed_band), shifts, budget = _compute_bands(len(words), len(reference)), 0, _MAX_CANDIDATES
    while True:
        forward = _build_table(words, reference, band)
        distance = forward[-1, len(reference) - band[-1, 0]]
        positions, word_matched, ref_matched = _trace_alignment(forward, words, reference, band)
        candidates = _find_shifts(words, reference, positions, word_matched, ref_matched, budget)
        budget -= len(candidates)
        if budget <= 0 or not len(candidates):
            return shifts + distance
        backward = _build_table(_reverse_words(words), _reverse_words(reference), reversed_band)
        min_distance, first, middle, last = _find_best_shift(candidates, words, reference, band, forward, backward)
        if min_distance >= distance:
            return shifts + distance
        _rotate_words(words.copy(), first, middle, last, words)
        shifts += 1


@_kernel
def _compute_bands(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each table row's start and stop column, [rows + 1, 2], for the forward and the backward table."""
    ratio = columns / rows
    radius = math.ceil(ratio / 2 + _BAND_RADIUS) if ratio / 2 > _BAND_RADIUS else _BAND_RADIUS
    band, reversed_band = np.empty((rows + 1, 2), np.int64), np.empty((rows + 1, 2), np.int64)
    for row in range(rows + 1):
        start = max(0, int(row * ratio) - radius)
        stop = columns + 1 if max(row, 1) == rows else min(columns + 1, int(max(row, 1) * ratio) + radius)
        band[row, 0], band[row, 1] = start, stop
        reversed_band[rows - row, 0], reversed_band[rows - row, 1] = columns + 1 - stop, columns + 1 - start
    return band, reversed_band


@_kernel
def _reverse_words(words: np.ndarray) -> np.ndarray:
    result = np.empty(len(words), np.int64)
    for index in range(len(words)):
        result[index] = words[len(words) - 1 - index]
    return result


@_kernel
def _build_table(words: np.ndarray, reference: np.ndarray, band: np.ndarray) -> np.ndarray:
    """Edit distances between prefixes. That of i words and j of the reference is at [i, j - band[i, 0]]."""
    width = 0
    for row in range(len(band)):
        width = max(width, band[row, 1] - band[row, 0])
    table = np.empty((len(band), width), np.int64)
    for cell in range(width):
        table[0, cell] = cell
    _fill_rows(table, band[0, 0], len(words), words, reference, band)  # A literal 0 would compile it a second time.
    return table


@_kernel
def _compute_rotation(start: int, length: int, target: int, count: int) -> tuple[int, int, int]:
    """Express a shift as the bounds of two adjacent spans that are swapped."""
    end = start + length
    if target < start:
        return target, start, end
    return start, end, target if target > end else min(target + length, count)


@_kernel
def _rotate_words(words: np.ndarray, first: int, middle: int, last: int, result: np.ndarray) -> None:
    for index in range(first, last):
        source_index = index + middle - first
        result[index] = words[source_index if source_index < last else source_index - (last - first)]


@_kernel
def _get_cell(table: np.ndarray, band: np.ndarray, row: int, column: int) -> int:
    return table[row, column - band[row, 0]] if band[row, 0] <= column < band[row, 1] else _INFINITY


@_kernel
def _fill_rows(
    table: np.ndarray, first: int, last: int, words: np.ndarray, reference: np.ndarray, band: np.ndarray
) -> None:
    """Fill rows `first` + 1 to `last`, inclusive."""
    for row in range(first, last):
        start, stop, word = band[row + 1, 0], band[row + 1, 1], words[row]
        start_above, stop_above = band[row, 0], band[row, 1]
        diagonal, left = _get_cell(table, band, row, start - 1), _INFINITY
        for column in range(start, stop):
            above = table[row, column - start_above] if column < stop_above else _INFINITY
            left = min(diagonal + (word != reference[column - 1]), above + 1, left + 1)
            table[row + 1, column - start], diagonal = left, above


@_kernel
def _trace_alignment(
    table: np.ndarray, words: np.ndarray, reference: np.ndarray, band: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the hypothesis position aligned to each reference prefix, and the match masks of both sequences."""
    row, column = len(words), len(reference)
    positions, word_matched, ref_matched = (
        np.zeros(column + 1, np.int64),
        np.zeros(row, np.int64),
        np.zeros(column, np.int64),
    )
    while row and column:
        cost, is_match = _get_cell(table, band, row, column), words[row - 1] == reference[column - 1]
        positions[column] = row
        if cost == _get_cell(table, band, row - 1, column - 1) + (not is_match):
            row, column = row - 1, column - 1
            word_matched[row] = ref_matched[column] = is_match
        elif cost == _get_cell(table, band, row - 1, column) + 1:
            row -= 1
        else:
            column -= 1
    return positions, word_matched, ref_matched


@_kernel
def _find_shifts(
    words: np.ndarray,
    reference: np.ndarray,
    positions: np.ndarray,
    word_matched: np.ndarray,
    ref_matched: np.ndarray,
    max_count: int,
) -> np.ndarray:
    """The start, length and target of each shift that brings a misplaced block beside its match: [shifts, 3]."""
    shifts, count = np.empty((max_count, 3), np.int64), 0
    for start in range(len(words)):
        for match in range(max(0, start - _MAX_SHIFT_DISTANCE), min(len(reference), start + _MAX_SHIFT_DISTANCE + 1)):
            words_matched = refs_matched = 1
            for length in range(1, min(_MAX_SHIFT_LENGTH, len(words) - start, len(reference) - match) + 1):
                if words[start + length - 1] != reference[match + length - 1]:
                    break
                words_matched, refs_matched = (
                    words_matched & word_matched[start + length - 1],
                    refs_matched & ref_matched[match + length - 1],
                )
                if words_matched or refs_matched or start < positions[match + 1] <= start + length:
                    continue
                for column in range(match, match + length + 1):
                    if column == match or positions[column] != positions[column - 1]:
                        shifts[count, 0], shifts[count, 1], shifts[count, 2] = start, length, positions[column]
                        count += 1
                        if count == max_count:
                            return shifts
    return shifts[:count]


@_kernel
def _find_best_shift(
    candidates: np.ndarray,
    words: np.ndarray,
    reference: np.ndarray,
    band: np.ndarray,
    forward: np.ndarray,
    backward: np.ndarray,
) -> tuple[int, int, int, int]:
    """Return the minimum edit distance after a shift, and its rotation. Ties go to the longest, then earliest block."""
    table, shifted = np.empty(forward.shape, np.int64), np.empty(len(words), np.int64)
    best, best_rank, base = (_INFINITY, 0, 0, 0), _INFINITY * _INFINITY * _INFINITY, len(words) + 1
    for index in range(len(candidates)):
        start, length, target = candidates[index, 0], candidates[index, 1], candidates[index, 2]
        first, middle, last = _compute_rotation(start, length, target, len(words))
        _rotate_words(words, first, middle, last, shifted)
        for cell in range(forward.shape[1]):
            table[first, cell] = forward[first, cell]
        _fill_rows(table, first, last, shifted, reference, band)
        width, min_distance = band[last, 1] - band[last, 0], _INFINITY
        for cell in range(width):
            min_distance = min(min_distance, table[last, cell] + backward[len(words) - last, width - 1 - cell])
        rank = ((min_distance * _MAX_SHIFT_LENGTH - length) * base + start) * base + target
        if rank < best_rank:
            best, best_rank = (min_distance, first, middle, last), rank
    return best
