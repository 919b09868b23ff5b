"""anchored-nmt evaluate."""

import gc
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from anchored_nmt.cli.options import Device, Encoding, Json, write_lines, write_table
from anchored_nmt.errors import AnchoredError
from anchored_nmt.storage.schema import serialize

if TYPE_CHECKING:
    from anchored_nmt.evaluation.comparison import Comparison
    from anchored_nmt.evaluation.metrics import Metric

_CHARACTERS_PER_WORKER = 500_000


def evaluate(
    outputs: Annotated[list[Path], typer.Argument(metavar="HYP...", help="Each system's translation.")],
    language: Annotated[str, typer.Option("--lang", metavar="LANG", help="The language of the translations.")],
    reference: Annotated[
        list[Path], typer.Option(metavar="FILE", help="A human translation, line for line. Repeatable.")
    ],
    source: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The original: for COMET and GEMBA, and to catch output that copies it."),
    ] = None,
    lowercase: Annotated[bool, typer.Option("--lowercase", help="Ignore case in BLEU and chrF.")] = False,
    tokenize: Annotated[
        str | None, typer.Option(metavar="NAME", help="Another of sacreBLEU's tokenisers, for BLEU.")
    ] = None,
    bertscore: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL", help="Add BERTScore on this encoder, such as FacebookAI/xlm-roberta-base, or a directory."
        ),
    ] = None,
    comet: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL", help="Add COMET with this model, such as Unbabel/wmt22-comet-da, or a directory."
        ),
    ] = None,
    comet_python: Annotated[
        str | None, typer.Option(metavar="PATH", help="The Python that has COMET. By default, that of comet-score.")
    ] = None,
    gemba: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Add GEMBA-MQM. This SENDS the source and translations to an OpenAI-compatible endpoint, "
            "such as http://localhost:8080/v1.",
        ),
    ] = None,
    gemba_model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The endpoint's model, if it has several.")
    ] = None,
    gemba_key_env: Annotated[
        str | None, typer.Option(metavar="VARIABLE", help="The environment variable that holds the endpoint's key.")
    ] = None,
    gemba_answers: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Where answers are kept. By default, ~/.cache/anchored-nmt/gemba.sqlite."),
    ] = None,
    source_language: Annotated[
        str | None, typer.Option("--source-lang", metavar="LANG", help="The language of the original, for GEMBA.")
    ] = None,
    device: Device = "auto",
    encoding: Encoding = "utf-8",
    as_json: Json = False,
) -> None:
    """Score and rank systems by BLEU, chrF, TER and learnt metrics, and flag output that games them."""
    from anchored_nmt.evaluation import comparison
    from anchored_nmt.fileio.files import read_lines
    from anchored_nmt.workers import get_core_count

    if comet is None and comet_python:
        raise AnchoredError("--comet-python needs --comet MODEL")
    if gemba is None and (gemba_model or gemba_key_env or gemba_answers):
        raise AnchoredError("the options of GEMBA need --gemba URL")
    gc.set_threshold(200_000)  # Scoring retains many small lists, so frequent collections are wasted.
    texts, references = (
        {str(path): list(read_lines(path, encoding)) for path in paths} for paths in (outputs, reference)
    )
    sources = list(read_lines(source, encoding)) if source else None
    extra_metrics: list[Metric] = []
    if bertscore:
        from anchored_nmt.analysis.bertscore import BertScore

        extra_metrics.append(BertScore(bertscore, device))
    if comet is not None:
        from anchored_nmt.evaluation.comet_metric import Comet

        extra_metrics.append(Comet(comet, comet_python, device))
    if gemba is not None:  # Last, so that nothing is paid for if another metric fails.
        from anchored_nmt.evaluation.endpoint import Endpoint
        from anchored_nmt.evaluation.gemba import Gemba

        key = None if gemba_key_env is None else os.environ.get(gemba_key_env, "").strip()
        extra_metrics.append(Gemba(Endpoint(gemba, gemba_model, key), language, source_language, gemba_answers))
    character_count = sum(len(line) for lines in texts.values() for line in lines)
    result = comparison.evaluate(
        texts,
        references,
        language,
        sources,
        lowercase=lowercase,
        tokeniser=tokenize,
        more_metrics=extra_metrics,
        processes=min(get_core_count(), character_count // _CHARACTERS_PER_WORKER),
    )
    if as_json:
        write_lines([json.dumps(serialize(result), ensure_ascii=False)])
    else:
        _print_comparison(result)


def _print_comparison(result: "Comparison") -> None:
    rows = [["system", "rank", *result.signatures, "flags"]]
    for system in result.systems:
        cells = [
            f"{score:.1f} ±{(system.intervals[name][1] - system.intervals[name][0]) / 2:.1f}"
            + "*" * (system.differences[name][0] * system.differences[name][1] > 0)
            for name, score in system.scores.items()
        ]
        flags = (f"{flag} ({len(lines):,} lines, from line {lines[0]})" for flag, lines in system.flagged_lines.items())
        rows.append([system.name, f"{system.average_rank:.2f}", *cells, "; ".join(flags)])
    write_table(rows)
    notes = ["", "± is a 95% bootstrap interval. For TER and rank, lower is better."]
    if "GEMBA-MQM" in result.signatures:
        notes.append("GEMBA-MQM runs from -25 up to 0, for no errors.")
    if len(result.systems) > 1:
        notes.append("* differs from the first system by paired bootstrap. Flagged systems rank last on every metric.")
    write_lines([*notes, *(f"{name}: {signature}" for name, signature in result.signatures.items())])
