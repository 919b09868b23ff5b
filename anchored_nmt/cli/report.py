"""anchored-nmt report."""

from pathlib import Path
from typing import Annotated

import typer

from anchored_nmt.cli.options import write_lines


def report(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run, finished or in progress.")],
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="By default, RUN/report.html.")] = None,
) -> None:
    """Write one HTML page on a run: a plain verdict, sample translations, coverage, learning curves and analyses."""
    from anchored_nmt.report.page import write_report

    write_lines([str(write_report(run, output))])
