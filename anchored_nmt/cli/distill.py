"""anchored-nmt distill."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from anchored_nmt.cli import options
from anchored_nmt.clock import read_clock
from anchored_nmt.errors import AnchoredError

_DEFAULT_MINUTES = 10


def distill(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The teacher's run.")],
    to: options.Target,
    output: Annotated[Path, typer.Option(metavar="STUDENT", help="The student's directory.")],
    fairseq_flags: options.FairseqFlags = None,
    minutes: options.Minutes = None,
    updates: Annotated[int | None, typer.Option(metavar="N", min=1, help="In place of --minutes.")] = None,
    device: options.Device = "auto",
    processes: options.Processes = None,
    seed: options.Seed = 1,
) -> None:
    """Train a student that writes a sentence in a few passes, for 10 minutes by default. The same command resumes."""
    start_time = read_clock()
    from anchored_nmt.launching.launcher import Hardware, Launcher
    from anchored_nmt.preparation.run import Run
    from anchored_nmt.preparation.settings import hash_paths
    from anchored_nmt.storage.model_directory import WEIGHTS_FILE, ModelDirectory
    from anchored_nmt.student.data import StudentData, prepare_student_data
    from anchored_nmt.training.budget import Budget

    options.unwind_on_sigterm()
    budget = Budget.from_flags(_DEFAULT_MINUTES if minutes is None and not updates else minutes, updates)
    teacher = ModelDirectory.open_network(run, "distill")
    language, hardware = teacher.get_validated_route(to).target.language, Hardware.detect(device, processes)
    if not (run / "data").is_dir():
        raise AnchoredError(f"{run}: has no data directory; a student learns from the text, so give the teacher's run")
    settings = {"teacher": hash_paths(teacher.directory / WEIGHTS_FILE), "--to": language, "--seed": seed}
    prepare_data = partial(prepare_student_data, run, language, budget, device, seed)
    with Run.acquire_with(output, settings, budget, prepare_data, StudentData) as student:
        Launcher(student, hardware, fairseq_flags or [], budget.compute_deadline(start_time)).train()
    options.print_done_notice(output, language)
