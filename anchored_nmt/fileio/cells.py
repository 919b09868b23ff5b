"""Escaping cells so that a spreadsheet program keeps them as text, and unescaping them."""

import re

Row = tuple[int, list[str]]  # The line number, and the cells.

QUOTED = re.compile(r'"(?:[^"\t]|"")*+"')
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# Leading apostrophes are skipped, so that a word's own apostrophe is escaped too and survives the round trip.
_NEEDS_ESCAPE = re.compile(
    rf"""'*(?: [=+\-@] | \#(?:\s|$|[a-z/0]+[!?]$|n/a$) | (?:true|false)$
        | (?=\D*\d) (?:[\d\s.,:/%$€£¥()+\-] | (?<=\d)[et](?=[\d+\-]) | [ap]m\b | {_MONTH}\b | {_MONTH}(?=\d))++$ )""",
    re.IGNORECASE | re.VERBOSE,
)


def escape_cell(text: str) -> str:
    """Prefix an apostrophe if `text` would be parsed as a formula, number, date, boolean or comment."""
    return f"'{text}" if _NEEDS_ESCAPE.match(text) else text


def unescape_cell(cell: str) -> str:
    """Undo `escape_cell`. Any other leading apostrophe stays, since it may be a glottal stop."""
    return cell[1:] if cell.startswith("'") and _NEEDS_ESCAPE.match(cell) else cell


def format_row(cells: tuple[str, ...], delimiter: str = "\t") -> str:
    """Format `cells`, which must contain no line break, as one line of TSV or CSV."""
    return delimiter.join(
        '"' + cell.replace('"', '""') + '"' if '"' in cell or delimiter in cell else cell
        for cell in map(escape_cell, cells)
    )


def unquote_cell(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if QUOTED.fullmatch(cell) else cell
