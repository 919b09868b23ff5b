"""Wiktionary as Wiktextract's JSON lines, such as the dumps at kaikki.org. Records are read one at a time."""

import json
from collections import Counter
from typing import Any

from anchored_nmt.lexicon.formats.collector import Collector
from anchored_nmt.lexicon.formats.glosses import STRESS, extract_headwords, extract_translations
from anchored_nmt.text.codes import get_primary_code

MAX_DUMP_BYTES = 200_000_000_000
MAX_RECORD_CHARACTERS = 50_000_000
# Entries under "forms" that describe the table or name another word.
_NOT_FORMS = {
    *("table-tags", "inflection-template", "class", "auxiliary", "romanization", "transliteration", "classifier"),
    *("multiword-construction", "error-unrecognized-form", "also", "diminutive", "augmentative", "counter"),
}
_OBSOLETE_TAGS = {"obsolete", "archaic"}


def read_wiktextract(collector: Collector) -> None:
    language_counts: Counter[str] = Counter()
    collector.has_language_labels = True
    for line_number, line in enumerate(collector.read_lines(MAX_RECORD_CHARACTERS, MAX_DUMP_BYTES), 1):
        try:
            if line.strip():
                _read_record(collector, json.loads(line), language_counts)
        except (ValueError, TypeError, AttributeError, KeyError, RecursionError) as error:
            raise collector.build_error(
                "not a whole Wiktextract record, which is one JSON object a line; fetch the file again", line_number
            ) from error
    if (
        language_counts
        and not collector.pairs
        and len({collector.get_language_index(code) for code in language_counts} - {None}) < 2
    ):
        raise collector.build_language_mismatch_error([code for code, _ in language_counts.most_common()])


def _read_record(collector: Collector, record: dict[str, Any], language_counts: Counter[str]) -> None:
    if "word" not in record or "lang_code" not in record:
        collector.skipped["redirect" if "redirect" in record else "no headword"] += 1
        return
    # Only the English edition, which has no pos_title, glosses in English; the others give their translations.
    has_english_glosses = "pos_title" not in record and record["lang_code"] != "en"
    language_counts.update([record["lang_code"], "en"] if has_english_glosses else [record["lang_code"]])
    language_index = collector.get_language_index(record["lang_code"])
    if language_index is None:
        collector.skipped["headword in another language"] += 1
        return
    target = get_primary_code(collector.languages[1 - language_index])
    head_forms, senses = extract_headwords(_normalize_text(record["word"])), record.get("senses", [])
    translation_texts, glosses, is_inflected = [], [], False
    for container in [record, *senses]:
        for item in container.get("translations", []):
            code = item.get("lang_code") or item.get("code") or ""
            language_counts[code] += bool(code)
            if collector.get_language_index(code) == 1 - language_index and item.get("word"):
                # Chinese is listed as "traditional /simplified".
                translation_texts += _normalize_text(item["word"]).replace(" /", ";").split(";")
    language_counts.pop("", None)
    for sense in senses:
        tags = set(sense.get("tags", []))
        if lemmas := sense.get("form_of", []) + sense.get("alt_of", []):
            is_inflected = True
            for lemma in extract_headwords(_normalize_text(lemmas[0].get("word", ""))):
                collector.add_forms(language_index, head_forms, lemma)
        elif has_english_glosses and target == "en" and not tags & _OBSOLETE_TAGS:
            glosses += [
                _normalize_text(gloss) for gloss in sense.get("glosses", [])[-1:]
            ]  # Earlier ones head a group of senses.
    # Examples are translated into the edition's language, which a record tells only for the English edition.
    for sense in senses if has_english_glosses and target == "en" else ():
        for example in sense.get("examples", []) if _OBSOLETE_TAGS.isdisjoint(sense.get("tags", [])) else ():
            translation = example.get("translation") or example.get("english", "")
            collector.add_example(
                language_index, _normalize_text(example.get("text", "")), _normalize_text(translation)
            )
    words, reason = extract_translations(translation_texts + glosses, target)
    if words or not is_inflected:
        collector.add_entry(language_index, head_forms, words, reason)
    forms = [item.get("form", "") for item in record.get("forms", []) if _NOT_FORMS.isdisjoint(item.get("tags", []))]
    for head in head_forms[:1]:
        form_words = extract_headwords(*map(_normalize_text, forms))
        collector.add_forms(
            language_index,
            [form for form in form_words if form.count(" ") == head.count(" ") and form.strip("-—")],
            head,
        )


def _normalize_text(value: str) -> str:
    value.encode()  # Raises on a lone surrogate, which JSON allows but UTF-8 cannot encode.
    return STRESS.sub("", value)
