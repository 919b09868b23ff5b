"""Bilingual lexicon induction from context, spelling and frequency.

The best feature weights differ between language pairs, so they are fitted to the dictionary's existing entries.
Matrices here are [compared stems of the first language, compared stems of the second].
"""

import unicodedata
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax

from anchored_nmt.arrays.word_table import WordTable
from anchored_nmt.smt.config import SmtConfig
from anchored_nmt.smt.training.contexts import compute_context_similarities, count_neighbours
from anchored_nmt.smt.training.corpus import LanguageCorpus
from anchored_nmt.smt.training.stem_links import Links, Rates
from anchored_nmt.text.ngrams import extract_ngrams
from anchored_nmt.text.words import is_word


@dataclass(frozen=True)
class InductionResult:
    links: Links  # The dictionary's, weighted by how well they fit the texts, and the added ones.
    induced_links: Links  # Weighted by confidence.


def induce_lexicon(
    corpora: tuple[LanguageCorpus, LanguageCorpus], dictionary_links: Links, rates: Rates, config: SmtConfig
) -> InductionResult:
    scorer, result = (
        _LinkScorer(corpora, dictionary_links, rates, config),
        InductionResult(dictionary_links, Links.from_weights({})),
    )
    for _ in range(config.completion_iterations if scorer.can_be_fitted else 0):
        confidence = scorer.compute_confidence(result.links)
        weighted = scorer.reweight_links(confidence)
        induced_links = scorer.induce_links(confidence, weighted)
        result = InductionResult(
            weighted.merge_links(Links(induced_links.ends, induced_links.weights / 2)), induced_links
        )
    return result


class _LinkScorer:
    def __init__(
        self, corpora: tuple[LanguageCorpus, LanguageCorpus], dictionary_links: Links, rates: Rates, config: SmtConfig
    ) -> None:
        self._dictionary_links, self._rates, self._config = dictionary_links, rates, config
        sizes = [
            min(config.max_compared_stems, int((corpus.stem_counts >= config.min_compared_count).sum()))
            for corpus in corpora
        ]
        compared = list(zip(corpora, sizes, strict=True))
        self._is_scored = (dictionary_links.ends[0] < sizes[0]) & (
            dictionary_links.ends[1] < sizes[1]
        )  # [dictionary links]
        self._in_dictionary = np.zeros(sizes, bool)
        self._in_dictionary[*dictionary_links.ends[:, self._is_scored]] = dictionary_links.weights[self._is_scored] == 1
        self.can_be_fitted = (
            min(self._in_dictionary.any(0).sum(), self._in_dictionary.any(1).sum()) >= config.min_examples
        )
        self._is_candidate = (
            np.logical_and.outer(*(_find_eligible_stems(corpus)[:size] for corpus, size in compared))
            & ~self._in_dictionary
        )
        self._neighbours = [count_neighbours(corpus, size, config) for corpus, size in compared]
        log_rates = (np.log(rate[:size], dtype=np.float32) for rate, size in zip(rates, sizes, strict=True))
        self._log_rate_difference = np.abs(np.subtract.outer(*log_rates))
        self._support = np.minimum.outer(
            *(np.log(corpus.stem_counts[:size], dtype=np.float32) / 5 for corpus, size in compared)
        )
        # A loanword does not translate a far more frequent word.
        self._spelling_similarity = _compute_spelling_similarity(
            [corpus.stems[:size] for corpus, size in compared]
        ) * np.exp(-((self._log_rate_difference / 2) ** 2))

    def compute_confidence(self, links: Links) -> np.ndarray:
        """Return the geometric mean of both directions' translation probabilities, with `links` as contexts."""
        link_usage = links.balance_weights(self._rates, self._config)
        contexts = compute_context_similarities(self._neighbours, link_usage, self._rates, self._config)
        features = [*contexts, sum(contexts) * self._support, self._spelling_similarity, self._log_rate_difference]
        weights = _fit_weights(
            features,
            sum(contexts) + self._spelling_similarity - self._log_rate_difference / 20,
            self._in_dictionary,
            self._config.negative_count,
        )
        scores = sum(weight * feature for weight, feature in zip(weights, features, strict=True))
        return np.sqrt(softmax(scores, 1) * softmax(scores, 0))

    def reweight_links(self, confidence: np.ndarray) -> Links:
        """Return the dictionary's links, weighted by `confidence`."""
        ends, fit = self._dictionary_links.ends, np.full(len(self._is_scored), self._config.unscored_link_weight)
        fit[self._is_scored] = np.sqrt(self._config.min_confidence + confidence[*ends[:, self._is_scored]])
        return Links(ends, self._dictionary_links.weights * fit)

    def induce_links(self, confidence: np.ndarray, links: Links) -> Links:
        """Return the confident pairs in which `links` cover less than half of either stem's occurrences."""
        explained = links.balance_weights(self._rates, self._config).compute_coverage(self._rates)
        lacking = (fractions[:size] < 0.5 for fractions, size in zip(explained, confidence.shape, strict=True))
        mask = (confidence > self._config.confidence_threshold) & self._is_candidate & np.logical_or.outer(*lacking)
        return Links(np.array(np.nonzero(mask)), confidence[mask].astype(float))


def _find_eligible_stems(corpus: LanguageCorpus) -> np.ndarray:
    """Return a mask of the stems that are words, and are not names, corrected or held out."""
    mask = np.zeros(len(corpus.stems), bool)
    mask[corpus.stem_ids[~corpus.is_literal]] = True
    mask[corpus.held_out_stems] = False
    return mask & [is_word(stem.strip("-").partition(" ")[0]) for stem in corpus.stems]


def _compute_spelling_similarity(stems: list[list[str]]) -> np.ndarray:
    """Return the squared cosine between stems' sets of character bigrams and trigrams, ignoring accents."""

    def extract_character_ngrams(stem: str) -> list[str]:
        letters = (letter for letter in unicodedata.normalize("NFD", stem) if letter.isalnum() or letter == "'")
        return list(dict.fromkeys(extract_ngrams(f"<{''.join(letters)}>", (2, 3))))

    table = WordTable()
    ngram_rows = [
        table.encode_sentences(list(map(extract_character_ngrams, language_stems))) for language_stems in stems
    ]
    first, second = (
        sparse.csr_array(
            ((rows.lengths**-0.5)[rows.row_of_token], (rows.row_of_token, rows.tokens)), (len(rows), len(table))
        )
        for rows in ngram_rows
    )
    return (first @ second.T).astype(np.float32).toarray() ** 2


def _fit_weights(
    features: list[np.ndarray], initial_scores: np.ndarray, in_dictionary: np.ndarray, negative_count: int
) -> np.ndarray:
    """Fit the weights of `features` so that dictionary translations outscore negative examples.

    The negatives are the top candidates by `initial_scores`, and a random sample that represents all the others.
    """
    rows, size = np.flatnonzero(in_dictionary.any(1))[:, None], in_dictionary.shape[1]
    count = min(negative_count, size - 1)
    random_negatives = np.random.default_rng(0).integers(size, size=(len(rows), negative_count))
    columns = np.c_[
        np.argpartition(-(initial_scores + 10 * in_dictionary)[rows[:, 0]], count)[:, :count], random_negatives
    ]
    inputs, is_correct = (
        np.stack([feature[rows, columns] for feature in features], 2).astype(float),
        in_dictionary[rows, columns],
    )
    offsets = np.c_[
        np.zeros((len(rows), count)), np.where(is_correct[:, count:], -np.inf, np.log(size / negative_count))
    ]

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = softmax(inputs @ weights + offsets, 1)
        correct_probability = (probabilities * is_correct).sum(1, keepdims=True)
        likelihood = correct_probability + 1 / size  # A floor, for senses that the corpora do not use.
        gradient = np.einsum("rc,rck->k", probabilities * (correct_probability - is_correct) / likelihood, inputs)
        return weights @ weights / 100 - np.log(likelihood).sum(), weights / 50 + gradient

    return minimize(compute_loss, np.zeros(len(features)), jac=True, method="L-BFGS-B").x.astype(np.float32)
