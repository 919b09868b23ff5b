"""Translation tables: for each stem, the probability that a translation contains each stem of the other language.

A row sums to less than 1. The remainder is the probability of a translation that is not in the table.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from anchored_nmt.alignment.eflomal import align_words
from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.arrays.sparse import scale_rows
from anchored_nmt.pairs.bitext import Beads, Bitext
from anchored_nmt.pairs.spelling import SpellingConfig, match_identical_stems, match_similar_stems

Tables = tuple[sparse.csr_array, sparse.csr_array]  # [first stems, second stems], and the other way.


@dataclass(frozen=True, kw_only=True)
class TableConfig:
    dictionary_mass: float = 0.8  # The probability that a dictionary stem has one of its dictionary translations.
    link_precision: float = 0.95  # The probability that a word-alignment link is correct.
    max_frequency_ratio: float = (
        3.0  # A translation's probability is scaled down if its source is over this much more frequent.
    )
    prior_count: float = 2.0  # The dictionary counts as this many aligned occurrences of a stem.
    backoff_weight: float = 0.5  # The maximum weight of similarly spelled stems' rows in a rare stem's row.
    cognates: SpellingConfig = field(default=SpellingConfig(sizes=(2, 3), min_cosine=0.3, neighbours=5))
    relatives: SpellingConfig = field(default=SpellingConfig(sizes=(3, 4, 5), min_cosine=0.25, neighbours=10))
    seed: int = 1


@dataclass(frozen=True)
class AlignedBeads:
    rows: tuple[RaggedArray, RaggedArray]  # A row for each bead.
    links: np.ndarray  # [2, links]: indices into the tokens of `rows`.


class TableLearner:
    def __init__(self, bitext: Bitext, config: TableConfig) -> None:
        self._texts, self._config = bitext.texts, config
        first, second = (text.stems for text in bitext.texts)
        exact = bitext.links.maximum(match_identical_stems(first, second))
        self._entries = np.stack((exact >= 1).nonzero())  # [2, entries]
        links = exact.maximum(match_similar_stems(first, second, config.cognates))
        self._priors = self._build_prior(links.tocoo(), 0), self._build_prior(links.T.tocoo(), 1)
        self._relatives = [
            _remove_diagonal(match_similar_stems(stems, stems, config.relatives)) for stems in (first, second)
        ]

    def align(self, beads: Beads) -> AlignedBeads:
        """Word-align `beads`. Applicable dictionary entries are appended as one-word pairs, to guide the aligner."""
        first, second = (
            text.get_rows(beads.get_spans(language_index)) for language_index, text in enumerate(self._texts)
        )
        lefts, rights = self._entries
        usable = np.isin(lefts, first.tokens) & np.isin(rights, second.tokens)
        ones = np.ones(usable.sum(), np.int64)
        sources = RaggedArray.concatenate([first, RaggedArray(lefts[usable], ones)])
        targets = RaggedArray.concatenate([second, RaggedArray(rights[usable], ones)])
        links = align_words(sources, targets, self._config.seed)
        return AlignedBeads((first, second), links[:, links[0] < len(first.tokens)])

    def build_tables(self, aligned: AlignedBeads, mask: np.ndarray) -> Tables:
        """Build the tables from the dictionary, cognates, and the links of the beads where `mask` is true."""
        return self._build_table(aligned, mask, 0), self._build_table(aligned, mask, 1)

    def _build_prior(self, links: sparse.coo_array, language_index: int) -> sparse.csr_array:
        """A rare word cannot be the usual translation of a common one, whatever the dictionary lists."""
        source, target = (
            self._texts[language_index].probabilities[links.row],
            self._texts[1 - language_index].probabilities[links.col],
        )
        weights = links.data * np.minimum(1, self._config.max_frequency_ratio * target / source)
        table = sparse.csr_array((weights, (links.row, links.col)), links.shape)
        return scale_rows(table, self._config.dictionary_mass / np.maximum(1, table.sum(1)))

    def _build_table(self, aligned: AlignedBeads, mask: np.ndarray, language_index: int) -> sparse.csr_array:
        """Relative frequencies of links, smoothed toward the prior, and then toward the rows of related stems."""
        config, prior = self._config, self._priors[language_index]
        source, target = aligned.rows[language_index], aligned.rows[1 - language_index]
        links = aligned.links[:, mask[source.row_of_token[aligned.links[language_index]]]]
        # A token's links sum to one count.
        weights = config.link_precision / np.bincount(links[language_index])[links[language_index]]
        counts = sparse.csr_array(
            (weights, (source.tokens[links[language_index]], target.tokens[links[1 - language_index]])), prior.shape
        )
        totals = np.bincount(source[mask].tokens, minlength=prior.shape[0]) + config.prior_count
        table = scale_rows(counts + config.prior_count * prior, 1 / totals)
        backoff = self._relatives[language_index] @ table
        backoff_mass = config.backoff_weight * (1 - table.sum(1)) * config.prior_count / totals
        return table + scale_rows(backoff, backoff_mass / np.maximum(1, backoff.sum(1)))


def _remove_diagonal(matrix: sparse.csr_array) -> sparse.csr_array:
    return matrix - sparse.diags_array(matrix.diagonal())
