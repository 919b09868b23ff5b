"""A directory of one language's units: the extractor, the labels of its training recordings, and the vocoder."""

import logging
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import read_json, replace_atomically, write_json
from anchored_nmt.preparation.run import acquire_run_directory
from anchored_nmt.speech.direct.config import UnitConfig
from anchored_nmt.speech.direct.recordings import Recording, compute_fingerprint, filter_usable
from anchored_nmt.speech.direct.spectrogram import SpectrogramStore, compute_log_mel
from anchored_nmt.speech.direct.units import collapse_repeats
from anchored_nmt.speech.direct.vocoder import Vocoder, train_vocoder
from anchored_nmt.storage.corpus import Corpus
from anchored_nmt.storage.schema import deserialize, serialize

if TYPE_CHECKING:
    from anchored_nmt.speech.direct.extractor import UnitExtractor

logger = logging.getLogger(__name__)

_METADATA_FILE = "units.json"


class UnitInventory:
    def __init__(self, directory: Path, device: torch.device) -> None:
        if not (directory / "data" / _METADATA_FILE).is_file():
            raise AnchoredError(f"{directory}: has no units; give the directory that `anchored-nmt speech units` made")
        metadata = read_json(directory / "data" / _METADATA_FILE)
        self.config, self._digests, self._device = (
            deserialize(UnitConfig, metadata["config"]),
            metadata["recordings"],
            device,
        )
        self.extractor_file, self.vocoder_file = directory / "extractor.safetensors", directory / "vocoder.safetensors"
        self._labels_directory = directory / "labels"

    @classmethod
    def open(cls, directory: Path, device: torch.device) -> "UnitInventory":
        """Open a finished inventory from its own directory or that of the run that trained it."""
        inventory = cls(directory / "units" if (directory / "units").is_dir() else directory, device)
        if not inventory.vocoder_file.exists():
            raise AnchoredError(f"{directory}: its units are not finished; repeat the command that began them")
        return inventory

    @classmethod
    def learn(
        cls, directory: Path, recordings: Sequence[Recording], config: UnitConfig, device: torch.device
    ) -> "UnitInventory":
        """Train an inventory, skipping the stages that are already complete."""

        def write_data(data: Path) -> None:
            cls.check_encoder(config)
            data.mkdir()
            spectrograms, digests = SpectrogramStore(data), []
            for (recording,), (samples,) in filter_usable([item] for item in recordings):
                spectrograms.append(compute_log_mel(samples))
                digests.append(recording.digest)
            write_json(data / _METADATA_FILE, {"config": serialize(config), "recordings": digests})

        with acquire_run_directory(
            directory, config.flags | {"recordings": compute_fingerprint(recordings)}, write_data
        ):
            inventory, by_digest = cls(directory, device), {recording.digest: recording for recording in recordings}
            inventory._run_remaining_stages(
                [by_digest[digest] for digest in inventory._digests], SpectrogramStore(directory / "data")
            )
        return inventory

    @staticmethod
    def check_encoder(config: UnitConfig) -> None:
        """Raise on an invalid `config.encoder` before the run directory stores that setting."""
        from anchored_nmt.speech.direct.extractor import UnitExtractor

        UnitExtractor(config, torch.device("cpu"))

    def _run_remaining_stages(self, recordings: list[Recording], spectrograms: SpectrogramStore) -> None:
        if not self.extractor_file.exists():
            from anchored_nmt.speech.direct.extractor import train_extractor

            train_extractor(recordings, self.config, self._device).save(self.extractor_file)
        if not self._labels_directory.exists():
            logger.info("Writing %s recordings as units.", f"{len(recordings):,}")
            with replace_atomically(self._labels_directory) as temporary_path:
                temporary_path.mkdir()
                for recording in recordings:
                    self._open_corpus(temporary_path).append(self._label_frames(recording.read_samples()))
        if not self.vocoder_file.exists():
            train_vocoder(self._open_corpus(self._labels_directory), spectrograms, self.config, self._device).save(
                self.vocoder_file
            )

    @cached_property
    def extractor(self) -> "UnitExtractor":
        from anchored_nmt.speech.direct.extractor import UnitExtractor  # Importing transformers takes seconds.

        return UnitExtractor.load(self.extractor_file, self.config, self._device)

    @cached_property
    def vocoder(self) -> Vocoder:
        return Vocoder.load(self.vocoder_file, self._device)

    def resynthesise_speech(self, samples: np.ndarray) -> np.ndarray:
        return self.vocoder.synthesise_speech(self.extract_units(samples))

    def extract_units(self, samples: np.ndarray) -> np.ndarray:
        """Return an utterance's units, with repeats collapsed."""
        return collapse_repeats(self._label_frames(samples))[0].tokens

    def iter_units(self, recordings: Sequence[Recording]) -> Iterator[np.ndarray]:
        """Yield each recording's collapsed units, reusing the stored labels of training recordings."""
        rows, stored_labels = (
            {digest: row for row, digest in enumerate(self._digests)},
            self._open_corpus(self._labels_directory),
        )
        for recording in recordings:
            frames = (
                stored_labels[np.array([rows[recording.digest]])]
                if recording.digest in rows
                else self._label_frames(recording.read_samples())
            )
            yield collapse_repeats(frames)[0].tokens

    def _label_frames(self, samples: np.ndarray) -> RaggedArray:
        return RaggedArray.from_lists([self.extractor.label_frames(samples).tolist()])

    def _open_corpus(self, directory: Path) -> Corpus:
        return Corpus(directory, "frames", self.config.clusters)
