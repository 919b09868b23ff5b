"""Sparse counts of each line's hashed word and character n-grams."""

import numpy as np
from scipy import sparse

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.quality.measures import build_sum_matrix
from anchored_nmt.quality.words import TokenisedLines, hash_text
from anchored_nmt.text.ngrams import extract_ngrams

BUCKETS = 2**17  # Per n-gram type and language.


def hash_character_ngrams(words: TokenisedLines) -> RaggedArray:
    """Return the hashes of the character 1- to 4-grams of each word in `words.vocabulary`."""
    padded = (f"<{word.lower()[:40]}>" for word in words.vocabulary)
    return RaggedArray.from_lists([list(map(hash_text, extract_ngrams(word, (1, 2, 3, 4)))) for word in padded])


def build_ngram_matrices(words: TokenisedLines) -> list[sparse.csr_array]:
    """Return two count matrices, [lines, BUCKETS]: of word unigrams and bigrams, and of character n-grams."""
    unigrams = words.hash_words()
    bigrams = RaggedArray(
        unigrams.prepend_token(0).tokens * 1_000_003 + unigrams.append_token(1).tokens, unigrams.lengths + 1
    )
    return [
        _count_buckets(unigrams) + _count_buckets(bigrams),
        build_sum_matrix(words.rows) @ _count_buckets(hash_character_ngrams(words))[words.rows.tokens],
    ]


def _count_buckets(rows: RaggedArray) -> sparse.csr_array:
    ones = np.ones(len(rows.tokens), np.float32)
    return sparse.csr_array((ones, (rows.row_of_token, rows.tokens % BUCKETS)), (len(rows), BUCKETS))
