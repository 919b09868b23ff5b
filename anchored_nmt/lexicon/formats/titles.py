"""Detecting the language of a dictionary's headwords from its title or file name.

Titles are free text in any language, so a mismatch produces a notice, never an error.
"""

import re
from itertools import pairwise

from anchored_nmt.lexicon.formats.collector import Collector, format_names, normalize_entry
from anchored_nmt.text.codes import parse_language_label, score_label_match

_LANGUAGE_SEPARATOR = re.compile(r" ?(?:->|[-–—→>]) ?| to ")
_WORD = re.compile(r"[^\s,/()+:.]+")
_CODES = re.compile(r"(?<![a-z])(?=([a-z]{2,3})[-_]([a-z]{2,3})(?![a-z]))")


def resolve_title_orientation(collector: Collector, title: str) -> int:
    """Return the headwords' language index, from a `title` like "Swahili-English" or a name like swh-eng.tei."""
    parts = [_WORD.findall(part) for part in _LANGUAGE_SEPARATOR.split(normalize_entry(title)[:200])]
    # On either side of a dash, the last or first few words may be a language's name.
    title_candidates = [
        ([" ".join(before[-count:]) for count in (1, 2, 3)], [" ".join(after[:count]) for count in (1, 2, 3)])
        for before, after in pairwise(parts)
    ]
    filename_candidates = [([head], [gloss]) for head, gloss in _CODES.findall(collector.path.name.lower())]
    hints = [
        (_match_language_index(collector, head_forms), _match_language_index(collector, glosses))
        for head_forms, glosses in title_candidates + filename_candidates
    ]
    for head, gloss in hints:
        if head is not None and gloss == 1 - head:
            collector.has_language_labels = True
            return head
    for names in title_candidates:
        language_names = [next(filter(parse_language_label, words), "") for words in names]
        if all(language_names) and any(_match_language_index(collector, [name]) is None for name in language_names):
            collector.notices.append(f"its title names {format_names(language_names)}, so check --langs")
            break
    for head, gloss in hints[: len(title_candidates)]:
        if (head is None) != (gloss is None):
            collector.has_language_labels = True
            return head if head is not None else int(gloss == 0)
    return 0


def _match_language_index(collector: Collector, names: list[str]) -> int | None:
    """Return the index of the language that `names` match. A name may be in either language, as Anglais is."""
    for name in filter(None, names):
        code = parse_language_label(name, collector.languages) or ""
        first, second = (
            score_label_match(name, requested_code) or score_label_match(code, requested_code)
            for requested_code in collector.languages
        )
        if first != second:
            return int(second > first)
    return None
