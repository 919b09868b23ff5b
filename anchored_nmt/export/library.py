"""The base class of backends that run an exported network in another library."""

from abc import ABC, abstractmethod

import numpy as np

from anchored_nmt.arrays.ragged import Penalty, RaggedArray, map_batches
from anchored_nmt.codec.form import Route
from anchored_nmt.decoding.candidates import DEFAULT_BEAM, compute_max_lengths, select_best_candidates


class LibraryBackend(ABC):
    beam = DEFAULT_BEAM
    batch_tokens: int

    @abstractmethod
    def generate_hypotheses(
        self, rows: RaggedArray, beam: int, num_hypotheses: int, max_length: int
    ) -> tuple[RaggedArray, np.ndarray]:
        """Return each row's `num_hypotheses` best translations, and if that is over 1, their mean log-probabilities."""

    def translate(self, rows: RaggedArray, route: Route, beam: int, penalty: Penalty | None) -> RaggedArray:
        num_hypotheses = beam if penalty else 1

        def translate_batch(indices: np.ndarray) -> RaggedArray:
            source = rows[indices]
            max_lengths = compute_max_lengths(source.lengths)
            hypotheses, scores = self.generate_hypotheses(source, beam, num_hypotheses, int(max_lengths.max()))
            hypotheses = hypotheses.filter_tokens(
                hypotheses.positions < max_lengths.repeat(num_hypotheses)[hypotheses.row_of_token]
            )
            return select_best_candidates(source, hypotheses, scores.reshape(-1, num_hypotheses), penalty)

        return map_batches(translate_batch, rows.lengths, self.batch_tokens // beam)
