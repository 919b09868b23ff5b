"""anchored-nmt dictionary anchor and inspect: a dictionary applied to the user's text."""

from pathlib import Path
from typing import Annotated

import typer

from anchored_nmt.cli import options


def anchor(
    files: options.Dictionaries,
    languages: options.Languages,
    source_text: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Text in A, from which to learn its affixes and elisions.")
    ] = None,
    target_text: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Text in B, whose commonest translation of a word is taken.")
    ] = None,
    reverse_dictionary: options.ReverseDictionaries = None,
    fields: options.Fields = None,
    corrections: options.Corrections = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Replace the words of standard input that the dictionary covers."""
    from anchored_nmt.fileio.standard_input import read_stdin_blocks
    from anchored_nmt.preparation.preview import anchor_blocks, read_preview_pair

    pair, _ = read_preview_pair(
        (source_text, target_text), languages, files, reverse_dictionary or [], corrections, encoding, fields
    )
    for lines in anchor_blocks(pair, read_stdin_blocks(encoding)):
        options.write_lines(lines)


def inspect(
    files: options.Dictionaries,
    languages: options.Languages,
    text: Annotated[Path, typer.Option(metavar="FILE", help="Your text in A.")],
    output: Annotated[
        Path | None, typer.Option(metavar="SHEET", help="An .xlsx, .csv or .tsv to write. By default, TSV on stdout.")
    ] = None,
    missing: Annotated[int, typer.Option(metavar="N", min=0, help="How many missing words to list.")] = 200,
    reverse_dictionary: options.ReverseDictionaries = None,
    fields: options.Fields = None,
    corrections: options.Corrections = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Show how much of a text is covered, and write its commonest missing words as a sheet to fill in."""
    from anchored_nmt.lexicon.sheet import write_sheet
    from anchored_nmt.preparation.preview import find_missing_entries, read_preview_pair

    pair, sentences = read_preview_pair(
        (text, None), languages, files, reverse_dictionary or [], corrections, encoding, fields
    )
    entries = find_missing_entries(pair, sentences, missing)
    write_sheet(output, languages, entries.words + entries.affixes)
    options.print_notice(f"{text}: {entries.coverage.format_summary()}.")
    options.print_notice(
        f"Filling in these {len(entries.words)} words would cover {entries.coverage_gain:.1%} more; "
        "then give the sheet as --corrections."
    )
    if entries.affixes:
        options.print_notice(
            f"The last {len(entries.affixes)} rows are common affixes. "
            "Give a meaning to any that has one, such as “not”."
        )
