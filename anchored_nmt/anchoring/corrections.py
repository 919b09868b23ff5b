"""A user's dictionary corrections, which override their headwords in one direction."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import log
from typing import Annotated

from anchored_nmt.anchoring.sense_selection import compute_entry_key, tokenise_entry
from anchored_nmt.lexicon.lexicon import NO_COUNTERPART, Lexicon, Pair, flip_pairs, is_unambiguous_affix
from anchored_nmt.morphology.affixes import is_affix
from anchored_nmt.morphology.analyser import is_stem
from anchored_nmt.text.language import Language
from anchored_nmt.text.words import is_word

_DIRECTION_MARGIN = 2  # Nats for each row.


@dataclass(frozen=True)
class Corrections:
    """The corrections for one direction. A translation is space-separated words, or empty."""

    words: Annotated[dict[str, str], "words"] = field(default_factory=dict)  # By key.
    cased: Annotated[dict[str, str], "cased"] = field(default_factory=dict)  # By case-sensitive headword.
    affixes: Annotated[dict[str, str], "affixes"] = field(default_factory=dict)

    @classmethod
    def from_rows(cls, rows: Iterable[Pair], source: Language, target: Language) -> "Corrections":
        """Of two rows for one headword, the later wins."""
        corrections = cls()
        for headword, translation in rows:
            # A phone or a spreadsheet capitalises every cell. A name that is to be kept is another matter.
            if (
                headword != translation
                and _is_only_capitalised(headword, source)
                and source.get_count(headword.partition(" ")[0])
                and _is_only_capitalised(translation, target)
            ):
                headword, translation = source.tokeniser.lower(headword), target.tokeniser.lower(translation)
            words, normalised = tokenise_entry(headword, source), _normalise_translation(translation, target)
            if declares_affix(headword, translation, target):
                corrections.affixes[source.get_key(headword)] = normalised
            elif any(word[0].isupper() and (word.isupper() or source.truecase_word(word).islower()) for word in words):
                corrections.cased[" ".join(words)] = normalised
            elif not is_stem(headword) and (key := compute_entry_key(headword, source)):
                corrections.words[key] = normalised
        return corrections

    def __or__(self, other: "Corrections") -> "Corrections":
        return Corrections(self.words | other.words, self.cased | other.cased, self.affixes | other.affixes)


def declares_affix(headword: str, translation: str, target: Language) -> bool:
    """Return whether the row declares an affix. A long entry does so if `translation` is a function word."""
    if is_unambiguous_affix(headword, translation, target.code):
        return True
    return is_affix(headword) and target.is_function_word(translation)


def get_word_senses(lexicon: Lexicon, source: Language, target: Language) -> list[Pair]:
    """Return the senses of `lexicon`, which is oriented from `source`, without the rows that declare affixes."""
    affixes = {row for row in lexicon.corrections if declares_affix(*row, target)}
    affixes |= {row for row in lexicon.reverse_corrections if declares_affix(*row[::-1], source)}
    return [row for row in lexicon.senses if row not in affixes] if affixes else lexicon.senses


def orient_corrections(lexicon: Lexicon, languages: Sequence[Language]) -> Lexicon:
    """Return `lexicon` with the corrections from a headerless sheet assigned to their likelier direction."""
    rows = lexicon.unoriented_corrections
    log_odds = sum(_score_languages(row, languages) - _score_languages(row, languages[::-1]) for row in rows)
    is_reversed = log_odds < -_DIRECTION_MARGIN * sum(not is_affix(headword) for headword, _ in rows) / 2
    if all(is_affix(headword) for headword, _ in rows):  # Their meanings are then in the better known language.
        is_reversed = (
            sum(
                _score_languages(("", meaning), languages) - _score_languages(("", meaning), languages[::-1])
                for _, meaning in rows
            )
            < 0
        )
    return lexicon.merge_corrections(flip_pairs(rows) if is_reversed else rows, is_reversed, is_unoriented=False)


def _score_languages(row: Pair, languages: Sequence[Language]) -> float:
    """Return the log-likelihood that each cell of `row` is in its language, with one floor for unknown words."""
    total = 0.0
    for cell, language in zip(row, languages, strict=True):
        words = [word for word in language.tokeniser.split(cell) if is_word(word) and not is_affix(cell)]
        total += sum(log(1e-7 + language.get_count(word) / max(1, language.token_count)) for word in words) / max(
            1, len(words)
        )
    return total


def _is_only_capitalised(cell: str, language: Language) -> bool:
    first = cell.partition(" ")[0]
    is_usual = not language.truecase_word(first).islower() if language.get_count(first) else language.capitalises_nouns
    return cell[:1].isupper() and cell[1:].islower() and not is_usual


def _normalise_translation(translation: str, target: Language) -> str:
    """Tokenise `translation`, keeping its capitals and truecasing its lower-case words."""
    if translation == NO_COUNTERPART:
        return ""
    words = tokenise_entry(translation.strip("-") or translation, target)
    return " ".join(target.truecase_word(word) if word.islower() else word for word in words)
