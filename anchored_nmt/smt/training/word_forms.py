"""Expanding stem links into links between inflected forms whose affixes correspond, such as two plurals."""

from collections.abc import Iterable

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray, expand_spans
from anchored_nmt.arrays.word_table import WordTable
from anchored_nmt.lexicon.lexicon import Pair
from anchored_nmt.smt.config import SmtConfig
from anchored_nmt.smt.training.corpus import LanguageCorpus
from anchored_nmt.smt.training.stem_links import Links


def estimate_word_links(
    corpora: tuple[LanguageCorpus, LanguageCorpus],
    link_usage: Links,
    in_vocabulary: list[np.ndarray],
    pairs: Iterable[Pair],
    config: SmtConfig,
) -> Links:
    """Distribute each link's count over the forms of its two stems that are `in_vocabulary`.

    A stem that is mostly plural in one language is so in the other. Each round uses that to re-estimate which affixes
    correspond, and redistributes the counts. Arrays here are [pairs of forms].
    """
    link, words = _pair_forms(list(map(_group_forms, corpora, in_vocabulary)), link_usage, config)
    independent = (
        link_usage.weights[link]
        * _compute_form_probabilities(corpora[0])[words[0]]
        * _compute_form_probabilities(corpora[1])[words[1]]
    )
    bonus = np.where(_is_in_dictionary(words, corpora, pairs), config.dictionary_bonus, 1)
    affixes = (
        _get_affix_ids(corpora[0], config)[words[0]] * config.max_affixes + _get_affix_ids(corpora[1], config)[words[1]]
    )
    margins = [np.unique(link << 32 | word_ids, return_inverse=True)[1] for word_ids in words]
    link_weights = (link_usage.weights**-0.5)[link]  # A link's influence is the root of its count.
    counts = independent
    for _ in range(config.form_iterations):
        affinity = (
            _compute_observed_ratio(affixes, counts * link_weights, independent * link_weights) ** config.affinity_power
        )
        counts = _fit_margins(independent * bonus * affinity, independent, margins)
    return Links(words, counts)


def _group_forms(corpus: LanguageCorpus, in_vocabulary: np.ndarray) -> RaggedArray:
    """A row of words for each stem, commonest first."""
    words, stems = np.flatnonzero(in_vocabulary), corpus.stem_ids[in_vocabulary]
    return RaggedArray(words[np.argsort(stems, kind="stable")], np.bincount(stems, minlength=len(corpus.stems)))


def _pair_forms(forms: list[RaggedArray], link_usage: Links, config: SmtConfig) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's link, and its two words. Rare forms are not paired with rare ones: there may be thousands of each."""
    source_forms = forms[0][link_usage.ends[0]]
    stems = link_usage.ends[1, source_forms.row_of_token]
    counts = np.minimum(
        forms[1].lengths[stems], np.where(source_forms.positions < config.head_form_count, 2**31, config.max_forms)
    )
    target_forms = forms[1].tokens[expand_spans(forms[1].starts[stems], counts)]
    return source_forms.row_of_token.repeat(counts), np.array([source_forms.tokens.repeat(counts), target_forms])


def _compute_form_probabilities(corpus: LanguageCorpus) -> np.ndarray:
    return corpus.counts / corpus.stem_counts[corpus.stem_ids]


def _is_in_dictionary(
    words: np.ndarray, corpora: tuple[LanguageCorpus, LanguageCorpus], pairs: Iterable[Pair]
) -> np.ndarray:
    first, second = (corpus.entry_words for corpus in corpora)
    entry_keys = [a << 32 | b for left, right in pairs for a in first.get(left, ()) for b in second.get(right, ())]
    return np.isin(words[0] << 32 | words[1], entry_keys)


def _get_affix_ids(corpus: LanguageCorpus, config: SmtConfig) -> np.ndarray:
    """Return each word's affix id, by frequency rank. Ranks beyond `config.affixes` share the last id."""
    affix_ids = np.array(WordTable().encode_words(corpus.affixes))
    ranks = np.argsort(np.argsort(-np.bincount(affix_ids, np.sqrt(corpus.counts)), kind="stable"))
    return np.minimum(ranks[affix_ids], config.max_affixes - 1)


def _compute_observed_ratio(groups: np.ndarray, observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return the smoothed ratio of `observed` to `expected` for each item's group."""
    smoothing = (expected.sum() + 1) / 5_000
    return ((np.bincount(groups, observed) + smoothing) / (np.bincount(groups, expected) + smoothing))[groups]


def _fit_margins(counts: np.ndarray, reference_counts: np.ndarray, margins: list[np.ndarray]) -> np.ndarray:
    """Iterative proportional fitting: under each link, each form keeps its total in `reference_counts`."""
    for groups, total in 3 * [(groups, np.bincount(groups, reference_counts)) for groups in margins]:
        counts = counts * (total / np.bincount(groups, counts))[groups]
    return counts
