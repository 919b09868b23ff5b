"""The phrase-based decoder's n-gram language models."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.smt.language_model import MAX_CONTEXT_LENGTH, NGramModel, score_word
from anchored_nmt.smt.words import SENTENCE_BOUNDARY

SENTENCE = st.lists(st.integers(2, 5), max_size=7)
TEXT = st.lists(SENTENCE, min_size=1, max_size=25)


def score_words(model, sentence):
    """Return each word's language model score, from the start of `sentence`."""
    words, back_offs = (
        np.array([SENTENCE_BOUNDARY] * (MAX_CONTEXT_LENGTH + 1) + sentence),
        np.zeros(MAX_CONTEXT_LENGTH + 1, np.int32),
    )
    return [
        score_word(model.slots, model.classes, words, last, back_offs) for last in range(MAX_CONTEXT_LENGTH, len(words))
    ][1:]


@pytest.mark.parametrize("max_singletons", [0, 10, 10**6])
@given(TEXT, SENTENCE, st.integers(1, MAX_CONTEXT_LENGTH + 1))
def test_probabilities_add_up_to_one(max_singletons, text, unseen, order):
    model = NGramModel.train(RaggedArray.from_lists(text), np.arange(6), order, max_singletons)
    # A score is relative to the unigram probability, in a text with CONTEXT boundary tokens before each sentence.
    counts = np.bincount(
        np.r_[RaggedArray.from_lists(text).tokens, [SENTENCE_BOUNDARY] * (MAX_CONTEXT_LENGTH * len(text) + 1)],
        minlength=6,
    )
    words = np.flatnonzero(counts).tolist()
    for context in *(text[0][:length] for length in range(len(text[0]) + 1)), unseen:
        probabilities = (
            np.exp([score_words(model, [*context, word])[-1] for word in words]) * counts[words] / counts.sum()
        )
        assert probabilities.sum() == pytest.approx(1, abs=0.01)


@given(TEXT, TEXT)
def test_a_sentences_score_is_that_of_its_words_and_its_end(text, others):
    model = NGramModel.train(RaggedArray.from_lists(text), np.arange(6), MAX_CONTEXT_LENGTH + 1, 10)
    assert model.score_sentences(RaggedArray.from_lists(others)) == pytest.approx(
        [sum(score_words(model, [*sentence, SENTENCE_BOUNDARY])) for sentence in others]
    )


def test_pruning_removes_only_long_n_grams_that_occur_once():
    text = RaggedArray.from_lists([[2, 3, 4], [5, 3, 6]] * 2 + [[7, 3, 8], [9, 3, 10]])

    def compute_score_difference(max_singletons, first, seen, other):
        model = NGramModel.train(text, np.arange(11), 3, max_singletons)
        return score_words(model, [first, 3, seen])[-1] - score_words(model, [first, 3, other])[-1]

    assert compute_score_difference(100, 7, 8, 10) > 0.5 and compute_score_difference(0, 7, 8, 10) == 0
    assert compute_score_difference(0, 2, 4, 6) > 0.5
