"""anchored-nmt translate."""

import gc
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from anchored_nmt.cli.drafting import DraftWriter
from anchored_nmt.cli.options import Corrections, Device, Encoding, Engine, Target
from anchored_nmt.cli.stdin import read_stdin_words
from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.recording_detection import is_recording
from anchored_nmt.jobs.planning import detect_stdin_recording, plan_tasks
from anchored_nmt.jobs.task import Task
from anchored_nmt.workers import get_thread_count

if TYPE_CHECKING:
    from anchored_nmt.streaming import Simultaneous

Recogniser = Annotated[
    str | None,
    typer.Option(
        metavar="MODEL",
        help="For recordings: a Whisper or CTC model's name or directory. "
        "By default openai/whisper-small, or with --wait-k openai/whisper-base.",
    ),
]


def translate(
    context: typer.Context,
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run, its model directory, an export or a student.")],
    to: Target,
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE]...", help="Text, docx, xlsx, HTML, Markdown, SRT, WebVTT, PO, XLIFF, USFM, or a recording."
        ),
    ] = None,
    output: Annotated[
        str | None, typer.Option(metavar="PATH", help="A new file, or a directory for several. By default, print.")
    ] = None,
    beam: Annotated[
        int | None,
        typer.Option(metavar="N", help="By default 4, or for a student 1. 1 is greedy search, the quickest."),
    ] = None,
    engine: Engine = None,
    corrections: Corrections = None,
    confidence: Annotated[
        bool, typer.Option("--confidence", help="Follow each translation with a tab and a number from 0 to 1.")
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="For each line, give its text, engine, confidence and doubts as JSON.")
    ] = False,
    wait_k: Annotated[int | None, typer.Option(metavar="K", min=1, help="Write while reading, K words behind.")] = None,
    recogniser: Recogniser = None,
    voice: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Speak the translation with a Piper voice: its name or its file."),
    ] = None,
    iterations: Annotated[int | None, typer.Option(metavar="N", help="For a student: its number of passes.")] = None,
    rescore: Annotated[bool, typer.Option("--rescore", help="For a student: let its teacher choose a length.")] = False,
    device: Device = "auto",
    encoding: Encoding = "utf-8",
) -> None:
    """Translate documents, recordings, or text with one line out for each line in.

    With no FILE, read standard input.
    """
    drafting = DraftWriter(as_json, confidence)
    if wait_k:
        if any([output, voice, beam not in (None, 1), iterations is not None, rescore]):
            raise AnchoredError("--wait-k takes none of --output, --voice, --beam, --iterations and --rescore")
        task = _build_streaming_task(files or [], recogniser)
        from anchored_nmt.streaming import Simultaneous

        simultaneous = Simultaneous.load(
            run, to=to, k=wait_k, corrections=corrections, encoding=encoding, device=device, engine=engine
        )
        _configure_torch(simultaneous.uses_torch)
        _translate_simultaneously(detect_stdin_recording(task), simultaneous, recogniser, drafting, encoding)
        return
    tasks = plan_tasks(files or [], output, to, encoding, drafting.is_reporting, bool(recogniser), bool(voice))
    # The other outputs are locked one at a time, since each lock holds a file descriptor.
    context.with_resource(tasks[0].reserve_output())
    gc.disable()  # Loading makes millions of objects, none of them garbage.
    from anchored_nmt.translator import Translator

    translator = Translator.load(
        run,
        corrections=corrections,
        encoding=encoding,
        device=device,
        engine=engine,
        iterations=iterations,
        rescore=rescore,
    )
    _configure_torch(translator.uses_torch)
    translator.max_processes = get_thread_count()
    translator.translate([], to, beam)  # Validate the options before blocking on input.
    reference_cycle: list[object] = [translator]
    reference_cycle.append(reference_cycle)  # A frozen cycle is never freed; deallocating would delay the exit.
    gc.freeze()
    gc.set_threshold(200_000)
    gc.enable()
    translate_lines = partial(translator.drafts, to=to, beam=beam)
    tasks = [detect_stdin_recording(task, bool(voice)) for task in tasks]
    if voice or any(task.is_recording for task in tasks):
        from anchored_nmt.cli.recordings import RecordingTranslator
        from anchored_nmt.storage.model_directory import ModelDirectory

        route = ModelDirectory.open(run).get_route(to)
        languages = route.source.language, route.target.language
        recordings = RecordingTranslator(drafting, translate_lines, languages, recogniser, voice, len(tasks) > 1)
    for task in tasks:
        with task.reserve_output():
            if voice or task.is_recording:
                recordings.run_task(task, encoding)
            elif task.document:
                drafting.translate_document(task, translate_lines, task.document)
            else:
                drafting.translate_text(task, translate_lines, encoding)
    drafting.report_doubts()


def _configure_torch(uses_torch: bool) -> None:
    if uses_torch:
        from anchored_nmt.model.devices import tune_process

        tune_process()


def _build_streaming_task(files: list[Path], recogniser: str | None) -> Task:
    source = files[0] if files and str(files[0]) != "-" else None
    task = Task(source, None, is_recording=is_recording(source, bool(recogniser)))
    if len(files) > 1 or (source and not task.is_recording):
        raise AnchoredError("with --wait-k, FILE must be one recording; give text on standard input")
    return task


def _translate_simultaneously(
    task: Task, translator: "Simultaneous", recogniser: str | None, drafting: DraftWriter, encoding: str
) -> None:
    if task.is_recording:
        from anchored_nmt.cli.recordings import translate_live

        translate_live(task, translator, recogniser, drafting)
        drafting.report_doubts()
        return
    if drafting.is_reporting:
        raise AnchoredError("with --wait-k, --json and --confidence are only for a recording")
    stream = translator.stream()
    for text in read_stdin_words(encoding):
        first, *others = text.split("\n")
        output = stream.read(first)
        if others:
            complete_lines = (f"{line.text}\n" for line in translator.translate(others[:-1]))
            previous_stream, stream = stream, translator.stream()
            output += [*previous_stream.finish(), "\n", *complete_lines, *stream.read(others[-1])]
        sys.stdout.buffer.write("".join(output).encode())
        sys.stdout.buffer.flush()
