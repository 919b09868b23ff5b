"""Distributional similarity between the stems of two languages, from their co-occurrence counts."""

import numpy as np
from scipy import sparse
from scipy.special import entr

from anchored_nmt.smt.config import SmtConfig
from anchored_nmt.smt.training.corpus import LanguageCorpus
from anchored_nmt.smt.training.stem_links import Links, Rates
from anchored_nmt.vectors.scaling import normalize_rows

_COMMON_RANKS, _MIN_NUMBER_COUNT, _MIN_MARGIN = 40, 150, 0.15


def count_neighbours(corpus: LanguageCorpus, stem_count: int, config: SmtConfig) -> list[sparse.csr_array]:
    """Count the left, right and in-window neighbours of the `stem_count` most frequent stems.

    Each matrix is [stem_count, stems + 1]. The last column is the sentence boundary.
    """
    right = _count_successors(corpus, range(1, 2))
    window = right + _count_successors(corpus, range(2, config.window_size + 1))
    return [right.T.tocsr()[:stem_count], right[:stem_count], (window + window.T).tocsr()[:stem_count]]


def compute_neighbour_entropy(corpus: LanguageCorpus, stem_count: int, config: SmtConfig) -> np.ndarray:
    """[stems]: the higher of the left and right neighbour entropies, divided by the unigram entropy."""
    entropies = np.zeros(len(corpus.stems))
    for counts in count_neighbours(corpus, stem_count, config)[:2]:
        counts.data = entr(counts.data / np.repeat(corpus.stem_counts[:stem_count], np.diff(counts.indptr)))
        entropies[:stem_count] = np.maximum(entropies[:stem_count], counts.sum(1))
    return entropies / max(entr(corpus.stem_counts / corpus.stem_counts.sum()).sum(), 1)


def compute_context_similarities(
    neighbours: list[list[sparse.csr_array]], link_usage: Links, rates: Rates, config: SmtConfig
) -> list[np.ndarray]:
    """Return CSLS over PMI vectors, for same-side, opposite-side and in-window neighbours.

    The vectors' dimensions are the most used links.
    """
    context_links, fractions = _select_context_links(link_usage, rates, config)
    profiles = []
    for counts, ends, fraction in zip(neighbours, link_usage.ends, fractions, strict=True):
        columns, weights = (
            np.r_[ends[context_links], counts[0].shape[1] - 1],
            np.r_[fraction[context_links], 1].astype(np.float32),
        )
        profiles.append([_compute_pmi(matrix[:, columns].toarray() * weights) for matrix in counts])
    (left, right, near), (other_left, other_right, other_near) = profiles
    left_and_right = np.c_[left, right] / 2
    products = (
        left_and_right @ np.c_[other_left, other_right].T,
        left_and_right @ np.c_[other_right, other_left].T,
        near @ other_near.T,
    )
    return [_compute_half_csls(cosines, config.csls_neighbours) for cosines in products]


def compute_order_agreement(
    corpora: tuple[LanguageCorpus, LanguageCorpus], link_usage: Links, rates: Rates, config: SmtConfig
) -> float:
    """Return from 1, if nearby words have the same order as their translations, to -1, if the order is reversed."""
    ends = link_usage.ends[:, _select_context_links(link_usage, rates, config)[0]]
    asymmetries = []
    for corpus, stems in zip(corpora, ends, strict=True):
        before = _count_successors(corpus, range(1, config.window_size))[stems][:, stems].toarray()
        asymmetries.append((before - before.T) / np.sqrt(before + before.T + 1))
    strength = np.abs(asymmetries[0] * asymmetries[1]).sum()
    return float((asymmetries[0] * asymmetries[1]).sum() / strength) if strength else 1.0


def _select_context_links(link_usage: Links, rates: Rates, config: SmtConfig) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the indices of the best context links, and the fraction of each of its stems that each link covers."""
    fractions = [link_usage.weights / rate[end] for rate, end in zip(rates, link_usage.ends, strict=True)]
    return np.argsort(-link_usage.weights * np.minimum(*fractions), kind="stable")[: config.context_count], fractions


def _count_successors(corpus: LanguageCorpus, distances: range) -> sparse.csr_array:
    """[stems + 1, stems + 1]: counts of ordered stem pairs at `distances`. The last id is the sentence boundary."""
    boundary_id, rows = len(corpus.stems), corpus.rows
    stems = np.r_[np.insert(corpus.stem_ids[rows.tokens], rows.starts, boundary_id), boundary_id]
    sentence, counts = (
        np.cumsum(stems == boundary_id),
        sparse.csr_array((boundary_id + 1, boundary_id + 1), dtype=np.float32),
    )
    for distance in distances:
        mask = (sentence[:-distance] == sentence[distance:]) | (distance == 1)
        pairs = stems[:-distance][mask], stems[distance:][mask]
        counts += sparse.csr_array((np.ones(mask.sum(), np.float32), pairs), shape=counts.shape)
    return counts


def _compute_pmi(counts: np.ndarray) -> np.ndarray:
    expected = np.outer(counts.sum(1), counts.sum(0)) / max(counts.sum(), 1)
    return normalize_rows(np.log((counts + 1) / (expected + 1)))


def _compute_half_csls(cosines: np.ndarray, neighbour_count: int) -> np.ndarray:
    rows, columns = (
        np.partition(matrix, -neighbour_count)[:, -neighbour_count:].mean(1) for matrix in (cosines, cosines.T.copy())
    )
    return cosines - rows[:, None] / 2 - columns / 2


def has_numbers_before_nouns(corpus: LanguageCorpus) -> bool:
    """Return True unless content words precede numbers more often than they follow them, by `_MIN_MARGIN`."""
    tokens = corpus.rows.tokens
    is_number = np.array([word.isdecimal() and len(word) < 4 for word in corpus.words])
    is_content = np.array([word.isalpha() for word in corpus.words]) & (np.arange(len(corpus.words)) >= _COMMON_RANKS)
    positions = np.flatnonzero(is_number[tokens[1:-1]]) + 1
    before, after = (is_content[tokens[positions + step]].sum() for step in (-1, 1))
    return bool(len(positions) < _MIN_NUMBER_COUNT or before - after < _MIN_MARGIN * len(positions))
