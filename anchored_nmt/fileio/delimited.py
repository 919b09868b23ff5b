"""Parsing CSV and TSV lines into numbered rows. Callers choose the delimiter, and handle invalid quoting."""

import csv
import re
from collections.abc import Iterable, Iterator

from anchored_nmt.fileio.cells import QUOTED, Row

_TSV_CELL = re.compile(rf"({QUOTED.pattern}(?=[\t\n])|[^\t\n]*)([\t\n])")


class RowSyntaxError(Exception):
    """The row that starts at `line_number` has invalid quoting, or a cell over the csv module's size limit."""

    def __init__(self, line_number: int) -> None:
        self.line_number = line_number


def parse_csv(lines: Iterable[str], delimiter: str, *, strict: bool) -> Iterator[Row]:
    """Yield the non-blank rows, unquoted. With `strict`, an unclosed quote or text after a closing one is an error."""
    reader = csv.reader((line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line_number = 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield line_number, cells
            line_number = reader.line_num + 1
    except csv.Error:
        raise RowSyntaxError(line_number) from None


def parse_raw_tsv(lines: list[str]) -> Iterator[Row]:
    """Yield the non-blank rows with their quotes intact. Only a well-formed quoted cell may span lines."""
    line_number, cells = 1, []
    for match in _TSV_CELL.finditer("\n".join(lines) + "\n"):
        cells.append(match[1])
        if match[2] == "\n":
            if (text := "".join(cells)).strip():
                yield line_number, cells
            line_number, cells = line_number + 1 + text.count("\n"), []
