"""Splitting TSV and CSV into cells, where the cells are prose and so full of commas and quotation marks."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.cells import QUOTED, Row, unquote_cell
from anchored_nmt.fileio.delimited import RowSyntaxError, parse_csv, parse_raw_tsv
from anchored_nmt.lexicon.formats.collector import Collector
from anchored_nmt.lexicon.formats.table import find_header
from anchored_nmt.pairs.columns import SENTENCE_HEADINGS

_SAMPLE_LINES = 500
_DELIMITERS = "\t;|,"  # The first wins a tie, so the comma, which prose has most often, is last.
_COMMENT = re.compile(r"#+(?:\s[^\t]*|$)|\"?sep=.\"?")
_PUNCTUATION = re.compile(r'(?<!")[,;] (?!")|(?<=\d),(?=\d)')  # As a sentence or a number has it.


def split_rows(collector: Collector) -> list[Row]:
    """The rows that are not empty."""
    # A byte order mark is left wherever two files were joined.
    lines = [line.lstrip("\ufeff") for line in collector.read_lines()]
    lines = ["" if _COMMENT.fullmatch(line) else line for line in lines]
    sample = lines[:_SAMPLE_LINES]
    delimiter = max(_DELIMITERS, key=lambda candidate: _score_delimiter(collector, sample, candidate))
    try:
        return list(_parse_rows(lines, delimiter))
    except RowSyntaxError as error:
        raise collector.build_error(
            'a stray quotation mark, or a huge cell; put quotes round the cell, and write "" for each one inside it',
            error.line_number,
        ) from None


def _score_delimiter(collector: Collector, lines: list[str], delimiter: str) -> tuple[bool, float]:
    """Return whether `delimiter` yields a header, and how many rows it splits into the modal cell count."""
    rows: list[Row] = []
    with suppress(RowSyntaxError):
        rows.extend(_parse_rows(lines, delimiter))
    try:
        has_header = find_header(collector, rows, SENTENCE_HEADINGS) is not None
    except AnchoredError:  # A header that names other languages is a header still.
        has_header = True
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    if delimiter == "\t":  # Prose contains no tabs.
        return has_header, 2 * widths.total()
    modal_count = max(widths.values(), default=0)
    delimited_count = sum(delimiter in _PUNCTUATION.sub("", line) for line in lines)
    return has_header, modal_count if 2 * min(modal_count, delimited_count) >= len(rows) else 0


def _parse_rows(lines: list[str], delimiter: str) -> Iterator[Row]:
    if delimiter == "\t":
        return (row for row in _parse_tsv_rows(lines) if "".join(row[1]).strip())
    return parse_csv((line.rstrip(" ") for line in lines), delimiter, strict=True)


def _parse_tsv_rows(lines: list[str]) -> Iterator[Row]:
    """A spreadsheet quotes every cell that has a quotation mark; other programs quote none.

    So a quotation mark in an unquoted cell shows that all of the file's quotation marks are literal.
    """
    rows = list(parse_raw_tsv(lines))
    if all('"' not in cell or QUOTED.fullmatch(cell) for _, cells in rows for cell in cells):
        return ((line_number, list(map(unquote_cell, cells))) for line_number, cells in rows)
    # No sentence has doubled quotes, so such a cell is from a spreadsheet's export that was edited by hand.
    return (
        (line_number, [unquote_cell(cell) if '""' in cell else cell for cell in line.split("\t")])
        for line_number, line in enumerate(lines, 1)
    )
