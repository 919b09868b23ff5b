"""Word clustering by the exchange algorithm (Kneser and Ney 1993), for the class-based language model."""

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.arrays.word_table import WordTable
from anchored_nmt.compilation import compile_kernel
from anchored_nmt.smt.config import SmtConfig
from anchored_nmt.smt.words import RESERVED, SENTENCE_BOUNDARY


def cluster_words(text: RaggedArray, words: list[str], config: SmtConfig) -> np.ndarray:
    """[words]: class ids. Rare words with the same suffix and case are clustered as one item."""
    counts = np.bincount(text.tokens, minlength=len(words))
    shapes = (
        word if count >= config.min_clustered_count else f"\n{word[:1].isupper()}{word[-3:]}"
        for word, count in zip(words, counts.tolist(), strict=True)
    )
    table = WordTable()
    table.encode_words(RESERVED)
    items = np.array(table.encode_words(shapes))
    items[: len(RESERVED)] = np.arange(len(RESERVED))
    pairs = items[text.prepend_token(SENTENCE_BOUNDARY).tokens], items[text.append_token(SENTENCE_BOUNDARY).tokens]
    bigrams = sparse.csr_array((np.ones(len(pairs[0]), np.int64), pairs), shape=(len(table), len(table)))
    bigrams.setdiag(0)  # A word beside itself would move both ends of the pair.
    order = len(RESERVED) + np.argsort(-bigrams.sum(1)[len(RESERVED) :], kind="stable")
    classes = np.arange(len(table))
    classes[order] = len(RESERVED) + np.arange(len(order)) % config.class_count
    class_count = len(RESERVED) + config.class_count
    class_bigrams = np.bincount(
        classes[bigrams.tocoo().row] * class_count + classes[bigrams.indices], bigrams.data, class_count**2
    )
    right, left = [
        (matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data)
        for matrix in (bigrams, bigrams.T.tocsr())
    ]
    totals = np.arange(len(pairs[0]) + 1)
    _exchange_classes(
        classes,
        np.tile(order, config.class_iterations),
        class_bigrams.reshape(class_count, class_count).astype(np.int64),
        right,
        left,
        xlogy(totals, totals),
    )
    return classes[items]


@compile_kernel(nogil=True)
def _exchange_classes(
    classes: np.ndarray, order: np.ndarray, class_bigrams: np.ndarray, right: tuple, left: tuple, n_log_n: np.ndarray
) -> None:
    """Move each item of `order` to the class that maximises the likelihood of `class_bigrams`."""
    row_totals, column_totals = class_bigrams.sum(1), class_bigrams.sum(0)
    for item in order:
        after, before = (
            _count_by_class(item, right, classes, len(class_bigrams)),
            _count_by_class(item, left, classes, len(class_bigrams)),
        )
        for sign in -1, 1:
            if sign > 0:
                gains = _compute_gains(class_bigrams.T, after, row_totals, n_log_n) + _compute_gains(
                    class_bigrams, before, column_totals, n_log_n
                )
                classes[item] = len(RESERVED) + gains[len(RESERVED) :].argmax()
            class_bigrams[classes[item]] += sign * after
            class_bigrams[:, classes[item]] += sign * before
            row_totals[classes[item]] += sign * after.sum()
            column_totals[classes[item]] += sign * before.sum()


@compile_kernel()
def _count_by_class(item: int, neighbours: tuple, classes: np.ndarray, class_count: int) -> np.ndarray:
    starts, items, counts = neighbours
    totals = np.zeros(class_count, np.int64)
    for index in range(starts[item], starts[item + 1]):
        totals[classes[items[index]]] += counts[index]
    return totals


@compile_kernel()
def _compute_gains(class_bigrams: np.ndarray, added: np.ndarray, totals: np.ndarray, n_log_n: np.ndarray) -> np.ndarray:
    """Return, for each column of `class_bigrams`, the gain in log-likelihood from adding the counts in `added`."""
    gains = n_log_n[totals] - n_log_n[totals + added.sum()]
    for other in np.flatnonzero(added):
        for column, count in enumerate(class_bigrams[other]):
            gains[column] += n_log_n[count + added[other]] - n_log_n[count]
    return gains
