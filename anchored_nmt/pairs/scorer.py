"""Bead scoring, with models re-estimated from the beads already aligned."""

from dataclasses import dataclass, field

import numpy as np

from anchored_nmt.pairs.bitext import Beads, Bitext
from anchored_nmt.pairs.likelihood import LengthModel, LikelihoodConfig, compute_word_scores
from anchored_nmt.pairs.tables import TableConfig, TableLearner, Tables


@dataclass(frozen=True, kw_only=True)
class ScorerConfig:
    folds: int = 4  # A sentence is scored with links from the other folds, so that a wrong bead cannot confirm itself.
    fold_block_size: int = 1  # This many consecutive sentences share a fold.
    fold_margin: int = 0  # Beads within this many sentences of a fold are excluded too: a long bead may overlap them.
    max_training_beads: int = 20_000  # More beads are subsampled evenly.
    tables: TableConfig = field(default_factory=TableConfig)
    likelihood: LikelihoodConfig = field(default_factory=LikelihoodConfig)


class Scorer:
    def __init__(self, bitext: Bitext, config: ScorerConfig) -> None:
        self._bitext, self._config = bitext, config
        self._learner = TableLearner(bitext, config.tables)
        self.learn(Beads.from_index_pairs(np.zeros(0, np.int64), np.zeros(0, np.int64)))

    def learn(self, beads: Beads) -> None:
        """Re-estimate the models from `beads`, replacing any earlier training beads."""
        self._training_beads = beads[:: 1 + len(beads) // self._config.max_training_beads]
        self._aligned = self._learner.align(self._training_beads)
        self._length_model = LengthModel.fit(self._bitext, self._training_beads, self._config.likelihood)

    def build_tables(self) -> Tables:
        """Build the translation tables from all training beads."""
        return self._learner.build_tables(self._aligned, np.ones(len(self._training_beads), bool))

    def score_beads(self, beads: Beads) -> np.ndarray:
        """[beads]: the log-likelihood ratio, in nats, that each is a translation."""
        scores, folds = self._length_model.score_beads(self._bitext, beads), self._assign_folds(beads)
        for fold in np.unique(folds):
            tables = self._learner.build_tables(self._aligned, self._get_training_mask(fold))
            scores[folds == fold] += compute_word_scores(
                self._bitext, tables, beads[folds == fold], self._config.likelihood
            )
        return scores

    def _assign_folds(self, beads: Beads) -> np.ndarray:
        """Use the fold of a bead's first sentence, or of the training bead that has only its second sentence."""
        (firsts, seconds), (train_firsts, train_seconds) = beads.starts, self._training_beads.starts
        partners = np.full(len(self._bitext.texts[1]), -1)
        partners[train_seconds] = train_firsts
        deciding = np.where(np.isin(firsts, train_firsts) | (partners[seconds] < 0), firsts, partners[seconds])
        return self._get_fold(deciding)

    def _get_training_mask(self, fold: int) -> np.ndarray:
        """[training beads]: true for those that may be used to score `fold`."""
        margin = self._config.fold_margin
        return (self._get_fold(self._training_beads.starts[0, :, None] + np.arange(-margin, margin + 1)) != fold).all(1)

    def _get_fold(self, sentences: np.ndarray) -> np.ndarray:
        return sentences // self._config.fold_block_size % self._config.folds
