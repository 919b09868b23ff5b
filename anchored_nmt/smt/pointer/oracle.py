"""The pointer network's training oracle: the decoding steps that turn a source sentence into its reference."""

from typing import NamedTuple

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.compilation import compile_kernel
from anchored_nmt.smt.search import MAX_PHRASE_LENGTH, Lattice, find_open_starts

_CONTENT, _FILLERS, _REMAINING = range(3)  # The passes that link target words to spans.
_MAX_DISTANCES = 14, 2, 14  # For each pass, in words from the spans linked to a target word's neighbours.
_SCORE_WEIGHT, _DISTANCE_WEIGHT, _INFLECTION_PENALTY = 0.3, -0.5, -3


class OracleSteps(NamedTuple):
    """Each field is [steps]. A step translates or drops a span, or inserts an unaligned target word."""

    arc: np.ndarray  # -1 if the step's output is not an option of its span.
    start: np.ndarray
    length: np.ndarray  # 0 if it has no span.
    first_word: np.ndarray  # Of the step's output, or NOTHING.
    last_word: np.ndarray
    gap: np.ndarray  # Before the step: the first uncovered word,
    end: np.ndarray  # the end of the last span,
    starts: np.ndarray  # and the bits of `find_open_starts`, with one more if a filler is allowed.
    move: np.ndarray  # The offset from `gap`, or distortion_limit + 1 + a filler's index; -1 if unreachable.


def compute_oracle_steps(
    lattice: Lattice, target: RaggedArray, stems: np.ndarray, distortion_limit: int
) -> tuple[OracleSteps, np.ndarray]:
    """Return the steps and each sentence's step count. `stems` maps target word ids to stem ids."""
    fillers = np.full(len(stems), -1)
    fillers[lattice.targets[lattice.offsets[lattice.fillers]]] = np.arange(len(lattice.fillers))
    steps, counts = _compute_steps(
        lattice, target.tokens, np.r_[target.starts, len(target.tokens)], stems, fillers, distortion_limit
    )
    return OracleSteps(*np.ascontiguousarray(steps.T)), counts


@compile_kernel(nogil=True)
def _compute_steps(
    lattice: Lattice,
    target: np.ndarray,
    starts: np.ndarray,
    stems: np.ndarray,
    fillers: np.ndarray,
    distortion_limit: int,
) -> tuple[np.ndarray, np.ndarray]:
    steps, counts, step_count = np.zeros((len(target) + lattice.starts[-1], 9), np.int64), np.zeros_like(starts[1:]), 0
    used, covered = np.zeros((2, lattice.starts[-1] + distortion_limit + 1), np.int8)
    links = np.zeros((len(target), 4), np.int64)
    for sentence in range(len(counts)):
        first, stop, target_slice = (
            lattice.starts[sentence],
            lattice.starts[sentence + 1],
            slice(starts[sentence], starts[sentence + 1]),
        )
        _link_words(lattice, first, stop, target[target_slice], stems, fillers, links[target_slice], used)
        counts[sentence] = _fill_steps(
            lattice,
            first,
            stop,
            target[target_slice],
            fillers,
            links[target_slice],
            used,
            covered,
            distortion_limit,
            steps[step_count:],
        )
        step_count += counts[sentence]
    return steps[:step_count], counts


@compile_kernel(_nrt=False)
def _link_words(
    lattice: Lattice,
    first: int,
    stop: int,
    target: np.ndarray,
    stems: np.ndarray,
    fillers: np.ndarray,
    links: np.ndarray,
    used: np.ndarray,
) -> None:
    """Link each target word to a nearby unused span that can produce it, as (arc, start, length, target length).

    Repeated fillers such as "the" are ambiguous, so they are linked after their neighbours.
    """
    for kind in _CONTENT, _FILLERS, _REMAINING:
        before, index = first, 0
        while index < len(target):
            if not links[index, 2] and (fillers[target[index]] >= 0) == (kind == _FILLERS):
                after = index + 1
                while after < len(target) and not links[after, 2]:
                    after += 1
                best, max_length, following = -np.inf, after - index, links[after, 1] if after < len(target) else stop
                for start in range(first, stop):
                    distance = min(abs(start - before), abs(start + 1 - following) if kind != _CONTENT else stop)
                    if distance <= _MAX_DISTANCES[kind]:
                        min_score = best - _DISTANCE_WEIGHT * distance
                        score = _match_best_arc(
                            lattice, start, stop, target[index:][:max_length], stems, used, links[index], min_score
                        )
                        best = max(best, score + _DISTANCE_WEIGHT * distance)
                for word in range(links[index, 2]):
                    used[links[index, 1] + word] = 1
            if links[index, 2]:
                before = links[index, 1] + links[index, 2]
            index += max(links[index, 3], 1)


@compile_kernel(_nrt=False)
def _match_best_arc(
    lattice: Lattice,
    start: int,
    stop: int,
    expected: np.ndarray,
    stems: np.ndarray,
    used: np.ndarray,
    link: np.ndarray,
    min_score: float,
) -> float:
    """Score the best arc from `start` as a prefix of `expected`. Store it in `link` if it exceeds `min_score`."""
    best = -np.inf
    for length in range(1, min(MAX_PHRASE_LENGTH, stop - start) + 1):
        if used[start + length - 1]:
            break
        span = start * MAX_PHRASE_LENGTH + length - 1
        for arc in range(lattice.spans[span], lattice.spans[span + 1]):
            words = lattice.targets[lattice.offsets[lattice.options[arc]] : lattice.offsets[lattice.options[arc] + 1]]
            if not 0 < len(words) <= len(expected) or stems[words[0]] != stems[expected[0]]:
                continue
            is_exact = True
            for index, word in enumerate(words):
                is_exact = is_exact and word == expected[index]
            score = _SCORE_WEIGHT * lattice.scores[arc] + length + len(words) + (0 if is_exact else _INFLECTION_PENALTY)
            if (is_exact or length + len(words) == 2) and score > max(best, min_score):
                best, link[0], link[1], link[2], link[3] = score, arc if is_exact else -1, start, length, len(words)
    return best


@compile_kernel(_nrt=False)
def _fill_steps(
    lattice: Lattice,
    first: int,
    stop: int,
    target: np.ndarray,
    fillers: np.ndarray,
    links: np.ndarray,
    used: np.ndarray,
    covered: np.ndarray,
    distortion_limit: int,
    steps: np.ndarray,
) -> int:
    """Fill `steps` and return their count. An unlinked word is dropped as soon as its predecessor is covered."""
    gap, end, index, count, may_fill = first, first, 0, 0, True
    while gap < stop:
        if end < stop and not used[end] and not covered[end]:
            arc, start, length, first_word, last_word = _find_drop_arc(lattice, end), end, 1, 0, 0
        else:
            arc, start, length, first_word = links[index, 0], links[index, 1], links[index, 2], target[index]
            index += max(links[index, 3], 1)
            last_word = target[index - 1]
        bits = 0
        for skip in range(distortion_limit + 1):
            bits |= covered[gap + skip] << skip
        starts, move = find_open_starts(lattice.barriers, gap, bits, distortion_limit, stop), -1
        if length and start - gap <= distortion_limit and starts >> start - gap & 1:
            move = start - gap
        elif not length and may_fill and fillers[last_word] >= 0:
            move = distortion_limit + 1 + fillers[last_word]
        values = (
            arc if length else -1,
            start,
            length,
            first_word,
            last_word,
            gap,
            end,
            starts | may_fill << distortion_limit + 1,
            move,
        )
        for column, value in enumerate(values):
            steps[count, column] = value
        count, may_fill, end = count + 1, length > 0, start + length if length else end
        for word in range(start, start + length):
            covered[word] = 1
        while gap < stop and covered[gap]:
            gap += 1
    return count


@compile_kernel(inline="always")
def _find_drop_arc(lattice: Lattice, word: int) -> int:
    for arc in range(lattice.spans[word * MAX_PHRASE_LENGTH], lattice.spans[word * MAX_PHRASE_LENGTH + 1]):
        if lattice.offsets[lattice.options[arc]] == lattice.offsets[lattice.options[arc] + 1]:
            return arc
    return -1
