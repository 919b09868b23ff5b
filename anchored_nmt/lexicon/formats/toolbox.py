r"""Standard format markers (SFM): Toolbox and Shoebox lexicons in MDF, and what FieldWorks exports.

A marker has a kind, and may have a label for its language. MDF's \ge is a gloss in English, \gn one in the national
language and \gr one in the regional language; FieldWorks writes \g_Eng.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from anchored_nmt.lexicon.formats.collector import Collector
from anchored_nmt.lexicon.formats.glosses import extract_headwords, extract_translations
from anchored_nmt.lexicon.formats.known_words import compute_known_fraction
from anchored_nmt.text.codes import get_primary_code, score_label_match

Field = tuple[str, str]  # The marker and the text.

_FIELD = re.compile(r"\\(\S+)\s*(.*)")
_MDF_MARKER = re.compile(r"([gdrx])([enrv])x?")
_STYLE = re.compile(r"\|f?[a-z]{1,2}\{([^{}]*)\}|\bf[a-z]:")
_HEADWORD_KINDS, _GLOSS_KINDS = ("lx", "se", "lc"), ("r", "d", "g")
# Variants, and MDF's paradigm fields: number, reduplication, and each person in each number.
_FORMS = re.compile(r"va|a|pl|sg|rd|pdv|[1-4][sdp]|1[ie]")
# A quarter of French words are in the English list, so an English field must score far higher.
_HIGH_KNOWN_FRACTION, _LOW_KNOWN_FRACTION, _MIN_WORD_COUNT = 0.7, 0.4, 3


@dataclass(frozen=True)
class _Layout:
    language_index: int  # Of the headwords.
    headword_markers: list[str]  # The markers of the headword fields.
    gloss_markers: list[str]


@lru_cache(maxsize=1024)
def _parse_marker(marker: str) -> tuple[str, str]:
    """Return the kind and the language label of `marker`."""
    kind, _, label = marker.partition("_")
    mdf = _MDF_MARKER.fullmatch(kind)
    return (mdf[1], label or mdf[2]) if mdf else (kind, label)


def _get_kind(marker: str) -> str:
    return _parse_marker(marker)[0]


def read_toolbox(collector: Collector) -> None:
    fields = list(_parse_fields(collector))
    texts = _group_by_marker(fields)
    layout = _build_requested_layout(collector, list(texts)) if collector.fields else _detect_layout(collector, texts)
    markers = list(dict.fromkeys(marker for marker, _ in fields))
    # If a headword has several spellings, the first one's marker starts the entry.
    start_markers = {next((marker for marker in markers if _get_kind(marker) == kind), None) for kind in ("lx", "se")}
    if not any(_get_kind(marker) == "lx" for marker in markers):
        start_markers.add(next(marker for marker in markers if not marker.startswith("_")))
    if _get_kind(layout.headword_markers[0]) in _GLOSS_KINDS:
        start_markers.add("sn")
    entry: list[Field] = []
    for field in fields:
        if field[0] in start_markers:
            _read_entry(collector, layout, entry)
            entry = [field]
        elif entry:
            entry.append(field)
    _read_entry(collector, layout, entry)


def _read_entry(collector: Collector, layout: _Layout, entry: list[Field]) -> None:
    if not entry:
        return
    language_index, fields = layout.language_index, _group_by_marker(entry)
    words, reason = _extract_field_translations(fields, layout.gloss_markers, collector.languages[1 - language_index])
    if _get_kind(layout.headword_markers[0]) in _GLOSS_KINDS:
        collector.add_entry(
            language_index,
            _extract_field_translations(fields, layout.headword_markers, collector.languages[language_index])[0],
            words,
            reason,
        )
        return
    head_forms = extract_headwords(*(text for marker in layout.headword_markers for text in fields[marker]))
    collector.add_entry(language_index, head_forms, words, "cross-reference" if fields["mn"] else reason)
    source_labels = {"", "v", *(_parse_marker(marker)[1] for marker in layout.headword_markers)}
    for sentence, translation in _extract_examples(entry, source_labels, _parse_marker(layout.gloss_markers[0])[1]):
        collector.add_example(language_index, sentence, translation)
    forms = [
        text
        for marker, text in entry
        if _FORMS.fullmatch(_get_kind(marker)) and _parse_marker(marker)[1] in source_labels
    ]
    for head in head_forms[:1]:
        collector.add_forms(language_index, _extract_references(forms, head), head)
        for main_form in _extract_references(fields["mn"], head):
            collector.add_forms(language_index, [head], main_form)


def _extract_field_translations(
    fields: defaultdict[str, list[str]], markers: list[str], code: str
) -> tuple[list[str], str]:
    # If the entry has a morpheme segmentation, its interlinear gloss describes the morphemes, not the word.
    is_compound = any(re.search(r"\S[-= ]\S", parts) for parts in fields["mr"])
    interlinear = [
        text for marker in markers if _get_kind(marker) == "g" and not is_compound for text in fields[marker]
    ]
    glosses = [text.replace("_", " ") for marker in markers if _get_kind(marker) != "g" for text in fields[marker]]
    return extract_translations(glosses, get_primary_code(code), interlinear)


def _build_requested_layout(collector: Collector, markers: list[str]) -> _Layout:
    requested = [name.lstrip("\\") for name in collector.fields or ()]
    if not set(requested) <= set(markers):
        raise collector.build_missing_fields_error(_list_selectable_markers(markers))
    first, second = (
        1 if _get_kind(marker) in _HEADWORD_KINDS else -(_get_kind(marker) in _GLOSS_KINDS) for marker in requested
    )
    language_index = int(second > first)
    kind, label = _parse_marker(requested[language_index])
    head_forms = [
        marker
        for marker in markers
        if _parse_marker(marker) in [(headword_kind, label) for headword_kind in _HEADWORD_KINDS]
    ]
    return _Layout(
        language_index, head_forms if kind == "lx" else [requested[language_index]], [requested[1 - language_index]]
    )


def _detect_layout(collector: Collector, texts: dict[str, list[str]]) -> _Layout:
    markers = list(texts)
    vernacular = next((label for kind, label in map(_parse_marker, markers) if kind == "lx" and label), "")
    head_forms = [
        marker
        for marker in markers
        if _get_kind(marker) in _HEADWORD_KINDS and _parse_marker(marker)[1] in ("", vernacular)
    ]
    by_label = defaultdict(list)
    for kind in _GLOSS_KINDS:
        for marker in markers:
            if _get_kind(marker) == kind and _parse_marker(marker)[1] not in ("", "v", vernacular):
                by_label[_parse_marker(marker)[1]].append(marker)
    # Each candidate is the glosses' (language index, label).
    candidates = [
        (language_index, label)
        for label in by_label
        for language_index in (0, 1)
        if score_label_match(label, collector.languages[language_index])
    ]
    candidates = [
        (language_index, label)
        for language_index, label in candidates
        if collector.get_language_index(vernacular) != language_index
    ]
    selection = (
        candidates[0]
        if len(candidates) == 1
        else None
        if candidates or not head_forms
        else _detect_mdf_glosses(collector, texts, by_label)
    )
    if not (head_forms and selection):
        requested = " and ".join(collector.languages)
        raise collector.build_ambiguous_fields_error(
            f"its markers do not show which two fields hold {requested}", _list_selectable_markers(markers)
        )
    collector.has_language_labels |= bool(candidates)
    return _Layout(1 - selection[0], head_forms, by_label[selection[1]])


def _detect_mdf_glosses(
    collector: Collector, texts: dict[str, list[str]], by_label: dict[str, list[str]]
) -> tuple[int, str] | None:
    """Return the glosses' (language index, label). By MDF, e is English and n is national, but projects deviate."""
    languages = list(map(get_primary_code, collector.languages))
    default = (languages.index("en"), "e") if "en" in languages else (1, "n")
    words = {
        label: _sample_gloss_words(texts, markers) for label, markers in by_label.items() if label in ("e", "n", "r")
    }

    def score_language(language: str, label: str) -> float | None:
        return compute_known_fraction(words[label], language) if len(words.get(label, ())) >= _MIN_WORD_COUNT else None

    collector.has_language_labels = default[1] == "e"
    default_fraction = score_language(languages[default[0]], default[1])
    if (default_fraction or 0) >= _HIGH_KNOWN_FRACTION:
        return default
    fractions = {
        (language_index, label): score_language(languages[language_index], label) or 0
        for language_index in (0, 1)
        for label in words
    }
    best = max(fractions, key=fractions.__getitem__, default=default)
    if fractions.get(best, 0) >= max(_HIGH_KNOWN_FRACTION, (default_fraction or 0) + 0.2):
        collector.has_language_labels = True
        collector.notices.append(
            f"{collector.languages[best[0]]} was found in \\{by_label[best[1]][-1]}, and read from there"
        )
        return best
    # Word lists other than English are less complete, so a low fraction there is weak evidence.
    is_other = (
        default_fraction is not None
        and default_fraction < _LOW_KNOWN_FRACTION
        and (default[1] == "e" or (score_language("en", "n") or 0) >= _HIGH_KNOWN_FRACTION)
    )
    return None if is_other or default[1] not in words else default


def _sample_gloss_words(texts: dict[str, list[str]], markers: list[str]) -> list[str]:
    """Sample the words under `markers`, excluding upper-case grammatical labels, which belong to no language."""
    sample = [text for marker in markers for text in texts[marker][:: 1 + len(texts[marker]) // 300]]
    return [
        word
        for text in sample
        for word in re.split(r"[\s.,;:_()-]+", text[:200])
        if word[1:] == word[1:].lower() and word.isalpha()
    ]


def _list_selectable_markers(markers: list[str]) -> list[str]:
    return sorted(
        (marker for marker in markers if marker[0] != "_"),
        key=lambda marker: _get_kind(marker) not in _HEADWORD_KINDS + _GLOSS_KINDS,
    )


def _extract_references(texts: list[str], head: str) -> list[str]:
    """A final digit is a homonym's number, unless the orthography writes tones with digits."""
    return extract_headwords(
        *(texts if re.search(r"\d", head) else [re.sub(r"(?<=\D)\d\b", "", text) for text in texts])
    )


def _extract_examples(entry: list[Field], source_labels: set[str], translation_label: str) -> Iterator[tuple[str, str]]:
    """Yield each example labelled with one of `source_labels`, with the next field labelled `translation_label`."""
    sentence = ""
    for marker, text in entry:
        kind, label = _parse_marker(marker)
        if kind == "x" and label in source_labels:
            sentence = text
        elif kind == "x" and label == translation_label and sentence:
            yield sentence, text
            sentence = ""


def _group_by_marker(fields: list[Field]) -> defaultdict[str, list[str]]:
    texts = defaultdict(list)
    for marker, text in fields:
        if text:
            texts[marker].append(text)
    return texts


def _parse_fields(collector: Collector) -> Iterator[Field]:
    """A line with no marker continues the field before it."""
    marker, lines = "", [""]
    for line in chain(collector.read_lines(), ["\\end"]):
        if field := _FIELD.match(line.strip()):
            if marker:
                yield marker, _STYLE.sub(r"\1", " ".join(lines).strip())
            marker, lines = field[1], [field[2]]
        else:
            lines.append(line)
