"""Training data for the direct model: source spectrograms and transcripts, and target units."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray, split_even_batches
from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import read_json, replace_atomically, write_json
from anchored_nmt.speech.audio import SAMPLE_RATE
from anchored_nmt.speech.direct.config import SIZES
from anchored_nmt.speech.direct.losses import Batch
from anchored_nmt.speech.direct.recordings import Recording, filter_usable
from anchored_nmt.speech.direct.spectrogram import HOP, SpectrogramStore, compute_log_mel
from anchored_nmt.speech.direct.utterances import SegmentationConfig
from anchored_nmt.storage.corpus import Corpus
from anchored_nmt.storage.schema import serialize

_METADATA_FILE = "speech.json"
_HELD_OUT_FRACTION, _MAX_HELD_OUT = 0.03, 200
_MIN_PAIRS, _PAUSE_SAMPLE_SIZE = 2, 200
_LENGTH_JITTER = 0.1  # Relative noise on lengths, so that batches differ between epochs.


def prepare_speech_data(
    pairs: Sequence[tuple[Recording, Recording]], size: str, clusters: int, directory: Path
) -> None:
    """Create `directory`, and write the features and metadata of `pairs` in it."""
    directory.mkdir()
    spectrograms, letters = SpectrogramStore(directory), Corpus(directory, "letters", 2**16)
    names, frames, alphabet = [], [], dict[str, int]()
    for (source, _), (samples, _) in filter_usable(pairs):
        spectrograms.append(spectrogram := compute_log_mel(samples))
        letters.append(
            RaggedArray.from_lists(
                [[alphabet.setdefault(letter, len(alphabet) + 1) for letter in source.transcript.lower()]]
            )
        )
        names.append(source.name)
        frames.append(len(spectrogram))
    if len(names) < _MIN_PAIRS:
        raise AnchoredError(f"{pairs[0][0].path.parent}: only one pair; give hundreds, with an utterance in each file")
    sampled_names = set(names[:: -(-len(names) // _PAUSE_SAMPLE_SIZE)])
    segmentation = SegmentationConfig.from_sample(
        (source.read_samples() for source, _ in pairs if source.name in sampled_names), max(frames) * HOP / SAMPLE_RATE
    )
    metadata = {"size": size, "clusters": clusters, "letters": len(alphabet), "names": names, "frames": frames}
    write_json(directory / _METADATA_FILE, metadata | {"cuts": serialize(segmentation)})


class SpeechData:
    def __init__(self, directory: Path) -> None:
        if not (directory / _METADATA_FILE).is_file():
            raise AnchoredError(
                f"{directory}: not speech data; give the data directory that `anchored-nmt speech train` makes"
            )
        metadata = read_json(directory / _METADATA_FILE)
        self.directory, self.size = directory, SIZES[metadata["size"]]
        self.names, self.frames = metadata["names"], np.array(metadata["frames"])
        self.shape = {key: metadata[key] for key in ("clusters", "letters", "cuts")} | {"kernel": self.size.kernel}
        self.spectrograms, self._letters = SpectrogramStore(directory), Corpus(directory, "letters", 2**16)
        order = np.random.default_rng(0).permutation(len(self.names))
        self.held_out_indices, self.training_indices = np.split(
            order, [int(np.clip(_HELD_OUT_FRACTION * len(order), 1, _MAX_HELD_OUT))]
        )
        self._get_epoch_batches = lru_cache(2)(self._build_epoch_batches)

    def has_targets(self, targets: str) -> bool:
        return (self.directory / targets).is_dir()

    def store_targets(self, targets: str, parts: Iterable[RaggedArray]) -> None:
        """Store every pair's units under the name `targets`: references, or a teacher's translations."""
        with replace_atomically(self.directory / targets) as temporary_path:
            temporary_path.mkdir()
            for part in parts:
                Corpus(temporary_path, "units", self.shape["clusters"]).append(part)

    def open_units(self, targets: str) -> Corpus:
        return Corpus(self.directory / targets, "units", self.shape["clusters"])

    def count_epoch_batches(self, max_frames: int) -> int:
        return int(np.clip(self.frames[self.training_indices].sum() // max_frames, 1, len(self.training_indices)))

    def build_batch(self, targets: str, batch_index: int, max_frames: int, seed: int) -> Batch:
        """The batch depends only on the arguments, which makes resuming exact."""
        batch_count = self.count_epoch_batches(max_frames)
        batches = self._get_epoch_batches(batch_index // batch_count, batch_count, seed)
        indices = batches[batch_index % batch_count % len(batches)]
        random = np.random.default_rng([seed, 0, batch_index])
        return Batch(self.spectrograms[indices], self._letters[indices], self.open_units(targets)[indices], random)

    def _build_epoch_batches(self, epoch: int, batch_count: int, seed: int) -> list[np.ndarray]:
        random = np.random.default_rng([seed, 1, epoch])
        lengths = self.frames[self.training_indices] * random.uniform(
            1 - _LENGTH_JITTER, 1 + _LENGTH_JITTER, len(self.training_indices)
        )
        batches = [
            self.training_indices[indices] for indices in split_even_batches(lengths, batch_count) if len(indices)
        ]
        return [batches[index] for index in random.permutation(len(batches))]
