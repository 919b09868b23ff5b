"""Phrase-based beam search, on synthetic lattices."""

from dataclasses import dataclass

import numpy as np
import pytest

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.smt.language_model import MAX_CONTEXT_LENGTH, NGramModel
from anchored_nmt.smt.pointer.kernels import PointerInputs
from anchored_nmt.smt.search import MAX_PHRASE_LENGTH, SWAP_ONLY, WALL, LanguageModels, Lattice, SearchConfig, search

WORD_ID_RANGE = 2, 7  # The range of target word ids.
WIDE_LIMITS = SearchConfig(beam_size=400, distortion_limit=2, margin=100.0, threshold=np.inf, jump=-0.3, distance=-0.2)


@dataclass(frozen=True)
class Arc:
    start: int
    length: int
    score: float
    words: tuple[int, ...]


def train_language_models(rng, order):
    """Return a word model and a word-class model, each with its weight."""
    text = RaggedArray.from_lists([rng.integers(*WORD_ID_RANGE, size=rng.integers(1, 8)) for _ in range(60)])
    classes = np.arange(WORD_ID_RANGE[1]), np.array([0, 1, 2, 2, 3, 3, 4])
    return [
        (NGramModel.train(text, word_classes, order, 10**6), weight)
        for word_classes, weight in zip(classes, (1.1, 0.6), strict=True)
    ]


def generate_arcs(rng, sizes):
    """Return arcs for concatenated sentences of `sizes`: at least one per word, and some for phrases and gaps."""
    arcs = []
    for first, size in zip(np.cumsum([0, *sizes]).tolist(), sizes, strict=False):
        for start in range(size):
            for length in range(min(MAX_PHRASE_LENGTH + 1, size - start + 1)):
                for _ in range(rng.integers(length == 1, 2 + (length == 1))):
                    words = rng.integers(*WORD_ID_RANGE, size=rng.integers(length == 0, 3)).tolist()
                    arcs.append(Arc(first + start, length, 2 * rng.normal(), tuple(words)))
    return arcs


def find_best_paths(arcs, sizes, walls, models, limits, fences=0):
    spanning, insertions = [arc for arc in arcs if arc.length], [arc for arc in arcs if not arc.length]
    arcs, count = spanning + insertions, len(spanning)
    targets = RaggedArray.from_lists([arc.words for arc in arcs])
    spans = np.bincount(
        [arc.start * MAX_PHRASE_LENGTH + arc.length - 1 for arc in spanning], minlength=len(walls) * MAX_PHRASE_LENGTH
    )
    insertion_scores = np.full((len(walls), len(insertions)), -np.inf, np.float32)
    insertion_scores[[arc.start for arc in insertions], range(len(insertions))] = [arc.score for arc in insertions]
    lattice = Lattice(
        np.cumsum([0, *sizes]),
        np.maximum(WALL * walls, SWAP_ONLY * fences).astype(np.int8),
        np.ones(len(walls)),
        np.r_[0, np.cumsum(spans)],
        np.arange(count),
        np.array([arc.score for arc in spanning]),
        np.arange(count, len(arcs)),
        insertion_scores,
        np.r_[targets.starts, len(targets.tokens)],
        targets.tokens,
    )
    slots, classes, weights = zip(*((model.slots, model.classes, weight) for model, weight in models), strict=True)
    steps, counts = search(
        lattice, LanguageModels(slots, classes, np.array(weights)), limits, PointerInputs.create_empty()
    )
    return [[arcs[index] for index in row] for row in RaggedArray(steps[0], counts)]


def list_source_indices(path):
    return [index for arc in path for index in range(arc.start, arc.start + arc.length)]


def crosses_wall(order, walls):
    return any(
        earlier > later and (walls[earlier] or walls[later])
        for step, earlier in enumerate(order)
        for later in order[step:]
    )


def enumerate_paths(arcs, walls, distortion_limit, path=()):
    """A span starts within `distortion_limit` of the first uncovered word. One inserted word may precede it."""
    uncovered = sorted(set(range(len(walls))) - set(list_source_indices(path)))
    if not uncovered and not crosses_wall(list_source_indices(path), walls):
        yield path
    for arc in arcs if uncovered else ():
        if arc.length:
            fits = arc.start <= uncovered[0] + distortion_limit and set(list_source_indices([arc])) <= set(uncovered)
        else:
            fits = arc.start == uncovered[0] and (not path or path[-1].length)
        if fits:
            yield from enumerate_paths(arcs, walls, distortion_limit, (*path, arc))


def score_fluency(models, sentences):
    return sum(weight * model.score_sentences(RaggedArray.from_lists(sentences)) for model, weight in models)


def score_paths(paths, size, models, limits):
    totals = score_fluency(models, [[word for arc in path for word in arc.words] for path in paths])
    for index, path in enumerate(paths):
        jumps = np.abs(np.diff([-1, *list_source_indices(path), size]) - 1)
        totals[index] += sum(arc.score for arc in path) + limits.jump * (jumps > 0).sum()
        totals[index] += limits.distance * jumps.sum()
    return totals


@pytest.mark.parametrize("beam", [1, 2, 8])
def test_each_word_is_translated_once_and_none_crosses_punctuation(beam):
    rng = np.random.default_rng(beam)
    sizes = rng.integers(0, 14, size=200).tolist()
    walls, limits = rng.random(sum(sizes)) < 0.15, WIDE_LIMITS._replace(beam_size=beam, distortion_limit=4, margin=2.0)
    paths = find_best_paths(generate_arcs(rng, sizes), sizes, walls, train_language_models(rng, 4), limits)
    orders = list(map(list_source_indices, paths))
    assert list(map(sorted, orders)) == list(RaggedArray(np.arange(sum(sizes)), np.array(sizes)))
    assert sum(order != sorted(order) for order in orders) > 20
    assert [order for order in orders if crosses_wall(order, walls)] == []


def test_a_number_swaps_only_with_a_neighbour():
    rng = np.random.default_rng(0)
    sizes = rng.integers(0, 10, size=200).tolist()
    is_number, limits = rng.random(sum(sizes)) < 0.2, WIDE_LIMITS._replace(beam_size=8, distortion_limit=4)
    arcs = [arc for arc in generate_arcs(rng, sizes) if arc.length < 2]
    order = np.concatenate(
        list(
            map(
                list_source_indices,
                find_best_paths(arcs, sizes, 0 * is_number, train_language_models(rng, 3), limits, is_number),
            )
        )
    )
    moves = np.abs(np.argsort(order) - np.arange(len(order)))
    assert moves[is_number].max() == 1 < moves[~is_number].max()


def test_a_wide_beam_finds_what_brute_force_does():
    """The models are of trigrams, since hypotheses that end in the same two words are merged."""
    rng = np.random.default_rng(0)
    models = train_language_models(rng, 3)
    for size in [1, 2, 3, 4] * 25:
        arcs, walls = generate_arcs(rng, [size]), rng.random(size) < 0.2
        actual = score_paths(find_best_paths(arcs, [size], walls, models, WIDE_LIMITS), size, models, WIDE_LIMITS)
        assert actual == pytest.approx(
            [
                score_paths(
                    list(enumerate_paths(arcs, walls, WIDE_LIMITS.distortion_limit)), size, models, WIDE_LIMITS
                ).max()
            ]
        )


@pytest.mark.parametrize("margin", [-0.001, 0.001])
def test_the_search_scores_words_as_the_models_do(margin):
    """The last word has two options, whose scores cancel the language models' preference, except for `margin`."""
    rng = np.random.default_rng(0)
    models = train_language_models(rng, MAX_CONTEXT_LENGTH + 1)
    for _ in range(50):
        context, (one, other) = (
            rng.integers(*WORD_ID_RANGE, size=6).tolist(),
            rng.permutation(range(*WORD_ID_RANGE))[:2],
        )
        score_gap = np.diff(score_fluency(models, [[*context, one], [*context, other]]))[0]
        arcs = [Arc(start, 1, 0.0, tuple(context[2 * start :][:2])) for start in range(3)]
        arcs += [Arc(3, 1, score_gap + margin, (one,)), Arc(3, 1, 0.0, (other,))]
        (path,) = find_best_paths(arcs, [4], np.ones(4, bool), models, WIDE_LIMITS)
        assert path[-1].words == (one if margin > 0 else other,)
