"""Apertium's bilingual dictionaries (.dix): `<e><p><l>dog<s n="n"/></l><r>chien<s n="n"/></r></p></e>`."""

from collections import Counter
from itertools import product

from anchored_nmt.fileio.cells import Row, escape_cell
from anchored_nmt.fileio.files import open_bytes
from anchored_nmt.fileio.xml_records import Element, iterate_records
from anchored_nmt.lexicon.formats.collector import Collector, Pair, normalize_entry
from anchored_nmt.lexicon.formats.table import read_columns
from anchored_nmt.lexicon.formats.titles import resolve_title_orientation

MAX_EXPANSIONS = 1_000
MAX_CHARACTERS = 1_000
_PRONOUN_LEMMA = "prpers"  # The lemma of all personal pronouns, which only their tags tell apart.


def read_apertium(collector: Collector) -> None:
    """The language order comes from the file name, as in apertium-eng-spa.eng-spa.dix. The content has none."""
    language_index = resolve_title_orientation(collector, "")
    paradigms: dict[str, list[Pair]] = {}
    rows: list[Row] = []
    tag_counts: Counter[str] = Counter()
    with open_bytes(collector.path) as stream:
        for record in iterate_records(collector, stream, {"pardef", "e"}):
            tag_counts.update(symbol.getparent().tag for symbol in record.iter("s"))
            entries = [entry for entry in record.iter("e") if entry.get("i") != "yes"]
            pairs = list(
                dict.fromkeys(pair for entry in entries for pair in _expand_entry(collector, entry, paradigms))
            )
            if record.tag == "pardef":
                paradigms[record.get("n", "")] = pairs
                continue
            if not pairs:
                collector.skipped["a pattern, or switched off"] += 1
            elif all(left == right for left, right in pairs) and record.find(".//s[@n='np']") is not None:
                # Names are copied without an entry, and thousands of them, such as Marzo, are also common words.
                collector.skipped["a name that stays the same"] += 1
                continue
            cells = (
                ["" if word.lower() == _PRONOUN_LEMMA else escape_cell(word) for word in map(normalize_entry, pair)]
                for pair in pairs
            )
            rows += [(record.sourceline, row) for row in cells]
            collector.check_entry_count(rows)
    if tag_counts["r"] > 10 * tag_counts["l"]:
        raise collector.build_error(
            "a monolingual Apertium dictionary; give the pair's, named as in apertium-eng-spa.eng-spa.dix"
        )
    # Lemmas that were copied from a printed dictionary still have its notes and lists, as a table's cells do.
    read_columns(collector, rows, (language_index, 1 - language_index))


def _expand_entry(collector: Collector, entry: Element, paradigms: dict[str, list[Pair]]) -> list[Pair]:
    """Return each concatenation of the parts of `entry`. Most paradigms contain only tags, and add no text."""
    pairs = [("", "")]
    for child in entry:
        if child.tag == "p":
            endings = [
                ("".join(map(_extract_text, child.iterfind("l"))), "".join(map(_extract_text, child.iterfind("r"))))
            ]
        elif child.tag in ("i", "ig"):
            endings = [(_extract_text(child), _extract_text(child))]
        elif child.tag == "par":
            endings = paradigms.get(child.get("n", ""), [("", "")])
        else:  # A regular expression, for numbers and the like.
            return []
        if len(pairs) * len(endings) > MAX_EXPANSIONS:
            raise collector.build_error(
                f"an entry with over {MAX_EXPANSIONS:,} forms; give a bilingual .dix", entry.sourceline
            )
        pairs = [
            (left + left_ending, right + right_ending)
            for (left, right), (left_ending, right_ending) in product(pairs, endings)
        ]
        if any(len(left + right) > MAX_CHARACTERS for left, right in pairs):
            raise collector.build_error(f"an entry of over {MAX_CHARACTERS:,} characters; shorten it", entry.sourceline)
    return pairs


def _extract_text(element: Element) -> str:
    """<b> is a space, <j> joins two words, and <g> wraps a phrase's invariable part. <s> tags have no text."""
    child_texts = ((" " if child.tag in ("b", "j") else _extract_text(child)) + (child.tail or "") for child in element)
    return (element.text or "") + "".join(child_texts)
