"""CC-CEDICT: `traditional simplified [pinyin] /gloss/gloss/`."""

import re

from anchored_nmt.lexicon.formats.collector import Collector, normalize_entry
from anchored_nmt.lexicon.formats.glosses import extract_headwords, extract_translations, strip_notes
from anchored_nmt.text.codes import split_subtags

_ENTRY = re.compile(r"(\S+)\s+(\S+)\s+\[+([^\]]*)\]+\s*(?:\{[^}]*\}\s*)?/(.*)/")
_VARIANT = re.compile(r"(?:\([^()]*\) )?(?:\w+ ){0,2}variant of ([^\s|\[,]+)(?:\|([^\s\[,]+))?")


def read_cedict(collector: Collector) -> None:
    language_index = collector.resolve_orientation("zh", "en")
    variety = set(split_subtags(collector.languages[language_index])[1:])
    is_traditional = "hans" not in variety and bool(variety & {"hant", "tw", "hk", "mo"})
    variants: list[tuple[str, str]] = []
    for line in collector.read_lines():
        if entry := _ENTRY.match(line.strip()):
            glosses = entry[4].split("/")
            head = entry[1 if is_traditional else 2]
            variant_matches = (
                [match for match in map(_VARIANT.match, glosses) if match] if "variant of" in entry[4] else []
            )
            variants += [(head, match[1] if is_traditional else match[2] or match[1]) for match in variant_matches]
            if len(variant_matches) == len(glosses):
                continue
            if entry[3][:1].isupper():  # A proper name; the text after the comma describes it.
                glosses = [strip_notes(gloss).partition(",")[0] for gloss in glosses]
            glosses = [gloss.replace("|", "") for gloss in glosses]  # Here a bar joins two scripts, not two senses.
            if "，" in head:
                collector.skipped["saying"] += 1
            else:
                collector.add_entry(language_index, extract_headwords(head), *extract_translations(glosses, "en"))
        elif line.strip() and not line.startswith("#"):
            collector.skipped["malformed line"] += 1
    # Many common characters are also rare variants of others, and should keep their own senses.
    translated = {pair[language_index] for pair in collector.pairs}
    for variant, main_form in variants:
        if variant not in translated:
            collector.add_forms(language_index, extract_headwords(variant), normalize_entry(main_form))
