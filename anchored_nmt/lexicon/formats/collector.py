"""Collecting the entries that a format reader parses, within size limits."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass
from pathlib import Path

from anchored_nmt.errors import AnchoredError
from anchored_nmt.fileio.input_file import InputFile
from anchored_nmt.text.codes import score_label_match
from anchored_nmt.text.words import find_letter, split_chunks

MAX_ENTRIES = 20_000_000
MAX_ENTRY_WORD_COUNT = 100  # An entry yields headwords x translations pairs, so only one list may exceed this.
Pair = tuple[str, str]

# Editorial notes in an example's translation, which have no counterpart in its source.
_LITERAL_NOTE = re.compile(r"(?<!\s)\s*\((?:lit\b|literally\b|i\.e\.)[^()]*\)", re.IGNORECASE)


class NoSuchFields(AnchoredError):
    """The file lacks a field named by --fields, which may be intended for another dictionary."""


@dataclass(frozen=True)
class ParsedDictionary:
    """The contents of one dictionary file."""

    pairs: list[Pair]  # In the requested language order; NFC, deduplicated, in file order.
    forms: dict[str, list[Pair]]  # By language code: (inflected or variant form, headword).
    skipped: Counter[str]  # Entries that gave no pair, by reason.
    has_language_labels: bool  # Whether the file identifies its language order.
    examples: list[Pair]  # (sentence, translation), in the requested language order; deduplicated.
    flipped: bool = False  # Whether a table's header puts the second language's column before the first's.
    notices: tuple[str, ...] = ()  # The reader's assumptions and warnings, for the user to check.

    def format_summary(self) -> str:
        extras = {"word form": sum(map(len, self.forms.values())), "example sentence": len(self.examples)}
        counts = [_format_count(len(self.pairs), "pair")] + [
            _format_count(count, noun) for noun, count in extras.items() if count
        ]
        count_text = " and ".join(filter(None, [", ".join(counts[:-1]), counts[-1]]))
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in self.skipped.most_common())
        skipped = f"{self.skipped.total():,} skipped{f' ({reasons})' if reasons else ''}"
        return "; ".join([f"{count_text} read", skipped, *self.notices])


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_names(names: Sequence[str]) -> str:
    """Format the first few `names`, truncated, for a one-line message."""
    names = [normalize_entry(name)[:40] for name in names]
    if len(names) > 8:
        return ", ".join(names[:8]) + " and others"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def normalize_entry(text: str) -> str:
    """Normalize whitespace, Unicode form and hyphens: FreeDict has U+2010 where running text has a plain hyphen."""
    return unicodedata.normalize("NFC", " ".join(text.split())).replace("\u2010", "-").replace("\u2011", "-")


def normalize_sentence(text: str) -> str:
    """Normalize to one NFC line. Unlike `normalize_entry`, keep hyphens and no-break spaces inside numbers."""
    return unicodedata.normalize("NFC", " ".join(split_chunks(text)))


class Collector(InputFile):
    """Accumulates a ParsedDictionary. A `language_index` is a position in `languages`: 0 or 1."""

    def __init__(
        self,
        path: Path,
        languages: Pair,
        encoding: str,
        *,
        is_correction_sheet: bool = False,
        fields: Pair | None = None,
    ) -> None:
        super().__init__(path, encoding)
        self.languages = languages
        self.fields = fields  # The columns or fields that the user named, in the order of `languages`.
        self.notices: list[str] = []
        self.is_correction_sheet = (
            is_correction_sheet  # Cells are verbatim, and a repeated pair takes its last position.
        )
        self.has_language_labels = self.flipped = False
        self.pairs: dict[Pair, None] = {}
        self.skipped: Counter[str] = Counter()
        self._forms: tuple[dict[Pair, None], dict[Pair, None]] = ({}, {})
        self._examples: dict[Pair, None] = {}
        self._language_indices: dict[str, int | None] = {}

    def build_missing_fields_error(self, available: Sequence[str] = ()) -> NoSuchFields:
        remedy = (
            f"choose from {format_names(available)}" if available else "this format has none to choose, so leave it out"
        )
        return NoSuchFields(f"{self.path}: does not have both of --fields {' '.join(self.fields or ())}; {remedy}")

    def build_ambiguous_fields_error(
        self, cause: str, available: Sequence[str], line_number: int | None = None
    ) -> AnchoredError:
        first, second = self.languages
        return self.build_error(
            f"{cause}; name those for {first} and {second} with --fields, out of {format_names(available)}", line_number
        )

    def get_language_index(self, label: str) -> int | None:
        """Return the index of the language that `label` names, or None if it matches neither, or both equally."""
        if label not in self._language_indices:
            first, second = (score_label_match(label, code) for code in self.languages)
            self._language_indices[label] = None if first == second else int(second > first)
        return self._language_indices[label]

    def resolve_orientation(self, head: str, gloss: str) -> int:
        """Return the headwords' language index, given the language labels `head` and `gloss` from the file."""
        forward_score, reverse_score = (
            score_label_match(head, first) * score_label_match(gloss, second)
            for first, second in (self.languages, self.languages[::-1])
        )
        if not (forward_score or reverse_score):
            raise self.build_language_mismatch_error([head, gloss])
        self.has_language_labels = forward_score != reverse_score
        return int(reverse_score > forward_score)

    def build_language_mismatch_error(self, available: Sequence[str]) -> AnchoredError:
        requested = " and ".join(self.languages)
        return self.build_error(f"holds {format_names(available)}, not {requested}; check --langs, or use another file")

    def check_entry(
        self, head_forms: Sequence[str], translations: Sequence[str], line_number: int | None = None
    ) -> None:
        if min(len(head_forms), len(translations)) > MAX_ENTRY_WORD_COUNT:
            raise self.build_error(
                f"the entry for {head_forms[0][:40]} has over {MAX_ENTRY_WORD_COUNT} words in each language; "
                "split it up",
                line_number,
            )

    def add_entry(
        self,
        language_index: int,
        head_forms: Sequence[str],
        translations: Sequence[str],
        reason: str = "no translation",
    ) -> None:
        """Add an entry with normalized headwords in `language_index`. If it has no pairs, count it as skipped."""
        if not (head_forms and translations):
            self.skipped[reason if head_forms else "no headword"] += 1
        head_forms, translations = list(dict.fromkeys(head_forms)), list(dict.fromkeys(translations))
        self.check_entry(head_forms, translations)
        for head in head_forms:
            for translation in translations:
                self.pairs[(translation, head) if language_index else (head, translation)] = None
            self.check_entry_count(self.pairs)

    def add_forms(self, language_index: int, forms: Iterable[str], head: str) -> None:
        self._forms[language_index].update(((form, head), None) for form in forms if form and head and form != head)
        self.check_entry_count(self._forms[language_index])

    def add_example(self, language_index: int, sentence: str, translation: str) -> None:
        """Add `sentence`, which is in `language_index`, if both it and `translation` contain a letter."""
        pair = normalize_sentence(sentence), normalize_sentence(_LITERAL_NOTE.sub("", translation))
        if all(map(find_letter, pair)):
            self._examples[pair[::-1] if language_index else pair] = None
            self.check_entry_count(self._examples)

    def check_entry_count(self, entries: Sized) -> None:
        if len(entries) > MAX_ENTRIES:
            raise self.build_error(f"over {MAX_ENTRIES:,} entries; split it into smaller files")

    def build_dictionary(self) -> ParsedDictionary:
        forms = {code: list(form_pairs) for code, form_pairs in zip(self.languages, self._forms, strict=True)}
        pairs, examples = list(self.pairs), list(self._examples)
        return ParsedDictionary(
            pairs, forms, self.skipped, self.has_language_labels, examples, self.flipped, tuple(self.notices)
        )
