"""Hyperparameters of the direct model's components."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from anchored_nmt.model.config import NetworkConfig
from anchored_nmt.storage.schema import deserialize, serialize

MIN_UTTERANCE_SECONDS, MAX_UTTERANCE_SECONDS = 0.25, 30
TEACHER_BEAM, STUDENT_BEAM = 5, 2


@dataclass(frozen=True, kw_only=True)
class UnitConfig:
    # A self-supervised speech encoder: a name on the Hugging Face hub, or a directory.
    encoder: Annotated[str, "encoder"]
    # The encoder layer whose states are clustered, counted from 1.
    layer: Annotated[int, "layer"] = 6
    clusters: Annotated[int, "clusters"] = 100
    # False is the ablation: the same fine-tuning on unperturbed recordings.
    perturbs: Annotated[bool, "perturbs"] = True
    # The number of fine-tuning updates.
    updates: Annotated[int, "updates"]
    vocoder_updates: Annotated[int, "vocoder_updates"]
    size: Annotated[str, "size"]
    seed: Annotated[int, "seed"]

    @property
    def flags(self) -> dict[str, object]:
        """The settings, keyed by their command-line flags."""
        names = {"perturbs": "no-perturbation", "updates": "unit-updates", "vocoder_updates": "vocoder-updates"}
        return {f"--{names.get(name, name)}": value for name, value in serialize(self).items()}


@dataclass(frozen=True, kw_only=True)
class Size:
    width: int
    heads: int
    encoder_layers: int
    decoder_layers: int
    kernel: int  # Of the Conformer's convolutions.
    batch_frames: int  # Of 10 ms of source speech, in one update.
    lr: float
    epochs: int  # The teacher's default training length.
    unit_updates: int
    vocoder_updates: int

    @property
    def network(self) -> NetworkConfig:
        return NetworkConfig(
            width=self.width,
            heads=self.heads,
            feed_forward=3 * self.width,
            encoder_layers=self.encoder_layers,
            decoder_layers=self.decoder_layers,
            shared_encoder_layers=self.encoder_layers,
            shared_decoder_layers=self.decoder_layers,
            dropout=0.1,
        )


SIZES = {
    "small": Size(
        width=128,
        heads=4,
        encoder_layers=3,
        decoder_layers=3,
        kernel=15,
        batch_frames=4_000,
        lr=4e-3,
        epochs=15,
        unit_updates=150,
        vocoder_updates=600,
    ),
    "base": Size(
        width=512,
        heads=8,
        encoder_layers=6,
        decoder_layers=6,
        kernel=31,
        batch_frames=80_000,
        lr=1e-3,
        epochs=60,
        unit_updates=25_000,
        vocoder_updates=50_000,
    ),
}


@dataclass(frozen=True, kw_only=True)
class DecodingConfig:
    teacher: bool = False  # Decode with the autoregressive teacher, and not the student.
    beam: int | None = None  # The teacher's hypotheses, or the student's lengths. None is TEACHER_BEAM or STUDENT_BEAM.
    iterations: int = 2  # Of mask-predict.
    rescore: bool = True  # Rescore the student's length candidates with the teacher.


@dataclass(frozen=True, kw_only=True)
class LossConfig:
    smoothing: float = 0.1
    unit_mask_probability: float = 0.3  # Masking the teacher's previous units forces it to use the source.
    transcript_weight: float = 2.0  # Of CTC from the middle of the encoder to the source's letters.
    unit_weight: float = 0.5  # Of CTC from the top of the encoder to the target's units.
    slots_per_unit: float = 1.25  # For the student. A unit may fill several slots, so a length need not be exact.
    length_weight: float = 0.5
    max_speed_change: float = 0.15  # Speed perturbation of the source, as a fraction.
    mask_count: int = 2  # SpecAugment masks on each of the frequency and time axes.
    max_mask_width: int = 10


def build_unit_config(encoder: str, size: str, seed: int, overrides: dict[str, int | None]) -> UnitConfig:
    """`overrides` uses the stored keys; a value of None keeps the default for `size`."""
    encoder = str(Path(encoder).resolve()) if Path(encoder).is_dir() else encoder  # It is reloaded from any directory.
    values: dict[str, object] = {"encoder": encoder, "size": size, "seed": seed}
    values |= {"updates": SIZES[size].unit_updates, "vocoder_updates": SIZES[size].vocoder_updates}
    return deserialize(UnitConfig, values | {key: value for key, value in overrides.items() if value is not None})
