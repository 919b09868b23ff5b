"""Parsing the free-text entries of dictd and StarDict: numbered senses, notes and examples."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from anchored_nmt.lexicon.formats.collector import Collector
from anchored_nmt.lexicon.formats.glosses import (
    PRONUNCIATION,
    WORD_CLASS,
    extract_headwords,
    extract_translations,
    strip_notes,
)
from anchored_nmt.text.codes import get_primary_code

_NUMBER = re.compile(r"\s*+(?:(?P<roman>[IVX]{1,5}\.)|\d{1,2}[.)>]|(?<=\s)[a-h]\.|[a-hа-е]\))(?:\s|$)")
_LAST_NUMBER = re.compile(r"\s\d{1,2}\.$")
_EXAMPLE = re.compile(r'\s*+"(.+)"  ?- (.+)')
_ANNOTATION_LINE = re.compile(
    r'\s*+(?:$|"|(?:see|see also|synonyms?|antonyms?|note|usage|derived from):)', re.IGNORECASE
)
_INFLECTION = re.compile(r"\s*+[\w ]{3,40} of:? \{([^{}]+)\}:?")
_SUBENTRY = re.compile(r"\s*+(?P<label><[^<>]*>)?(?P<phrase>\w[^\s,.]*+(?: [^\s,.]++){0,4}+)(?P<rest>  .*|$)")
_SPACE_IN_PHRASE = re.compile(r"(?<=[^\s~])~(?=[^\s~])")
_FULL_STOP = re.compile(r"\. ")

# Most are XDXF tags.
_HIDDEN_TAGS = ("style", "script", "k", "tr", "ex", "abr", "abbr", "co", "gr", "kref", "rref", "etm")
_HIDDEN_CLASS = re.compile(r"\b(?:grammar|gram|pos|example|ex|pron|ipa)\b")
_BLOCK_TAGS = {"br", "div", "p", "li", "hr", "td", "dd", "dt", "def", "blockquote", "h1", "h2", "h3", "h4"}


def read_article(collector: Collector, language_index: int, head_forms: list[str], lines: list[str]) -> None:
    """Add an entry from `lines`. A sense's first line is its translation; later ones are definitions or examples."""
    head = head_forms[0] if head_forms else ""
    sense_lines = []
    for line in lines:
        if example := _EXAMPLE.match(line):
            collector.add_example(language_index, example[1], example[2])
        elif inflection := _INFLECTION.match(line):
            for lemma in extract_headwords(inflection[1])[:1]:
                collector.add_forms(language_index, head_forms, lemma)
            sense_lines.append(line[inflection.end() :])
        elif not _ANNOTATION_LINE.match(line):
            sense_lines.append(line.rstrip())
    glosses: dict[str, list[str]] = defaultdict(list, {"": []})
    for phrase, gloss in _iterate_senses(sense_lines, head.lower()):
        glosses[phrase].append(_SPACE_IN_PHRASE.sub(" ", gloss) if "~" in gloss else gloss)
    language = get_primary_code(collector.languages[1 - language_index])
    for phrase, texts in glosses.items():
        collector.add_entry(
            language_index, extract_headwords(phrase) if phrase else head_forms, *extract_translations(texts, language)
        )


def _iterate_senses(lines: list[str], head: str) -> Iterator[tuple[str, str]]:
    """Yield (phrase, translation line) for each sense. The phrase is a subentry's, or "" for the headword."""
    expects_translation, in_definitions, section = True, False, ""
    for position, (line, next_line) in enumerate(pairwise([*lines, ""])):
        sense_number = _NUMBER.match(line)
        text, phrase = line[sense_number.end() :] if sense_number else line, section
        if sense_number:
            # Under one translation, WikDict numbers its definitions, each on a line of its own.
            in_definitions = in_definitions and not text
            expects_translation = not in_definitions
            subentry, text = _split_subentry(text, head)
            if sense_number["roman"]:
                section = subentry
            phrase = subentry or section
        if expects_translation and _has_content(text):
            text, number_count = _LAST_NUMBER.subn("", text)
            expects_translation, in_definitions = False, bool(number_count) or not (sense_number or position)
            yield (text, next_line[3:]) if next_line.startswith(" - ") else (phrase, _strip_run_on(text, head))


def _has_content(text: str) -> bool:
    if text.isalpha():
        return True
    words = strip_notes(PRONUNCIATION.sub("", text))
    return bool(words.strip(",;: ")) and not (words.endswith(".") and WORD_CLASS.fullmatch(words))


def _split_subentry(text: str, head: str) -> tuple[str, str]:
    """Split `text` into a phrase that contains `head` and its translation. The phrase is "" if there is none."""
    parts = _SUBENTRY.match(text) if head and head in text.lower() else None
    if parts and head in parts["phrase"].lower() and (parts["label"] or strip_notes(parts["rest"])[:1].isalnum()):
        return parts["phrase"], parts["rest"]
    return "", text


def _strip_run_on(text: str, head: str) -> str:
    """Strip the run-on phrases and derivatives of `head` that print dictionaries put after a full stop."""
    first, *rest = _FULL_STOP.split(text, 1)
    return first if rest and len(head) > 2 and head[:-1] in rest[0].lower() else text


def read_markup_entry(collector: Collector, language_index: int, words: list[str], text: str, *, title: str) -> None:
    """Add a StarDict entry in plain text, HTML, Pango or XDXF. `words[1:]` are forms of the headword `words[0]`."""
    head_forms = extract_headwords(*words[:1])
    for head in head_forms[:1]:
        collector.add_forms(language_index, extract_headwords(*words[1:]), head)
    tagged_translations, lines = _parse_markup(text, title) if "<" in text else ([], text.split("\n"))
    lines = [line for line in lines if _has_content(line)]
    if len(lines) > 1:
        lines = [line for line in lines if not WORD_CLASS.fullmatch(line.strip())]
    if any(map(_NUMBER.match, lines)):
        read_article(collector, language_index, head_forms, _drop_headword_lines(lines[:1], head_forms) + lines[1:])
    else:
        glosses = [
            line
            for line in tagged_translations or _drop_headword_lines(lines, head_forms) or lines[:1]
            if not _ANNOTATION_LINE.match(line)
        ]
        collector.add_entry(
            language_index,
            head_forms,
            *extract_translations(glosses, get_primary_code(collector.languages[1 - language_index])),
        )


def _drop_headword_lines(lines: list[str], head_forms: list[str]) -> list[str]:
    """A line that repeats the headword is a heading, or an example."""
    markers = [f" {head.lower()} " for head in head_forms[:1]] + [" ~ ", " — "]
    return [
        line
        for line in lines
        if _NUMBER.match(line) or not any(map(f" {strip_notes(line).lower()} ".__contains__, markers))
    ]


def _parse_markup(markup: str, title: str) -> tuple[list[str], list[str]]:
    """Return (translations, []) if `markup` tags its translations, and otherwise ([], visible lines)."""
    from lxml import etree

    root = etree.HTML(f"<body>{markup}".encode(), etree.HTMLParser(encoding="utf-8", remove_comments=True))
    for element in list(root.iter(etree.Element)):
        # In HTML, unlike XDXF, tr is a row of cells.
        if (element.tag in _HIDDEN_TAGS and element.find("td") is None) or _HIDDEN_CLASS.search(
            element.get("class", "")
        ):
            element.clear(keep_tail=True)
    # XDXF tags its translations. FreeDict and WikDict wrap each translation in a div, but not their definitions.
    tagged_translations = root.xpath("//dtrn") or (
        re.search("(?i)freedict|wikdict", title) and root.xpath("//div//div[not(div)]")
    )
    if tagged_translations and (
        lines := [text for element in tagged_translations if (text := "".join(element.itertext()))]
    ):
        return lines, []
    for element in root.iter(*_BLOCK_TAGS):
        element.text, element.tail = f"\n{element.text or ''}", f"\n{element.tail or ''}"
    return [], "".join(root.itertext()).split("\n")
