"""anchored-nmt train, and anchored-nmt prepare, which takes the same flags."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option
from typer.core import TyperCommand

from anchored_nmt.cli import options
from anchored_nmt.cli.shell import quote_arguments
from anchored_nmt.clock import read_clock
from anchored_nmt.errors import AnchoredError
from anchored_nmt.training.names import DEFAULT_METHOD, METHODS, PRETRAININGS, SIZE_NAMES

TRAIN_HELP = "Train a translator. The same command resumes it, and a larger budget extends it."
PREPARE_HELP = "As train, but stop after preparing the data, and print the fairseq-train commands."


def _build_option(help: str, metavar: str | None = None, **limits: Any) -> Any:
    return Option(help=help, metavar=metavar, **limits)


class TrainCommand(TyperCommand):
    """Typer has no option that takes two values and may be repeated, so each pair is joined before it parses them."""

    def parse_args(self, context: Any, arguments: list[str]) -> list[str]:
        joined, rest = [], list(arguments)
        while rest and rest[0] != "--":
            joined.append(rest.pop(0))
            name, attached, code = joined[-1].partition("=")
            if name in ("--mono", "--pretrain-data"):
                values = [code] * bool(attached) + rest[: 2 - bool(attached)]
                if len(values) < 2 or any(value.startswith("--") for value in values):
                    raise AnchoredError(f"{name} takes a language and a file, as in: {name} fr more.txt")
                joined[-1:], rest = [name, "\0".join(values)], rest[2 - bool(attached) :]
        return super().parse_args(context, joined + rest)


def train_or_prepare(
    context: Context,
    corpora: Annotated[tuple[Path, Path], Argument(metavar="TEXT_A TEXT_B", help="Raw text in each language.")],
    langs: options.Languages,
    output: Annotated[Path, _build_option("The run's directory.", "RUN")],
    fairseq_flags: options.FairseqFlags = None,
    dictionary: Annotated[list[Path] | None, _build_option("A dictionary from A to B. Repeatable.", "FILE")] = None,
    reverse_dictionary: options.ReverseDictionaries = None,
    fields: options.Fields = None,
    corrections: options.Corrections = None,
    minutes: options.Minutes = None,
    updates: Annotated[
        int | None, _build_option("Updates in all. By default, until validation stalls.", "N", min=1)
    ] = None,
    method: Annotated[str, _build_option(f"{', '.join(METHODS)}, or MODULE:FUNCTION", "NAME")] = DEFAULT_METHOD,
    valid: Annotated[
        tuple[Path, Path] | None, _build_option("Parallel text that chooses the best model.", "A B")
    ] = None,
    parallel: Annotated[tuple[Path, Path] | None, _build_option("Parallel text to train on.", "A B")] = None,
    pairs: Annotated[
        list[Path] | None, _build_option("Sentence pairs: TSV, CSV, xlsx or TMX. Repeatable.", "FILE")
    ] = None,
    mono: Annotated[list[str] | None, _build_option("More text. Repeatable.", "LANG FILE")] = None,
    pretrain: Annotated[str, _build_option(", ".join(PRETRAININGS), "NAME")] = "none",
    pretrain_data: Annotated[list[str] | None, _build_option("Text to pretrain on. Repeatable.", "LANG FILE")] = None,
    acp_restore: Annotated[bool, Option("--acp-restore", help="ACP also restores anchored sentences.")] = False,
    acp_join: Annotated[bool, Option("--acp-join", help="ACP also joins sentences across the languages.")] = False,
    init_decoder: Annotated[bool, Option("--init-decoder", help="Pretraining starts the decoder too.")] = False,
    init: Annotated[Path | None, _build_option("Start from this run's weights, or from RUN/pretrained.", "RUN")] = None,
    hold_out: Annotated[int, _build_option("Headwords to keep out of training, for analysis.", "N", min=0)] = 0,
    subword_model: Annotated[
        Path | None, _build_option("A SentencePiece model, in place of a new one.", "FILE")
    ] = None,
    size: Annotated[str, _build_option(f"auto, {', '.join(SIZE_NAMES)}", "NAME")] = "auto",
    device: options.Device = "auto",
    processes: options.Processes = None,
    seed: options.Seed = 1,
    encoding: options.Encoding = "utf-8",
) -> None:
    start_time = read_clock()
    from anchored_nmt.api import prepare_run

    keywords = dict(context.params)  # Each parameter above is named for its keyword of `anchored_nmt.train`.
    for name, joined in ("mono", mono), ("pretrain_data", pretrain_data):
        keywords[name] = [pair.split("\0") for pair in joined or ()]
    if fairseq_flags and not fairseq_flags[0].startswith("-"):
        raise AnchoredError(f"{fairseq_flags[0]}: one argument too many; add a third corpus with --mono LANG FILE")
    options.unwind_on_sigterm()
    if sys.stderr.isatty():
        options.print_notice("Reading the text and dictionaries.")
    with prepare_run(keywords, start_time, planning=context.command.name == "prepare") as launcher:
        plan, hardware = launcher.run.data.method, launcher.hardware
        if context.command.name == "prepare":
            launcher = replace(launcher, hardware=replace(hardware, processes=hardware.processes or 1))
            options.write_lines(quote_arguments(launcher.build_command(stage)) for stage in plan.stages)
        else:
            launcher.train()
            options.print_done_notice(output, plan.routes[0].target.language, launcher.run.format_summary())
