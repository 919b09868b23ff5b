"""An n-gram language model with modified Kneser-Ney smoothing, in a hash table.

A word's LM score is log P(word | context) - log P(word), as a noisy channel needs.
"""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.compilation import compile_kernel
from anchored_nmt.smt.words import SENTENCE_BOUNDARY

MAX_CONTEXT_LENGTH = 4  # The most words of context that any model has.
_STEPS_PER_NAT = 512  # Stored values are fixed-point.
_LOAD_FACTOR = 0.7


@compile_kernel(inline="always")
def extend_hash(key: np.uint64, word: int) -> np.uint64:
    """Return the hash of the sequence `key` followed by `word`."""
    key = (key ^ np.uint64(word + 1)) * np.uint64(0x9E3779B97F4A7C15)
    return key ^ (key >> np.uint64(29))


@compile_kernel()
def extend_hashes(keys: np.ndarray, words: np.ndarray) -> np.ndarray:
    result = np.empty(len(words), np.uint64)
    for index in range(len(words)):
        result[index] = extend_hash(keys[index], words[index])
    return result


@dataclass(frozen=True)
class NGramModel:
    # [words]: each word's class id.
    classes: Annotated[np.ndarray, "classes"]
    # Each has 32 bits of an n-gram's hash, 16 of its LM score and 16 of its back-off weight.
    slots: Annotated[np.ndarray, "slots"]

    @classmethod
    def train(cls, text: RaggedArray, classes: np.ndarray, order: int, max_singletons: int) -> "NGramModel":
        """N-grams of three or more words that occur once are pruned if there are over `max_singletons`."""
        stream = np.r_[
            np.insert(classes[text.tokens], text.starts.repeat(MAX_CONTEXT_LENGTH), classes[SENTENCE_BOUNDARY]),
            classes[SENTENCE_BOUNDARY],
        ]
        levels = _count_ngrams(stream, order)
        unigram_probabilities = (levels[0].counts / len(stream))[levels[0].ngram_at_position]  # [positions]
        lower_order_probabilities = np.full(len(stream), 1 / len(levels[0].counts))
        keys, lm_scores, kept = [], [], []
        back_offs: list[np.ndarray] = []
        for length, level in enumerate(levels, 1):
            counts = level.counts if length == order else _count_continuations(level, levels[length])
            pruned = length > 2 and (level.counts == 1).sum() > max_singletons
            kept.append(level.counts > pruned)
            contexts = (
                levels[length - 2].ngram_at_position[level.end_positions - 1]
                if length > 1
                else np.zeros_like(level.end_positions)
            )
            discounted, back_off_mass = _discount_counts(counts, contexts, kept[-1])
            probabilities = discounted + back_off_mass[contexts] * lower_order_probabilities[level.end_positions]
            if length > 1:
                back_offs[-1][: len(back_off_mass)] = np.log(back_off_mass)
            keys.append(level.keys)
            lm_scores.append(np.log(probabilities / unigram_probabilities[level.end_positions]))
            back_offs.append(np.zeros(len(counts)))
            lower_order_probabilities = probabilities[level.ngram_at_position]
        return cls.from_scores(
            classes, *(np.concatenate(arrays)[np.concatenate(kept)] for arrays in (keys, lm_scores, back_offs))
        )

    @classmethod
    def from_scores(
        cls, classes: np.ndarray, keys: np.ndarray, lm_scores: np.ndarray, back_offs: np.ndarray
    ) -> "NGramModel":
        """An n-gram's key is the hash of its classes, from the last to the first."""
        lm_score, back_off = (
            (values * _STEPS_PER_NAT).round().astype(np.int16).view(np.uint16) for values in (lm_scores, back_offs)
        )
        return cls(classes.astype(np.int32), _build_hash_table(keys, lm_score.astype(np.uint64) << 16 | back_off))

    def score_sentences(self, rows: RaggedArray) -> np.ndarray:
        """Return each row's total LM score, including the sentence boundary."""
        return _score_rows(self.slots, self.classes, rows.tokens, rows.starts, rows.lengths)


@dataclass(frozen=True)
class _NGramCounts:
    """The distinct n-grams of one length."""

    keys: np.ndarray
    end_positions: np.ndarray  # [n-grams]: where one occurrence of each ends.
    ngram_at_position: np.ndarray  # [positions]: the n-gram that ends at each.
    counts: np.ndarray


def _count_ngrams(stream: np.ndarray, order: int) -> list[_NGramCounts]:
    levels, keys = [], np.zeros(len(stream), np.uint64)
    for distance in range(order):
        keys = extend_hashes(keys, np.roll(stream, distance))
        distinct, ngram_at_position, counts = np.unique(keys, return_inverse=True, return_counts=True)
        end_positions = np.zeros(len(distinct), np.int32)
        end_positions[ngram_at_position] = np.arange(len(stream))
        levels.append(
            _NGramCounts(distinct, end_positions, ngram_at_position.astype(np.int32), counts.astype(np.int32))
        )
    return levels


def _count_continuations(level: _NGramCounts, longer: _NGramCounts) -> np.ndarray:
    """How many different words each n-gram follows."""
    return np.bincount(level.ngram_at_position[longer.end_positions], minlength=len(level.counts))


def _discount_counts(counts: np.ndarray, contexts: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each n-gram's discounted probability, and each context's back-off mass (Chen and Goodman 1998)."""
    n, times = np.bincount(np.minimum(counts, 5), minlength=6) + 1, np.arange(1, 4)
    discounts = np.clip(times - (times + 1) * n[1] / (n[1] + 2 * n[2]) * n[times + 1] / n[times], 0.3, 0.95 * times)
    probabilities = kept * (counts - discounts[np.minimum(counts, 3) - 1]) / np.bincount(contexts, counts)[contexts]
    return probabilities, 1 - np.bincount(contexts, probabilities)


@compile_kernel()
def _build_hash_table(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    slots = np.zeros(int(len(keys) / _LOAD_FACTOR) + 1, np.uint64)
    for index, key in enumerate(keys):
        slots[_find_slot(slots, key)] = _compute_fingerprint(key) << np.uint64(32) | values[index]
    return slots


@compile_kernel(inline="always")
def _compute_fingerprint(key: np.uint64) -> np.uint64:
    return key >> np.uint64(32) | np.uint64(1)


@compile_kernel(inline="always")
def _find_slot(slots: np.ndarray, key: np.uint64) -> int:
    """Linear probing, to the key's slot or to an empty one."""
    slot: Any = np.int64((key & np.uint64(2**32 - 1)) * np.uint64(len(slots)) >> np.uint64(32))
    while slots[slot] and slots[slot] >> np.uint64(32) != _compute_fingerprint(key):
        slot = slot + 1 if slot + 1 < len(slots) else 0
    return slot


@compile_kernel(inline="always")
def score_word(
    slots: np.ndarray, classes: np.ndarray, words: np.ndarray, position: int, back_offs: np.ndarray
) -> float:
    """Score `words[position]`. `back_offs` has the context's weights by length, and is advanced in place."""
    key, total, matched, skipped = np.uint64(0), 0, 0, 0
    while matched <= MAX_CONTEXT_LENGTH:
        key = extend_hash(key, classes[words[position - matched]])
        value = slots[_find_slot(slots, key)]
        if not value:
            break
        # The longest context that was followed by this word costs nothing, and each longer one its back-off weight.
        total, skipped = np.int16(value >> np.uint64(16)), back_offs[matched]  # type: ignore[assignment]
        back_offs[matched] = np.int16(value)
        matched += 1
    total += skipped
    for length in range(matched, MAX_CONTEXT_LENGTH + 1):
        total += back_offs[length]
        back_offs[length] = 0
    return total / _STEPS_PER_NAT


@compile_kernel()
def _score_rows(
    slots: np.ndarray, classes: np.ndarray, tokens: np.ndarray, starts: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    totals, back_offs = np.zeros(len(starts)), np.zeros(MAX_CONTEXT_LENGTH + 1, np.int32)
    for row, start in enumerate(starts):
        words = np.full(lengths[row] + MAX_CONTEXT_LENGTH + 2, SENTENCE_BOUNDARY)
        words[MAX_CONTEXT_LENGTH + 1 : -1] = tokens[start : start + lengths[row]]
        score_word(slots, classes, words, MAX_CONTEXT_LENGTH, back_offs)
        for position in range(MAX_CONTEXT_LENGTH + 1, len(words)):
            totals[row] += score_word(slots, classes, words, position, back_offs)
    return totals
