"""Choosing which sheets of an Excel workbook to read."""

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.cells import Row
from anchored_nmt.fileio.workbook import read_sheets
from anchored_nmt.lexicon.formats.collector import Collector
from anchored_nmt.lexicon.formats.table import WORD_HEADINGS, Headings, describe_columns, find_header, read_rows


def read_workbook(collector: Collector) -> None:
    for rows in select_sheets(collector, WORD_HEADINGS):
        read_rows(collector, rows)


def select_sheets(collector: Collector, headings: Headings) -> list[list[Row]]:
    """Return every sheet that has a header, or else the only sheet with two columns."""
    sheets = read_sheets(collector)
    sheets_with_header, errors = [], []
    for rows in sheets:
        try:
            sheets_with_header += [rows] if find_header(collector, rows, headings) else []
        except AnchoredError as error:  # Another sheet may have the requested languages.
            errors.append(error)
    if errors and not sheets_with_header:
        raise errors[0]
    if collector.fields and not sheets_with_header:
        raise collector.build_missing_fields_error(describe_columns(sheets[0] if sheets else []))
    multicolumn_sheets = [rows for rows in sheets if any(sum(map(bool, cells)) > 1 for _, cells in rows)]
    if not sheets_with_header and len(multicolumn_sheets) > 1:
        raise collector.build_error(
            f"several sheets of text; add a header naming {' and '.join(collector.languages)} to those to read"
        )
    return sheets_with_header or multicolumn_sheets or sheets[:1]
