"""Translate with a student's model directory, which also contains the teacher's network."""

from functools import cache, partial

import numpy as np

from anchored_nmt.arrays.ragged import Penalty, RaggedArray, map_batches
from anchored_nmt.codec.form import Route
from anchored_nmt.decoding.backend import TorchBackend
from anchored_nmt.decoding.candidates import select_best_candidates
from anchored_nmt.decoding.scoring import compute_log_probabilities
from anchored_nmt.errors import AnchoredError
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.student.network import Student
from anchored_nmt.student.search import ITERATIONS, build_output_without_eos, run_mask_predict

TEACHER = "teacher"
_MAX_ITERATIONS = 100
_BATCH_TOKENS = 2_000


class StudentBackend(TorchBackend):
    def __init__(
        self, model_directory: ModelDirectory, device: str, iterations: int | None = None, rescore: bool = False
    ) -> None:
        super().__init__(model_directory, device)
        self._iterations, self._rescore = ITERATIONS if iterations is None else iterations, rescore
        if not 1 <= self._iterations <= _MAX_ITERATIONS:
            raise AnchoredError(f"--iterations must be from 1 to {_MAX_ITERATIONS}, not {iterations}")
        self.beam = self.beam if rescore else 1
        self._get_output = cache(build_output_without_eos)

    def translate(self, rows: RaggedArray, route: Route, beam: int, penalty: Penalty | None = None) -> RaggedArray:
        network, language_indices = (
            self.load_network(route.network, Student),
            route.get_language_indices(self._languages),
        )
        search = partial(
            run_mask_predict,
            network,
            self._get_output(network, language_indices[1]),
            language_indices=language_indices,
            beam=beam,
        )

        def translate_batch(indices: np.ndarray) -> RaggedArray:
            source = rows[indices]
            candidates, scores = search(source, iterations=self._iterations)
            if self._rescore:
                copies = source[np.arange(len(source)).repeat(beam)]
                values = compute_log_probabilities(self.load_network(TEACHER), copies, candidates, language_indices)
                scores = (np.add.reduceat(values.tokens, values.starts) / values.lengths).reshape(-1, beam)
            return select_best_candidates(source, candidates, scores, penalty)

        return map_batches(translate_batch, rows.lengths, _BATCH_TOKENS // beam)
