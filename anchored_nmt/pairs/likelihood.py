"""Log-likelihood ratios, in nats, that a bead's two spans are translations rather than unrelated text."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import stats

from anchored_nmt.compilation import compile_kernel
from anchored_nmt.pairs.bitext import Beads, Bitext
from anchored_nmt.pairs.tables import Tables


@dataclass(frozen=True, kw_only=True)
class LikelihoodConfig:
    tension: float = 10.0  # The strength of the diagonal alignment prior, as in fast_align.
    uniform_fraction: float = 0.15  # The mixture weight of the uniform alignment distribution.
    prior_scale: float = 0.3  # Of the log length ratio, before any pairs are aligned.
    prior_weight: int = 10  # `prior_scale` counts as this many pairs.


def compute_word_scores(bitext: Bitext, tables: Tables, beads: Beads, config: LikelihoodConfig) -> np.ndarray:
    """[beads]: IBM model 2 against a unigram model, averaged over the two directions."""
    spans = [
        (text.rows.tokens, *text.get_token_spans(beads.get_spans(language_index)))
        for language_index, text in enumerate(bitext.texts)
    ]
    scores = np.zeros(len(beads))
    for language_index, table in enumerate(tables if len(beads) else ()):
        unigrams = bitext.texts[1 - language_index].probabilities
        ratios = table.indptr.astype(np.int64), table.indices.astype(np.int32), table.data / unigrams[table.indices]
        unknown = 1 - table.sum(1)
        scores += _score_direction(
            spans[language_index],
            spans[1 - language_index],
            ratios,
            unknown,
            len(unigrams),
            config.tension,
            config.uniform_fraction,
        )
    return scores / 2


@compile_kernel(fastmath=True)
def _score_direction(
    sources: tuple[np.ndarray, np.ndarray, np.ndarray],
    targets: tuple[np.ndarray, np.ndarray, np.ndarray],
    ratios: tuple[np.ndarray, np.ndarray, np.ndarray],
    unknown: np.ndarray,
    target_stems: int,
    tension: float,
    uniform_fraction: float,
) -> np.ndarray:
    """Sum over source words the log-likelihood ratio of their translations in the target span.

    `sources` and `targets` are a text's tokens, and each span's start and length in them. `ratios` is a CSR matrix of
    t(target | source) / p(target), and `unknown` is the probability of a translation that is not in the matrix.
    """
    source_tokens, source_starts, source_lengths = sources
    target_tokens, target_starts, target_lengths = targets
    row_starts, translations, values = ratios
    scores = np.zeros(len(source_starts))
    # The target's positions by stem, as linked lists: a stem's last position, and each position's previous one.
    last, previous = np.full(target_stems, -1, np.int32), np.zeros(target_lengths.max(), np.int32)
    for bead in range(len(scores)):
        source = source_tokens[source_starts[bead] : source_starts[bead] + source_lengths[bead]]
        target = target_tokens[target_starts[bead] : target_starts[bead] + target_lengths[bead]]
        for position, stem in enumerate(target):
            previous[position], last[stem] = last[stem], position
        for index, stem in enumerate(source):
            ratio = 0.0
            for entry in range(row_starts[stem], row_starts[stem + 1]):
                position = last[translations[entry]]
                while position >= 0:
                    density = _compute_density((index + 0.5) / len(source), (position + 0.5) / len(target), tension)
                    ratio += values[entry] * (uniform_fraction + (1 - uniform_fraction) * density)
                    position = previous[position]
            scores[bead] += math.log(unknown[stem] + ratio / len(target))
        last[target] = -1
    return scores


@compile_kernel(fastmath=True)
def _compute_density(source: float, target: float, tension: float) -> float:
    """Return the density at `target` of a Laplace distribution centred on `source`, truncated to [0, 1]."""
    total = (2 - math.exp(-tension * source) - math.exp(-tension * (1 - source))) / tension
    return math.exp(-tension * abs(source - target)) / total


@dataclass(frozen=True)
class LengthModel:
    """Gale and Church's model of lengths in characters, with Student's heavier tails for free translations."""

    centre: float  # The typical log ratio of the second language's length to the first's.
    scale: float  # Of that ratio, for translations of `typical_length`. It decreases with length.
    null_scale: float  # Of that ratio, for unrelated sentences.
    typical_length: float  # Of the two sentences together.

    @classmethod
    def fit(cls, bitext: Bitext, beads: Beads, config: LikelihoodConfig) -> "LengthModel":
        """`beads` may be empty."""
        first, second = (np.log(text.lengths) for text in bitext.texts)
        ratios, _ = _measure_lengths(bitext, beads)
        centre, scale = second.mean() - first.mean(), config.prior_scale
        if len(beads):
            weights = config.prior_weight, len(beads)
            centre = np.average([centre, np.median(ratios)], weights=weights)
            scale = np.average([scale, stats.median_abs_deviation(ratios, scale="normal")], weights=weights)
        null_scale = max(math.sqrt(first.var() + second.var()), 2 * scale)
        return cls(centre, scale, null_scale, math.exp(first.mean()) + math.exp(second.mean()))

    def score_beads(self, bitext: Bitext, beads: Beads) -> np.ndarray:
        ratios, totals = _measure_lengths(bitext, beads)
        density = stats.t(df=4).logpdf
        scales = self.scale * np.sqrt(self.typical_length / totals)
        translated = density((ratios - self.centre) / scales) - np.log(scales)
        return translated - density((ratios - self.centre) / self.null_scale) + math.log(self.null_scale)


def _measure_lengths(bitext: Bitext, beads: Beads) -> tuple[np.ndarray, np.ndarray]:
    first, second = (
        text.get_lengths(beads.get_spans(language_index)) for language_index, text in enumerate(bitext.texts)
    )
    return np.log(second / first), first + second
