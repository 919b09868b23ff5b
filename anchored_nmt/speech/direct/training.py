"""Train the direct model in resumable stages: units, teacher, distillation and student."""

import hashlib
import logging
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from anchored_nmt.arrays.ragged import RaggedArray, split_into_blocks
from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import replace_atomically
from anchored_nmt.launching.launcher import Hardware, Trainer, find_plugins_directory
from anchored_nmt.preparation.run import acquire_run_directory
from anchored_nmt.preparation.settings import hash_paths
from anchored_nmt.speech.direct import search
from anchored_nmt.speech.direct.config import DecodingConfig, UnitConfig
from anchored_nmt.speech.direct.data import SpeechData, prepare_speech_data
from anchored_nmt.speech.direct.fitting import load_weights
from anchored_nmt.speech.direct.inventory import UnitInventory
from anchored_nmt.speech.direct.network import Teacher
from anchored_nmt.speech.direct.recordings import Recording, compute_fingerprint
from anchored_nmt.speech.direct.translator import STUDENT, TEACHER, VOCODER
from anchored_nmt.speech.direct.units import compute_error_rate

logger = logging.getLogger(__name__)

REFERENCES, WEIGHTS = "references", "weights.safetensors"
_BLOCK_FRAMES = 200_000
_MIN_DEFAULT_UPDATES = 1_000  # The lower bound on the default, for a small corpus.
_SAVES_PER_STAGE = 4  # In a stage, besides one every 1,000 updates.


@dataclass(frozen=True, kw_only=True)
class Training:
    directory: Path
    size: str
    updates: int | None  # If None, train for the size's `epochs`.
    student_updates: int | None  # None is two thirds of the teacher's, as each of its updates decodes twice.
    seed: int
    hardware: Hardware
    device: torch.device
    fairseq_flags: Sequence[str] = ()

    def run(self, pairs: Sequence[tuple[Recording, Recording]], units: UnitInventory | UnitConfig) -> None:
        """`units` is an existing inventory, or the configuration for training one on the targets."""
        config = units if isinstance(units, UnitConfig) else units.config

        def write_data(data: Path) -> None:
            if isinstance(units, UnitConfig):
                UnitInventory.check_encoder(units)
            prepare_speech_data(pairs, self.size, config.clusters, data)

        settings = {
            "recordings": compute_fingerprint(recording for pair in pairs for recording in pair),
            "transcripts": hashlib.sha256("\n".join(source.transcript for source, _ in pairs).encode()).hexdigest(),
            "--size": self.size,
            "--seed": self.seed,
        }
        settings["--units"] = None if isinstance(units, UnitConfig) else hash_paths(units.vocoder_file)
        with acquire_run_directory(self.directory, settings | (config.flags if units is config else {}), write_data):
            data, targets = SpeechData(self.directory / "data"), {source.name: target for source, target in pairs}
            recordings = [targets[name] for name in data.names]
            self._label_targets(data, recordings, units)
            self._train_networks(data)

    def _label_targets(self, data: SpeechData, targets: list[Recording], units: UnitInventory | UnitConfig) -> None:
        if isinstance(units, UnitConfig):
            units = UnitInventory.learn(self.directory / "units", targets, units, self.device)
        if not data.has_targets(REFERENCES):
            data.store_targets(
                REFERENCES, (RaggedArray.from_lists([sequence.tolist()]) for sequence in units.iter_units(targets))
            )
        self._publish_weights(units.vocoder_file, VOCODER)

    def _train_networks(self, data: SpeechData) -> None:
        updates = self.updates or max(
            _MIN_DEFAULT_UPDATES, data.size.epochs * data.count_epoch_batches(data.size.batch_frames)
        )
        teacher = self._run_stage(data, "teacher", self.directory / "checkpoints" / "teacher", updates, REFERENCES, [])
        distilled = f"distilled-{updates}"  # A teacher that has trained for longer gets a new student.
        if not data.has_targets(distilled):
            (self.directory / "model" / STUDENT).unlink(missing_ok=True)
        self._publish_weights(teacher, TEACHER)
        if self.student_updates == 0:
            return
        if not data.has_targets(distilled):
            logger.info("The teacher is translating %s recordings for the student.", f"{len(data.names):,}")
            network, blocks = Teacher.load(teacher, self.device), split_into_blocks(data.frames, _BLOCK_FRAMES)
            decoding = DecodingConfig(teacher=True, beam=1)
            data.store_targets(
                distilled, (search.translate_to_units(network, data.spectrograms[rows], decoding) for rows in blocks)
            )
        checkpoints, flags = (
            self.directory / "checkpoints" / f"student-{updates}",
            ["--teacher", str(teacher.absolute())],
        )
        self._publish_weights(
            self._run_stage(
                data, "student", checkpoints, self.student_updates or -(-2 * updates // 3), distilled, flags
            ),
            STUDENT,
        )

    def _run_stage(
        self, data: SpeechData, name: str, checkpoints: Path, updates: int, targets: str, extra_flags: list[str]
    ) -> Path:
        """Train the stage `name` up to `updates`, and return the path of its weights."""
        weights, processes = checkpoints / WEIGHTS, self.hardware.processes or 1
        if (completed := _read_update_count(weights)) > updates:
            flag = "--updates" if name == "teacher" else "--student-updates"
            raise AnchoredError(
                f"{self.directory}: its {name} has made {completed} updates; give {flag} {completed} or more"
            )
        if completed == updates:
            return weights
        values = {
            "--user-dir": find_plugins_directory(),
            "--task": "speech_to_units",
            "--targets": targets,
            "--arch": "unit_conformer",
            "--criterion": "unit_loss",
            "--optimizer": "muon",
            "--lr": data.size.lr,
            "--lr-scheduler": "polynomial_decay",
            "--warmup-updates": min(updates // 20, 2_000),
            "--total-num-update": updates,
            "--max-update": updates,
            "--clip-norm": 5,
            "--max-tokens": -(-data.size.batch_frames // processes),
            "--seed": self.seed,
            "--save-dir": checkpoints.absolute(),
            "--save-interval-updates": -(-updates // _SAVES_PER_STAGE),
            "--keep-interval-updates": 1,
            "--event-log": (log := self.directory / "log.jsonl").absolute(),
            "--log-format": "simple",
        }
        flags = [str(part) for pair in values.items() for part in pair]
        flags += [
            "--no-epoch-checkpoints",
            "--require-gpu" if self.hardware.gpus else "--cpu",
            *extra_flags,
            *self.fairseq_flags,
        ]
        Trainer(log, self.hardware.gpus, processes).run(name, [str(data.directory.absolute()), *flags])
        if _read_update_count(weights) != updates:
            raise AnchoredError(
                f"a fairseq flag kept the {name} from making its {updates} updates; run again without it"
            )
        return weights

    def _publish_weights(self, weights: Path, name: str) -> None:
        (self.directory / "model").mkdir(exist_ok=True)
        with replace_atomically(self.directory / "model" / name) as temporary_path:
            shutil.copyfile(weights, temporary_path)


def _read_update_count(weights: Path) -> int:
    return load_weights(weights)[1]["updates"] if weights.exists() else 0


def compute_held_out_error(network: Teacher, data: SpeechData) -> float:
    """Return the unit error rate of `network` on the held-out pairs."""
    hypotheses = search.translate_to_units(network, data.spectrograms[data.held_out_indices], DecodingConfig(beam=1))
    return compute_error_rate(hypotheses, data.open_units(REFERENCES)[data.held_out_indices])
