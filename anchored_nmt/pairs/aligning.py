"""Sentence alignment of a document with its translation, by dynamic programming over beads (Gale and Church)."""

from dataclasses import dataclass, field

import numpy as np

from anchored_nmt.compilation import compile_kernel
from anchored_nmt.pairs.band import Band, BandConfig, find_rare_link_pairs, select_anchor_points
from anchored_nmt.pairs.bitext import Beads, Bitext
from anchored_nmt.pairs.likelihood import LikelihoodConfig
from anchored_nmt.pairs.scorer import Scorer, ScorerConfig
from anchored_nmt.pairs.tables import TableConfig

# The prior probability of each bead shape: its sentence counts in the two texts.
SHAPES = {
    **{(1, 1): 0.85, (1, 0): 0.03, (0, 1): 0.03, (2, 1): 0.035, (1, 2): 0.035, (2, 2): 0.004},
    **{(3, 1): 0.005, (1, 3): 0.005, (4, 1): 0.001, (1, 4): 0.001},
}
# Nearby sentences are probably translations, so a missing or reordered word is penalised less than in mining.
_ALIGNMENT_SCORER = ScorerConfig(
    fold_block_size=30,
    fold_margin=max(map(max, SHAPES)),
    tables=TableConfig(dictionary_mass=0.5, link_precision=0.75),
    likelihood=LikelihoodConfig(tension=5.0, uniform_fraction=0.3),
)


@dataclass(frozen=True, kw_only=True)
class AligningConfig:
    iterations: int = 3  # Each re-estimates the tables, length model and shape priors from the previous beads.
    prior_beads: int = 50  # SHAPES counts as this many beads.
    band: BandConfig = field(default_factory=BandConfig)
    scorer: ScorerConfig = _ALIGNMENT_SCORER


def align_sentences(bitext: Bitext, config: AligningConfig | None = None) -> tuple[Beads, np.ndarray]:
    """Return the beads that are non-empty in both texts, in order, and the log-likelihood ratio of each."""
    config = config or AligningConfig()
    scorer, sizes = Scorer(bitext, config.scorer), (len(bitext.texts[0]), len(bitext.texts[1]))
    beads = find_rare_link_pairs(bitext, scorer.build_tables(), config.band)
    scores = scorer.score_beads(beads)
    counts = prior_counts = config.prior_beads * np.array(list(SHAPES.values()))
    for iteration in range(config.iterations):
        if iteration:
            scorer.learn(beads[scores > 0])
        band = Band.from_anchor_points(select_anchor_points(beads, scores, config.band), sizes, config.band)
        beads, scores, shapes = _find_best_beads(band, scorer, np.log(counts / counts.sum()))
        counts = prior_counts + np.bincount(shapes, minlength=len(SHAPES))
    return beads, scores


def _find_best_beads(band: Band, scorer: Scorer, priors: np.ndarray) -> tuple[Beads, np.ndarray, np.ndarray]:
    """Return the best path's two-sided beads, their scores, and the shape indices of all its beads."""
    sizes = np.array(list(SHAPES), np.int8).T  # [2, shapes]
    two_sided = sizes.min(0) > 0

    def build_beads(shapes: np.ndarray, cells: np.ndarray) -> Beads:
        return Beads(band.cells[:, cells] - sizes[:, shapes], sizes[:, shapes])

    origins = np.stack([band.find_predecessors(shape) for shape in SHAPES])  # [shapes, cells]
    scores = np.zeros(origins.shape)  # An unaligned sentence has a log-likelihood ratio of 0.
    possible = (origins >= 0) & two_sided[:, None]
    scores[possible] = scorer.score_beads(build_beads(*possible.nonzero()))
    shapes, cells = _run_viterbi(origins, scores + priors[:, None])
    paired = shapes[two_sided[shapes]], cells[two_sided[shapes]]
    return build_beads(*paired), scores[paired], shapes


@compile_kernel()
def _run_viterbi(origins: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shape and the last cell of each bead on the best path from the first cell to the last."""
    shape_count, cell_count = origins.shape
    totals, last_shapes = np.full(cell_count, -np.inf), np.zeros(cell_count, np.int64)
    totals[0] = 0
    for cell in range(1, cell_count):
        for shape in range(shape_count):
            origin = origins[shape, cell]
            if origin >= 0 and totals[origin] + scores[shape, cell] > totals[cell]:
                totals[cell], last_shapes[cell] = totals[origin] + scores[shape, cell], shape
    path, cell = [], cell_count - 1
    while cell > 0:
        path.append(cell)
        cell = origins[last_shapes[cell], cell]
    cells = np.array(path[::-1])
    return last_shapes[cells], cells
