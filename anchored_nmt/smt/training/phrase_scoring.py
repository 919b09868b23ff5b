"""Estimating a phrase table. Phrase counts are smoothed by the lexical model."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from anchored_nmt.arrays.ragged import RaggedArray, expand_spans
from anchored_nmt.smt.config import SmtConfig
from anchored_nmt.smt.phrase_table import PhraseTable, hash_spans, select_top_k
from anchored_nmt.smt.search import MAX_PHRASE_LENGTH
from anchored_nmt.smt.training.lexical_model import LexicalModel, find_droppable_words
from anchored_nmt.smt.training.phrase_extraction import AlignedPairs
from anchored_nmt.smt.weights import OPTION_FEATURE_COUNT, FeatureWeights, build_feature_matrix
from anchored_nmt.smt.words import COPY_CLASSES, NULL_WORD, RESERVED

PhrasePair = tuple[tuple[int, ...], tuple[int, ...]]  # A source, and its translation.
_MIN_PROBABILITY = 1e-4  # Keeps log-probability features finite.


class _Entries(NamedTuple):
    """Part of a table."""

    keys: np.ndarray
    targets: RaggedArray
    probabilities: np.ndarray
    features: np.ndarray


def estimate_table(
    models: Sequence[LexicalModel],
    aligned: AlignedPairs,
    held_out_mask: np.ndarray,
    dictionary_phrases: list[PhrasePair],
    weights: FeatureWeights,
    config: SmtConfig,
) -> tuple[PhraseTable, np.ndarray]:
    """Return the phrase table and its feature values. `models` are for this direction and its reverse.

    No phrase is extracted that has a source word in `held_out_mask`.
    """
    parts = (
        _build_insertion_entries(models[0], config),
        _build_copy_entries(),
        _build_aligned_entries(models[0], models[1], aligned, held_out_mask, config),
        _build_dictionary_entries(dictionary_phrases, config),
    )
    keys, probabilities, feature_values = map(
        np.concatenate, zip(*((part.keys, part.probabilities, part.features) for part in parts), strict=True)
    )
    order = np.lexsort((-probabilities, keys))
    targets, scores = (
        RaggedArray.concatenate([part.targets for part in parts])[order],
        feature_values[order] @ weights.vector[:OPTION_FEATURE_COUNT],
    )
    table = PhraseTable(
        keys[order],
        probabilities[order].astype(np.float32),
        scores,
        targets.lengths.astype(np.uint8),
        targets.tokens.astype(np.int32),
    )
    return table, feature_values[order]


def _build_insertion_entries(model: LexicalModel, config: SmtConfig) -> _Entries:
    probabilities = np.r_[np.zeros(len(RESERVED)), model.insertion_probabilities[len(RESERVED) :]]
    words = np.argsort(-probabilities, kind="stable")[: min(config.max_fillers, np.count_nonzero(probabilities))]
    feature_values = build_feature_matrix(len(words), {"inserted": 1, "insertion": np.log(probabilities[words])})
    return _Entries(
        np.full(len(words), NULL_WORD, np.uint64),
        RaggedArray(words, np.ones_like(words)),
        probabilities[words],
        feature_values,
    )


def _build_copy_entries() -> _Entries:
    words = np.arange(COPY_CLASSES.start, len(RESERVED))
    return _Entries(
        words.astype(np.uint64),
        RaggedArray(words, np.ones_like(words)),
        np.ones(len(words)),
        build_feature_matrix(len(words), {}),
    )


def _build_dictionary_entries(entries: list[PhrasePair], config: SmtConfig) -> _Entries:
    """A headword's senses divide its probability equally. Word-to-word entries are left to the lexical model."""
    senses = Counter(source for source, _ in entries)
    entries = [
        (source, target)
        for source, target in entries
        if len(source) + len(target) > 2 and len(source) <= MAX_PHRASE_LENGTH
    ]
    sources, targets = (
        RaggedArray.from_lists([entry[language_index] for entry in entries]) for language_index in (0, 1)
    )
    probabilities = config.phrase_probability / np.array([senses[source] for source, _ in entries])
    forward, backward = np.log(probabilities), np.log(config.phrase_probability)
    feature_values = build_feature_matrix(
        len(probabilities),
        {
            "direct": forward,
            "lexical": forward,
            "inverse": backward,
            "lexical_inverse": backward,
            "listed": 1,
            "joined": sources.lengths - 1,
        },
    )
    return _Entries(
        hash_spans(sources.tokens)[sources.lengths - 1, sources.starts], targets, probabilities, feature_values
    )


def _build_aligned_entries(
    model: LexicalModel, reverse: LexicalModel, aligned: AlignedPairs, held_out_mask: np.ndarray, config: SmtConfig
) -> _Entries:
    """Return the best options for every word and extracted phrase. Matrices are [source phrases, target phrases]."""
    vocabulary_size, phrases = len(held_out_mask), _AlignedPhrases(model, reverse, aligned, held_out_mask, config)
    word_probabilities, inverse_probabilities, dictionary_probabilities = (
        _pad_matrix(matrix, phrases.counts.shape)
        for matrix in (model.probabilities, reverse.probabilities.T, model.dictionary_probabilities)
    )
    smoothed_counts = phrases.counts + config.word_pseudocount * word_probabilities
    direct = select_top_k(
        sparse.diags_array(1 / (phrases.counts.sum(1) + config.word_pseudocount)) @ smoothed_counts, config.max_options
    )
    usable = (direct.row >= len(RESERVED)) & ~np.isin(direct.col, COPY_CLASSES) & (direct.data > _MIN_PROBABILITY)
    sources, targets, probabilities = direct.row[usable], direct.col[usable], direct.data[usable]
    counts, has_target = _get_values(phrases.counts, sources, targets), targets != NULL_WORD

    def compute_lexical_weights(single: sparse.csr_array, totals: sparse.csr_array) -> np.ndarray:
        mean = _get_values(totals, sources, targets) / np.maximum(counts, _MIN_PROBABILITY)
        return np.where(
            (sources < vocabulary_size) & (targets < vocabulary_size),
            _compute_smoothed_log(_get_values(single, sources, targets)),
            mean,
        )

    inverse_counts = counts + config.word_pseudocount * _get_values(inverse_probabilities, sources, targets)
    feature_values = build_feature_matrix(
        len(sources),
        {
            "direct": np.log(probabilities),
            "inverse": _compute_smoothed_log(
                inverse_counts / (phrases.counts.sum(0)[targets] + config.word_pseudocount)
            )
            * has_target,
            "lexical": compute_lexical_weights(word_probabilities, phrases.lexical[0]),
            "lexical_inverse": compute_lexical_weights(inverse_probabilities, phrases.lexical[1]) * has_target,
            "attested": np.log1p(counts),
            "listed": np.sqrt(_get_values(dictionary_probabilities, sources, targets)),
            "joined": phrases.lengths[sources] - 1,
            "dropped": ~has_target,
        },
    )
    return _Entries(phrases.keys[sources], phrases.targets[targets], probabilities, feature_values)


def _pad_matrix(matrix: sparse.csr_array, shape: tuple[int, int]) -> sparse.csr_array:
    entries = matrix.tocoo()
    return sparse.csr_array((entries.data, entries.coords), shape=shape)


class _AlignedPhrases:
    """Counts of extracted phrase pairs. In each language, phrase ids follow the word ids, in key order."""

    def __init__(
        self,
        model: LexicalModel,
        reverse: LexicalModel,
        aligned: AlignedPairs,
        held_out_mask: np.ndarray,
        config: SmtConfig,
    ) -> None:
        (source, target), vocabulary_size = aligned.rows, len(held_out_mask)
        phrase_spans = aligned.extract_phrases()
        kinds = [
            _sum_spans(np.isin(rows.tokens, COPY_CLASSES) * (8 + rows.tokens), *span)
            for rows, span in ((source, phrase_spans[:2]), (target, phrase_spans[2:]))
        ]
        is_unaligned = ~find_droppable_words(aligned, vocabulary_size, config)[source.tokens]
        is_unaligned[aligned.links[0]] = False
        # A name or number must be copied exactly once.
        phrase_spans = phrase_spans[
            :,
            (kinds[0] == kinds[1])
            & (kinds[0] < 16)
            & (_sum_spans(held_out_mask[source.tokens] | is_unaligned, *phrase_spans[:2]) == 0),
        ]
        self.keys, phrases, sources = _index_phrases(source.tokens, phrase_spans[0], phrase_spans[1], vocabulary_size)
        _, self.targets, targets = _index_phrases(target.tokens, phrase_spans[2], phrase_spans[3], vocabulary_size)
        self.lengths, shape = phrases.lengths, (len(phrases), len(self.targets))

        def sum_by_phrase_pair(values: np.ndarray) -> sparse.csr_array:
            return sparse.csr_array((values * aligned.weight, (sources, targets)), shape=shape)

        self.counts = sum_by_phrase_pair(np.ones(len(sources)))
        self.lexical = (
            sum_by_phrase_pair(_sum_spans(_compute_lexical_scores(model, aligned), *phrase_spans[2:])),
            sum_by_phrase_pair(
                _sum_spans(_compute_lexical_scores(reverse, aligned.swap_languages()), *phrase_spans[:2])
            ),
        )


def _index_phrases(
    tokens: np.ndarray, starts: np.ndarray, lengths: np.ndarray, vocabulary_size: int
) -> tuple[np.ndarray, RaggedArray, np.ndarray]:
    """Return the keys and tokens of all single words and of the spans' phrases, and each span's phrase id."""
    keys = np.r_[np.arange(vocabulary_size, dtype=np.uint64), hash_spans(tokens)[lengths - 1, starts]]
    keys, first, phrase_ids = np.unique(keys, return_index=True, return_inverse=True)
    longer = first[vocabulary_size:] - vocabulary_size
    single = RaggedArray(np.arange(1, vocabulary_size), (np.arange(vocabulary_size) != NULL_WORD).astype(np.int64))
    return (
        keys,
        RaggedArray.concatenate(
            [single, RaggedArray(tokens[expand_spans(starts[longer], lengths[longer])], lengths[longer])]
        ),
        phrase_ids[vocabulary_size:],
    )


def _compute_lexical_scores(model: LexicalModel, aligned: AlignedPairs) -> np.ndarray:
    """Return the log of each target token's mean probability given the source words aligned to it."""
    (source, target), (left, right) = aligned.rows, aligned.links
    links = np.bincount(right, minlength=len(target.tokens))
    totals = np.bincount(right, _get_values(model.probabilities, source.tokens[left], target.tokens[right]), len(links))
    return _compute_smoothed_log(
        np.where(links > 0, totals / np.maximum(links, 1), 5 * model.insertion_probabilities[target.tokens])
    )


def _get_values(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return matrix[rows, columns] if len(rows) else np.zeros(0)


def _sum_spans(values: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    sums = np.r_[0, np.cumsum(values)]
    return sums[starts + lengths] - sums[starts]


def _compute_smoothed_log(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities + _MIN_PROBABILITY)
