"""Plain-text word lists: MUSE's two words per line, TSV, CSV, and separators such as "=" or "->"."""

import re
import unicodedata

from anchored_nmt.fileio.cells import Row, unquote_cell
from anchored_nmt.fileio.delimited import RowSyntaxError, parse_csv, parse_raw_tsv
from anchored_nmt.lexicon.formats.collector import Collector
from anchored_nmt.lexicon.formats.table import NUMBER, read_rows

_DELIMITERS = "\t;,|"
_SEPARATOR_PATTERNS = [
    re.compile(pattern) for pattern in (r"=>|->|→|\s=\s|(?<=\w)=(?=\w)", r"\s[-–—]\s", r":\s", r"\s{2,}")
]
_COMMENT = re.compile(r"\s*(?:#+(?:\s|$)|\"?sep=.\"?$)")


def read_delimited(collector: Collector) -> None:
    read_rows(collector, split_rows(collector, read_normalized_lines(collector)))


def read_normalized_lines(collector: Collector) -> list[str]:
    # Concatenating files leaves byte order marks in the middle of the text.
    text = "\n".join(collector.read_lines()).replace("\ufeff", "")
    return unicodedata.normalize("NFC", text).split("\n")


def split_rows(collector: Collector, lines: list[str]) -> list[Row]:
    """Return the non-empty rows, split at the separator that most of `lines` contain."""
    sample = [line for line in lines[:: len(lines) // 500 + 1] if line.strip() and not _COMMENT.match(line)]
    delimiter_counts = {candidate: sum(candidate in line for line in sample) for candidate in _DELIMITERS}
    delimiter = (
        "\t" if delimiter_counts["\t"] * 2 >= len(sample) else max(delimiter_counts, key=delimiter_counts.__getitem__)
    )
    separator = max(_SEPARATOR_PATTERNS, key=lambda pattern: sum(bool(pattern.search(line.strip())) for line in sample))
    separator_count = sum(bool(separator.search(line.strip())) for line in sample)
    # In a sheet whose unfilled rows were trimmed, or under a long title, most lines may have no separator.
    space_only_count = sum(len(line.split()) > 1 and delimiter not in line for line in sample)
    if (
        delimiter_counts[delimiter]
        and delimiter_counts[delimiter] >= space_only_count
        and (delimiter == "\t" or delimiter_counts[delimiter] >= separator_count)
    ):
        return split_cells(collector, lines, delimiter)
    if separator_count * 2 > len(sample):
        numbered_lines = ((line_number, line.strip()) for line_number, line in enumerate(lines, 1))
        return [
            (line_number, list(map(str.strip, separator.split(line, 1))))
            for line_number, line in numbered_lines
            if line
        ]
    return _split_words(collector, lines)


def split_cells(collector: Collector, lines: list[str], delimiter: str) -> list[Row]:
    lines = ["" if _COMMENT.match(line) and delimiter not in line[:-1] else line for line in lines]
    # TSV needs no quoting, so it is parsed strictly, and reparsed without quoting on an error.
    is_tsv, rows = delimiter == "\t", []
    try:
        for line_number, cells in parse_csv(lines, delimiter, strict=is_tsv):
            # A cell may span lines, but one that contains whole rows began with an unbalanced quote.
            if "\n" in (text := "".join(cells)) and any(delimiter in cell and "\n" in cell for cell in cells):
                last_line = lines[min(line_number + text.count("\n"), len(lines)) - 1]
                if is_tsv or '"' not in last_line or re.search(rf'(?:^|[{delimiter}])"[^"{delimiter}]', last_line):
                    raise RowSyntaxError(line_number)
            rows.append((line_number, cells))
    except RowSyntaxError as error:
        if is_tsv:
            return [
                (line_number, list(map(_strip_unbalanced_quote, cells))) for line_number, cells in parse_raw_tsv(lines)
            ]
        message = "a quotation mark is never closed, or a cell is huge; fix this row"
        raise collector.build_error(message, error.line_number) from None
    return rows


def _strip_unbalanced_quote(cell: str) -> str:
    cell = cell.strip()
    return (cell.strip('"') or cell) if cell.count('"') == 1 else unquote_cell(cell)


def _split_words(collector: Collector, lines: list[str]) -> list[Row]:
    rows = []
    for line_number, line in enumerate(lines, 1):
        cells = line.split("\t") if "\t" in line else line.split()
        if len(cells) > 2 and "\t" not in line:
            if line.lstrip().startswith("#"):
                continue
            if not all(map(NUMBER.fullmatch, cells[2:])):
                raise collector.build_error(
                    f"{len(cells)} words with only spaces between them, so it is unclear where the translation "
                    "starts; put a tab before it, or # before a comment",
                    line_number,
                )
        if cells and not line.isspace():
            rows.append((line_number, cells))
    # Among single-word lines, a line such as "ice cream" is an untranslated entry, not a pair.
    single_word_lines = [line_number for line_number, cells in rows if len(cells) == 1 and not cells[0].startswith("#")]
    if len(single_word_lines) * 4 > len(rows) and len(single_word_lines) > 1:
        raise collector.build_error(
            "only one column of words; put a tab and a translation after each word", single_word_lines[0]
        )
    return rows
