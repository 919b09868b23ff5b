"""A bilingual word list, merged from any number of dictionary files."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated

from anchored_nmt.morphology.affixes import is_affix
from anchored_nmt.morphology.negators import get_negators
from anchored_nmt.text.codes import get_primary_code

if TYPE_CHECKING:
    from anchored_nmt.lexicon.formats import ParsedDictionary

Pair = tuple[str, str]
NO_COUNTERPART = "∅"  # A correction's translation for a word that should be omitted.
_MAX_AFFIX_LENGTH = 2  # A longer bound form with a lexical meaning, such as -tuufu, is a stem.


@dataclass(frozen=True)
class Lexicon:
    """Each pair has the first language on the left."""

    languages: Annotated[tuple[str, str], "languages"]
    # Earlier pairs win ties.
    pairs: Annotated[list[Pair], "pairs"] = field(default_factory=list)
    # Each overrides the translation of its left word.
    corrections: Annotated[list[Pair], "corrections"] = field(default_factory=list)
    # Each overrides the translation of its right word. Later corrections win.
    reverse_corrections: Annotated[list[Pair], "reverse_corrections"] = field(default_factory=list)
    # Corrections of unknown language order, stored as written until they are oriented.
    unoriented_corrections: Annotated[list[Pair], "unplaced_corrections"] = field(default_factory=list)
    # Test entries, whose words are never anchored.
    held_out: Annotated[list[Pair], "held_out"] = field(default_factory=list)
    # Reference translations: every entry of the held-out headwords, regardless of frequency.
    answers: Annotated[list[Pair], "answers"] = field(default_factory=list)
    # By language: an inflected form and its headword.
    forms: Annotated[dict[str, list[Pair]], "forms"] = field(default_factory=dict)
    # The dictionaries' example sentences, with translations.
    examples: Annotated[list[Pair], "examples"] = field(default_factory=list)

    def merge_dictionary(self, dictionary: "ParsedDictionary", reverse: bool = False) -> "Lexicon":
        forms = {code: self.forms.get(code, []) + dictionary.forms.get(code, []) for code in self.languages}
        pairs, examples = (
            flip_pairs(entries) if reverse else entries for entries in (dictionary.pairs, dictionary.examples)
        )
        return replace(self, pairs=self.pairs + pairs, forms=forms, examples=self.examples + examples)

    def merge_corrections(self, rows: list[Pair], reverse: bool, is_unoriented: bool) -> "Lexicon":
        """Return a copy with `rows` added as corrections, and with any earlier unoriented corrections dropped."""
        if is_unoriented:
            return replace(self, unoriented_corrections=list(rows))
        if reverse:
            return replace(self, unoriented_corrections=[], reverse_corrections=self.reverse_corrections + rows)
        return replace(self, unoriented_corrections=[], corrections=self.corrections + rows)

    def orient_from(self, language: str) -> "Lexicon":
        """Return this lexicon with `language` on the left of each pair."""
        if language == self.languages[0]:
            return self
        return replace(
            self,
            languages=self.languages[::-1],
            pairs=flip_pairs(self.pairs),
            corrections=flip_pairs(self.reverse_corrections),
            reverse_corrections=flip_pairs(self.corrections),
            held_out=flip_pairs(self.held_out),
            answers=flip_pairs(self.answers),
            examples=flip_pairs(self.examples),
        )

    @property
    def senses(self) -> list[Pair]:
        """The pairs, followed by the corrections that translate a word or a stem."""
        first, second = self.languages
        return self.pairs + [
            row
            for row in self.corrections + self.reverse_corrections
            if not (
                NO_COUNTERPART in row or is_unambiguous_affix(*row, second) or is_unambiguous_affix(*row[::-1], first)
            )
        ]

    def get_headwords(self, language: str) -> list[str]:
        language_index = self.languages.index(language)
        return [pair[language_index] for pair in self.senses]


def is_unambiguous_affix(entry: str, meaning: str, language: str) -> bool:
    """Return whether `entry` is an affix, judging by its row alone. `language` is the language of `meaning`.

    `declares_affix` detects more affixes, but needs that language's corpus.
    """
    if not is_affix(entry):
        return False
    is_short = len(entry.strip("-")) <= _MAX_AFFIX_LENGTH or entry[0] == entry[-1]
    return is_short or meaning == NO_COUNTERPART or meaning.lower() in get_negators(get_primary_code(language))[0]


def flip_pairs(pairs: Iterable[Pair]) -> list[Pair]:
    return [(right, left) for left, right in pairs]
