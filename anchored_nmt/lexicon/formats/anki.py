"""Anki's "Notes in Plain Text": a table under lines such as `#separator:tab` and `#tags column:3`."""

import re

from anchored_nmt.lexicon.formats.collector import Collector
from anchored_nmt.lexicon.formats.delimited import read_normalized_lines, split_cells, split_rows
from anchored_nmt.lexicon.formats.glosses import split_senses
from anchored_nmt.lexicon.formats.table import WORD_HEADINGS, find_header, read_rows

HEADER = r'"?#(separator|html|columns|if matches|(?:tags|notetype|deck|guid)(?: column)?):'
_HEADER_LINE = re.compile(HEADER + "(.*)")
_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "space": " ", "pipe": "|", "colon": ":"}


def read_anki(collector: Collector) -> None:
    lines = read_normalized_lines(collector)
    headers = {
        header[1]: (index, header[2]) for index, line in enumerate(lines) if (header := _HEADER_LINE.match(line))
    }
    lines = ["" if _HEADER_LINE.match(line) else line for line in lines]
    if "columns" in headers:
        lines[headers["columns"][0]] = headers["columns"][1]
    declared_separator = headers.get("separator", (0, ""))[1]
    separator = _SEPARATORS.get(declared_separator.strip('\t ,;"').lower(), declared_separator[:1])
    # A spreadsheet program that resaves the file may change the separator without updating the header.
    is_used = separator in _SEPARATORS.values() and 2 * sum(separator in line for line in lines) > sum(map(bool, lines))
    rows = split_cells(collector, lines, separator) if is_used else split_rows(collector, lines)
    metadata_columns = {value.strip('\t ,;"') for key, (_, value) in headers.items() if key.endswith(" column")}
    # Blank Anki's metadata columns and media-only fields, so that the other columns keep their indices.
    rows = [
        (
            line,
            [
                cell if str(column) not in metadata_columns and split_senses(cell) else ""
                for column, cell in enumerate(cells, 1)
            ],
        )
        for line, cells in rows
    ]
    if "columns" in headers and not find_header(collector, rows, WORD_HEADINGS):
        rows = [row for row in rows if row[0] != headers["columns"][0] + 1]
    read_rows(collector, [row for row in rows if any(row[1])])
