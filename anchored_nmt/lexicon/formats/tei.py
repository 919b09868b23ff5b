"""TEI dictionaries: P5 as FreeDict writes it, P4, and TEI Lex-0."""

from collections import defaultdict
from collections.abc import Iterator

from anchored_nmt.fileio.files import open_bytes
from anchored_nmt.fileio.xml_records import XML_LANGUAGE, Element, get_element_text, iterate_records
from anchored_nmt.lexicon.formats.collector import Collector
from anchored_nmt.lexicon.formats.glosses import extract_headwords, extract_translations
from anchored_nmt.lexicon.formats.titles import resolve_title_orientation
from anchored_nmt.text.codes import get_primary_code, score_label_match

_ENTRIES = ("entry", "entryFree", "re")
_IGNORED_TAGS = {"eg", "etym", "xr", "note", "usg", "gramGrp"}
_AFFIX_TEMPLATES = {"pref": "{}-", "prefix": "{}-", "suff": "-{}", "suffix": "-{}", "part": "-{}-", "inf": "-{}-"}
Parts = defaultdict[str, list[Element]]  # An entry's elements by role, excluding those of its subentries.


def read_tei(collector: Collector) -> None:
    language_index, has_language_tags = None, False
    definition_entries: list[tuple[list[str], list[str]]] = []
    translated_count = 0
    with open_bytes(collector.path) as stream:
        for record in iterate_records(collector, stream, {"teiHeader", *_ENTRIES}):
            if language_index is None:
                language_index = resolve_title_orientation(
                    collector, "".join(record.xpath("(self::teiHeader//title)[1]//text()"))
                )
            for parts in _iterate_entries(record) if record.tag != "teiHeader" else ():
                if not has_language_tags and (languages := _detect_languages(collector, parts)):
                    language_index, has_language_tags = collector.resolve_orientation(*languages), True
                head_forms, glosses = _read_entry(collector, language_index, parts)
                if glosses:
                    translated_count += 1
                    collector.add_entry(
                        language_index,
                        head_forms,
                        *extract_translations(glosses, get_primary_code(collector.languages[1 - language_index])),
                    )
                else:
                    definition_entries.append(
                        (
                            head_forms,
                            [
                                get_element_text(definition)
                                for definition in parts["def"]
                                if _is_in_language(definition, collector, 1 - language_index)
                            ],
                        )
                    )
    # Some dictionaries put translations in <def>. In those that mostly use <cit>, <def> is monolingual.
    language_index = language_index or 0
    for head_forms, definitions in definition_entries:
        glosses = definitions if len(definition_entries) > translated_count else []
        collector.add_entry(
            language_index,
            head_forms,
            *extract_translations(glosses, get_primary_code(collector.languages[1 - language_index])),
        )


def _read_entry(collector: Collector, language_index: int, parts: Parts) -> tuple[list[str], list[str]]:
    """Record an entry's forms and examples, and return its headwords and glosses."""
    head_forms = extract_headwords(*map(_format_orth, parts["orth"]))
    for head in head_forms[:1]:
        full_forms = [orth for orth in parts["inflected"] if orth.get("extent") not in _AFFIX_TEMPLATES]
        collector.add_forms(language_index, extract_headwords(*map(_format_orth, full_forms)), head)
    for lemma in extract_headwords(*map(get_element_text, parts["lemma"]))[:1]:
        collector.add_forms(language_index, head_forms, lemma)
    for example in parts["example"]:
        sentences = example.xpath("quote | q")
        quotes = example.xpath("cit[starts-with(@type, 'trans')]/quote | quote[starts-with(@type, 'trans')] | trans/tr")
        if sentences and (
            target_quotes := [quote for quote in quotes if _is_in_language(quote, collector, 1 - language_index)]
        ):
            collector.add_example(language_index, get_element_text(sentences[0]), get_element_text(target_quotes[0]))
    # A definition tagged with the other language counts as a translation.
    tagged_definitions = [
        definition
        for definition in parts["def"]
        if collector.get_language_index(definition.get(XML_LANGUAGE, "")) == 1 - language_index
    ]
    return head_forms, [
        get_element_text(quote)
        for quote in parts["translation"] or tagged_definitions
        if _is_in_language(quote, collector, 1 - language_index)
    ]


def _iterate_entries(entry: Element) -> Iterator[Parts]:
    """Yield the parts of `entry`, and then those of each subentry."""
    parts: Parts = defaultdict(list)
    _collect_parts(entry, parts)
    if parts["orth"] or not parts["subentry"]:
        yield parts
    for subentry in parts["subentry"]:
        for orth in subentry.iterfind("form/orth") if parts["orth"] else ():
            _expand_headword_references(orth, get_element_text(parts["orth"][0]))
        yield from _iterate_entries(subentry)


def _collect_parts(element: Element, parts: Parts, role: str = "") -> None:
    """Add the descendants of `element` to `parts`. `role` is inherited from the enclosing element, if any."""
    for child in element:
        tag, kind = child.tag, child.get("type", "")
        if tag in _ENTRIES or (tag in ("sense", "hom") and _has_headword(child)):
            parts["subentry"].append(child)
        elif tag == "eg" or (tag == "cit" and kind.startswith("ex")):
            parts["example"].append(child)
        elif tag == "xr" and kind == "infl-base":
            parts["lemma"] += child.findall("ref")
        elif tag == "tr" or (tag == "quote" and (role == "translation" or kind.startswith("trans"))):
            parts["translation"].append(child)
        elif tag in ("orth", "def"):
            parts[(role or tag) if tag == "orth" else tag].append(child)
        elif tag == "cit":
            if kind.startswith("trans") or (not kind and _is_translation_only(child)):
                _collect_parts(child, parts, "translation")
        elif tag == "form" and kind.startswith(("infl", "paradigm")):
            _collect_parts(child, parts, "inflected")
        elif tag not in _IGNORED_TAGS and not (tag == "form" and kind in ("compound", "derivative") and parts["orth"]):
            _collect_parts(child, parts, role)


def _has_headword(sense: Element) -> bool:
    return any(not form.get("type", "").startswith("infl") for form in sense.iterfind("form[orth]"))


def _is_translation_only(citation: Element) -> bool:
    """An untyped citation may instead be an idiom with its own translation."""
    quotes = citation.findall("quote")
    return bool(quotes) and all(quote.get("type", "").startswith("trans") for quote in quotes)


def _expand_headword_references(orth: Element, head: str) -> None:
    """In a subentry, oRef or a tilde stands for the main headword."""
    for reference in orth.iter("oRef"):
        reference.text = reference.text or "~"
    text = get_element_text(orth)
    if "~" in text:
        orth.text, orth[:] = text.replace("~", head[:100]), []


def _format_orth(orth: Element) -> str:
    template = _AFFIX_TEMPLATES.get(orth.get("extent"))
    return template.format(get_element_text(orth).strip("- ")) if template else get_element_text(orth)


def _detect_languages(collector: Collector, parts: Parts) -> tuple[str, str] | None:
    """Return the language codes of an entry's headword and translations, if both are tagged."""
    head = _get_language(parts["orth"][0]) if parts["orth"] else None
    other_codes = (
        [code for quote in parts["translation"] if (code := _get_language(quote)) and code != head] if head else []
    )
    return (
        (head, max(other_codes, key=lambda code: collector.get_language_index(code) is not None))
        if head and other_codes
        else None
    )


def _is_in_language(quote: Element, collector: Collector, language_index: int) -> bool:
    """Test the xml:lang of `quote` or its enclosing citation. A tag inherited from the document is ignored."""
    scopes = (quote, *quote.iterancestors("form", "cit", "trans"))
    label = next((label for element in scopes if (label := element.get(XML_LANGUAGE))), None)
    return label is None or bool(score_label_match(label, collector.languages[language_index]))


def _get_language(element: Element) -> str | None:
    return next(
        (code for ancestor in (element, *element.iterancestors()) if (code := ancestor.get(XML_LANGUAGE))), None
    )
