"""anchored-nmt dictionary complete."""

from pathlib import Path
from typing import Annotated

import typer

from anchored_nmt.cli import options


def complete(
    files: options.Dictionaries,
    languages: options.Languages,
    source_text: Annotated[Path, typer.Option(metavar="FILE", help="Your text in A.")],
    target_text: Annotated[Path, typer.Option(metavar="FILE", help="Your text in B.")],
    reverse_dictionary: options.ReverseDictionaries = None,
    fields: options.Fields = None,
    corrections: options.Corrections = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Print the pairs that training would add to the dictionary, as TSV for a person to check."""
    from anchored_nmt.fileio.cells import format_row
    from anchored_nmt.preparation.completion import induce_entries
    from anchored_nmt.preparation.settings import Settings

    settings = Settings(
        corpora=(source_text, target_text),
        langs=languages,
        dictionary=tuple(files),
        reverse_dictionary=tuple(reverse_dictionary or ()),
        fields=fields,
        corrections=corrections,
        encoding=encoding,
    )
    rows = [(source, target, f"{confidence:.2f}") for source, target, confidence in induce_entries(settings)]
    options.write_lines(map(format_row, [(*languages, "confidence"), *rows]))
    options.print_notice(
        f"{len(rows):,} pairs guessed, commonest first. Mend the wrong ones, and give those as --corrections."
    )
