"""Detecting a table's header and its two word columns, and reading pairs from them."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.cells import Row, unescape_cell
from anchored_nmt.lexicon.formats.citation import strip_citation_prefixes
from anchored_nmt.lexicon.formats.collector import Collector, Pair, format_names, normalize_entry
from anchored_nmt.lexicon.formats.glosses import WORD_CLASS, split_alternatives, split_senses
from anchored_nmt.text.codes import parse_language_label, score_label_match

MAX_CELL_WORDS = 12
HEADER_ROWS = 12

NUMBER = re.compile(r"[-+]?\d[\d.,]*(?:e[-+]?\d+)?%?", re.IGNORECASE)
ERROR_VALUE = re.compile(r"#(?:NAME\?|VALUE!|REF!|DIV/0!|NUM!|NULL!|N/A)|Err:\d+")
PLACEHOLDER = re.compile(r"[?\-–—_.]+|n/a|N/A")
_LINE_BREAK = re.compile(r"\n|\\n")  # Many programs write one in TSV as a backslash and n.


@dataclass(frozen=True)
class Headings:
    """Lower-case regular expressions for the column headings of one kind of table."""

    language_suffix: str  # What may follow a language's name, as in "English word".
    original: str
    translation: str


WORD_HEADINGS = Headings(
    language_suffix=r"words?|terms?|translations?|gloss|meaning",
    original=r"(?:source|src)(?:[ _](?:word|term|text))?|(?:head)?words?|term|lemma|lexeme|vernacular|front",
    translation=r"(?:target|tgt|trg)(?:[ _](?:word|term|text))?|translations?|gloss|meaning|definition|back",
)


@dataclass(frozen=True)
class Header:
    position: int  # -1 where the user numbered the columns of a table that has no header.
    columns: tuple[int, int]  # In the requested language order.
    has_language_labels: bool


def find_header(collector: Collector, rows: list[Row], headings: Headings) -> Header | None:
    return (
        _find_requested_header(collector, collector.fields, rows, headings)
        if collector.fields
        else _detect_header(collector, rows, headings)
    )


def _find_requested_header(collector: Collector, fields: Pair, rows: list[Row], headings: Headings) -> Header | None:
    """Locate `fields`, each a column heading or a 1-based column number."""
    width = max((len(cells) for _, cells in rows), default=0)
    columns_by_number = {str(column + 1): column for column in range(width)}
    if all(field in columns_by_number for field in fields):
        detected = None
        with suppress(AnchoredError):
            detected = _detect_header(collector, rows, headings)
        return Header(
            detected.position if detected else -1,
            (columns_by_number[fields[0]], columns_by_number[fields[1]]),
            has_language_labels=False,
        )
    first, second = (_normalize_label(field).casefold() for field in fields)
    for position, (_, cells) in enumerate(rows[:HEADER_ROWS]):
        columns = {
            _normalize_label(cell).casefold(): column for column, cell in reversed(list(enumerate(cells)))
        } | columns_by_number
        if first in columns and second in columns:
            return Header(position, (columns[first], columns[second]), has_language_labels=False)
    return None


def _normalize_label(cell: str) -> str:
    return normalize_entry(cell).strip("#*: ")


def describe_columns(rows: list[Row]) -> list[str]:
    """Return each column's number and first cell, as choices for --fields."""
    cells = max((cells for _, cells in rows[:HEADER_ROWS]), key=lambda row: sum(map(bool, row)), default=[])
    return [f"{column} ({normalize_entry(cell)[:24]})" for column, cell in enumerate(cells, 1) if cell.strip()]


def _detect_header(collector: Collector, rows: list[Row], headings: Headings) -> Header | None:
    """A row that names both languages may follow title rows. A partial match counts only before the first entry."""
    is_before_entries = True
    for position, (line_number, cells) in enumerate(rows[:HEADER_ROWS]):
        labels = {column: label for column, cell in enumerate(cells) if (label := _normalize_label(cell))}
        if len(labels) < 2:
            continue
        language_columns: dict[int, int] = {}
        for language_index, code in enumerate(collector.languages):
            scores = {column: score_heading(collector, label, code, headings) for column, label in labels.items()}
            other_code = collector.languages[1 - language_index]
            candidates = [
                column
                for column in scores
                if scores[column] > score_heading(collector, labels[column], other_code, headings)
            ]
            if candidates:
                language_columns[language_index] = max(
                    candidates, key=lambda column: (scores[column], "(" not in labels[column])
                )
        if len(language_columns) == 2:
            return Header(position, (language_columns[0], language_columns[1]), has_language_labels=True)
        if is_before_entries and (
            columns := _match_partial_header(collector, line_number, labels, language_columns, headings)
        ):
            return Header(position, columns, has_language_labels=bool(language_columns))
        is_before_entries = is_before_entries and cells[0].startswith("#")
    return None


def score_heading(collector: Collector, label: str, code: str, headings: Headings) -> int:
    """Score how well `label` names the language `code`. It may be a code, or a name such as "English word"."""
    name = re.sub(f"[ _](?:{headings.language_suffix})$", "", label, flags=re.IGNORECASE)
    return score_label_match(name, code) or min(
        2, score_label_match(parse_language_label(name, collector.languages) or "", code)
    )


def _match_partial_header(
    collector: Collector, line: int, labels: dict[int, str], language_columns: dict[int, int], headings: Headings
) -> tuple[int, int] | None:
    """Return the columns of a header that names at most one requested language. Raise if it names others."""
    words, glosses = (
        [column for column, label in labels.items() if re.fullmatch(pattern, label.lower())]
        for pattern in (headings.original, headings.translation)
    )
    named_codes = {
        column: code for column, label in labels.items() if (code := parse_language_label(label, collector.languages))
    }
    # Many short words are also language codes or names, so with no match only ISO 639-1 languages count.
    if not language_columns:
        named_codes = {column: code for column, code in named_codes.items() if len(code) == 2}
    for language_index, column in language_columns.items():
        other_columns = [other for other in labels if other != column]
        has_unknown_language = (
            len(other_columns) == 1 and parse_language_label(collector.languages[1 - language_index]) is None
        )
        if paired_columns := (other_columns if has_unknown_language else words + glosses):
            return (paired_columns[0], column) if language_index else (column, paired_columns[0])
    if words and glosses:
        return words[0], glosses[0]
    if len(set(named_codes.values())) > 1:
        header_names, requested = (
            format_names([labels[column] for column in named_codes]),
            " and ".join(collector.languages),
        )
        remedy = "name two columns with --fields" if headings is WORD_HEADINGS else f"add a header naming {requested}"
        raise collector.build_error(
            f"the header names {header_names}, not {requested}; check --langs, or {remedy}", line
        )
    return None


def _detect_word_columns(collector: Collector, rows: list[Row]) -> tuple[int, int]:
    """Return the two columns of a headerless table that contain words, not scores, row numbers or word classes."""
    first_filled_lines: dict[int, int] = {}
    first_word_lines: dict[int, int] = {}
    for line_number, cells in rows[:1000] + [row for row in rows[1000:] if len(row[1]) > 2]:
        if sum(map(bool, map(str.strip, cells))) > 1 and not _is_comment(cells):
            for column, cell in enumerate(map(str.strip, cells)):
                if cell:
                    first_filled_lines.setdefault(column, line_number)
                    if column not in first_word_lines and not (NUMBER.fullmatch(cell) or WORD_CLASS.fullmatch(cell)):
                        first_word_lines[column] = line_number
    columns = sorted(first_word_lines if len(first_filled_lines) > 2 else first_filled_lines)
    if len(columns) > 2:
        line = max(first_word_lines.values())
        if any(line_number == line and "\n" in "".join(cells) for line_number, cells in rows):
            raise collector.build_error("a quotation mark joins this row to the next; remove it, or close it", line)
        cause = f"{len(columns)} columns of words (several translations go in one cell, as 'a; b')"
        raise collector.build_ambiguous_fields_error(
            cause, describe_columns([row for row in rows if row[0] >= line]), line
        )
    numeric_columns = [column for column in columns if column not in first_word_lines and len(rows) > 2]
    if len(columns) < 2 or len(numeric_columns) == 1:
        raise collector.build_error("only one column of words; put a tab and a translation after each word", rows[0][0])
    return columns[0], columns[1]


def _is_comment(cells: list[str]) -> bool:
    """A hashtag with a translation is an entry."""
    first = cells[0].strip()
    return first[:1] == "#" and (not first.lstrip("#")[:1].strip() or not "".join(cells[1:]).strip())


def read_rows(collector: Collector, rows: list[Row]) -> None:
    """Read pairs from `rows`, none of which may be empty."""
    header, header_cells = find_header(collector, rows, WORD_HEADINGS), None
    if collector.fields and not header:
        raise collector.build_missing_fields_error(describe_columns(rows))
    if header and header.position >= 0:
        header_cells = rows[header.position][1]
        if header.has_language_labels:
            _reject_ambiguous_columns(collector, rows[header.position], header)
        collector.has_language_labels |= header.has_language_labels
        collector.flipped |= header.has_language_labels and header.columns[0] > header.columns[1]
        rows = rows[header.position + 1 :]
    if rows:
        read_columns(collector, rows, header.columns if header else _detect_word_columns(collector, rows), header_cells)


def read_columns(
    collector: Collector, rows: list[Row], columns: tuple[int, int], header_cells: list[str] | None = None
) -> None:
    """Read the pairs in `columns`. Rows equal to `header_cells`, which concatenated files repeat, are skipped."""
    left, right = columns
    width = max(left, right) + 1
    # A cell past the last heading, directly after a word column, probably comes from an unquoted separator.
    overflow_index = width if header_cells and len(header_cells) == width else None
    pairs: list[Pair] = []
    for line_number, cells in rows:
        if len(cells) < width:
            cells = cells + [""] * (width - len(cells))
        elif (
            overflow_index
            and len(cells) > overflow_index
            and cells[overflow_index].strip()
            and not NUMBER.fullmatch(cells[overflow_index].strip())
        ):
            raise collector.build_error(
                "more cells than the header has; put quotes round a cell that holds the separator", line_number
            )
        first, second = cells[left], cells[right]
        if cells == header_cells:
            continue
        if first.isalpha() and second.isalpha():
            pairs.append((first, second))
        elif not _is_comment(cells):
            pairs += _read_cells(collector, line_number, first, second)
            collector.check_entry_count(pairs)
    if collector.is_correction_sheet:
        for pair in pairs:
            collector.pairs.pop(pair, None)
            collector.pairs[pair] = None
    else:
        collector.pairs.update(dict.fromkeys(strip_citation_prefixes(pairs, collector.languages)))
    collector.check_entry_count(collector.pairs)


def _reject_ambiguous_columns(collector: Collector, row: Row, header: Header) -> None:
    """Raise if several columns match a language equally, as "Teop (IPA)" and "Teop (spelling)" do."""
    labels = list(map(_normalize_label, row[1]))
    for code, selected_column in zip(collector.languages, header.columns, strict=True):
        ranks = [(score_heading(collector, label, code, WORD_HEADINGS), "(" not in label) for label in labels]
        if (
            sum(rank == ranks[selected_column] for rank in ranks) > 1
            and ranks[selected_column][0]
            and not collector.is_correction_sheet
        ):
            raise collector.build_ambiguous_fields_error(
                f"several columns are headed {code}", describe_columns([row]), row[0]
            )


def _read_cells(collector: Collector, line: int, *cells: str) -> list[Pair]:
    if any(ERROR_VALUE.fullmatch(cell.strip()) for cell in cells):
        collector.skipped["turned into an error or a date by a spreadsheet"] += 1
        return []
    first_senses, second_senses = (
        list(map(_Sense.from_text, split_senses(_LINE_BREAK.sub(";", unescape_cell(cell.strip()))))) for cell in cells
    )
    head_forms, translations = (
        [word for sense in cell_senses for word in sense.variants] for cell_senses in (first_senses, second_senses)
    )
    collector.check_entry(head_forms, translations, line)
    reason = "no translation"
    pairs: list[Pair] = []
    for first, second in product(first_senses, second_senses):
        if first.is_long or second.is_long:
            reason = "long definition"
        elif first.is_placeholder == second.is_placeholder:
            pairs += product(first.select_variants(second), second.select_variants(first))
    if not pairs:
        collector.skipped[reason] += 1
    return pairs


class _Sense(NamedTuple):
    text: str
    variants: list[str]
    is_phrase: bool
    is_long: bool
    is_placeholder: bool

    @classmethod
    def from_text(cls, text: str) -> "_Sense":
        variants = split_alternatives(text) or [text]
        max_space_count = max(variant.count(" ") for variant in variants)
        # A list of single words may have any length, but the clauses of a definition count together.
        is_long = max_space_count > 1 and text.count(" ") >= MAX_CELL_WORDS and text.count(" ") >= 2 * len(variants)
        return cls(text, variants, max_space_count > 1, is_long, bool(PLACEHOLDER.fullmatch(text)))

    def select_variants(self, opposite: "_Sense") -> list[str]:
        """Return the comma-separated variants, or the whole text if `opposite` is a phrase that it translates."""
        return [self.text] if opposite.is_phrase and self.text.count(" ") < MAX_CELL_WORDS else self.variants
