"""LIFT, which FieldWorks and WeSay export."""

import re
from collections.abc import Iterable
from functools import lru_cache

from anchored_nmt.fileio.files import open_bytes
from anchored_nmt.fileio.xml_records import Element, get_element_text, iterate_records
from anchored_nmt.lexicon.formats.collector import Collector, format_names
from anchored_nmt.lexicon.formats.glosses import extract_headwords, extract_translations
from anchored_nmt.text.codes import get_primary_code, score_label_match

# FieldWorks stores bound forms without their hyphens.
_AFFIX_TEMPLATES = {"prefix": "{}-", "suffix": "-{}", "infix": "-{}-"}
_LITERAL_TYPE = re.compile("literal|back", re.IGNORECASE)
_AUDIO = re.compile("-zxxx|-x-audio", re.IGNORECASE)  # The text of such a writing system is an audio file's name.


def read_lift(collector: Collector) -> None:
    seen_labels: dict[str, None] = {}
    headwords_by_id: dict[str, str] = {}
    variants: list[tuple[int, list[str], str]] = []
    writing_systems = collector.fields or collector.languages
    with open_bytes(collector.path) as stream:
        for entry in iterate_records(collector, stream, {"entry"}):
            if entry.get("dateDeleted"):
                continue
            units, glosses = entry.findall("lexical-unit/form"), list(entry.iter("gloss"))
            glosses = [gloss for gloss in glosses if gloss.getparent().tag != "etymology"]
            definitions = entry.findall(".//definition/form") + entry.findall(".//reversal/form")
            seen_labels.update(dict.fromkeys(form.get("lang", "") for form in units + glosses + definitions))
            language_index = _detect_language_index(units, writing_systems)
            if language_index is None:
                collector.skipped["headword in another language"] += 1
                continue
            collector.has_language_labels = not collector.fields
            source, target = writing_systems[language_index], writing_systems[1 - language_index]
            morph = entry.find("trait[@name='morph-type']")
            template = _AFFIX_TEMPLATES.get("" if morph is None else morph.get("value"), "{}")
            head_forms = [
                template.format(head.strip("-")) if template != "{}" else head
                for head in extract_headwords(*_select_texts(units, source))
            ]
            head_forms += extract_headwords(*_select_texts(entry.iterfind("citation/form"), source))
            language = get_primary_code(collector.languages[1 - language_index])
            words, reason = extract_translations(
                _select_texts(definitions, target), language, _select_texts(glosses, target)
            )
            main_entry_ids = entry.xpath("relation[trait/@name='variant-type']/@ref")
            variants += [(language_index, head_forms, str(reference)) for reference in main_entry_ids]
            if words or not main_entry_ids:
                collector.add_entry(language_index, head_forms, words, reason)
            for example in entry.iter("example"):
                for sentence in _select_texts(example.iterfind("form"), source)[:1]:
                    collector.add_example(language_index, sentence, _get_free_translation(example, target))
            for head in head_forms[:1]:
                headwords_by_id[entry.get("id", "")] = head
                collector.add_forms(
                    language_index, extract_headwords(*_select_texts(entry.iterfind("variant/form"), source)), head
                )
    for language_index, head_forms, reference in variants:
        collector.add_forms(language_index, head_forms, headwords_by_id.get(reference, "") if reference else "")
    if seen_labels and not all(any(_score_label(label, code) for label in seen_labels) for code in writing_systems):
        labels = [label for label in seen_labels if label and not _AUDIO.search(label)]
        cause = f"holds {format_names(labels)}, not {' and '.join(writing_systems)}, so check --langs"
        raise (
            collector.build_missing_fields_error(labels)
            if collector.fields
            else collector.build_error(f"{cause}, or name two with --fields")
        )


def _detect_language_index(units: list[Element], writing_systems: tuple[str, str]) -> int | None:
    """Return the language index of the first form in `units` that matches one writing system better."""
    scores = ([_score_form(form, code) for code in writing_systems] for form in units)
    return next((int(second > first) for first, second in scores if first != second), None)


def _score_form(form: Element, code: str) -> int:
    return _score_label(form.get("lang", ""), code)


@lru_cache(maxsize=1024)
def _score_label(label: str, code: str) -> int:
    return 0 if _AUDIO.search(label) else 3 if label == code else score_label_match(label, code)


def _get_free_translation(example: Element, code: str) -> str:
    """Return the translation of `example` into `code`, falling back to a literal or back translation."""
    ranked = sorted(
        example.iterfind("translation"), key=lambda translation: bool(_LITERAL_TYPE.match(translation.get("type", "")))
    )
    return next(
        iter(_select_texts([form for translation in ranked for form in translation.iterfind("form")], code)), ""
    )


def _select_texts(forms: Iterable[Element], code: str) -> list[str]:
    """Return the texts in the writing system closest to `code`, which excludes its phonetic variant."""
    scores = [(_score_form(form, code), -len(form.get("lang", "")), form) for form in forms]
    best = max((score[:2] for score in scores), default=(0, 0))
    return [
        get_element_text(text)
        for *score, form in scores
        if best[0] and tuple(score) == best
        for text in form.iterfind("text")
    ]
