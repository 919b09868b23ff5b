"""anchored-nmt export."""

from pathlib import Path
from typing import Annotated

import typer

from anchored_nmt.cli.options import Model, Target, print_notice
from anchored_nmt.cli.shell import quote_arguments


def export(
    run: Model,
    to: Target,
    format: Annotated[str, typer.Option(metavar="NAME", help="ctranslate2 or huggingface.")],
    output: Annotated[Path, typer.Option(metavar="DIR", help="A new directory.")],
    int8: Annotated[bool, typer.Option("--int8", help="For ctranslate2: store and multiply in 8 bits.")] = False,
) -> None:
    """Write one direction of a model for another library. `translate` opens the result too."""
    from anchored_nmt.export import export

    export(run, output, to=to, format=format, int8=int8)
    print_notice(f"Done. Translate with: anchored-nmt translate {quote_arguments([output])} --to {to} < INPUT")
