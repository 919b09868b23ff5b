"""Speech-to-speech inference with a trained direct model."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from anchored_nmt.errors import AnchoredError
from anchored_nmt.model.devices import choose_device
from anchored_nmt.speech.audio import concatenate_samples
from anchored_nmt.speech.direct import search
from anchored_nmt.speech.direct.config import DecodingConfig
from anchored_nmt.speech.direct.network import Teacher, UnitStudent
from anchored_nmt.speech.direct.spectrogram import compute_log_mel
from anchored_nmt.speech.direct.utterances import SegmentationConfig, map_utterances
from anchored_nmt.speech.direct.vocoder import Vocoder
from anchored_nmt.storage.schema import deserialize

TEACHER, STUDENT, VOCODER = "teacher.safetensors", "student.safetensors", "vocoder.safetensors"


class DirectTranslator:
    def __init__(
        self, teacher: Teacher, student: UnitStudent | None, vocoder: Vocoder, decoding: DecodingConfig
    ) -> None:
        self._teacher, self._student, self._vocoder, self._decoding = teacher, student, vocoder, decoding

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], decoding: DecodingConfig | None = None, device: str = "auto"
    ) -> "DirectTranslator":
        """Load a `speech train` run or its model directory. If there is no student, the teacher translates."""
        decoding = decoding or DecodingConfig()
        directory, torch_device = (
            Path(path, "model") if Path(path, "model").is_dir() else Path(path),
            choose_device(device),
        )
        if not (directory / TEACHER).is_file():
            raise AnchoredError(
                f"{path}: has no direct model; give a run that `anchored-nmt speech train` has finished"
            )
        student = (
            None
            if decoding.teacher or not (directory / STUDENT).exists()
            else UnitStudent.load(directory / STUDENT, torch_device)
        )
        return cls(
            Teacher.load(directory / TEACHER, torch_device),
            student,
            Vocoder.load(directory / VOCODER, torch_device),
            decoding,
        )

    def translate(self, samples: np.ndarray) -> np.ndarray:
        """Input and output are mono at SAMPLE_RATE. The output is empty if `samples` has no speech."""
        return concatenate_samples(self.translate_stream([samples]))

    def translate_stream(self, chunks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Translate a recording of any length from `chunks`, and yield the output in chunks."""
        segmentation = deserialize(SegmentationConfig, self._teacher.shape["cuts"])
        return map_utterances(
            lambda utterance: self._vocoder.synthesise_speech(self.predict_units(utterance)), chunks, segmentation
        )

    def predict_units(self, utterance: np.ndarray) -> np.ndarray:
        rescorer = self._teacher if self._decoding.rescore else None
        return search.translate_to_units(
            self._student or self._teacher, [compute_log_mel(utterance)], self._decoding, rescorer
        ).tokens
