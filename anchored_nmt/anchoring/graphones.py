"""A graphone transliteration model: each source letter maps to a chunk of zero to three target letters."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from heapq import nlargest
from math import prod

import numpy as np

from anchored_nmt.lexicon.lexicon import Pair
from anchored_nmt.text.ngrams import extract_ngrams
from anchored_nmt.text.words import WORD_CACHE_SIZE

_CHUNK_LENGTHS = range(4)
_EM_ITERATIONS = 8
_BEAM_SIZE = 8
_SMOOTHING = 3  # The backoff weight for each distinct chunk seen in the longer context.
_PRUNING_RATIO = 0.01  # Relative to the best chunk. Anything rarer is noise, and could turn Tim into Tom.

AlignedWord = tuple[str, Sequence[str]]  # A word, and a chunk for each of its letters.


def mine_transliterations(pairs: Sequence[Pair]) -> list[AlignedWord]:
    """Return the `pairs` that are transliterations, aligned. EM fits a mixture of transliterated and unrelated."""
    edges, shape = _build_edges(pairs)
    ends = np.array([len(right) for _, right in pairs])
    letters = Counter("".join(right for _, right in pairs))
    probabilities = {letter: count / letters.total() for letter, count in letters.items()}
    unrelated_likelihoods = np.array([prod(map(probabilities.__getitem__, right)) for _, right in pairs])
    counts: np.ndarray = np.ones(shape)
    counts[0, 2:] = counts[:, 0] = 0  # Padding emits only the empty chunk, and nothing is emitted past a word's end.
    related = np.ones(len(pairs))
    for iteration in range(_EM_ITERATIONS):
        posteriors, likelihoods = _run_forward_backward((counts / counts.sum(1, keepdims=True)).ravel()[edges], ends)
        if iteration > 1:  # Until then, the unrelated model explains every pair better.
            related = likelihoods / (likelihoods + unrelated_likelihoods)
        counts = np.bincount(edges.ravel(), (posteriors * related).ravel(), counts.size).reshape(shape)
        counts[:, 1] = counts[:, 1] + 1e-9  # A letter found only in unrelated pairs must still have a distribution.
    return [_extract_alignment(pair, posteriors[..., row]) for row, pair in enumerate(pairs) if related[row] > 0.9]


def _build_edges(pairs: Sequence[Pair]) -> tuple[np.ndarray, tuple[int, int]]:
    """Return flat indices [position, chunk length, chunk start, pair] into a [letter, chunk] table, and its shape."""
    max_left_length, max_right_length = (max(map(len, words)) for words in zip(*pairs, strict=True))
    letters, chunks = {"": 0}, {None: 0, "": 1}
    lefts = [
        [letters.setdefault(left[position : position + 1], len(letters)) for left, _ in pairs]
        for position in range(max_left_length)
    ]
    rights = [
        [
            chunks.setdefault(right[position : position + size], len(chunks)) if position + size <= len(right) else 0
            for _, right in pairs
        ]
        for size in _CHUNK_LENGTHS
        for position in range(max_right_length + 1)
    ]
    edges = np.array(lefts)[:, None, None] * len(chunks) + np.reshape(rights, (len(_CHUNK_LENGTHS), -1, len(pairs)))
    return edges, (len(letters), len(chunks))


def _run_forward_backward(weights: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each edge's posterior, computed in place in `weights`, and each pair's likelihood."""
    position_count, _, start_count, pair_count = weights.shape
    forward, backward = np.zeros((2, position_count + 1, start_count + _CHUNK_LENGTHS[-1], pair_count))
    forward[0, 0] = backward[-1, ends, np.arange(pair_count)] = 1
    for position in range(position_count):
        for size in _CHUNK_LENGTHS:
            forward[position + 1, size : size + start_count] += (
                forward[position, :start_count] * weights[position, size]
            )
    for position in reversed(range(position_count)):
        for size in _CHUNK_LENGTHS:
            weights[position, size] *= backward[position + 1, size : size + start_count]
        backward[position, :start_count] = weights[position].sum(0)
    weights *= (forward[:-1, :start_count] / backward[0, 0].clip(1e-200))[:, None]
    return weights, backward[0, 0]


def _extract_alignment(pair: Pair, posteriors: np.ndarray) -> AlignedWord:
    (left, right), chunks, start = pair, [], 0
    for sizes in posteriors[: len(left)].argmax(1).tolist():
        chunks.append(right[start : start + sizes[start]])
        start += sizes[start]
    return left, chunks


class GraphoneModel:
    """Models P(chunk | surrounding letters, previous chunk), with Witten-Bell smoothing."""

    def __init__(self, examples: Iterable[AlignedWord]) -> None:
        self._counts: dict[str, dict[str, int]] = defaultdict(dict)
        for word, chunks in examples:
            for window, previous, chunk in zip(_extract_windows(word), ["", *chunks], chunks, strict=False):
                for context in _build_contexts(window, previous):
                    chunk_counts = self._counts[context]
                    chunk_counts[chunk] = chunk_counts.get(chunk, 0) + 1
        self._get_distribution = lru_cache(WORD_CACHE_SIZE)(self._compute_distribution)

    def has_letter(self, letter: str) -> bool:
        return letter in self._counts

    def transliterate_word(self, word: str) -> dict[str, float]:
        """Return the likeliest spellings of `word` with probabilities, best first; empty if a letter is unknown."""
        beam = [(1.0, "", "")]
        for window in _extract_windows(word):
            hypotheses = [
                (score * probability, text + chunk, chunk)
                for score, text, previous in beam
                for chunk, probability in self._get_distribution(_build_contexts(window, previous)).items()
            ]
            beam = nlargest(_BEAM_SIZE, hypotheses)
        spellings: dict[str, float] = defaultdict(float)
        for score, text, _ in beam:
            spellings[text] += score
        return dict(sorted(spellings.items(), key=lambda item: -item[1]))

    def _compute_distribution(self, contexts: tuple[str, ...]) -> dict[str, float]:
        backoff = self._get_distribution(contexts[:-1]) if contexts[1:] else {}
        if not (chunk_counts := self._counts.get(contexts[-1])):
            return backoff
        backoff_weight = _SMOOTHING * len(chunk_counts) if backoff else 0
        total = sum(chunk_counts.values()) + backoff_weight
        probabilities = {
            chunk: (chunk_counts.get(chunk, 0) + backoff_weight * backoff.get(chunk, 0)) / total
            for chunk in backoff | chunk_counts
        }
        threshold = _PRUNING_RATIO * max(probabilities.values())
        return {chunk: probability for chunk, probability in probabilities.items() if probability >= threshold}


def _extract_windows(word: str) -> list[str]:
    return extract_ngrams(f"  {word}  ", [5])


def _build_contexts(window: str, previous: str) -> tuple[str, ...]:
    """Return the backoff contexts, from the middle letter alone to the whole `window`."""
    parts = window[2:4], window[1:4], window[1:], window
    return window[2], window[2:4], *(f"{part}|{previous}" for part in parts)
