"""anchored-nmt quality."""

from pathlib import Path
from typing import Annotated

import typer

from anchored_nmt.cli.options import Device, Encoding, Seed, print_notice, write_lines

app = typer.Typer(help="Estimate the quality of translations that have no reference.", no_args_is_help=True)

Source = Annotated[Path, typer.Option(metavar="FILE", help="The original text.")]
Translation = Annotated[Path, typer.Option(metavar="FILE", help="Its translation, line for line.")]
Documents = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Each line's document. There is then one number for each document.")
]


@app.command()
def fit(
    source: Source,
    translation: Translation,
    labels: Annotated[Path, typer.Option(metavar="FILE", help="A number for each line, such as HTER.")],
    output: Annotated[Path, typer.Option(metavar="DIR", help="A new directory.")],
    documents: Documents = None,
    encoder: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="A multilingual encoder, such as FacebookAI/xlm-roberta-base, or a directory."
        ),
    ] = None,
    device: Device = "auto",
    seed: Seed = 1,
    encoding: Encoding = "utf-8",
) -> None:
    """Learn to predict labels from sources and translations."""
    from anchored_nmt.fileio.files import create_directory
    from anchored_nmt.quality.examples import Examples, read_labels

    examples = Examples.read(source, translation, documents, encoding)
    values = read_labels(labels, examples, encoding)
    with create_directory(output) as directory:  # So that a bad --output is refused before the work, and not after it.
        from anchored_nmt.model.devices import tune_process
        from anchored_nmt.quality.estimator import Estimator

        tune_process()
        estimator = Estimator.fit(examples, values, encoder=encoder, device=device, seed=seed)
        estimator.save(directory)
    print_notice(
        f"Done. By cross-validation, Pearson's correlation with the labels is {estimator.metadata.pearson:.2f}."
    )


@app.command()
def score(
    model: Annotated[Path, typer.Argument(metavar="DIR", help="From `quality fit`; or a run, for its confidence.")],
    source: Source,
    translation: Translation,
    documents: Documents = None,
    to: Annotated[
        str | None,
        typer.Option(metavar="LANG", help="For a run: the translation's language, if the text leaves doubt."),
    ] = None,
    device: Device = "auto",
    encoding: Encoding = "utf-8",
) -> None:
    """Print a number for each line: the predicted label, or a run's confidence from 0 to 1."""
    from anchored_nmt.quality.examples import Examples

    examples = Examples.read(source, translation, documents, encoding)
    from anchored_nmt.model.devices import tune_process
    from anchored_nmt.quality.scoring import score_examples

    tune_process()
    write_lines(f"{value:.4f}" for value in score_examples(model, examples, to, device))
