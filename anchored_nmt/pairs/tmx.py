"""Translation memories in TMX, versions 1.1 to 1.4b."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from importlib.metadata import version

from lxml import etree
from lxml.builder import E

from anchored_nmt.fileio.files import open_bytes
from anchored_nmt.fileio.xml_records import XML_LANGUAGE, Element, get_element_text, iterate_records
from anchored_nmt.lexicon.formats.collector import Collector, Pair
from anchored_nmt.pairs.columns import NumberedPair
from anchored_nmt.text.codes import score_label_match

# These hold the original document's markup, and with it any sub, which is a footnote or the like and not the sentence.
_NATIVE_CODES = {"bpt", "ept", "it", "ph", "ut"}
_BREAK = re.compile(r"(?:lb|cb|pb|x-tab)$|<(?:\w+:)?(?:br|tab)\b|&nbsp;|\{?\\(?:line|par|tab)\b", re.IGNORECASE)


def read_tmx(collector: Collector) -> Iterator[NumberedPair]:
    """Each translation unit's two segments. Either may be empty."""
    label_counts: Counter[str] = Counter()
    with open_bytes(collector.path) as stream:
        for unit in iterate_records(collector, stream, {"tu"}):
            variants = [(tuv.get(XML_LANGUAGE) or tuv.get("lang", ""), tuv) for tuv in unit.iterfind("tuv")]
            label_counts.update(label for label, _ in variants if label)
            yield unit.sourceline, (_select_segment(collector, variants, 0), _select_segment(collector, variants, 1))
    if label_counts and not {0, 1} <= set(map(collector.get_language_index, label_counts)):
        raise collector.build_language_mismatch_error([label for label, _ in label_counts.most_common()])


def serialise_tmx(languages: tuple[str, str], units: Iterable[tuple[Pair, int | None]]) -> bytes:
    """Return TMX 1.4b. Each unit is a pair and the language index of its translation, or None if undirected."""
    header = {"creationtool": "anchored-nmt", "creationtoolversion": version("anchored-nmt"), "o-tmf": "anchored-nmt"}
    header |= {"segtype": "sentence", "adminlang": "en", "srclang": "*all*", "datatype": "plaintext"}
    body = E.body()
    for pair, target in units:
        variants = (E.tuv(E.seg(text), {XML_LANGUAGE: code}) for code, text in zip(languages, pair, strict=True))
        body.append(E.tu(*variants, {} if target is None else {"srclang": languages[1 - target]}))
    document = E.tmx(E.header(header), body, version="1.4")
    return etree.tostring(document, encoding="UTF-8", xml_declaration=True, pretty_print=True)


def _select_segment(collector: Collector, variants: list[tuple[str, Element]], language_index: int) -> str:
    """Return the text of the variant closest to the language: for pt-BR, prefer pt-BR, then pt, then pt-PT."""
    texts = [
        (score_label_match(label, collector.languages[language_index]), text)
        for label, variant in variants
        if collector.get_language_index(label) == language_index
        and (text := "".join(map(_extract_text, variant.iterfind("seg"))).strip())
    ]
    return max(texts, key=lambda candidate: candidate[0], default=(0, ""))[1]


def _extract_text(element: Element) -> str:
    if element.tag in _NATIVE_CODES:
        return " " if _BREAK.match(element.get("type", "")) or _BREAK.match(get_element_text(element)) else ""
    return (element.text or "") + "".join(_extract_text(child) + (child.tail or "") for child in element)
