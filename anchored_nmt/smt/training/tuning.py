"""Minimum risk tuning of a decoder's feature weights, for expected chrF and BLEU on held-out pairs."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import approx_fprime, minimize

from anchored_nmt.arrays.ngrams import count_matches, count_ngrams
from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.arrays.word_table import VectorisedWordFunction, WordTable
from anchored_nmt.smt.decoder import PhraseBasedDecoder
from anchored_nmt.smt.options import Derivations, TranslationOptions
from anchored_nmt.smt.weights import FEATURES, FeatureWeights
from anchored_nmt.text.words import JOINER, SPACE

_CHRF_ORDER, _BLEU_ORDER = 6, 4  # The longest n-grams in chrF and BLEU.
BLEU_WEIGHT = 1.6  # chrF alone would reward padding a translation with words.
_ARC_NOISE, _WEIGHT_NOISE = 0.5, 0.15  # The scales of the noise used to sample hypotheses.


@dataclass(frozen=True)
class TuningSet:
    options: TranslationOptions
    copies: np.ndarray  # [source tokens]: the index in `spellings` of each token's original text.
    spellings: list[str]  # Of the SMT model's words, the options' new ones, and any others.
    references: RaggedArray


def tune_weights(decoder: PhraseBasedDecoder, features: np.ndarray, tuning_set: TuningSet, seed: int) -> FeatureWeights:
    """`features` has the feature values of the decoder's phrase table."""
    config, options, random = decoder.config, tuning_set.options, np.random.default_rng(seed)
    option_features = np.c_[
        np.r_[features[options.table_indices], options.extra_features][options.entries],
        decoder.compute_target_features(options),
    ]
    metric, pool = Metric(tuning_set.spellings, tuning_set.references), []
    prior = weights = decoder.weights.vector.astype(float)
    for _ in range(config.tuning_iterations):
        for sample_index in range(config.tuning_samples):
            sampled_weights = weights + bool(sample_index) * _WEIGHT_NOISE * random.normal(size=len(weights))
            scores, noise = (
                option_features @ sampled_weights[: option_features.shape[1]],
                (_ARC_NOISE, random) if sample_index else None,
            )
            derivations = decoder.search_derivations(
                options, scores, FeatureWeights.from_vector(sampled_weights), config.beam_size // 2, noise
            )
            pool.append(
                (
                    _compute_derivation_features(decoder, options, option_features, derivations),
                    metric.compute_statistics(derivations.fill_copies(tuning_set.copies)),
                )
            )
        prior_weight = config.tuning_prior / len(tuning_set.references)
        pool_features, statistics = (np.stack(arrays, 1) for arrays in zip(*pool, strict=True))
        weights = _minimise_risk(pool_features, statistics, weights, prior, prior_weight)
    return FeatureWeights.from_vector(weights)


def _compute_derivation_features(
    decoder: PhraseBasedDecoder, options: TranslationOptions, option_features: np.ndarray, derivations: Derivations
) -> np.ndarray:
    """[sentences, features]"""
    features, has_source = np.zeros((len(derivations.options), len(FEATURES))), derivations.lengths > 0
    np.add.at(
        features[:, : option_features.shape[1]],
        derivations.options.row_of_token,
        option_features[derivations.options.tokens],
    )
    steps, starts = derivations.options.filter_tokens(has_source), derivations.starts[has_source]
    ends = np.where(
        steps.positions > 0,
        np.roll(starts + derivations.lengths[has_source], 1),
        options.source.starts[steps.row_of_token],
    )
    for name, values in ("jump", starts != ends), ("distance", np.abs(starts - ends)):
        features[:, FEATURES.index(name)] = np.bincount(steps.row_of_token, values, len(steps))
    for name, model in decoder.language_models.items():
        features[:, FEATURES.index(name)] = options.lm_scales * model.score_sentences(
            RaggedArray(decoder.replace_unknown_ids(derivations.words.tokens), derivations.words.lengths)
        )
    return features


def _minimise_risk(
    features: np.ndarray, statistics: np.ndarray, start: np.ndarray, prior: np.ndarray, prior_weight: float
) -> np.ndarray:
    """`features` and `statistics` are [sentences, hypotheses, values].

    Distance from `start` is penalised, since the hypotheses were sampled with weights near it.
    """
    features = features - features.mean(1, keepdims=True)

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = features @ weights / 2
        probabilities = np.exp(scores - scores.max(1, keepdims=True))
        probabilities /= probabilities.sum(1, keepdims=True)
        expected = np.einsum("st,stv->v", probabilities, statistics)
        gains = statistics @ approx_fprime(expected, compute_objective, 1e-3)
        gradient = (
            np.einsum("st,stf->f", probabilities * (gains - (probabilities * gains).sum(1, keepdims=True)), features)
            / 2
        )
        prior_offset, step = weights - prior, weights - start
        return prior_weight * prior_offset @ prior_offset / 4 + step @ step / 4 - compute_objective(
            expected
        ), prior_weight * prior_offset / 2 + step / 2 - gradient

    return minimize(compute_loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 30}).x


def compute_objective(totals: np.ndarray) -> float:
    """Return the weighted sum of chrF and BLEU, from `Metric.compute_statistics` summed over sentences."""
    matches, hypothesis_counts, reference_counts = totals.reshape(3, -1) + 0.1
    precision, recall = (
        (matches / hypothesis_counts)[:_CHRF_ORDER].mean(),
        (matches / reference_counts)[:_CHRF_ORDER].mean(),
    )
    log_bleu = np.log(matches / hypothesis_counts)[_CHRF_ORDER:].mean() + min(
        0, 1 - reference_counts[_CHRF_ORDER] / hypothesis_counts[_CHRF_ORDER]
    )
    return 100 * (5 * precision * recall / (4 * precision + recall) + BLEU_WEIGHT * np.exp(log_bleu))


class Metric:
    def __init__(self, spellings: list[str], references: RaggedArray) -> None:
        vocabulary, normalized_words = WordTable(spellings), WordTable()
        to_characters = VectorisedWordFunction(vocabulary, lambda word: list(map(ord, "".join(_normalize_word(word)))))
        to_words = VectorisedWordFunction(vocabulary, lambda word: normalized_words.encode_words(_normalize_word(word)))
        self._levels = [
            (rule, rule.apply(references), max_order)
            for rule, max_order in ((to_characters, _CHRF_ORDER), (to_words, _BLEU_ORDER))
        ]

    def compute_statistics(self, translations: RaggedArray) -> np.ndarray:
        """[sentences, values]: character and word n-gram counts of the matches, the hypothesis and the reference."""
        matches, hypothesis_counts, reference_counts = [], [], []
        for rule, references, max_order in self._levels:
            hypotheses = rule.apply(translations)
            matches.append(count_matches(hypotheses, [references], max_order))
            hypothesis_counts.append(count_ngrams(hypotheses, max_order))
            reference_counts.append(count_ngrams(references, max_order))
        return np.hstack(matches + hypothesis_counts + reference_counts)


def _normalize_word(word: str) -> list[str]:
    """Lower-case `word`, remove its joiners, and split it on whitespace."""
    return word.lower().replace(JOINER, "").replace(SPACE, "").split()
