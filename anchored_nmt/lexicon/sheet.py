"""Writing and reading the correction sheet, in which a speaker translates missing words."""

import sys
from pathlib import Path

from anchored_nmt.fileio.spreadsheet import Column, format_delimited, write_spreadsheet
from anchored_nmt.lexicon.formats import ParsedDictionary, read_dictionary
from anchored_nmt.lexicon.lexicon import Lexicon
from anchored_nmt.text.direction import is_right_to_left

MAX_EXAMPLE_CHARACTERS = 1_000


def write_sheet(path: Path | None, languages: tuple[str, str], rows: list[tuple[str, int, str]]) -> None:
    """Write `rows` of (word, count, example) in `languages[0]`, with an empty column for `languages[1]`.

    The suffix of `path` selects TSV, CSV or xlsx. If `path` is None, TSV goes to stdout.
    """
    columns = Column(languages[0], 24), Column(languages[1], 24), Column("count", 8), Column("example", 100)
    table = [(word, "", count, example[:MAX_EXAMPLE_CHARACTERS]) for word, count, example in rows]
    if path:
        write_spreadsheet(path, columns, table, is_right_to_left)
    else:
        sys.stdout.buffer.write(format_delimited(columns, table).encode())
        sys.stdout.buffer.flush()


def read_corrections(path: Path, languages: tuple[str, str], encoding: str = "utf-8") -> ParsedDictionary:
    """Read a correction sheet, which may be partly or wholly unfilled, or any other dictionary."""
    return read_dictionary(path, languages, encoding, is_correction_sheet=True)


def apply_correction_sheet(lexicon: Lexicon, sheet: ParsedDictionary) -> Lexicon:
    """Return `lexicon` with the corrections of `sheet`, whose first column is their source language."""
    return lexicon.merge_corrections(sheet.pairs, sheet.flipped, is_unoriented=not sheet.has_language_labels)
