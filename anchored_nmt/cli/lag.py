"""anchored-nmt analyze lag."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from anchored_nmt.cli.options import Device, Encoding, Json, Model, Target, write_lines, write_table
from anchored_nmt.cli.translate import Recogniser
from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.recording_detection import has_recording_suffix, is_recording
from anchored_nmt.storage.schema import serialize


def lag(
    run: Model,
    to: Target,
    source: Annotated[
        Path, typer.Option(metavar="FILE", help="The text to translate, or a list of recordings, one a line.")
    ],
    reference: Annotated[Path, typer.Option(metavar="FILE", help="A human translation, line for line.")],
    wait_k: Annotated[
        list[int] | None, typer.Option(metavar="K", min=1, help="May be repeated. By default 1, 2, 3, 5, 7 and 9.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw BLEU against lag: .svg, .png or .pdf.")
    ] = None,
    recogniser: Recogniser = None,
    device: Device = "auto",
    encoding: Encoding = "utf-8",
    as_json: Json = False,
) -> None:
    """BLEU and lag of simultaneous translation: in source words, or for recordings in milliseconds."""
    from anchored_nmt.analysis.pictures import check_path, save
    from anchored_nmt.fileio.files import read_aligned_lines
    from anchored_nmt.streaming.tradeoff import Tradeoff

    if plot:
        check_path(plot)
    if is_recording(source):
        raise AnchoredError(f"{source}: a recording; give --source a text file that lists one for each reference")
    sources, references = read_aligned_lines([source, reference], encoding)
    k_values = wait_k or (1, 2, 3, 5, 7, 9)
    result: Tradeoff
    if recogniser or (sources and all(has_recording_suffix(Path(line.strip())) for line in sources)):
        from anchored_nmt.speech.recogniser import DEFAULT_LIVE_RECOGNISER
        from anchored_nmt.speech.tradeoff import SpeechTradeoff

        paths = [_resolve_recording_path(line, source, line_number) for line_number, line in enumerate(sources, 1)]
        result = SpeechTradeoff.from_recordings(
            run, to, paths, references, k_values, recogniser or DEFAULT_LIVE_RECOGNISER, device
        )
    else:
        result = Tradeoff.measure(run, to, sources, references, k_values, device)
    if as_json:
        write_lines([json.dumps(serialize(result))])
    else:
        write_table(result.format_table())
    if plot:
        save(result.draw_figure(), plot)


def _resolve_recording_path(line: str, list_path: Path, line_number: int) -> Path:
    """Resolve `line` against the working directory, as SimulEval does, or else against that of `list_path`."""
    for path in Path(line.strip()), list_path.parent / line.strip():
        if os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises for a line that is too long for a name.
            return path
    raise AnchoredError(f"{list_path}, line {line_number}: no such recording; each line must be the path of one")
