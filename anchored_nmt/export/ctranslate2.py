"""Running a network in CTranslate2."""

import logging
from pathlib import Path

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.errors import AnchoredError
from anchored_nmt.export.ctranslate2_format import UNKNOWN_ID
from anchored_nmt.export.library import LibraryBackend
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.workers import get_core_count

logger = logging.getLogger(__name__)


class CTranslate2Network(LibraryBackend):
    batch_tokens = 32_000

    def __init__(self, directory: Path, device: str, files: dict[str, bytes] | None = None) -> None:
        """`files` is a model in memory, which is loaded instead of the one in `directory`."""
        import ctranslate2

        if device == "auto" and ctranslate2.get_cuda_device_count():
            try:
                self._load_model(directory, "cuda", files)
                return
            except AnchoredError as error:
                logger.warning("Using the CPU, since CTranslate2 cannot use the GPU (%s).", error.__cause__)
        self._load_model(directory, "cpu" if device == "auto" else device, files)

    def _load_model(self, directory: Path, device: str, files: dict[str, bytes] | None) -> None:
        import ctranslate2

        device_type, _, device_index = device.partition(":")
        # A small network's matrix products are too small to split between threads, so each core takes its own batch.
        thread_options = {"inter_threads": get_core_count(), "intra_threads": 1} if device_type == "cpu" else {}
        self._max_batch_tokens = 1_000 if device_type == "cpu" else 0
        try:
            self._network = ctranslate2.Translator(
                str(directory), device_type, device_index=int(device_index or 0), files=files, **thread_options
            )
            if device_type != "cpu":  # Only a search loads cuBLAS, which is not the version that torch installs.
                self.generate_hypotheses(RaggedArray.from_lists([[UNKNOWN_ID]]), beam=1, num_hypotheses=1, max_length=1)
        except (RuntimeError, ValueError) as error:
            raise AnchoredError(
                f"{directory}: CTranslate2 cannot load it on --device {device} ({error}); "
                "choose another device, or export it again"
            ) from error

    def generate_hypotheses(
        self, rows: RaggedArray, beam: int, num_hypotheses: int, max_length: int
    ) -> tuple[RaggedArray, np.ndarray]:
        results = self._network.translate_batch(
            [list(map(str, row)) for row in rows],
            max_batch_size=self._max_batch_tokens,
            batch_type="tokens",
            beam_size=beam,
            num_hypotheses=num_hypotheses,
            max_decoding_length=max_length,
            return_scores=num_hypotheses > 1,
        )
        hypotheses = RaggedArray.from_lists(
            [list(map(int, tokens)) for result in results for tokens in result.hypotheses]
        )
        return hypotheses, np.array([result.scores or [0] for result in results])


class CTranslate2Backend(CTranslate2Network):
    def __init__(self, model_directory: ModelDirectory, device: str) -> None:
        super().__init__(model_directory.directory, device)
