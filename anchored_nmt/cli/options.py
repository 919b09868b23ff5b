"""Options and output channels that several commands share."""

import signal
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from anchored_nmt.cli.shell import quote_arguments

Languages = Annotated[
    tuple[str, str],
    typer.Option("--langs", metavar="A B", help="The two language codes (BCP 47 or ISO 639-3), such as: en fr"),
]
Model = Annotated[Path, typer.Argument(metavar="RUN", help="A run, or its model directory.")]
Target = Annotated[str, typer.Option(metavar="LANG", help="The language to write.")]
FairseqFlags = Annotated[
    list[str] | None, typer.Argument(metavar="[-- FAIRSEQ FLAGS]", help="Passed on to fairseq-train.")
]
Minutes = Annotated[float | None, typer.Option(metavar="N", help="Time for the whole command.")]
Processes = Annotated[
    int | None,
    typer.Option(
        metavar="N", min=1, max=256, help="Ranks on this machine. By default, one for each GPU or pair of cores."
    ),
]
Seed = Annotated[int, typer.Option(metavar="N", min=0, max=2**31, help="Seeds every random choice.")]
Encoding = Annotated[str, typer.Option(metavar="NAME", help="The encoding of the input files.")]
Device = Annotated[str, typer.Option(metavar="NAME", help="auto, cpu, cuda, or one GPU such as cuda:1.")]
Engine = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Give one engine's own output, with no fallback or memory: network, pointer, glosses, word-by-word, "
        "or a plugin's.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Corrections = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A filled-in sheet from `dictionary inspect`; it overrides all other entries."),
]
Dictionaries = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Dictionaries from A to B.")]
Fields = Annotated[
    tuple[str, str] | None,
    typer.Option(
        metavar="A B", help="The dictionary's columns or fields that hold A and B, by name or number, such as: lx gn"
    ),
]
ReverseDictionaries = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="A dictionary from B to A. Repeatable.")
]


def print_notice(message: str) -> None:
    """Progress and notices go to stderr, so that stdout holds only results."""
    print(message, file=sys.stderr, flush=True)


def print_done_notice(run: Path, language: str, summary: Sequence[str] = ()) -> None:
    command = f"anchored-nmt translate {quote_arguments([run])} --to {language} < INPUT"
    print_notice("Done. " + "\n".join([*summary, f"Translate with: {command}"]))


def unwind_on_sigterm() -> None:
    """By default SIGTERM ends the process at once, which gives the trainer no time to save."""
    signal.signal(signal.SIGTERM, lambda signal_number, _: sys.exit(128 + signal_number))


def write_lines(lines: Iterable[str]) -> None:
    """Write results as UTF-8 with LF ends, whatever the platform and locale."""
    sys.stdout.buffer.writelines(f"{line}\n".encode() for line in lines)
    sys.stdout.buffer.flush()


def write_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    write_lines("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
