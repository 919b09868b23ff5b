"""Detection of the two sentence columns in the rows of a delimited file or a workbook."""

import re
from collections.abc import Iterator

from anchored_nmt.fileio.cells import unescape_cell
from anchored_nmt.lexicon.formats.collector import Collector, Pair
from anchored_nmt.lexicon.formats.table import (
    ERROR_VALUE,
    HEADER_ROWS,
    NUMBER,
    PLACEHOLDER,
    Header,
    Headings,
    Row,
    find_header,
    score_heading,
)

NumberedPair = tuple[int, Pair]  # With the line on which it starts.

_TEXT = r"sentences?|texts?|segments?|phrases?"
SENTENCE_HEADINGS = Headings(
    language_suffix=rf"{_TEXT}|original|source|target|translations?|version",
    original=rf"(?:source|src|original)(?:[ _](?:{_TEXT}))?|{_TEXT}|vernacular",
    translation=rf"(?:target|tgt|trg|translated)(?:[ _](?:{_TEXT}))?|translations?|corrections?",
)
_APPROVAL = re.compile(r"ok\.?|[=✓✔]\ufe0f?", re.IGNORECASE)
_QUOTING_HINT = "put quotes round a sentence that holds the separator"


def find_review_header(rows: list[Row]) -> Header | None:
    """Return the header of a sheet from `review` or `ask`, which does not name its source language."""
    for position, (_, cells) in enumerate(rows[:HEADER_ROWS]):
        if {"source", "correction"} <= set(labels := _normalise_labels(cells)):
            return Header(position, (labels.index("source"), labels.index("correction")), has_language_labels=False)
    return None


def _normalise_labels(cells: list[str]) -> list[str]:
    return [cell.strip("#*: ").lower().removesuffix("s") for cell in cells]


def iter_cell_pairs(collector: Collector, rows: list[Row]) -> Iterator[NumberedPair]:
    """The two languages' cells of each row under the header, or its source and correction. Either may be empty."""
    header = find_review_header(rows) or find_header(collector, rows, SENTENCE_HEADINGS)
    if not header:
        _reject_partial_header(collector, rows)
    titles = rows[header.position][1] if header else None
    rows = rows[header.position + 1 :] if header else rows
    if not rows:
        return
    columns = header.columns if header else _find_text_columns(collector, rows)
    for line_number, cells in rows:
        if titles and any(map(_is_text, cells[len(titles) :])):
            raise collector.build_error(
                f"more cells than the header has; {_QUOTING_HINT}, or give the column a heading", line_number
            )
        first, second = (cells[column].strip() if column < len(cells) else "" for column in columns)
        if _APPROVAL.fullmatch(unescape_cell(second)) and " " in first:
            second = dict(zip(_normalise_labels(titles or []), cells, strict=False)).get("draft", second).strip()
        if ERROR_VALUE.fullmatch(first) or ERROR_VALUE.fullmatch(second):
            collector.skipped["turned into an error or a date by a spreadsheet"] += 1
        elif bool(PLACEHOLDER.fullmatch(unescape_cell(first))) != bool(PLACEHOLDER.fullmatch(unescape_cell(second))):
            collector.skipped["no translation"] += 1
        elif cells != titles:  # Files that were joined repeat their header.
            yield line_number, (unescape_cell(first), unescape_cell(second))


def _reject_partial_header(collector: Collector, rows: list[Row]) -> None:
    """Reject a header that names only one language: read as a pair, it could leave the columns swapped."""
    expected = " and ".join(collector.languages)
    for line_number, cells in rows[:HEADER_ROWS]:
        labels = [label for cell in cells if (label := cell.strip())]
        fits = (
            score_heading(collector, label, code, SENTENCE_HEADINGS) for label in labels for code in collector.languages
        )
        if len(labels) > 1 and any(fits):
            actual = " and ".join(label[:30] for label in labels[:6])
            raise collector.build_error(
                f"the header names {actual}, not {expected}; check --langs, or add a header naming {expected}",
                line_number,
            )


def _find_text_columns(collector: Collector, rows: list[Row]) -> tuple[int, int]:
    """With no header, the two columns that hold more than scores or row numbers."""
    first_lines: dict[int, int] = {}
    for line_number, cells in rows:
        if sum(map(bool, map(str.strip, cells))) > 1:  # Skip titles and comments, which have one cell.
            for column, cell in enumerate(cells):
                if column not in first_lines and _is_text(cell):
                    first_lines[column] = line_number
    if len(first_lines) > 2:
        raise collector.build_error(
            f"{len(first_lines)} columns of text; add a header naming {' and '.join(collector.languages)} "
            f"over the two to read, and {_QUOTING_HINT}",
            max(first_lines.values()),
        )
    if len(first_lines) < 2:
        raise collector.build_error(
            "only one column of text; put a tab and its translation after each sentence, or make the pairs from two "
            "files with `anchored-nmt pairs align`",
            rows[0][0],
        )
    return min(first_lines), max(first_lines)


def _is_text(cell: str) -> bool:
    return bool(cell.strip()) and not NUMBER.fullmatch(cell.strip())
