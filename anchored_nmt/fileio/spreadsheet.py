"""Writing an editable table as xlsx, CSV or TSV, with text cells escaped and without overwriting a file."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from unicodedata import east_asian_width

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.cells import escape_cell, format_row
from anchored_nmt.fileio.files import create_file

MAX_CELL_CHARACTERS = 32_767  # Excel's limit, at which openpyxl silently truncates.
_LINE_POINTS, _PADDING_POINTS, _MAX_ROW_POINTS = 15, 6, 409  # 409 is Excel's maximum row height.
_LINE_FILL_FRACTION = 0.9  # The fraction of a wrapped line that text occupies.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\x85\u2028\u2029\ufffe\uffff]")
_DELIMITERS_BY_SUFFIX = {".tsv": ("\t", "\n"), ".csv": (",", "\r\n")}  # (cell delimiter, line terminator)

Row = Sequence[str | int]
DirectionDetector = Callable[[Iterable[str]], bool]


@dataclass(frozen=True)
class Column:
    heading: str
    width: int  # In characters.
    direction_column: int | None = None  # For an empty column: the column whose text direction it copies.


def check_sheet_path(path: Path) -> None:
    if path.suffix.lower() not in (".xlsx", *_DELIMITERS_BY_SUFFIX):
        raise AnchoredError(f"{path}: cannot tell which kind of sheet to write; end the name in .xlsx, .csv or .tsv")
    if os.path.lexists(path):
        raise AnchoredError(f"{path}: already exists, and may hold someone's translations; choose another name")
    if not path.parent.is_dir():
        raise AnchoredError(f"{path}: there is no directory {path.parent}; create it first")


def write_spreadsheet(
    path: Path, columns: Sequence[Column], rows: Iterable[Row], is_right_to_left: DirectionDetector
) -> None:
    """The suffix of `path` selects the format. `is_right_to_left` is called on each column's texts, to align it."""
    check_sheet_path(path)
    with create_file(path) as temporary_path:
        if delimiters := _DELIMITERS_BY_SUFFIX.get(
            path.suffix.lower()
        ):  # Without a byte order mark, Excel misreads UTF-8.
            temporary_path.write_bytes(format_delimited(columns, rows, *delimiters).encode("utf-8-sig"))
        else:
            table = _build_table(columns, rows)
            _check_lengths(path, table)
            _write_workbook(temporary_path, columns, table, is_right_to_left)


def format_delimited(
    columns: Sequence[Column], rows: Iterable[Row], delimiter: str = "\t", line_terminator: str = "\n"
) -> str:
    return "".join(
        delimiter.join(format_row((cell,), delimiter) if isinstance(cell, str) else str(cell) for cell in row)
        + line_terminator
        for row in _build_table(columns, rows)
    )


def _build_table(columns: Sequence[Column], rows: Iterable[Row]) -> list[Row]:
    header = [column.heading for column in columns]
    return [[_UNPRINTABLE.sub(" ", cell) if isinstance(cell, str) else cell for cell in row] for row in (header, *rows)]


def _check_lengths(path: Path, table: list[Row]) -> None:
    for text in (cell for row in table for cell in row if isinstance(cell, str)):
        if len(text) > MAX_CELL_CHARACTERS:
            raise AnchoredError(
                f"{path}: a cell holds at most {MAX_CELL_CHARACTERS:,} characters, and “{text[:40]}…” has "
                f"{len(text):,}; break up that paragraph, or write a .tsv"
            )


def _write_workbook(
    path: Path, columns: Sequence[Column], table: list[Row], is_right_to_left: DirectionDetector
) -> None:
    import openpyxl
    from openpyxl.styles import Alignment, Font
    from openpyxl.worksheet.dimensions import RowDimension

    class GrowingRow(RowDimension):
        customHeight = False  # openpyxl would fix the height, and hide part of a longer text that is typed later.

    workbook = openpyxl.Workbook()
    sheet = workbook.active
    for row_number, row in enumerate(table, 1):  # LibreOffice may not fit the rows when it opens the file.
        sheet.row_dimensions[row_number] = GrowingRow(sheet, index=row_number, ht=_estimate_row_height(columns, row))
    for column_index, column in enumerate(columns):
        is_rtl = is_right_to_left(
            str(row[column_index if column.direction_column is None else column.direction_column]) for row in table[1:]
        )
        direction = {"horizontal": "right", "readingOrder": 2} if is_rtl else {}
        alignment = Alignment(wrap_text=True, vertical="top", **direction)
        for row_number, row in enumerate(table, 1):
            cell, value = sheet.cell(row_number, column_index + 1), row[column_index]
            # A text cell needs escaping only if it would be read back as an escape or as a comment.
            cell.value = escape_cell(value) if isinstance(value, str) and value.startswith(("'", "#")) else value
            cell.alignment = alignment
            if isinstance(value, str):  # The format also keeps what is typed later from becoming a formula.
                cell.data_type, cell.number_format = "s", "@"
        heading = sheet.cell(1, column_index + 1)
        heading.font = Font(name=heading.font.name, size=heading.font.size, bold=True)
        sheet.column_dimensions[heading.column_letter].width = column.width
    sheet.freeze_panes, sheet.print_title_rows = "A2", "1:1"
    sheet.sheet_properties.pageSetUpPr.fitToPage = sheet.print_options.gridLines = True
    sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
    workbook.save(path)


def _estimate_row_height(columns: Sequence[Column], row: Row) -> int:
    """Estimate the height of `row` in points. An East Asian wide character counts as two."""
    widths = (len(text) + sum(east_asian_width(character) == "W" for character in text) for text in map(str, row))
    line_count = max(
        ceil(width / (_LINE_FILL_FRACTION * column.width)) for width, column in zip(widths, columns, strict=True)
    )
    return min(_MAX_ROW_POINTS, _LINE_POINTS * max(1, line_count) + _PADDING_POINTS)
