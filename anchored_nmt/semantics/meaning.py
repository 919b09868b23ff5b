"""Finding the negations and numerals of a sentence, which a translation must preserve."""

from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import accumulate, compress, count

from anchored_nmt.anchoring.anchors import Anchorer
from anchored_nmt.morphology.negation import POSSIBLE_THRESHOLD, remove_concord
from anchored_nmt.morphology.negators import RESTRICTIVES
from anchored_nmt.text.phrases import extend_key
from anchored_nmt.text.words import WORD_CACHE_SIZE

_MAX_NUMERAL_LENGTH = 7  # In words and hyphens.
_MAX_RESTRICTION_LENGTH = 7
_MAX_DIGITS = 15
_UNAMBIGUOUS_VALUES = range(11, 100)  # The words for these are too long to have many other senses.


class WordPolarity(IntEnum):
    POSITIVE = 0
    UNSURE = 1  # Possibly negative, or correctly translated by a negative, as "unable" is.
    AFFIXED = 2
    NEGATOR = 3
    WEAK = 4  # A negator that may only agree with another.


class SemanticAnalyser:
    """Gives the polarity and numeric value of one language's words."""

    def __init__(self, anchorer: Anchorer, reverse: Anchorer) -> None:
        self.anchorer, self._reverse = anchorer, reverse
        self.get_polarity, self.get_value, self.get_certain_value, self.may_start_number = map(
            lru_cache(WORD_CACHE_SIZE),
            (self._classify_polarity, self._compute_value, self._compute_certain_value, self._may_start_number),
        )
        self.get_learned_translation: Callable[[str], str] = lambda word: (
            ""
        )  # A word's translation, learned from sentence pairs.
        self.compounds = {key for key in anchorer.numerals.values if " " in key or not key.isascii()}
        self.compounds |= {key for key in self.dictionary_numerals if " " in key and self._look_up_values(key)[2]}
        self._compound_prefixes = {key.partition(" ")[0] for key in self.compounds} | {key[0] for key in self.compounds}

    @property
    def dictionary_numerals(self) -> set[str]:
        """For a language that ICU lacks, the keys of the dictionary's translations of the other's numerals."""
        entries = self._reverse.anchors.entries
        translations = (
            entries.get(key, "") for key in (() if self.anchorer.numerals.values else self._reverse.numerals.values)
        )
        return {self.anchorer.get_key(entry) for entry in translations if entry and not entry.isdecimal()}

    @property
    def has_negation_model(self) -> bool:
        """Whether a sentence with no word known to be negative can be taken to be positive."""
        anchors, polarity = self.anchorer.anchors, self.anchorer.polarity
        return polarity.has_builtin_negators or bool(anchors.negation.weights or anchors.corrections.affixes)

    def _classify_polarity(self, word: str) -> WordPolarity:
        anchorer = self.anchorer
        may_be_negative = anchorer.is_negative(word, POSSIBLE_THRESHOLD)
        if may_be_negative and anchorer.is_negative(word):
            if any(map(anchorer.polarity.is_negator, word.split(" "))):
                return WordPolarity.WEAK if anchorer.polarity.is_weak(word) else WordPolarity.NEGATOR
            return WordPolarity.AFFIXED
        entry = anchorer.anchors.entries.get(anchorer.get_key(word), "").split(" ")
        return WordPolarity(may_be_negative or any(map(self._reverse.polarity.is_negator, entry)))

    def find_negations(self, words: Sequence[str]) -> list[int]:
        """Return the indices of the `words` that each negate the sentence."""
        if max(map(self.get_polarity, words), default=0) <= WordPolarity.UNSURE:
            return []
        polarities = {
            index: polarity
            for index, polarity in enumerate(map(self.get_polarity, words))
            if polarity > WordPolarity.UNSURE
        }
        return remove_concord(
            polarities, (index for index, polarity in polarities.items() if polarity is WordPolarity.WEAK)
        )

    def find_restrictions(self, words: Sequence[str]) -> Iterator[tuple[int, int]]:
        """Yield the index of each lone weak negator, and of a later word that may turn it into "only"."""
        partners = RESTRICTIVES.get(self.anchorer.source.primary_code, ())
        for start in self.find_negations(words) if partners else ():
            after = range(start + 2, min(len(words), start + _MAX_RESTRICTION_LENGTH))
            ends = [end for end in after if self.anchorer.get_key(words[end]) in partners]
            if ends and self.get_polarity(words[start]) is WordPolarity.WEAK:
                yield start, ends[0]

    def _look_up_values(self, word: str) -> tuple[int, int, int]:
        """Return the numeric values of `word`, of its stem and of its translation, with 0 for none."""
        anchorer, key = self.anchorer, self.anchorer.get_key(word)
        stem, entries = anchorer.anchors.morphology.stems.get(key, key), anchorer.anchors.entries
        entry = self._reverse.get_key(entries.get(key) or entries.get(stem, ""))
        dictionary_value = _parse_digits(entry) or self._reverse.numerals.values.get(entry, 0)
        # Some dictionaries list the other language's words as themselves.
        if entry == key and anchorer.numerals.values:
            dictionary_value = 0
        return anchorer.numerals.values.get(key, 0), anchorer.numerals.values.get(stem, 0), dictionary_value

    def _compute_value(self, word: str) -> int:
        """Return the number that `word` may denote, or 0."""
        if word.isdecimal():
            return _parse_digits(word)
        if (value := next(filter(None, self._look_up_values(word)), 0)) or self.anchorer.numerals.values:
            return value
        return max(
            (
                self._reverse.numerals.values.get(token.lower(), 0)
                for token in self.get_learned_translation(word).split()
            ),
            default=0,
        )

    def _compute_certain_value(self, word: str) -> int:
        """Return the number that `word` certainly denotes, or 0. French neuf is also "new"."""
        if not (self.get_value(word) or word.isdecimal()):
            return 0
        anchorer, (surface_value, stem_value, dictionary_value) = self.anchorer, self._look_up_values(word)
        if anchorer.get_correction(word) is not None or anchorer.analyser.is_likely_name(word):
            return 0
        if surface_value:
            has_other_sense = self._reverse.numerals.values and not dictionary_value and anchorer.has_translation(word)
            return surface_value if not has_other_sense or surface_value in _UNAMBIGUOUS_VALUES else 0
        if anchorer.numerals.values:
            return dictionary_value * (dictionary_value == stem_value)
        return dictionary_value * (anchorer.get_key(word) in anchorer.anchors.entries and dictionary_value > 1)

    def _may_start_number(self, word: str) -> bool:
        return (
            bool(self.get_value(word) or self.get_certain_value(word))
            or self.anchorer.source.get_key(word) in self._compound_prefixes
        )

    def find_numerals(self, words: Sequence[str], certain_only: bool) -> Iterator[tuple[int, int, int]]:
        """Yield the start, end and value of each numeral, including ambiguous ones unless `certain_only`."""
        end, get_value = 0, self.get_certain_value if certain_only else self.get_value
        for start in compress(count(), map(self.may_start_number, words)):
            if start >= end:
                end = start + self._get_numeral_length(words[start : start + _MAX_NUMERAL_LENGTH])
                if value := get_value(" ".join(words[start:end])):
                    yield start, end, value

    def _get_numeral_length(self, words: Sequence[str]) -> int:
        """Return the length of the longest prefix of `words` that is among the `compounds`, or 1."""
        key = self.anchorer.source.get_key
        if key(words[0]) not in self._compound_prefixes:
            return 1
        prefixes = enumerate(accumulate(map(key, words), extend_key), 1)
        return max((length for length, prefix in prefixes if prefix in self.compounds), default=1)


def _parse_digits(word: str) -> int:
    return int(word) if word.isdecimal() and len(word) <= _MAX_DIGITS else 0
