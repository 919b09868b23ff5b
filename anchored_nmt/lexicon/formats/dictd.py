"""dictd databases, as FreeDict writes them: NAME.index gives each entry's offset in NAME.dict or NAME.dict.dz."""

import re
from pathlib import Path

from anchored_nmt.fileio.files import strip_compression_suffix
from anchored_nmt.lexicon.formats.articles import read_article
from anchored_nmt.lexicon.formats.collector import Collector
from anchored_nmt.lexicon.formats.database import decode_entry, find_companion_file
from anchored_nmt.lexicon.formats.glosses import PRONUNCIATION, extract_headwords
from anchored_nmt.lexicon.formats.titles import resolve_title_orientation

_BASE64_DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_INDEX_LINE = re.compile(r"([^\t]*)\t([A-Za-z0-9+/]{1,8})\t([A-Za-z0-9+/]{1,8})(?:\t.*)?")
_NEXT_SPELLING = re.compile(r"(?<=[/>]), ")  # Unlike the comma in a saying.
_TAG = re.compile(r"<[^<>]*>")
_BRACKETED = re.compile(r"(?<!\S)\(([^()]*)\)")
_LINKED = re.compile(r"\{([^{}]*)\}")


def is_dictd(path: Path) -> bool:
    """Plain word lists are often called .dict too, but they have no index."""
    suffix = strip_compression_suffix(path).suffix
    return suffix == ".index" or (
        suffix == ".dict" and (path.suffix == ".dz" or bool(find_companion_file(path, ".index")))
    )


def read_dictd(collector: Collector) -> None:
    index, body = find_companion_file(collector.path, ".index"), find_companion_file(collector.path, ".dict")
    if not (index and body):
        raise collector.build_error("half of a dictd database; keep its .index and .dict.dz files in one directory")
    data = collector.read_bytes(body)
    spans = _read_index(Collector(index, collector.languages, collector.encoding), len(data))

    def decode_span_lines(span: tuple[int, int]) -> list[str]:
        return decode_entry(collector, data[span[0] : span[1]]).split("\n")

    titles = [line for span, key in spans.items() if key == "00databaseshort" for line in decode_span_lines(span)]
    language_index = resolve_title_orientation(
        collector, " ".join(line for line in titles if not line.startswith("00"))
    )
    for span, key in sorted(spans.items()):
        if not key.startswith("00database"):
            heading, *article = decode_span_lines(span)
            heading = PRONUNCIATION.sub("", _TAG.sub("", _NEXT_SPELLING.sub("; ", heading)))
            head_forms = extract_headwords(heading) or extract_headwords(*_BRACKETED.findall(heading))
            read_article(collector, language_index, head_forms, article)
            for head in head_forms[:1] if "(" in heading else ():
                collector.add_forms(language_index, _extract_inflections(heading, head), head)


def _extract_inflections(heading: str, head: str) -> list[str]:
    """Return the forms of `head` in the brackets of `heading`: links, or single words with its first two letters."""
    notes = _BRACKETED.findall(heading)
    linked = [form for note in notes for form in _LINKED.findall(note)]
    return extract_headwords(*linked) + [
        word for word in extract_headwords(*notes) if word[:2] == head[:2] and " " not in word + head
    ]


def _read_index(index: Collector, data_size: int) -> dict[tuple[int, int], str]:
    """Map each entry's (start, end) byte span to its key. Several keys may share an entry."""
    spans: dict[tuple[int, int], str] = {}
    total_length = 0
    for line_number, line in enumerate(index.read_lines(), 1):
        if not line.strip():
            continue
        if not (fields := _INDEX_LINE.fullmatch(line)):
            raise index.build_error("not a line of a dictd index; fetch the database again", line_number)
        start, length = (
            sum(_BASE64_DIGITS.index(digit) * 64**power for power, digit in enumerate(reversed(field)))
            for field in fields.groups()[1:]
        )
        total_length += 0 if (start, start + length) in spans else length
        if start + length > data_size or total_length > 2 * data_size:
            raise index.build_error("the index does not fit its .dict file; fetch both again", line_number)
        spans[start, start + length] = fields[1].replace("-", "")
    return spans
