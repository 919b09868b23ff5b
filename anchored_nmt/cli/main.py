"""The entry point: lists the commands, and turns each expected failure into one line."""

import logging
import os
import sys
from typing import Annotated

import typer

from anchored_nmt.cli import (
    analyze,
    completion,
    coverage,
    demo,
    dictionary,
    distill,
    evaluate,
    export,
    lag,
    learn,
    pairs,
    quality,
    report,
    review,
    serve,
    speech,
    train,
    translate,
)
from anchored_nmt.cli.options import print_notice, write_lines
from anchored_nmt.cli.shell import expand_wildcards
from anchored_nmt.errors import AnchoredError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(demo.demo)
app.command("train", help=train.TRAIN_HELP, cls=train.TrainCommand)(train.train_or_prepare)
app.command("prepare", help=train.PREPARE_HELP, cls=train.TrainCommand)(train.train_or_prepare)
app.command()(translate.translate)
app.command()(review.review)
app.command()(serve.serve)
app.command()(learn.learn)
app.command()(learn.ask)
app.command()(learn.memory)
app.command()(evaluate.evaluate)
app.command()(report.report)
app.command()(export.export)
app.command()(distill.distill)
app.add_typer(quality.app, name="quality")
analyze.app.command()(lag.lag)
app.add_typer(analyze.app, name="analyze")
dictionary.app.command()(coverage.anchor)
dictionary.app.command()(coverage.inspect)
dictionary.app.command()(completion.complete)
app.add_typer(dictionary.app, name="dictionary")
app.add_typer(pairs.app, name="pairs")
app.add_typer(speech.app, name="speech")


def _show_version(requested: bool) -> None:
    if requested:
        from importlib.metadata import version

        write_lines([f"anchored-nmt {version('anchored-nmt')}"])
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """A translator from two monolingual corpora and a bilingual dictionary."""


def main(*command: str) -> None:
    """`command` is prepended to the command-line arguments."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("anchored_nmt").setLevel(logging.INFO)
    arguments = expand_wildcards(sys.argv[1:]) or ["--help"]
    try:
        sys.exit(app([*command, *arguments], prog_name="anchored-nmt", standalone_mode=False))
    except typer.TyperException as error:
        _exit_with_error(error.format_message(), 2)
    except AnchoredError as error:
        _exit_with_error(str(error))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        _exit_with_error(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _exit_with_error(message: str, status: int = 1) -> None:
    print_notice("error: " + " ".join(message.splitlines()))
    sys.exit(status)


if __name__ == "__main__":
    main()
