"""A run directory: creating and locking it, and checking that a resumed run has the same settings."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import read_json, replace_atomically, write_json
from anchored_nmt.fileio.locks import check_unlocked
from anchored_nmt.preparation.prepare import prepare_data
from anchored_nmt.preparation.settings import MANIFEST, Settings
from anchored_nmt.storage.model_directory import FORMAT, WEIGHTS_FILE, ModelDirectory
from anchored_nmt.storage.schema import deserialize, serialize
from anchored_nmt.training.budget import Budget
from anchored_nmt.training.prepared_data import PreparedData
from anchored_nmt.training.sizes import Machine
from anchored_nmt.training.steps import Stage
from anchored_nmt.workers import release_memory

_LOCK = ".lock"
_UNPREPARED_FILES = {MANIFEST, _LOCK, f".{MANIFEST}.part", f".{MANIFEST}.lock", ".data.part", ".data.lock"}


@dataclass(frozen=True)
class Run:
    directory: Path
    data: PreparedData

    @classmethod
    def acquire(
        cls, directory: Path, settings: Settings, budget: Budget, machine: Machine
    ) -> AbstractContextManager["Run"]:
        """Prepare a new run, or reopen one with the same settings, and lock it for the duration of the context."""
        return cls.acquire_with(
            directory,
            settings.compute_fingerprint(),
            budget,
            lambda data_directory: prepare_data(settings, data_directory, machine),
            PreparedData,
        )

    @classmethod
    @contextmanager
    def acquire_with(
        cls,
        directory: Path,
        fingerprint: dict[str, Any],
        budget: Budget,
        write_data: Callable[[Path], None],
        data_type: type[PreparedData],
    ) -> Iterator["Run"]:
        """As `acquire`, for any `data_type`. `write_data` creates the data directory."""
        with acquire_run_directory(directory, fingerprint, write_data):
            release_memory()  # This process keeps running during training.
            run = cls(directory, data_type(directory / "data"))
            run._set_budget(budget)
            if not run.data.method.stages:
                run.data.build_model_directory(directory / "model").write(run.data.codec, None)
            yield run

    def _set_budget(self, budget: Budget) -> None:
        if not self.has_trained:
            self.update_manifest({"first_budget": serialize(budget), "budget": serialize(budget)})
            return
        earlier = deserialize(Budget, self.manifest["budget"])
        if not budget.is_extension_of(earlier):
            raise AnchoredError(
                f"{self.directory}: holds a run with {earlier}, which {budget} would not extend; "
                f"give that budget or a larger one, or start another --output from it with --init {self.directory}"
            )
        self.update_manifest({"budget": serialize(budget)})

    @property
    def manifest(self) -> dict[str, Any]:
        return read_json(self.directory / MANIFEST)

    def update_manifest(self, changes: dict[str, object]) -> None:
        if (manifest := self.manifest) | changes != manifest:
            write_json(self.directory / MANIFEST, manifest | changes, indent=2)

    def get_checkpoint_directory(self, stage: Stage) -> Path:
        return self.directory / "checkpoints" / stage.name

    @property
    def has_trained(self) -> bool:
        return any(self.directory.glob("checkpoints/*/*.pt")) or (self.directory / "model" / WEIGHTS_FILE).exists()

    @property
    def fine_tunes(self) -> bool:
        """Whether --init gave it a network of the same method that passed validation."""
        if not (self.manifest["settings"].get("--init") and self.data.initial_model.exists()):
            return False
        initial_model = ModelDirectory.open(self.data.initial_model)
        return initial_model.method == self.data.recipe.method and not initial_model.load_weights(tensors=False).faults

    def format_summary(self) -> list[str]:
        return ModelDirectory.open(self.directory).format_summary() if (self.directory / "model").is_dir() else []

    def get_model_path(self, stage: Stage) -> Path:
        """Return the directory to which `stage` publishes its best weights."""
        return self.directory / ("pretrained" if stage.pretrains else "model")

    def get_initial_model_path(self, stage: Stage) -> Path | None:
        stages = self.data.method.stages
        if stages.index(stage):
            return self.get_model_path(stages[stages.index(stage) - 1])
        return self.data.initial_model if self.data.initial_model.exists() else None

    def get_stage_budget(self, stage: Stage) -> Budget:
        """Stages share the run's first budget, and whatever has been added since goes to the last."""
        stages, manifest = self.data.method.stages, self.manifest
        weights = [other_stage.share for other_stage in stages]
        first, extended = (deserialize(Budget, manifest[key]) for key in ("first_budget", "budget"))
        return first.split(weights, extended)[stages.index(stage)]


@contextmanager
def acquire_run_directory(
    directory: Path, fingerprint: dict[str, Any], write_data: Callable[[Path], None]
) -> Iterator[None]:
    """Lock a run directory: a new one, whose data `write_data` creates, or one with the same `fingerprint`."""
    manifest = directory / MANIFEST
    if directory.exists() and not manifest.is_file() and not (directory.is_dir() and _is_unused(directory)):
        raise AnchoredError(f"{directory}: exists and is not a run; choose another --output")
    check_unlocked(directory.resolve())  # Such as by `learn`, whose output directory appears only at its end.
    with _lock_directory(directory):
        if _is_unused(directory):
            with replace_atomically(directory / "data") as temporary_path:
                write_data(temporary_path)
                write_manifest(directory, fingerprint)
        else:
            _check_same_settings(directory, read_json(manifest), fingerprint)
        yield


def write_manifest(directory: Path, fingerprint: dict[str, Any]) -> None:
    write_json(directory / MANIFEST, {"format": FORMAT, "settings": fingerprint})


def _is_unused(directory: Path) -> bool:
    return all(path.name in _UNPREPARED_FILES for path in directory.iterdir())


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    existed = directory.exists()
    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(directory / _LOCK, timeout=1).acquire()
    except Timeout:
        raise AnchoredError(f"{directory}: another command is using this run; wait, or stop that one") from None
    try:
        with lock:
            yield
    finally:
        if not existed and _is_unused(directory):  # Rejected input leaves no directory behind.
            with suppress(OSError):
                (directory / _LOCK).unlink(missing_ok=True)
                directory.rmdir()


def _check_same_settings(directory: Path, manifest: dict[str, Any], fingerprint: dict[str, Any]) -> None:
    if manifest["format"] > FORMAT:
        raise AnchoredError(f"{directory}: run format {manifest['format']} is from a later release; upgrade")
    changed = [
        name for name, value in fingerprint.items() if (manifest["settings"].get(name) or None) != (value or None)
    ]
    if changed:
        raise AnchoredError(
            f"{directory}: holds a run with other settings ({', '.join(changed)}); "
            "repeat its command to resume it, or choose another --output"
        )
