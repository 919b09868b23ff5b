"""Recover a run whose checkpoints or model files are corrupt or missing."""

import logging
import shutil
import zipfile
from pathlib import Path

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import replace_atomically
from anchored_nmt.preparation.run import Run
from anchored_nmt.storage.model_directory import WEIGHTS_FILE, ModelDirectory
from anchored_nmt.training.steps import Stage

logger = logging.getLogger(__name__)

_LAST_CHECKPOINT, _BEST_CHECKPOINT = "checkpoint_last.pt", "checkpoint_best.pt"


def restore_last_checkpoint(run: Run, stage: Stage) -> None:
    """Restore checkpoint_last.pt from the newest valid checkpoint. Without it, fairseq silently restarts `stage`."""
    directory = run.get_checkpoint_directory(stage)
    if _is_valid_checkpoint(last := directory / _LAST_CHECKPOINT):
        return
    newest_first = sorted(directory.glob("checkpoint*.pt"), key=lambda path: -path.stat().st_mtime)  # Not crash.pt.
    if fallback := next(filter(_is_valid_checkpoint, newest_first), None):
        logger.warning("%s is missing or damaged, so training goes on from %s.", last, fallback.name)
        with replace_atomically(last) as temporary_path:
            shutil.copyfile(fallback, temporary_path)
        return
    has_saved_model = (
        run.get_initial_model_path(stage) != run.get_model_path(stage)
        and (run.get_model_path(stage) / WEIGHTS_FILE).exists()
    )
    if newest_first or has_saved_model or any(directory.glob("*.json")):
        raise AnchoredError(
            f"{last}: missing or damaged, and there is no other checkpoint; restore it from a copy, or go on from "
            f"the model in another --output, with --init {run.directory}"
        )


def find_damaged_models(run: Run) -> list[Path]:
    """Return the model directories whose weights are corrupt, or missing although their stage has finished."""
    damaged = []
    for stage in run.data.method.stages:
        model, has_finished = run.get_model_path(stage), any(run.get_checkpoint_directory(stage).glob("*.json"))
        if model not in damaged and (has_finished or (model / WEIGHTS_FILE).exists()) and not has_weights(model):
            damaged.append(model)
    return damaged


def has_weights(model: Path) -> bool:
    try:
        return bool(ModelDirectory.open(model).load_weights().tensors)
    except AnchoredError:
        return False


def find_best_checkpoint(run: Run, stage: Stage) -> Path | None:
    """Fall back to the last checkpoint, since no best one is saved until a validation has no faults."""
    return next(
        filter(
            _is_valid_checkpoint,
            (run.get_checkpoint_directory(stage) / name for name in (_BEST_CHECKPOINT, _LAST_CHECKPOINT)),
        ),
        None,
    )


def _is_valid_checkpoint(checkpoint: Path) -> bool:
    """Torch writes a zip archive, which has a checksum of each tensor."""
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            return archive.testzip() is None
    except (OSError, EOFError, ValueError, zipfile.BadZipFile):
        return False
