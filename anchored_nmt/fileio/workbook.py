"""Reading the cells of an Excel workbook (.xlsx), within size limits."""

import io
import unicodedata
import warnings
import zipfile
from collections import deque
from typing import Any

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.cells import Row
from anchored_nmt.fileio.input_file import InputFile
from anchored_nmt.fileio.xml_records import iterate_records

MAX_WORKBOOK_BYTES = 500_000_000
MAX_CELLS = 100_000_000  # Non-empty rows times columns.
EXCEL_ROWS = 1_048_576


def read_sheets(file: InputFile) -> list[list[Row]]:
    """Return the non-empty rows of each visible sheet that has any."""
    buffer = io.BytesIO(file.read_bytes(file.path, MAX_WORKBOOK_BYTES))
    try:
        _validate_archive(file, buffer)
        return _load_sheets(file, buffer)
    except AnchoredError:
        raise
    except Exception as error:  # zipfile and openpyxl raise a dozen unrelated types on a damaged file.
        raise file.build_error(f"a damaged workbook ({type(error).__name__}); save it again as .xlsx or CSV") from error


def _validate_archive(file: InputFile, buffer: io.BytesIO) -> None:
    """Enforce the size and XML limits before openpyxl, which has none, parses `buffer`."""
    with zipfile.ZipFile(buffer) as archive:
        if any(name.startswith("collection.anki2") for name in archive.namelist()):
            raise file.build_error('an Anki package; export the deck from Anki as "Notes in Plain Text"')
        if "xl/workbook.xml" not in archive.namelist():
            raise file.build_error("a zip archive but not an .xlsx workbook; unpack it, or save it as .xlsx or CSV")
        # zipfile never yields more than the declared size.
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise file.build_size_error(MAX_WORKBOOK_BYTES)
        for name in archive.namelist():
            if name.endswith((".xml", ".rels")):
                with archive.open(name) as member_stream:
                    deque(iterate_records(file, member_stream, {"row", "si", "c", "r"}), maxlen=0)


def _load_sheets(file: InputFile, buffer: io.BytesIO) -> list[list[Row]]:
    import openpyxl

    sheets = []
    with warnings.catch_warnings(action="ignore"):  # The warnings concern styles and extensions, which are unused.
        for sheet in openpyxl.load_workbook(buffer, read_only=True, data_only=True).worksheets:
            if sheet.sheet_state == "visible" and (rows := _read_rows(file, sheet)):
                sheets.append(rows)
    return sheets


def _read_rows(file: InputFile, sheet: Any) -> list[Row]:
    sheet.reset_dimensions()  # Some programs declare a wrong size.
    rows, width = [], 0
    for row_number, values in zip(range(1, EXCEL_ROWS + 1), sheet.iter_rows(values_only=True), strict=False):
        if values.count(None) < len(values) and any(cells := list(map(_format_cell, values))):
            while not cells[-1]:
                cells.pop()
            rows.append((row_number, cells))
            width = max(width, len(cells))
            if len(rows) * width > MAX_CELLS:
                raise file.build_error(
                    f"a sheet of over {MAX_CELLS:,} cells; copy the two columns to a new one", row_number
                )
    # The extra empty column tells the table reader that no cell can have been split at a separator.
    return [(row_number, cells + [""] * (width + 1 - len(cells))) for row_number, cells in rows]


def _format_cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.replace("_x000D_", "").strip())
    # The text that was typed for a date is lost, so a date counts as an error value.
    return str(value).lower() if isinstance(value, int | float) else "#VALUE!"
