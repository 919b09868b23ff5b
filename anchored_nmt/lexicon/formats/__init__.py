"""Dictionary file parsing, with the format detected from the content."""

import gc
import re
from collections.abc import Callable
from pathlib import Path

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.signatures import OTHER_MARKUP, WORKBOOK, read_leading_text
from anchored_nmt.lexicon.formats import anki, cldf, stardict
from anchored_nmt.lexicon.formats.apertium import read_apertium
from anchored_nmt.lexicon.formats.cedict import read_cedict
from anchored_nmt.lexicon.formats.collector import Collector, NoSuchFields, ParsedDictionary
from anchored_nmt.lexicon.formats.database import find_companion_file
from anchored_nmt.lexicon.formats.delimited import read_delimited
from anchored_nmt.lexicon.formats.dictd import is_dictd, read_dictd
from anchored_nmt.lexicon.formats.json_lists import COMMENT_PREFIX, is_wiktextract, read_json_lists
from anchored_nmt.lexicon.formats.lift import read_lift
from anchored_nmt.lexicon.formats.non_words import reject_non_words
from anchored_nmt.lexicon.formats.tei import read_tei
from anchored_nmt.lexicon.formats.toolbox import read_toolbox
from anchored_nmt.lexicon.formats.wiktextract import read_wiktextract
from anchored_nmt.lexicon.formats.workbook import read_workbook
from anchored_nmt.text.codes import check_code

__all__ = ["NoSuchFields", "ParsedDictionary", "list_input_files", "read_dictionary"]

FormatReader = Callable[[Collector], None]

_READERS: dict[str, FormatReader] = {
    WORKBOOK: read_workbook,
    r"(?s)\A\s*<.*<lift[\s>]|\A\s*<lift[\s>]": read_lift,
    r"(?s)\A\s*<.*<teiHeader|\A\s*(<[?!][^<]*)*<TEI": read_tei,
    r"(?s)\A\s*(?=<).*<(?:sdefs|pardefs|alphabet)\b|\A\s*(?=<).*<e\b[^<>]*>\s*<[pi]>": read_apertium,
    cldf.METADATA: cldf.read_cldf,
    rf"\A\s*(?:{COMMENT_PREFIX}.*\s+)*+" r'(?:\{\s*["}]|\[\s*(?:\{|\[\s*"))': read_json_lists,
    r'(?m)^\{"\w+": .*"lang_code"': read_wiktextract,
    r"(?m)^\\lx[\s_]|\A\s*\\_sh\s|\A\s*\\\w+ .*\s+\\\w+ ": read_toolbox,
    r"(?m)^\S+ \S+ \[[^\[\n]*\] /|\A# CC-CEDICT": read_cedict,
    f"(?m)^{anki.HEADER}": anki.read_anki,
    r'(?m)^[" ]*##(?:name|bookname|sourceLang|targetLang)[" ]*[\t,;]': stardict.read_tab_file,
    cldf.TABLE: cldf.read_cldf,
}
_READERS_WITH_FIELDS = {
    read_workbook,
    read_delimited,
    anki.read_anki,
    read_json_lists,
    read_toolbox,
    read_lift,
    cldf.read_cldf,
}


def read_dictionary(
    path: Path,
    languages: tuple[str, str],
    encoding: str = "utf-8",
    *,
    is_correction_sheet: bool = False,
    fields: tuple[str, str] | None = None,
) -> ParsedDictionary:
    """Read a dictionary of any supported format. `fields` names the columns or fields that hold the two languages.

    With `is_correction_sheet`, cells are taken verbatim and the file may have no pairs.
    """
    for code in languages:
        check_code(code)
    if fields and fields[0] == fields[1]:
        raise AnchoredError(f"--fields names {fields[0]} twice; give one column or field for each language")
    collector = Collector(path, languages, encoding, is_correction_sheet=is_correction_sheet, fields=fields)
    reader = _detect_reader(collector)
    if fields and reader not in _READERS_WITH_FIELDS:
        raise collector.build_missing_fields_error()
    # Parsing allocates many small lists and no cycles, so garbage collection would only double its time.
    was_gc_enabled = gc.isenabled()
    gc.disable()
    try:
        reader(collector)
    finally:
        if was_gc_enabled:
            gc.enable()
    dictionary = collector.build_dictionary()
    if not dictionary.pairs and not (is_correction_sheet and collector.has_language_labels):
        cause = (
            dictionary.format_summary() if dictionary.skipped or any(dictionary.forms.values()) else "it has no entries"
        )
        raise collector.build_error(f"no word pairs: {cause}; a dictionary needs words beside their translations")
    if not is_correction_sheet:
        reject_non_words(collector, dictionary.pairs, reader in _READERS_WITH_FIELDS)
    return dictionary


def list_input_files(path: Path) -> Path | tuple[Path, ...]:
    """Return the data files of a CLDF dataset or a StarDict dictionary; for any other format, `path`."""
    if path.is_dir() or path.name.endswith("metadata.json"):
        return tuple(cldf.list_dataset_files(path)) or path
    if path.is_file() and stardict.is_stardict(path):
        return tuple(file for suffix in stardict.SUFFIXES if (file := find_companion_file(path, suffix)))
    return path


def _detect_reader(collector: Collector) -> FormatReader:
    if collector.path.is_dir():
        return cldf.read_cldf
    if collector.path.is_file() and stardict.is_stardict(collector.path):
        return stardict.read_stardict
    if collector.path.is_file() and is_dictd(collector.path):
        return read_dictd
    text = read_leading_text(collector)
    for pattern, reader in _READERS.items():
        if re.search(pattern, text):
            return read_wiktextract if reader is read_json_lists and is_wiktextract(collector) else reader
    if OTHER_MARKUP.match(text):
        raise collector.build_error(
            "XML or HTML that is not TEI, LIFT or Apertium's, perhaps a server's error page; "
            "fetch it again, or export it as CSV"
        )
    return read_delimited
