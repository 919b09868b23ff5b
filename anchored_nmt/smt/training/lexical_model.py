"""Word translation probabilities: alignment counts, smoothed by the dictionary and by similarly spelled words.

Matrices are [source words, target words].
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from anchored_nmt.smt.config import SmtConfig
from anchored_nmt.smt.phrase_table import normalise_rows, select_top_k
from anchored_nmt.smt.spelling import SpellingIndex
from anchored_nmt.smt.training.phrase_extraction import AlignedPairs
from anchored_nmt.smt.words import NULL_WORD, RESERVED


@dataclass(frozen=True)
class LexicalModel:
    """One direction's probabilities of single words. The column NOTHING is for dropping a word."""

    dictionary_probabilities: sparse.csr_array  # From the stem links alone.
    probabilities: sparse.csr_array
    insertion_probabilities: np.ndarray  # [words]: the probability of each target word with no source word.

    @classmethod
    def estimate(
        cls,
        link_usage: sparse.csr_array,
        null_probabilities: np.ndarray,
        insertion_probabilities: np.ndarray,
        aligned: AlignedPairs,
        held_out_mask: np.ndarray,
        words: list[str],
        config: SmtConfig,
    ) -> "LexicalModel":
        """`link_usage` has the expected count of each link, and `null_probabilities` is by source word."""
        dropped = np.flatnonzero(null_probabilities > 0.01)
        dictionary_probabilities = sparse.diags_array(1 - null_probabilities) @ normalise_rows(
            link_usage
        ) + _build_matrix(null_probabilities[dropped], dropped, NULL_WORD, len(words))
        if not len(aligned.rows[0]):
            return cls(dictionary_probabilities, dictionary_probabilities, insertion_probabilities)
        counts = sparse.diags_array(1.0 - held_out_mask) @ _count_links(aligned, len(words), config)
        smoothed_counts = counts + config.dictionary_pseudocount * dictionary_probabilities
        seen = np.flatnonzero(counts.sum(1))
        seen = seen[seen >= len(RESERVED)]
        spellings = [words[word] for word in seen]
        similarities = SpellingIndex(spellings, config).find_nearest(spellings).tocoo()
        neighbour_weights = _build_matrix(
            similarities.data**config.similarity_power * (similarities.row != similarities.col),
            seen[similarities.row],
            seen[similarities.col],
            len(words),
        )
        neighbour_probabilities = normalise_rows(neighbour_weights, 0.1) @ select_top_k(
            normalise_rows(smoothed_counts), config.max_oov_options
        )
        unaligned = _count_unaligned(aligned.swap_languages(), len(words))
        return cls(
            dictionary_probabilities,
            normalise_rows(smoothed_counts + config.similar_word_pseudocount * neighbour_probabilities),
            (insertion_probabilities + unaligned / len(aligned.rows[1].tokens)) / 2,
        )


def _count_links(aligned: AlignedPairs, vocabulary_size: int, config: SmtConfig) -> sparse.csr_array:
    """Divide each source token's count equally among its links. An unaligned token counts for NOTHING."""
    (source, target), (left, right) = aligned.rows, aligned.links
    counts = _build_matrix(1 / np.bincount(left)[left], source.tokens[left], target.tokens[right], vocabulary_size)
    return aligned.weight * (
        counts
        + _build_matrix(
            _count_unaligned(aligned, vocabulary_size) * find_droppable_words(aligned, vocabulary_size, config),
            np.arange(vocabulary_size),
            NULL_WORD,
            vocabulary_size,
        )
    )


def find_droppable_words(aligned: AlignedPairs, vocabulary_size: int, config: SmtConfig) -> np.ndarray:
    """[words]: True if frequent enough to drop. A rarer unaligned word is an aligner's or translator's omission."""
    tokens = aligned.rows[0].tokens
    return np.bincount(tokens, minlength=vocabulary_size) >= max(
        config.min_unlinked_count, config.min_droppable_frequency * len(tokens)
    )


def _count_unaligned(aligned: AlignedPairs, vocabulary_size: int) -> np.ndarray:
    """Count the unaligned tokens of each source word."""
    return np.bincount(np.delete(aligned.rows[0].tokens, aligned.links[0]), minlength=vocabulary_size)


def _build_matrix(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray | int, vocabulary_size: int
) -> sparse.csr_array:
    return sparse.csr_array(
        (values.astype(float), (rows, np.broadcast_to(columns, rows.shape))), shape=(vocabulary_size, vocabulary_size)
    )
