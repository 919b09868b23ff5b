"""Reading and writing files of sentence pairs. The format is detected from the content."""

import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from anchored_nmt.fileio.cells import format_row
from anchored_nmt.fileio.signatures import OTHER_MARKUP, WORKBOOK, read_leading_text
from anchored_nmt.lexicon.formats.collector import Collector, Pair, normalize_sentence
from anchored_nmt.lexicon.formats.workbook import select_sheets
from anchored_nmt.pairs.columns import SENTENCE_HEADINGS, NumberedPair, find_review_header, iter_cell_pairs
from anchored_nmt.pairs.delimited import split_rows
from anchored_nmt.pairs.tmx import read_tmx
from anchored_nmt.text.codes import check_code

logger = logging.getLogger(__name__)

MAX_PAIRS = 1_000_000
_TMX = re.compile(r"(?s)\s*(?:<[?!].*)?<(?:\w+:)?tmx[\s>]")
_JSON_LINES = re.compile(r'\s*\{\s*"')


@dataclass(frozen=True)
class PairFile:
    name: str
    pairs: list[Pair] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)  # The first line number of each pair.
    corrections: set[int] = field(default_factory=set)  # Indices of (source, correction) pairs, in either direction.


def read_pairs(path: Path, languages: tuple[str, str], encoding: str = "utf-8") -> list[Pair]:
    """The sentence pairs of a TSV, CSV, xlsx or TMX file, in the order of `languages`. Each is one line, in NFC."""
    return read_pair_file(path, languages, encoding).pairs


def read_pair_file(path: Path, languages: tuple[str, str], encoding: str = "utf-8") -> PairFile:
    for code in languages:
        check_code(code)
    collector = Collector(path, languages, encoding)
    file, reviewed = PairFile(str(path)), False
    for is_review, units in _iter_sheets(collector):
        reviewed |= is_review
        for line, texts in units:
            first, second = map(normalize_sentence, texts)
            if not (first and second):
                collector.skipped["no correction" if is_review else "no translation"] += 1
                continue
            if len(file.pairs) == MAX_PAIRS:
                raise collector.build_error(
                    f"over {MAX_PAIRS:,} sentence pairs; with so many, train a supervised model", line
                )
            if is_review:
                file.corrections.add(len(file.pairs))
            file.pairs.append((first, texts[1] if is_review else second))  # A correction keeps its no-break spaces.
            file.lines.append(line)
    skipped = ", ".join(f"{reason}: {count:,}" for reason, count in collector.skipped.most_common())
    if not file.pairs and reviewed:
        raise collector.build_error(
            "no row has a correction; write them in the column of that name, and save the sheet"
        )
    if not file.pairs:
        cause = f" ({skipped})" if skipped else ""
        raise collector.build_error(f"no sentence pairs{cause}; put each sentence beside its translation")
    if skipped:
        logger.info("%s: %s skipped (%s).", path, f"{collector.skipped.total():,}", skipped)
    return file


def format_pair_lines(languages: tuple[str, str], pairs: Iterable[Pair], scores: Iterable[float]) -> Iterator[str]:
    """Scored pairs as TSV with a header, which `read_pairs` reads back and a spreadsheet keeps as text."""
    yield format_row((*languages, "score"))
    for pair, score in zip(pairs, scores, strict=True):
        yield f"{format_row(pair)}\t{score:.2f}"


def _iter_sheets(collector: Collector) -> Iterator[tuple[bool, Iterator[NumberedPair]]]:
    """The file's sheets, and whether each is a review sheet."""
    text = read_leading_text(collector)
    if re.match(WORKBOOK, text):
        for rows in select_sheets(collector, SENTENCE_HEADINGS):
            yield bool(find_review_header(rows)), iter_cell_pairs(collector, rows)
    elif _TMX.match(text):
        yield False, read_tmx(collector)
    elif (OTHER_MARKUP.match(text) and "\t" not in text.partition("\n")[0]) or _JSON_LINES.match(text):
        raise collector.build_error("XML, HTML or JSON that is not TMX; export the pairs as TMX, CSV or .xlsx")
    else:
        rows = split_rows(collector)
        yield bool(find_review_header(rows)), iter_cell_pairs(collector, rows)
