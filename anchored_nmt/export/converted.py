"""A run's own networks in CTranslate2, which on a CPU is 2 to 8 times as quick as torch."""

import os
import threading

import ctranslate2

from anchored_nmt.arrays.ragged import Penalty, RaggedArray
from anchored_nmt.codec.form import Route
from anchored_nmt.export.ctranslate2 import CTranslate2Network
from anchored_nmt.export.ctranslate2_format import serialize_model
from anchored_nmt.storage.model_directory import ModelDirectory


class ConvertedBackend:
    """It imports torch only if a GPU is present or requested."""

    beam = CTranslate2Network.beam

    def __init__(self, model_directory: ModelDirectory, device: str) -> None:
        self._model_directory, self._weights, self._gpu_backend = model_directory, model_directory.load_weights(), None
        self._networks: dict[tuple[int, Route], CTranslate2Network] = {}  # By process, since each has threads.
        self._lock = threading.Lock()
        if ctranslate2.get_cuda_device_count() if device == "auto" else device != "cpu":
            from anchored_nmt.decoding.backend import TorchBackend
            from anchored_nmt.model.devices import choose_device

            if choose_device(device).type != "cpu":
                self._gpu_backend = TorchBackend(model_directory, device)
        self.is_fork_safe = not self._gpu_backend

    def translate(self, rows: RaggedArray, route: Route, beam: int, penalty: Penalty | None = None) -> RaggedArray:
        if self._gpu_backend:
            return self._gpu_backend.translate(rows, route, beam, penalty)
        key = os.getpid(), route
        with self._lock:
            if key not in self._networks:
                files = serialize_model(
                    self._weights, route.network, route.get_language_indices(self._model_directory.languages)
                )
                self._networks[key] = CTranslate2Network(self._model_directory.directory, "cpu", files)
        return self._networks[key].translate(rows, route, beam, penalty)
