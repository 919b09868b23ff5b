"""Extracting headwords and translations from dictionary text, without notes, labels or definitions."""

import html
import re
from collections.abc import Iterable

from anchored_nmt.lexicon.formats.collector import normalize_entry
from anchored_nmt.lexicon.formats.known_words import is_acronym

MAX_GLOSS_WORDS = 4
MAX_GLOSS_CHARACTERS = 60

_BRACKETS = ("()", "[]", "{}", "<>", "（）", "‹›", "⟨⟩", "〈〉", "【】", "〔〕")
_NOTE = re.compile("|".join(rf"\{start}[^\{start}\{end}]*\{end}" for start, end in map(list, _BRACKETS)))
_ENTITY = re.compile(r"&#?\w{1,8};")
_LINE_BREAK = re.compile(r"</?(?:br|div|p|li|hr)\b[^<>]*>", re.IGNORECASE)
_SENSES = re.compile(r"[;；؛|]|(?:^|\s)\d{1,2}[.)]\s")
# Not inside 1,000 or km/h.
_ALTERNATIVES = re.compile(r"(?<!\d),(?=.)|,(?=\D)|[，、،](?=.)| [/~] |(?<=[^\W\d]{3})/(?=[^\W\d]{3})")
PRONUNCIATION = re.compile(r"(?<!\S)(?://++[^/]++|/[^/\s][^/]*+)/++(?!\w)")
_WIKI_LINK = re.compile(r"\[\[(?:[^\[\]|]*\|)?([^\[\]|]*)\]\]")
# The remainder of a note whose brackets are unbalanced.
_UNBALANCED_NOTE = re.compile(r"^[^(\[{]*[)\]}](?= ?\w)|[(\[{].*|[)\]}]$")
WORD_CLASS = re.compile(
    r"(?:n|v|vt|vi|m|f|noun|verb|adj(?:ective)?|adv(?:erb)?|prep(?:osition)?|pron(?:oun)?|conj(?:unction)?"
    r"|det|art|num|interj|phrase|propn|adp)\.?",
    re.IGNORECASE,
)
_CLASS_LABEL = re.compile(
    r"^(?:(?:n|v|vt|vi|tr|intr|m|f|nm|nf|pl|adj|adv|prep|pron|conj|det|num|interj)\. ?){1,3}(?=[^\W\d]{2}|(?<= )\S)"
)
# Dictionaries mark bound forms and clitics with these; running text does not.
_BOUND_FORM_MARKERS = "~= "
_REFERENCE = re.compile(
    r"(?:see also|see under|cf\.|same as|also written|short for|abbr\.|used in|(?:see|synonyms?|antonyms?):|[→⇒])"
    r"|(?:[\w-]+ ){0,3}(?:variant|spelling|plural|inflection|participle|abbreviation|(?<=\w )form) of\b",
    re.IGNORECASE,
)
_REMARK = re.compile(
    r"CL:|(?:\w+ )?pr\.|(?:classifier|measure word) for|surname \w|note:"
    r"|(?:an? |the )?(?:kind|type|sort|species|name) (?:of|for) \w|(?:an? )?[kt]\.o[. ]"
    r"|.*[ ._](?:species(?:,|$)|spp?(?:\.|$)|particle (?:for|used|indicating))",
    re.IGNORECASE,
)
_LABEL = re.compile(r"^(?:(?:lit|fig|esp|usu|coll|e\.g|i\.e)\.:? )+|,? etc\.?$")
INFINITIVE = re.compile(r"^[Tt]o (?!(?:a|an|the|and|no|some|this|that|me|you|him|her|us|them|one's|your|my)\b)")
ARTICLE = re.compile(r"^(?:[Aa]n?|[Tt]he) (?!(?:few|little|lot|bit)\b)")
_OBJECT = re.compile(r" (?:or )?(?:sb|sth|s\.o|s\.t|somebody|someone|something)\.?(?= |$)(?! else| to \w)")
_DISJUNCTION = re.compile(r"(?:to |an? )?([\w-]+) or (?:to |an? )?([\w-]+)")
_IDIOMS_WITH_OR = {"more or less", "sooner or later", "either or", "whether or not", "heads or tails", "now or never"}
_GRAMMATICAL = re.compile(r"[A-Z]{2}[A-Z\d]*|\b[123](?:[SPD]|sg|pl|du)")
# Dictionaries of these languages mark the stress of a vowel; running text does not.
_STRESS_MARKING_LANGUAGES = {"ru", "uk", "be", "bg"}
STRESS = re.compile("(?<=[аеёиоуыэюяіїєъАЕЁИОУЫЭЮЯІЇЄ])[\u0300\u0301]")
_HAN = re.compile("[\u2e80-\u9fff\U00020000-\U0003ffff]")
_LETTER = re.compile(r"\w")


def strip_notes(text: str) -> str:
    """Remove bracketed notes, which may nest, and HTML from `text`."""
    if "<" in text:
        text = _LINE_BREAK.sub(";", text)
    if "[[" in text:
        text = _WIKI_LINK.sub(r"\1", text)
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    for _ in range(4):
        # A note inside a word, as in colo(u)r, leaves no gap.
        text, removed_count = _NOTE.subn("", text)
        if not removed_count:
            break
    return normalize_entry(text)


def split_senses(text: str) -> list[str]:
    """Split `text` at semicolons and sense numbers, removing notes and labels such as "n."."""
    parts = map(str.strip, _SENSES.split(strip_notes(text)))
    return [_CLASS_LABEL.sub("", part) if "." in part else part for part in parts if part]


def split_alternatives(sense: str) -> list[str]:
    return [variant for part in _ALTERNATIVES.split(sense) if (variant := part.strip())]


def extract_headwords(*texts: str) -> list[str]:
    """Return the spellings in the headword fields `texts`. Sayings that contain a comma are skipped."""
    words = []
    for text in texts:
        if text.isalpha():
            words.append(normalize_entry(text))
            continue
        for sense in split_senses(PRONUNCIATION.sub(" ", text)):
            variants = [
                word for variant in split_alternatives(sense) if (word := variant.strip(_BOUND_FORM_MARKERS + ","))
            ]
            if len(variants) == 1 or (
                len({variant.count(" ") for variant in variants}) == 1 and " " not in variants[0]
            ):
                words += variants
    return words


def extract_translations(
    glosses: Iterable[str], language: str, interlinear: Iterable[str] = ()
) -> tuple[list[str], str]:
    """Return the usable translations in an entry's `glosses`, and the skip reason to report if there are none.

    `interlinear` glosses follow the Leipzig rules: capitals for grammar, and dots or underscores for spaces.
    """
    words, reason, texts = [], "no translation", []
    for gloss in interlinear:
        for sense in split_senses(gloss):
            if not all(map(is_acronym, _GRAMMATICAL.findall(sense))):
                reason = "grammatical gloss"
            elif _REMARK.match(sense):
                reason = "description or note"
            else:
                texts.append(re.sub(r"[._+=]", " ", sense).strip("? "))
    for gloss in [*texts, *glosses]:
        if gloss.isascii() and gloss.isalpha() and len(gloss) <= MAX_GLOSS_CHARACTERS:
            words.append(gloss)
            continue
        if language in _STRESS_MARKING_LANGUAGES:
            gloss = STRESS.sub("", normalize_entry(gloss))
        for sense in split_senses(PRONUNCIATION.sub(" ", gloss) if "/" in gloss else gloss):
            usable, skip_reason = _clean_sense(sense, language == "en")
            words += usable
            reason = skip_reason or reason
    return words, reason


def _clean_sense(sense: str, is_english: bool) -> tuple[list[str], str | None]:
    if _REFERENCE.match(sense):
        return [], "cross-reference"
    if _REMARK.match(sense):
        return [], "description or note"
    words: list[str] = []
    variants = split_alternatives(_LABEL.sub("", _UNBALANCED_NOTE.sub("", sense)))
    for word in (
        [word for variant in variants for word in _split_disjunction(variant)]
        if is_english and " or " in sense
        else variants
    ):
        word = word.strip(_BOUND_FORM_MARKERS)
        if is_english:
            if _HAN.search(word):
                return words, "cross-reference"
            word = _OBJECT.sub("", ARTICLE.sub("", INFINITIVE.sub("", word)))
        word = word.rstrip(",:!? ") if "." in word[:-1] else word.rstrip(".,:!? ")
        # After a long definition, the remaining comma-separated parts continue it.
        if word.count(" ") >= MAX_GLOSS_WORDS or len(word) > MAX_GLOSS_CHARACTERS:
            return words, "long definition"
        if _LETTER.search(word) and "..." not in word and "…" not in word:
            words.append(word)
    return words, None


def _split_disjunction(variant: str) -> tuple[str, ...]:
    """Split a `variant` such as "pile or heap" into its two words, unless it is an idiom."""
    match = _DISJUNCTION.fullmatch(variant.rstrip("."))
    return match.groups() if match and match[0] not in _IDIOMS_WITH_OR else (variant,)
