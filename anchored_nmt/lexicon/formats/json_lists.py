"""JSON: an object from words to translations, a list of records, or one record a line, as GATITOS has."""

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from anchored_nmt.fileio.cells import Row, escape_cell
from anchored_nmt.lexicon.formats.collector import Collector
from anchored_nmt.lexicon.formats.table import WORD_HEADINGS, find_header, read_columns, read_rows

MAX_JSON_BYTES = 500_000_000
MAX_KEYS = 1_000
COMMENT_PREFIX = "(?:```|//|# )"  # Starts a comment, or a Markdown code fence.
_SPACE = re.compile(r"[\s\ufeff]*")
_COMMENT_LINE = re.compile(rf"\s*{COMMENT_PREFIX}")
_WIKTEXTRACT = re.compile(r'"lang_code"\s*:|^\s*\{"title": "[^"]*", "redirect":')
_ERROR_KEYS = {"error", "errors", "message", "status", "code", "detail", "documentation_url"}


class _Object(list[tuple[str, Any]]):
    """A JSON object's members in order. Unlike a dict, this keeps duplicate keys."""


def is_wiktextract(collector: Collector) -> bool:
    """Test the whole first record, since lang_code may occur at any offset in it."""
    lines = collector.read_lines(MAX_JSON_BYTES)
    return bool(_WIKTEXTRACT.search(next(filter(str.strip, lines), "")))


def read_json_lists(collector: Collector) -> None:
    values = list(_parse_values(collector))
    if len(values) == 1:
        line, root = values[0]
        # As in {"name": "My words", "entries": [{...}, {...}]}.
        members = root if isinstance(root, _Object) else []
        lists = [value for _, value in members if _is_table(value)]
        if len(lists) == 1 and sum(isinstance(value, list) for _, value in members) < max(2, len(lists[0])):
            root = lists[0]
        elif members and {key for key, _ in members} <= _ERROR_KEYS:
            raise collector.build_error("a server's error message, not a dictionary; fetch it again")
        if not isinstance(root, _Object):
            values = [(line, record) for record in root]
        elif "src" not in dict(root) or "sl" not in dict(root):
            if not any(isinstance(value, _Object) or _is_table(value) for _, value in root):
                return _read_flat_object(collector, line, root)
            values = [(line, _build_record(word, item)) for word, value in root for item in _to_list(value)]
    if not values or not all(isinstance(record, list) for _, record in values):
        raise collector.build_error(
            'no words beside their translations; write them as {"dog": "chien", "cat": ["chat"]}'
        )
    if all(isinstance(record, _Object) for _, record in values):
        return _read_records(collector, [(line, dict(record)) for line, record in values])
    rows = [(line, list(map(_to_cell, record))) for line, record in values]
    return read_rows(collector, [row for row in rows if any(row[1])])


def _parse_values(collector: Collector) -> Iterator[tuple[int, Any]]:
    """Yield (start line number, value) for each top-level JSON value."""
    text = "\n".join(
        "" if _COMMENT_LINE.match(line) else line for line in collector.read_lines(MAX_JSON_BYTES, MAX_JSON_BYTES)
    )
    decoder = json.JSONDecoder(object_pairs_hook=_Object, parse_int=str, parse_float=str, strict=False)
    line, start, end = 1, 0, 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line, start = line + text.count("\n", start, space.end()), space.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise collector.build_error(
                f"damaged JSON ({error.msg}); fix it, or fetch it again", error.lineno
            ) from None
        except RecursionError:
            raise collector.build_error("JSON nested too deeply for a dictionary; export it as CSV", line) from None
        yield line, value


def _is_table(value: Any) -> bool:
    return type(value) is list and bool(value) and all(isinstance(item, list) for item in value)


def _to_list(value: Any) -> list[Any]:
    return value if type(value) is list else [value]


def _build_record(word: str, value: Any) -> _Object:
    return _Object([("headword", word), *(value if isinstance(value, _Object) else [("translation", value)])])


def _to_cell(value: Any) -> str:
    """Convert a string or a list of strings to a cell, dropping lone surrogates, which UTF-8 cannot encode."""
    text = "\n".join(item for item in _to_list(value) if isinstance(item, str))
    return escape_cell(unicodedata.normalize("NFC", text.encode(errors="ignore").decode().replace("\0", "").strip()))


def _read_flat_object(collector: Collector, line: int, members: _Object) -> None:
    if collector.fields:
        raise collector.build_missing_fields_error()
    read_columns(collector, [(line, [_to_cell(word), _to_cell(value)]) for word, value in members], (0, 1))


def _read_records(collector: Collector, records: list[tuple[int, dict[str, Any]]]) -> None:
    keys = list(dict.fromkeys(key for _, record in records for key in record))
    if {"sl", "tl", "src"} <= set(keys) and not collector.fields:
        return _read_gatitos(collector, records)
    if len(keys) > MAX_KEYS:
        raise collector.build_error(f"records with over {MAX_KEYS:,} different keys; export two of them as CSV")
    header_row: Row = (records[0][0], list(map(_to_cell, keys)))
    header = find_header(collector, [header_row], WORD_HEADINGS)
    if collector.fields and not header:
        raise collector.build_missing_fields_error(keys)
    if not header and len(keys) != 2:
        raise collector.build_ambiguous_fields_error("the keys of its records name no languages", keys)
    collector.has_language_labels = bool(header and header.has_language_labels)
    selected_keys = [keys[column] for column in (header.columns if header else (0, 1))]
    return read_columns(
        collector, [(line, [_to_cell(record.get(key)) for key in selected_keys]) for line, record in records], (0, 1)
    )


def _read_gatitos(collector: Collector, records: list[tuple[int, dict[str, Any]]]) -> None:
    """`{"sl": "en", "tl": "lg", "src": "dog", "trgs": ["embwa"]}`. One file may hold several pairs of languages."""
    rows, seen_codes = [], {}
    for line, record in records:
        codes = _to_cell(record.get("sl")), _to_cell(record.get("tl"))
        seen_codes.update(dict.fromkeys(codes))
        cells = [_to_cell(record.get("src")), _to_cell(record.get("trgs", record.get("trg")))]
        if (language_indices := tuple(map(collector.get_language_index, codes))) in ((0, 1), (1, 0)):
            rows.append((line, cells[::-1] if language_indices[0] else cells))
        else:
            collector.skipped["in another language"] += 1
    if not rows:
        raise collector.build_language_mismatch_error(list(seen_codes))
    collector.has_language_labels = True
    read_columns(collector, rows, (0, 1))
