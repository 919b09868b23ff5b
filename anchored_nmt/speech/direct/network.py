"""Speech-to-unit networks: a Conformer encoder with the text models' decoders."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.codec.vocabulary import EOS, MASK
from anchored_nmt.model.config import NetworkConfig
from anchored_nmt.model.packed import Packed, to_device
from anchored_nmt.model.transformer import Transformer
from anchored_nmt.speech.direct.config import MAX_UTTERANCE_SECONDS
from anchored_nmt.speech.direct.conformer import ConformerLayer, compute_sinusoids
from anchored_nmt.speech.direct.fitting import load_weights, save_weights
from anchored_nmt.speech.direct.spectrogram import BANDS
from anchored_nmt.storage.schema import deserialize, serialize
from anchored_nmt.student.network import Student
from anchored_nmt.student.search import EncodedSource

LANGUAGE_INDICES = SOURCE, TARGET = 0, 1
FIRST_UNIT = MASK + 1  # The token of unit 0.
MAX_SLOTS = 64 * MAX_UTTERANCE_SECONDS
UNITS_PER_FRAME = 3  # The maximum that the auxiliary CTC head can emit per encoder frame.
_STACKED_FRAMES = 4  # Spectrogram frames per encoder frame.


class SpeechBatch(Packed):
    """A packed batch of spectrograms. `frames` replaces the token embeddings."""

    def __init__(self, spectrograms: Sequence[np.ndarray], like: Tensor) -> None:
        stacked = [
            np.pad(spectrogram, ((0, -len(spectrogram) % _STACKED_FRAMES), (0, 0))).reshape(-1, _STACKED_FRAMES * BANDS)
            for spectrogram in spectrograms
        ]
        lengths = np.array(list(map(len, stacked)))
        self.layout = RaggedArray(np.zeros(lengths.sum(), np.int64), lengths)
        super().__init__(self.layout, like)
        padding = np.zeros((len(self.tokens) - self.token_count, _STACKED_FRAMES * BANDS), np.float32)
        self.frames = to_device(np.concatenate([*stacked, padding]), like.device)


def standardise_spectrogram(spectrogram: np.ndarray) -> np.ndarray:
    """Subtracting each band's mean removes the effect of the microphone and the room."""
    centred = spectrogram - spectrogram.mean(0)
    return centred / (centred.std() + 1e-5)


class Teacher(Transformer):
    def __init__(
        self, config: NetworkConfig, clusters: int, kernel: int, letters: int, segmentation: dict[str, float]
    ) -> None:
        """`letters` is the size of the transcripts' alphabet, and `segmentation` a serialised SegmentationConfig."""
        super().__init__(config, FIRST_UNIT + clusters)
        self.shape: dict[str, Any] = {"clusters": clusters, "kernel": kernel, "letters": letters, "cuts": segmentation}
        width = config.width
        self.subsample = nn.Linear(_STACKED_FRAMES * BANDS, width)
        self.conformer = nn.ModuleList(ConformerLayer(config, kernel) for _ in range(config.encoder_layers))
        self.to_letters = nn.Linear(width, 1 + letters)
        self.to_units = nn.Linear(width, UNITS_PER_FRAME * (1 + clusters))
        self.initialise()
        del self.encoder
        self.writable[:, EOS + 1 : FIRST_UNIT] = False
        self.decoder.positions = nn.Parameter(compute_sinusoids(torch.arange(MAX_SLOTS + 2), width) * width**-0.5)

    @classmethod
    def from_shape(cls, config: NetworkConfig, shape: dict[str, Any]) -> Self:
        return cls(config, shape["clusters"], shape["kernel"], shape["letters"], shape["cuts"])

    @classmethod
    def load(cls, path: Path, device: torch.device) -> Self:
        state, metadata = load_weights(path)
        network = cls.from_shape(deserialize(NetworkConfig, metadata["network"]), metadata["shape"])
        network.load_state_dict(state)
        return network.to(device).eval()

    def save(self, path: Path, updates: int) -> None:
        save_weights(
            path, self.state_dict(), {"network": serialize(self.config), "shape": self.shape, "updates": updates}
        )

    def compute_layer_states(self, source: SpeechBatch) -> list[Tensor]:
        """The states after each of the Conformer's layers."""
        states = [self.subsample(source.frames).float()]
        for layer in self.conformer:
            states.append(layer(states[-1], source, self.config.dropout * self.training))
        return states[1:]

    def encode(self, vectors: Tensor, source: Packed, language: int) -> Tensor:
        assert isinstance(source, SpeechBatch)
        return self.compute_layer_states(source)[-1]

    def encode_speech(self, source: SpeechBatch) -> EncodedSource:
        return EncodedSource(source.layout, source, self.compute_layer_states(source)[-1])

    def compute_decoder_states(self, tokens: RaggedArray, source: EncodedSource) -> Tensor:
        """Return the decoder states before each of `tokens` and after the last."""
        previous = Packed(tokens.prepend_token(EOS), self.embedding)
        return self.decode(self.embed_tokens(previous.tokens)[0], previous, TARGET, source.states, source.packed)


class UnitStudent(Teacher, Student):
    def __init__(
        self, config: NetworkConfig, clusters: int, kernel: int, letters: int, segmentation: dict[str, float]
    ) -> None:
        super().__init__(config, clusters, kernel, letters, segmentation)
        self.countdown = nn.Parameter(
            compute_sinusoids(torch.arange(MAX_SLOTS + 2), config.width).flip(1) * config.width**-0.5
        )

    @classmethod
    def from_teacher(cls, teacher: Teacher) -> "UnitStudent":
        student = cls.from_shape(teacher.config, teacher.shape)
        student.load_state_dict(teacher.state_dict(), strict=False)
        return student
