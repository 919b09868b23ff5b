"""N-grams of ragged arrays of token ids or code points, including the sufficient statistics of BLEU and chrF."""

from collections.abc import Sequence

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray

_HASH_BASE = 2_097_169  # Greater than every code point.


def encode_characters(lines: Sequence[str]) -> RaggedArray:
    """Return one row of Unicode code points for each line."""
    code_points = np.frombuffer("".join(lines).encode("utf-32-le"), np.uint32)
    return RaggedArray(code_points.astype(np.int64), np.fromiter(map(len, lines), np.int64))


def hash_ngrams(rows: RaggedArray, max_order: int) -> list[np.ndarray]:
    """Return, for each order, the hash of the n-gram that ends at each token. Rows are left-padded with zeros."""
    hashes = [rows.tokens]
    while len(hashes) < max_order:
        hashes.append(np.where(rows.positions > 0, np.roll(hashes[-1], 1), 0) * _HASH_BASE + rows.tokens)
    return hashes


def count_ngrams(rows: RaggedArray, max_order: int) -> np.ndarray:
    """Return the number of n-grams of each order in each row: [rows, max_order]."""
    return np.maximum(rows.lengths[:, None] - np.arange(max_order), 0)


def count_matches(hypotheses: RaggedArray, references: Sequence[RaggedArray], max_order: int) -> np.ndarray:
    """Return each hypothesis's n-gram counts, clipped to the maximum over its references: [rows, max_order]."""
    corpus, row_count = RaggedArray.concatenate([hypotheses, *references]), len(hypotheses)
    corpus_indices, row_indices = np.divmod(corpus.row_of_token, row_count)  # Corpus 0 is `hypotheses`.
    remaining_lengths = corpus.lengths[corpus.row_of_token] - corpus.positions
    vocabulary_size = corpus.tokens.max(initial=0) + 1
    matches = np.zeros((row_count, max_order))
    # An n-gram's id is derived from its prefix's id and its last token. The empty prefix's id is its row index.
    starts, ngram_ids, row_of_ngram = np.arange(len(row_indices)), row_indices, np.arange(row_count)
    for offset in range(max_order):
        keys, ngram_ids = np.unique(ngram_ids * vocabulary_size + corpus.tokens[starts + offset], return_inverse=True)
        row_of_ngram, shape = row_of_ngram[keys // vocabulary_size], (1 + len(references), len(keys))
        counts = np.bincount(corpus_indices[starts] * len(keys) + ngram_ids, minlength=shape[0] * shape[1])
        counts = counts.reshape(shape)
        clipped_counts = np.minimum(counts[0], counts[1:].max(0))
        matches[:, offset] = np.bincount(row_of_ngram, clipped_counts, row_count)
        # Only a matched n-gram can be the prefix of a longer match.
        is_extensible = (clipped_counts[ngram_ids] > 0) & (remaining_lengths[starts] > offset + 1)
        starts, ngram_ids = starts[is_extensible], ngram_ids[is_extensible]
    return matches
