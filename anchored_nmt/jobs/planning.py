"""Planning the inputs and outputs of `translate`, and validating them before the model is loaded."""

import logging
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.files import (
    DECOMPRESSORS,
    check_absent,
    open_bytes,
    strip_compression_suffix,
)
from anchored_nmt.fileio.recording_detection import (
    RECORDING_SIGNATURE,
    SIGNATURE_BYTES,
    has_recording_suffix,
    is_recording,
)
from anchored_nmt.fileio.standard_input import open_stdin
from anchored_nmt.jobs.task import Task

if TYPE_CHECKING:
    from anchored_nmt.documents import Document

logger = logging.getLogger(__name__)


def plan_tasks(
    files: list[Path],
    output: str | None,
    to: str,
    encoding: str,
    is_reporting: bool,
    has_recogniser: bool = False,
    has_voice: bool = False,
) -> list[Task]:
    """`is_reporting` means that standard output gets a record for each translation, as with --json.

    `has_recogniser` and `has_voice` mean that --recogniser and --voice were given.
    """
    sources: list[Path | None] = [None if str(file) == "-" else file for file in files] or [None]
    is_directory = output is not None and (len(sources) > 1 or output.endswith(("/", os.sep)) or Path(output).is_dir())
    tasks = []
    for source in sources:
        path, is_audio = None if output is None else Path(output), is_recording(source, has_recogniser)
        if path and is_directory:
            path = _build_output_path(path, source)
            path = path.with_suffix(".wav") if has_voice else path.with_suffix(".txt") if is_audio else path
        document = _open_document(source, to, encoding) if source and not is_audio else None
        tasks.append(task := Task(source, path, document, is_audio))
        if is_audio or has_voice:
            _check_speech(task, has_voice)
        elif path:
            _check_suffix(task, path)
    if has_recogniser and not any(task.is_recording for task in tasks):
        raise AnchoredError(f"{tasks[0].name}: not a recording, so leave out --recogniser")
    if output is None and not is_reporting:
        _check_printable(tasks)
    _check_outputs(tasks)
    return tasks


def detect_stdin_recording(task: Task, has_voice: bool = False) -> Task:
    """Mark `task` as a recording if it reads standard input and that starts as one. Blocks until the first bytes."""
    if task.source or task.is_recording or not re.match(RECORDING_SIGNATURE, open_stdin().peek(SIGNATURE_BYTES)):
        return task
    task = replace(task, is_recording=True)
    _check_speech(task, has_voice)
    return task


def _build_output_path(output_directory: Path, source: Path | None) -> Path:
    if not source:
        raise AnchoredError(
            f"{output_directory}: a directory, but standard input has no name; give --output a file's name"
        )
    if output_directory.exists() and not output_directory.is_dir():
        raise AnchoredError(f"{output_directory}: a file; for several files, give --output a directory")
    return output_directory / strip_compression_suffix(source).name


def _open_document(path: Path, to: str, encoding: str) -> "Document | None":
    from anchored_nmt.documents import Document
    from anchored_nmt.documents.formats import TEXT, detect_format

    if path.is_dir():
        raise AnchoredError(f"{path}: a directory; give the files in it, such as {path / '*.docx'}")
    header = b""
    if path.is_file() or not path.exists():  # A pipe can be read only once.
        with open_bytes(path) as stream:
            header = stream.read(8)
    if detect_format(str(strip_compression_suffix(path)), header) is TEXT:
        return None
    document = Document.open(path, to, encoding)
    for notice in document.notices or ["Nothing in it needs translating."] * (not document.segments):
        logger.info("%s: %s", path, notice)
    return document


def _check_printable(tasks: list[Task]) -> None:
    for task in tasks:
        if task.document and len(tasks) > 1:
            raise AnchoredError(f"{task.source}: several documents cannot be printed as one; add --output DIRECTORY")
        if task.document and task.document.format.is_zipped:
            raise AnchoredError(f"{task.source}: a {task.document.format.name} file cannot be printed; add --output")


def _check_outputs(tasks: list[Task]) -> None:
    sources: dict[Path, Path | None] = {}
    for task in tasks:
        if not (path := task.output):
            continue
        check_absent(path)
        if path in sources:
            raise AnchoredError(f"{sources[path]} and {task.source} would both be {path}; translate them apart")
        sources[path] = task.source
    for path in sources:
        path.parent.mkdir(parents=True, exist_ok=True)


def _check_speech(task: Task, has_voice: bool) -> None:
    from anchored_nmt.speech.audio import ENCODERS
    from anchored_nmt.speech.decoding import check_readable

    if task.is_recording and task.source and task.source.is_file():
        check_readable(task.source)
    suffix = task.output.suffix.lower() if task.output else ""
    if has_voice and task.document:
        raise AnchoredError(f"{task.name}: --voice reads plain text or a recording, not {task.document.format.name}")
    if has_voice and suffix not in ENCODERS:
        raise AnchoredError(f"--voice writes a recording; give --output a name that ends in {', '.join(ENCODERS)}")
    if not has_voice and suffix in ENCODERS:
        raise AnchoredError(f"{task.output}: a recording needs a voice; add --voice MODEL")
    if not has_voice and suffix not in (".srt", ".vtt") and not _is_plain_text_suffix(suffix):
        raise AnchoredError(
            f"{task.output}: a recording comes back as .txt, .srt or .vtt; end --output in one of those"
        )


def _is_plain_text_suffix(suffix: str) -> bool:
    from anchored_nmt.documents.formats import TEXT, is_language_suffix

    return suffix in TEXT.suffixes or is_language_suffix(suffix)


def _check_suffix(task: Task, path: Path) -> None:
    if has_recording_suffix(path):
        raise AnchoredError(f"{path}: a recording needs a voice; add --voice MODEL")
    if not task.source:
        return
    from anchored_nmt.documents.formats import FORMATS, TEXT

    source_format, suffix = task.document.format if task.document else TEXT, path.suffix.lower()
    format_suffixes = [*DECOMPRESSORS, ".pdf", *(other for format in FORMATS for other in format.suffixes)]
    if suffix and suffix not in source_format.suffixes and (task.document or suffix in format_suffixes):
        raise AnchoredError(
            f"{path}: {task.source} comes back as {source_format.name}; end --output in {source_format.suffixes[0]}"
        )
