"""Bitext mining: finding parallel sentences in two corpora."""

import logging
import re
from dataclasses import dataclass, field

import numpy as np

from anchored_nmt.arrays.sparse import rank_within_groups
from anchored_nmt.pairs.bitext import Beads, Bitext
from anchored_nmt.pairs.scorer import Scorer, ScorerConfig
from anchored_nmt.pairs.search import SearchConfig, find_candidates

logger = logging.getLogger(__name__)

_WORD = re.compile(r"\w+")


@dataclass(frozen=True, kw_only=True)
class MiningConfig:
    rounds: int = 4  # Search iterations. Each re-estimates the tables from the previous one's pairs.
    neighbour_count: int = 4  # A pair's margin is over this many next-best neighbours of each of its sentences.
    neighbour_weight: float = 0.5  # Below 1, since a likelihood ratio already discounts words that match anything.
    copy_overlap: float = 0.7  # A pair with a higher Jaccard index is an untranslated copy.
    max_false_discovery_rate: float = 0.3  # At the cut-off, as estimated from the decoys.
    search: SearchConfig = field(default_factory=SearchConfig)
    scorer: ScorerConfig = field(default_factory=ScorerConfig)


@dataclass(frozen=True)
class MiningResult:
    beads: Beads  # Pairs in which each sentence is the other's best, highest margin first.
    margins: np.ndarray  # [beads]
    cut_off: float  # The estimated minimum reliable margin; infinite if no pair is reliable.

    def count_above(self, cut_off: float) -> int:
        return int((self.margins >= cut_off).sum())


def mine_pairs(bitext: Bitext, config: MiningConfig | None = None) -> MiningResult:
    config = config or MiningConfig()
    scorer = Scorer(bitext, config.scorer)
    for iteration in range(1, config.rounds + 1):
        beads = find_candidates(bitext, scorer.build_tables(), config.search, seed=iteration)
        mined = _select_pairs(bitext, beads, scorer.score_beads(beads), config)
        trusted = mined.beads[: mined.count_above(mined.cut_off)]
        logger.info("Likely pairs after round %d of %d: %s.", iteration, config.rounds, f"{len(trusted):,}")
        if iteration < config.rounds:
            scorer.learn(trusted)
    return mined


def choose_cut_off(margins: np.ndarray, decoys: np.ndarray, config: MiningConfig) -> float:
    """Use the target-decoy method: the count of decoys above a margin estimates the false positives above it.

    Return the highest cut-off that maximises the estimated true positives. `margins` is in descending order.
    """
    pair_counts = np.arange(1, len(margins) + 1)
    decoy_counts = np.searchsorted(np.sort(-decoys), -margins, side="right")
    gains = np.where(
        (decoy_counts <= config.max_false_discovery_rate * pair_counts) & (margins > 0), pair_counts - decoy_counts, 0
    )
    return float(margins[gains.argmax()]) if gains.any() else np.inf


def _select_pairs(bitext: Bitext, beads: Beads, scores: np.ndarray, config: MiningConfig) -> MiningResult:
    selected, margins = _find_mutual_best(beads, scores, config)
    decoys = _compute_decoy_margins(*_remove_beads(beads, scores, selected), config)
    translated = np.array(
        [_compute_jaccard(*pair) <= config.copy_overlap for pair in bitext.get_text_pairs(beads[selected])]
    )
    selected, margins = selected[translated], margins[translated]
    return MiningResult(beads[selected], margins, choose_cut_off(margins, decoys, config))


def _compute_decoy_margins(beads: Beads, scores: np.ndarray, config: MiningConfig) -> np.ndarray:
    """Estimate the margins of sentences with no translation, from the `beads` left after removing the best pairs.

    The best of those are only second bests, and so too low. In an exponential tail, the best leads the second by twice
    as much as the second leads the third.
    """
    selected, seconds = _find_mutual_best(beads, scores, config)
    _, thirds = _find_mutual_best(*_remove_beads(beads, scores, selected), config)
    count = min(len(seconds), len(thirds))
    return seconds + 2 * np.median(seconds[:count] - thirds[:count]) if count else seconds


def _remove_beads(beads: Beads, scores: np.ndarray, indices: np.ndarray) -> tuple[Beads, np.ndarray]:
    others = np.delete(np.arange(len(beads)), indices)
    return beads[others], scores[others]


def _find_mutual_best(beads: Beads, scores: np.ndarray, config: MiningConfig) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the beads that are best for both their sentences, and their margins, highest first.

    The margin is Artetxe and Schwenk's, as a difference: the score less the mean of the runners-up's.
    """
    best, penalties = np.ones(len(beads), bool), np.zeros(len(beads))
    for sentences in beads.starts:
        ranks = rank_within_groups(sentences, scores)
        best &= ranks == 0
        # A neighbour that is missing, or has a negative score, contributes 0.
        neighbour_scores = np.maximum(scores, 0) * ((ranks > 0) & (ranks <= config.neighbour_count))
        penalties += np.bincount(sentences, neighbour_scores)[sentences] / config.neighbour_count
    selected = np.flatnonzero(best)
    margins = scores[selected] - config.neighbour_weight * penalties[selected] / 2
    order = np.argsort(-margins, kind="stable")
    return selected[order], margins[order]


def _compute_jaccard(first: str, second: str) -> float:
    """Jaccard's index of their words. It is 1 if neither has any."""
    left, right = (set(_WORD.findall(sentence.lower())) for sentence in (first, second))
    return len(left & right) / len(left | right) if left or right else 1.0
