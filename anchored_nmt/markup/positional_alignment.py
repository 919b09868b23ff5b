"""Monotonic word alignment with no model: equal words are anchors, and the positions between them are interpolated."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Sequence
from difflib import SequenceMatcher

_MAX_COMPARISONS = 250_000  # Matching is quadratic. Above this, there are no anchors.


def align_by_position(source: Sequence[Hashable], target: Sequence[Hashable]) -> list[int]:
    """Return the source position of each target word: 2i + 1 for word i, or 2i if it is inserted before word i."""
    blocks = [(0, len(source), 0, len(target))]
    if len(source) * len(target) <= _MAX_COMPARISONS:
        blocks = [opcode[1:] for opcode in SequenceMatcher(None, source, target).get_opcodes()]
    positions: list[int] = []
    for start, end, target_start, target_end in blocks:
        for index in range(start, end):
            boundary = target_start + round((index + 1 - start) * (target_end - target_start) / (end - start))
            positions += [2 * index + 1] * (boundary - len(positions))
        positions += [2 * end] * (target_end - len(positions))
    return positions


def cover_positions(positions: list[int], required: list[int]) -> list[int]:
    """Shift `positions` so that each of the ascending `required` has a target word, while there are enough."""
    target_indices = [-1]
    for count, position in enumerate(required):
        max_index = len(positions) - (len(required) - count)
        target_indices.append(max(target_indices[-1] + 1, min(bisect_left(positions, position), max_index)))
    bounds = [-1, *required, max([0, *positions, *required])]
    return [
        min(max(position, bounds[bisect_right(target_indices, index) - 1]), bounds[bisect_left(target_indices, index)])
        for index, position in enumerate(positions)
    ]
