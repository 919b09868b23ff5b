"""Stack decoding (Koehn et al. 2003) in Numba. Each stack holds the best hypotheses that cover a given word count."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from anchored_nmt.arrays.ragged import split_into_blocks
from anchored_nmt.compilation import compile_kernel
from anchored_nmt.smt.language_model import MAX_CONTEXT_LENGTH, extend_hash, score_word
from anchored_nmt.smt.pointer.kernels import (
    PointerInputs,
    advance_decoder,
    compute_move_log_probs,
    compute_option_log_probs,
    project_state,
)
from anchored_nmt.smt.words import SENTENCE_BOUNDARY
from anchored_nmt.workers import get_thread_count

MAX_PHRASE_LENGTH = 4
SWAP_ONLY, WALL = 1, 2  # A number may swap only with a neighbour; nothing is reordered across punctuation.
_THREAD_WORDS = 1_000
_MIN_MOVE_LOG_PROB, _MIN_FILLER_LOG_PROB = -6, -5  # Pruning thresholds on the pointer network's output.
_MOVE_ROW, _OPTION_ROW = 3, 4  # Rows of the workspace. The pointer kernels use the rows before these.
_HYPOTHESIS = np.dtype(
    [
        ("score", np.float64),
        ("rank", np.float64),  # The score plus the future cost of the jump back to the gap.
        ("state", np.uint64),  # The recombination key: a hash of all that later steps depend on.
        ("gap", np.int64),  # The index of the first uncovered word.
        ("covered", np.int64),  # The coverage bits of the words from `gap` on.
        ("end", np.int64),  # Of the last non-empty span.
        ("start", np.int64),
        ("length", np.int64),  # 0 for a filler.
        ("option", np.int64),
        ("previous", np.int64),
        ("context", np.int64, MAX_CONTEXT_LENGTH),  # The last target words.
    ]
)


class Lattice(NamedTuple):
    """The translation options of each span in a batch, and the fillers that may be inserted before each word."""

    starts: np.ndarray  # [sentences + 1], in tokens.
    barriers: np.ndarray  # [tokens]: 0, SWAP_ONLY or WALL.
    lm_scales: np.ndarray  # [tokens]: a factor on the language models' weights in its sentence.
    spans: np.ndarray  # [tokens * LONGEST_PHRASE + 1]: the first arc of each span, by start and then by length.
    options: np.ndarray  # [arcs]
    scores: np.ndarray  # [arcs]
    fillers: np.ndarray  # The fillers' option indices.
    filler_scores: np.ndarray  # [tokens, fillers]
    offsets: np.ndarray  # [options + 1], into `targets`.
    targets: np.ndarray  # The options' words.


class LanguageModels(NamedTuple):
    slots: tuple[np.ndarray, ...]
    classes: tuple[np.ndarray, ...]
    weights: np.ndarray


class SearchConfig(NamedTuple):
    beam_size: int
    distortion_limit: int  # The maximum offset of a span's start from the first uncovered word.
    margin: float  # An arc is pruned if it would need a higher language model score than this per word.
    threshold: float  # A hypothesis is pruned if it is this far below the best one that covers as many words.
    jump: float  # The score of any jump,
    distance: float  # and of each word jumped.


class DecoderState(NamedTuple):
    """The search state after the committed output: the root of the hypotheses that extend it."""

    context: tuple[int, ...]  # The last CONTEXT target words.
    memory: np.ndarray  # [2, memory]: the pointer's LSTM state.
    end: int = 0  # Of the last translated span, relative to the first untranslated token.

    @classmethod
    def create_initial(cls, pointer: PointerInputs) -> "DecoderState":
        return cls((SENTENCE_BOUNDARY,) * MAX_CONTEXT_LENGTH, np.zeros((2, len(pointer.output)), np.float32)).extend(
            pointer, -1, -1, []
        )

    def extend(self, pointer: PointerInputs, option: int, source_index: int, target_ids: list[int]) -> "DecoderState":
        """Return the state after one step. `source_index` is its span's last token, or -1 for a filler."""
        memory = np.empty_like(self.memory)
        if pointer.weight:
            advance_decoder(
                pointer, option, source_index, self.memory, memory, np.empty((_MOVE_ROW, len(pointer.bias)), np.float32)
            )
        return DecoderState((*self.context, *target_ids)[-MAX_CONTEXT_LENGTH:], memory)


class _SearchBuffers(NamedTuple):
    root_context: np.ndarray
    root_end: int
    pool: np.ndarray  # [stacks * beam] of hypotheses.
    worst: np.ndarray  # [stacks]: the pool index of each stack's worst hypothesis.
    words: np.ndarray  # A context, an option's words and a sentence boundary.
    back_offs: np.ndarray  # [2, models, CONTEXT + 1]: after a hypothesis, and while scoring an option.
    memories: np.ndarray  # [pool, 2, memory]: the pointer's LSTM state after each hypothesis; 0 is the root.
    workspace: np.ndarray


def search_in_threads(
    lattice: Lattice, models: LanguageModels, config: SearchConfig, pointer: PointerInputs
) -> tuple[np.ndarray, np.ndarray]:
    """Run `search` on blocks of sentences in parallel."""
    blocks = [rows for rows in split_into_blocks(np.diff(lattice.starts), _THREAD_WORDS) if len(rows)]
    parts = [lattice._replace(starts=lattice.starts[rows[0] : rows[-1] + 2]) for rows in blocks] or [lattice]
    if len(parts) == 1:
        return search(parts[0], models, config, pointer)
    with ThreadPoolExecutor(get_thread_count()) as pool:
        steps, counts = zip(*pool.map(lambda part: search(part, models, config, pointer), parts), strict=True)
    return np.concatenate(steps, 1), np.concatenate(counts)


def search(
    lattice: Lattice,
    models: LanguageModels,
    config: SearchConfig,
    pointer: PointerInputs,
    root: DecoderState | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the best paths as [3, steps] (option, start, length) in target order, and each sentence's step count."""
    root = root or DecoderState.create_initial(pointer)
    stacks = 2 * _find_max_difference(lattice.starts) + 2
    spans = lattice.spans[lattice.starts[0] * MAX_PHRASE_LENGTH : lattice.starts[-1] * MAX_PHRASE_LENGTH + 1]
    max_choice_count = max(
        _find_max_difference(spans[::MAX_PHRASE_LENGTH].copy()), len(lattice.fillers) + config.distortion_limit + 1
    )
    buffers = _SearchBuffers(
        np.array(root.context, np.int64),
        root.end,
        np.zeros(stacks * config.beam_size, _HYPOTHESIS),
        np.zeros(stacks, np.int64),
        np.zeros(MAX_CONTEXT_LENGTH + 2 + _find_max_difference(lattice.offsets), np.int64),
        np.zeros((2, len(models.weights), MAX_CONTEXT_LENGTH + 1), np.int32),
        np.empty((stacks * config.beam_size, 2, len(pointer.output)), np.float32),
        np.zeros((_OPTION_ROW + 1, max(max_choice_count, len(pointer.bias))), np.float32),
    )
    buffers.memories[0] = root.memory
    return _search_sentences(lattice, models, config, pointer, buffers)


@compile_kernel()
def _find_max_difference(offsets: np.ndarray) -> int:
    maximum = 0
    for index in range(1, len(offsets)):
        maximum = max(maximum, offsets[index] - offsets[index - 1])
    return maximum


@compile_kernel(nogil=True)
def _search_sentences(
    lattice: Lattice, models: LanguageModels, config: SearchConfig, pointer: PointerInputs, buffers: _SearchBuffers
) -> tuple[np.ndarray, np.ndarray]:
    steps = np.zeros((3, 2 * (lattice.starts[-1] - lattice.starts[0])), np.int64)
    counts, step_count, pool = np.zeros(len(lattice.starts) - 1, np.int64), 0, buffers.pool
    for sentence in range(len(counts)):
        best = index = _fill_stacks(lattice, models, config, pointer, buffers, sentence)
        while index:
            counts[sentence], index = counts[sentence] + 1, pool[index].previous
        step_count += counts[sentence]
        for position in range(step_count - 1, step_count - 1 - counts[sentence], -1):
            steps[0, position], steps[1, position], steps[2, position] = (
                pool[best].option,
                pool[best].start,
                pool[best].length,
            )
            best = pool[best].previous
    return steps[:, :step_count], counts


@compile_kernel(_nrt=False)
def _fill_stacks(
    lattice: Lattice,
    models: LanguageModels,
    config: SearchConfig,
    pointer: PointerInputs,
    buffers: _SearchBuffers,
    sentence: int,
) -> int:
    """Return the best complete hypothesis's index. Stack 2n covers n words; stack 2n + 1 then inserts a filler.

    This function and its callees allocate no arrays, so Numba's reference counting is off (`_nrt`).
    """
    first, stop = lattice.starts[sentence], lattice.starts[sentence + 1]
    pool, beam_size, last = buffers.pool, config.beam_size, 2 * (stop - first)
    for index in range((last + 1) * beam_size):
        pool[index].rank, pool[index].state, buffers.worst[index // beam_size] = -np.inf, 0, index
    root = pool[0]
    root.score, root.rank, root.gap, root.covered, root.end = 0, 0, first, 0, first + buffers.root_end
    root.length, root.option, root.previous = 0, -1, -1
    for position in range(MAX_CONTEXT_LENGTH):
        root.context[position] = buffers.root_context[position]
    min_rank = -np.inf
    for stack in range(last):
        if stack % 2 == 0:
            min_rank = pool[_find_best(pool, stack, beam_size)].rank - config.threshold
        index = _find_best(pool, stack, beam_size)
        while pool[index].rank > min_rank:
            _expand_hypothesis(lattice, models, config, pointer, buffers, index, stop)
            pool[index].rank = -np.inf
            index = _find_best(pool, stack, beam_size)
    return _find_best(pool, last, beam_size)


@compile_kernel(inline="always")
def _find_best(pool: np.ndarray, stack: int, beam_size: int) -> int:
    best = stack * beam_size
    for index in range(best + 1, best + beam_size):
        if pool[index].rank > pool[best].rank:
            best = index
    return best


@compile_kernel(inline="always")
def find_open_starts(barriers: np.ndarray, gap: int, covered: int, distortion_limit: int, stop: int) -> int:
    """Return a bit mask of the positions, from `gap` on, at which the next span may start."""
    bits, barrier = 1, barriers[gap]
    for skip in range(1, min(distortion_limit + 1, stop - gap)):
        barrier = max(barrier, barriers[gap + skip])
        if barrier == WALL or (barrier and skip > 1):
            break
        bits |= 1 << skip
    return bits & ~covered


@compile_kernel(_nrt=False)
def _expand_hypothesis(
    lattice: Lattice,
    models: LanguageModels,
    config: SearchConfig,
    pointer: PointerInputs,
    buffers: _SearchBuffers,
    index: int,
    stop: int,
) -> None:
    """Extend the hypothesis at pool `index` with every allowed filler and arc."""
    parent, words, workspace = buffers.pool[index], buffers.words, buffers.workspace
    words[0] = SENTENCE_BOUNDARY
    for position in range(MAX_CONTEXT_LENGTH):
        words[1 + position] = parent.context[position]
    for model in range(len(models.weights) if config.margin else 0):
        score_word(models.slots[model], models.classes[model], words, MAX_CONTEXT_LENGTH, buffers.back_offs[0, model])
    starts = find_open_starts(lattice.barriers, parent.gap, parent.covered, config.distortion_limit, stop)
    fillers = lattice.fillers[: 0 if index // config.beam_size % 2 else len(lattice.fillers)]
    move_log_probs, option_log_probs = workspace[_MOVE_ROW], workspace[_OPTION_ROW]  # All zeros without a pointer.
    if pointer.weight:
        if index:
            source_index = parent.end - 1 if parent.length else -1
            advance_decoder(
                pointer,
                parent.option,
                source_index,
                buffers.memories[parent.previous],
                buffers.memories[index],
                workspace,
            )
        else:
            project_state(pointer, buffers.memories[0], workspace)
        compute_move_log_probs(pointer, parent.gap, parent.end, starts, fillers, workspace, move_log_probs)
    for skip in range(config.distortion_limit + 1):
        if not starts >> skip & 1 or (skip and move_log_probs[skip] < _MIN_MOVE_LOG_PROB):
            continue
        start = parent.gap + skip
        spans = lattice.spans[start * MAX_PHRASE_LENGTH :]
        if pointer.weight:
            compute_option_log_probs(
                pointer, start, lattice.options[spans[0] : spans[MAX_PHRASE_LENGTH]], workspace, option_log_probs
            )
        for length in range(1, min(MAX_PHRASE_LENGTH, stop - start) + 1):
            if parent.covered >> skip + length - 1 & 1 or (
                skip and length > 1 and lattice.barriers[start + length - 1]
            ):
                break
            for arc in range(spans[length - 1], spans[length]):
                score = lattice.scores[arc] + pointer.weight * (move_log_probs[skip] + option_log_probs[arc - spans[0]])
                _add_hypothesis(
                    lattice, models, config, buffers, index, stop, lattice.options[arc], start, length, score
                )
    for filler, option in enumerate(fillers):
        log_prob = move_log_probs[config.distortion_limit + 1 + filler]
        if log_prob > _MIN_FILLER_LOG_PROB:
            score = lattice.filler_scores[parent.gap, filler] + pointer.weight * log_prob
            _add_hypothesis(lattice, models, config, buffers, index, stop, option, parent.gap, 0, score)


@compile_kernel(forceinline=True, _nrt=False)
def _add_hypothesis(
    lattice: Lattice,
    models: LanguageModels,
    config: SearchConfig,
    buffers: _SearchBuffers,
    index: int,
    stop: int,
    option: int,
    start: int,
    length: int,
    score: float,
) -> None:
    """Extend the hypothesis at pool `index` by one step, and add the result to its stack unless it is pruned."""
    pool, words, beam_size = buffers.pool, buffers.words, config.beam_size
    parent, stack = pool[index], index // beam_size
    gap, covered, end = (
        parent.gap,
        parent.covered | (1 << length) - 1 << start - parent.gap,
        start + length if length else parent.end,
    )
    while covered & 1:
        gap, covered = gap + 1, covered >> 1
    total, future_score = (
        parent.score + score + (_score_distortion(config, parent.end, start) if length else 0),
        _score_distortion(config, end, gap),
    )
    next_stack = stack // 2 * 2 + 2 * length if length else stack + 1
    offset, min_score = lattice.offsets[option], pool[buffers.worst[next_stack]].rank - future_score
    size = lattice.offsets[option + 1] - offset
    if total + config.margin * (size + (gap == stop)) > min_score:
        for position in range(size):
            words[MAX_CONTEXT_LENGTH + 1 + position] = lattice.targets[offset + position]
        words[MAX_CONTEXT_LENGTH + 1 + size] = SENTENCE_BOUNDARY
        if config.margin:
            total += lattice.lm_scales[start] * _score_fluency(models, words, size + (gap == stop), buffers.back_offs)
        state = extend_hash(
            extend_hash(extend_hash(np.uint64(covered << 32), end), words[MAX_CONTEXT_LENGTH + size]),
            words[MAX_CONTEXT_LENGTH + size - 1],
        )
        new = pool[
            _find_slot(
                pool, next_stack * beam_size, beam_size if total > min_score else 0, state, buffers.worst[next_stack]
            )
        ]
        if total + future_score > new.rank:
            new.score, new.rank, new.state, new.gap, new.covered = total, total + future_score, state, gap, covered
            new.end, new.start, new.length, new.option, new.previous = end, start, length, option, index
            for position in range(MAX_CONTEXT_LENGTH):
                new.context[position] = words[size + 1 + position]
            for other in range(next_stack * beam_size, (next_stack + 1) * beam_size):
                if pool[other].rank < pool[buffers.worst[next_stack]].rank:
                    buffers.worst[next_stack] = other


@compile_kernel(inline="always")
def _score_distortion(config: SearchConfig, end: int, start: int) -> float:
    return config.jump * (end != start) + config.distance * abs(end - start)


@compile_kernel(_nrt=False)
def _score_fluency(models: LanguageModels, words: np.ndarray, count: int, back_offs: np.ndarray) -> float:
    """Sum the weighted language model scores of `count` words after the context, starting from `back_offs[0]`."""
    total = 0.0
    for model in range(len(models.weights)):
        slots, classes, current_back_offs = models.slots[model], models.classes[model], back_offs[1, model]
        for length in range(MAX_CONTEXT_LENGTH + 1):
            current_back_offs[length] = back_offs[0, model, length]
        for last in range(MAX_CONTEXT_LENGTH + 1, MAX_CONTEXT_LENGTH + 1 + count):
            total += models.weights[model] * score_word(slots, classes, words, last, current_back_offs)
    return total


@compile_kernel(inline="always")
def _find_slot(pool: np.ndarray, first: int, beam_size: int, state: np.uint64, worst: int) -> int:
    """Return the slot of the hypothesis with the same `state` (recombination), or else `worst`."""
    for slot in range(first, first + beam_size):
        if pool[slot].state == state:
            return slot
    return worst
