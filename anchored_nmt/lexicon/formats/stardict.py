"""StarDict: NAME.ifo is the metadata, NAME.idx has each entry's offset in NAME.dict, and NAME.syn its forms.

Also the tab file from which StarDict's and PyGlossary's tools build one.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from anchored_nmt.fileio.files import strip_compression_suffix
from anchored_nmt.lexicon.formats.articles import read_markup_entry
from anchored_nmt.lexicon.formats.collector import Collector
from anchored_nmt.lexicon.formats.database import decode_entry, find_companion_file
from anchored_nmt.lexicon.formats.delimited import read_normalized_lines, split_rows
from anchored_nmt.lexicon.formats.titles import resolve_title_orientation

SUFFIXES = (".ifo", ".idx", ".dict", ".syn")
_TEXT_FIELD_TYPES = "mlgxh"  # Plain text (UTF-8 or locale), Pango, XDXF and HTML; not audio or phonetics.
_CORRUPT_MESSAGE = "its .idx, .syn and .dict files do not fit together; fetch them again"
_ESCAPE = re.compile(r"\\(.)")
_BAR = re.compile(r"(?<!\\)\|")


def is_stardict(path: Path) -> bool:
    suffix = strip_compression_suffix(path).suffix
    return suffix in (".ifo", ".idx") or (
        suffix in SUFFIXES and bool(find_companion_file(path, ".ifo") or find_companion_file(path, ".idx"))
    )


def read_stardict(collector: Collector) -> None:
    description, index, body, synonyms = (find_companion_file(collector.path, suffix) for suffix in SUFFIXES)
    if not (description and index and body):
        raise collector.build_error(
            "part of a StarDict dictionary; keep its .ifo, .idx and .dict.dz files in one directory"
        )
    lines = Collector(description, collector.languages, collector.encoding).read_lines()
    options = {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in lines)}
    title, offset_bytes = options.get("bookname", ""), 8 if options.get("idxoffsetbits") == "64" else 4
    language_index = resolve_title_orientation(collector, title)
    forms = defaultdict(list)
    for word, entry_index in _read_index_records(collector, synonyms, 4) if synonyms else ():
        forms[int.from_bytes(entry_index)].append(word)
    # Several words may share an entry, which is then read once.
    words: dict[tuple[int, int], list[str]] = defaultdict(list)
    forms_by_span: dict[tuple[int, int], list[str]] = defaultdict(list)
    for position, (word, location) in enumerate(_read_index_records(collector, index, offset_bytes + 4)):
        start, size = int.from_bytes(location[:offset_bytes]), int.from_bytes(location[offset_bytes:])
        words[start, size].append(word)
        forms_by_span[start, size] += forms.pop(position, [])
    data = collector.read_bytes(body)
    word_count = str(sum(map(len, words.values())))
    if options.get("wordcount", word_count) != word_count or sum(size for _, size in words) > 2 * len(data):
        raise collector.build_error(_CORRUPT_MESSAGE)
    for (start, size), head_forms in words.items():
        if start + size > len(data):
            raise collector.build_error(_CORRUPT_MESSAGE)
        text_fields = _extract_text_fields(collector, data[start : start + size], options.get("sametypesequence", ""))
        read_markup_entry(
            collector,
            language_index,
            ["; ".join(head_forms), *forms_by_span[start, size]],
            "\n".join(text_fields),
            title=title,
        )


def _read_index_records(collector: Collector, path: Path, size: int) -> Iterator[tuple[str, bytearray]]:
    """Yield each NUL-terminated word in `path`, with the `size` bytes after it."""
    data, start = collector.read_bytes(path), 0
    while start < len(data):
        end = data.find(0, start)
        if end < 0 or end + size >= len(data):
            raise collector.build_error(_CORRUPT_MESSAGE)
        yield decode_entry(collector, data[start:end]), data[end + 1 : end + 1 + size]
        start = end + 1 + size


def _extract_text_fields(collector: Collector, entry: bytearray, types: str) -> Iterator[str]:
    """Yield the text fields of `entry`. Lower-case types are NUL-terminated; upper-case ones are length-prefixed.

    If the .ifo declares `types`, `entry` omits the type bytes, and its last field has no terminator or length.
    """
    start = field_count = 0
    while start < len(entry):
        kind, start = (types[field_count], start) if types else (chr(entry[start]), start + 1)
        field_count += 1
        if field_count == len(types):
            end = next_start = len(entry)
        elif kind.isupper():
            end = next_start = start + 4 + int.from_bytes(entry[start : start + 4])
        else:
            end = terminator if (terminator := entry.find(0, start)) >= 0 else len(entry)
            next_start = end + 1
        if kind in _TEXT_FIELD_TYPES:
            yield decode_entry(collector, entry[start:end])
        start = next_start


def read_tab_file(collector: Collector) -> None:
    r"""`word|form<TAB>article`, with \n for a line break, under lines such as `##name<TAB>title`."""
    options: dict[str, str] = {}
    language_index = None
    for _, cells in split_rows(collector, read_normalized_lines(collector)):
        words, article = map(str.strip, [*cells, ""][:2])
        if words.startswith("##"):
            options[words.lstrip("#")] = article
        elif not words.startswith("# "):
            title = options.get("name", options.get("bookname", ""))
            if language_index is None:
                language_names = f"{options.get('sourceLang', '')} - {options.get('targetLang', '')}"
                language_index = resolve_title_orientation(collector, f"{language_names}, {title}")
            read_markup_entry(
                collector,
                language_index,
                list(map(_unescape_text, _BAR.split(words))),
                _unescape_text(article),
                title=title,
            )


def _unescape_text(text: str) -> str:
    return _ESCAPE.sub(lambda escape: {"n": "\n", "t": " "}.get(escape[1], escape[1]), text)
