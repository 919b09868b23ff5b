"""Detecting a second language in a corpus by clustering its sentences, with no model but the user's dictionary."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import regex
from scipy import sparse

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.lexicon.lexicon import Pair
from anchored_nmt.text.words import UNSPACED, fold_diacritics

_TOKEN = regex.compile(rf"(?=\p{{L}}){UNSPACED}|[[\p{{L}}\p{{M}}\p{{Co}}]--{UNSPACED}]+", regex.V1)
_VOCABULARY_SIZE = 2_000  # The most frequent words, which are the clustering features.
_COMMON_WORDS = 100
_EM_ITERATIONS = 8
_MAX_OVERLAP = 0.25  # Of two languages' frequent-word distributions. Two topics in one language overlap more.
_MIN_CLUSTER_WORDS = 400  # A smaller cluster is ignored.
_MIN_COVERAGE_RATIO = 2  # Of the dictionary's coverage of the expected language to that of the foreign one.
_MIN_LOG_ODDS = 5  # In nats. Above this, a sentence is classified as foreign.


def extract_tokens(text: str) -> list[str]:
    """Return words without case or accents, which vary between writers. Unspaced scripts give single letters."""
    return _TOKEN.findall(fold_diacritics(text))


def extract_dictionary_tokens(entries: Sequence[Pair]) -> list[set[str]]:
    """Return a token set per language. Entries that translate as themselves identify neither, and are skipped."""
    entries = [entry for entry in entries if entry[0] != entry[1]]
    return [set(extract_tokens(" ".join({entry[language_index] for entry in entries}))) for language_index in (0, 1)]


@dataclass(frozen=True)
class LanguageClassifier:
    """A naive Bayes classifier for a foreign language detected in a corpus."""

    log_odds: dict[str, float]  # Per frequent word, of the foreign language against the expected one.

    def is_foreign(self, sentence: str) -> bool:
        return sum(self.log_odds.get(token, 0) for token in extract_tokens(sentence)) > _MIN_LOG_ODDS


def detect_foreign_language(
    sentences: Sequence[str], dictionary_tokens: Collection[str], trusted: Sequence[str] = ()
) -> LanguageClassifier | None:
    """Fit a mixture of two unigram models by hard EM. The clusters are two languages if few frequent words overlap.

    The expected language is the cluster with higher coverage by `dictionary_tokens`. The `trusted` sentences are fixed
    in that cluster, which allows all of `sentences` to be classified as foreign.
    """
    rows = list(map(extract_tokens, chain(trusted, sentences)))
    words = [word for word, _ in Counter(chain.from_iterable(rows)).most_common(_VOCABULARY_SIZE)]
    word_ids = {word: index for index, word in enumerate(words)}
    sequences = RaggedArray.from_lists([[word_ids[word] for word in row if word in word_ids] for row in rows])
    word_counts = sparse.csr_array(
        (np.ones(len(sequences.tokens)), (sequences.row_of_token, sequences.tokens)), (len(rows), len(words))
    )
    lengths = np.array(list(map(len, rows)))
    if lengths[len(trusted) :].sum() < _MIN_CLUSTER_WORDS:
        return None
    hits = np.array([sum(map(dictionary_tokens.__contains__, row)) for row in rows])
    coverage, is_candidate = hits / np.maximum(lengths, 1), np.arange(len(rows)) >= len(trusted)
    for quantile in 0.1, 0.5, 1:  # The lowest-coverage fraction of the sentences initialises the foreign cluster.
        in_foreign = is_candidate & (coverage <= np.quantile(coverage[is_candidate], quantile))
        for _ in range(_EM_ITERATIONS):
            counts = np.array([~in_foreign @ word_counts, in_foreign @ word_counts])  # [clusters, words]
            probabilities = counts / np.maximum(counts.sum(1, keepdims=True), 1)
            log_odds = np.diff(np.log(probabilities + 0.05 * probabilities.mean(0) + 0.1 / _VOCABULARY_SIZE), axis=0)[0]
            in_foreign = is_candidate & (word_counts @ log_odds > 0)
        sizes = np.array([~in_foreign @ lengths, in_foreign @ lengths])
        if sizes.min() >= _MIN_CLUSTER_WORDS and _compute_overlap(probabilities) < _MAX_OVERLAP:
            main_coverage, foreign_coverage = np.array([~in_foreign @ hits, in_foreign @ hits]) / sizes
            if main_coverage > _MIN_COVERAGE_RATIO * foreign_coverage:
                return LanguageClassifier(dict(zip(words, log_odds.tolist(), strict=True)))
    return None


def _compute_overlap(probabilities: np.ndarray) -> float:
    """Return the fraction of one cluster's frequent-word mass that the other has too, maximised over the two."""
    top_ids = np.argsort(-probabilities, kind="stable")[:, :_COMMON_WORDS]
    return max(
        probabilities.min(0)[top].sum() / cluster[top].sum()
        for cluster, top in zip(probabilities, top_ids, strict=True)
    )
