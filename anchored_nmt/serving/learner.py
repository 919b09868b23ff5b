"""Learning from a run's saved corrections while it is being served.

The result is a run inside that one. It uses the outer run's memory, so there is only ever one set of
corrections, and the inner run can be replaced or deleted with nothing lost.
"""

import hashlib
import logging
import os
import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from anchored_nmt.adaptation.relearning import relearn
from anchored_nmt.errors import AnchoredError
from anchored_nmt.memory.database import MEMORY_FILENAME, SHARED_MEMORY_MARKER, find_memory_path
from anchored_nmt.preparation.inheritance import find_prepared_data
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.workers import WorkerPool

logger = logging.getLogger(__name__)

INNER_RUN_NAME = "learnt"
_ORIGIN_DIGEST_FILE = "origin.sha256"  # Digest of the outer model, which further training would change.

Switch = Callable[
    [Callable[[], ModelDirectory]], None
]  # Calls its argument on the model's thread and loads the result.


@dataclass(frozen=True)
class Progress:
    running: Annotated[bool, "running"] = False
    error: Annotated[str | None, "error"] = None


class Learner:
    def __init__(self, run: Path, switch: Switch) -> None:
        self._run, self._switch = run, switch
        self._inner_run, self._temporary_run = run / INNER_RUN_NAME, run / f".{INNER_RUN_NAME}.new"
        self._workers = WorkerPool(2)  # With 1, the job would run in this process and slow every response.
        self._start_lock = threading.Lock()
        self.progress = Progress()

    @classmethod
    def from_model_directory(cls, model_directory: ModelDirectory, switch: Switch) -> "Learner | None":
        """Return None unless the run has an SMT model and its training data."""
        data = find_prepared_data(model_directory)
        return cls(data.directory.parent, switch) if data and data.method.tokeniser == "words" else None

    def open_latest_model(self) -> ModelDirectory:
        origin = self._inner_run / _ORIGIN_DIGEST_FILE
        if not (origin.is_file() and origin.read_text() == self._compute_digest() and self._shares_memory()):
            return ModelDirectory.open(self._run)
        logger.info("Translating with %s, which has learnt from the corrections.", self._inner_run)
        return ModelDirectory.open(self._inner_run)

    def start(self) -> None:
        if not (self._has_corrections() or self._shares_memory()):
            raise AnchoredError("There is nothing to learn yet. Correct a sentence first.")
        if os.path.lexists(self._inner_run) and not self._shares_memory():
            raise AnchoredError(f"{self._inner_run}: may hold someone's work, and is in the way; move it")
        with self._start_lock:
            if not self.progress.running:
                self.progress = Progress(running=True)
                threading.Thread(target=self._run_job, daemon=True).start()

    def stop(self) -> None:
        self._workers.stop_processes()

    def _run_job(self) -> None:
        outcome = Progress(error="something went wrong; the server's log says what")
        try:
            if self._has_corrections():
                self._train_temporary_run()
                self._switch(self._install_inner_run)
            else:  # Every correction has been deleted.
                self._switch(self._revert_to_outer_run)
            outcome = Progress()
        except (AnchoredError, OSError) as error:
            outcome = Progress(error=str(error))
        finally:
            self.progress = outcome

    def _has_corrections(self) -> bool:
        return any(entry.target is not None for entry in ModelDirectory.open(self._run).memory.read_entries())

    def _train_temporary_run(self) -> None:
        digest = self._compute_digest()
        shutil.rmtree(self._temporary_run, ignore_errors=True)
        with self._workers as workers:
            list(workers.map(relearn, [(self._run, self._temporary_run)]))
        (self._temporary_run / _ORIGIN_DIGEST_FILE).write_text(digest)
        (self._temporary_run / "model" / MEMORY_FILENAME).unlink()
        (self._temporary_run / "model" / SHARED_MEMORY_MARKER).touch()

    def _install_inner_run(self) -> ModelDirectory:
        self._remove_inner_run()
        self._temporary_run.rename(self._inner_run)
        return ModelDirectory.open(self._inner_run)

    def _revert_to_outer_run(self) -> ModelDirectory:
        self._remove_inner_run()
        return ModelDirectory.open(self._run)

    def _remove_inner_run(self) -> None:
        """Rename before deleting, so that a killed process leaves no partial run."""
        old = self._run / f".{INNER_RUN_NAME}.old"
        shutil.rmtree(old, ignore_errors=True)
        if self._inner_run.exists():
            self._inner_run.rename(old)
        shutil.rmtree(old, ignore_errors=True)

    def _shares_memory(self) -> bool:
        """Return whether the inner run uses the outer run's memory, by the marker or, in older runs, a symlink."""
        path = self._inner_run / "model" / MEMORY_FILENAME
        return path.is_symlink() or find_memory_path(path.parent) != path

    def _compute_digest(self) -> str:
        with ModelDirectory.open(self._run).identity_path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
