"""Check that a translation preserves the source's numbers."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date
from functools import cache, lru_cache
from itertools import compress, count

from icu4py.messageformat import MessageFormat

from anchored_nmt.semantics.meaning import SemanticAnalyser
from anchored_nmt.semantics.spelt_numbers import NumberParser, SpeltNumber
from anchored_nmt.text.words import JOINER, WORD_CACHE_SIZE, join_words

_GROUPED = re.compile(r"(?<![\d.,/:])[1-9]\d{0,2}[.,]\d{3}(?![.,]?\d)")
_DATE = re.compile(r"(?<![\d/])(0?[1-9]|1[0-2])/(0?[1-9]|1[0-2])/(?:\d\d){1,2}(?![\d/])")

# Whether the source word at an index is translated only far from these indices in the target.
SeparationTest = Callable[[int, list[int]], bool]


class NumberChecker:
    def __init__(self, source: SemanticAnalyser, target: SemanticAnalyser) -> None:
        self._source, self._target = source, target
        self._source_parser, self._target_parser = NumberParser(source), NumberParser(target)

    def report_changes(self, source: list[str], target: list[str], is_separated: SeparationTest) -> Iterator[str]:
        """Yield a doubt for each number that is not shown to be equal in `source` and `target`."""
        numbers, is_unchecked = self._source_parser.find_numbers(source, certain_only=True), False
        unsure_numbers = list(self._source_parser.find_uncertain_numbers(source))
        indices_by_value, numeral_indices = self._locate_values(target) if numbers or unsure_numbers else ({}, {})
        for number in numbers:
            indices = (indices_by_value if number.parts else numeral_indices).get(number.value, [])
            if self._can_be_checked(number, bool(indices)):
                yield from _report_lost_or_separated(source, number.start, number.end, indices, is_separated)
            else:
                is_unchecked = True
                text = quote_words(*source[number.start : number.end])
                yield f"The number {text} could not be checked, and may be wrong."
        checked_starts = {number.start for number in numbers}
        for number in unsure_numbers:
            if number.start not in checked_starts and not (number.value and number.value in indices_by_value):
                is_unchecked = True
                yield f"{quote_words(source[number.start])} may be a number, which could not be checked."
        for index, indices in _locate_digits(source, target):
            yield from _report_lost_or_separated(source, index, index + 1, indices, is_separated)
        must_be_well_formed = self._target.anchorer.numerals.scales and not _has_unparsed_number(numbers, self._source)
        for number in self._find_added_numbers(source, target):
            quoted_number = quote_words(*target[number.start : number.end])
            if not number.value and must_be_well_formed:
                yield f"{quoted_number} is not a well-formed number."
            elif not is_unchecked:
                yield f"The number {quoted_number} does not seem to be in the source."

    def _locate_values(self, target: list[str]) -> tuple[dict[int, list[int]], dict[int, list[int]]]:
        """Map each value to its indices in `target`: as a whole number, and as a match for a one-part number.

        Where ICU lacks the target language, the latter may also be a numeral inside a longer number.
        """
        whole_indices, numeral_indices = defaultdict(list), defaultdict(list)
        for number in self._target_parser.find_numbers(target, certain_only=False):
            whole_indices[number.value].append(number.end - 1)
            numeral_indices[number.value].append(number.end - 1)
        for start, _, value in (
            () if self._target.anchorer.numerals.values else self._target.find_numerals(target, False)
        ):
            numeral_indices[value].append(start)
        return whole_indices, numeral_indices

    def find_number_indices(self, source: list[str]) -> set[int]:
        """Return the indices of the words that are checked as parts of a number, and not one by one."""
        numbers = self._source_parser.find_compound_numbers(source)
        return {index for number in numbers if number.value for index in range(number.start, number.end)}

    def _can_be_checked(self, number: SpeltNumber, is_found: bool) -> bool:
        source_numerals, target_numerals = self._source.anchorer.numerals, self._target.anchorer.numerals
        if not number.value:
            return False
        if not target_numerals.values:
            return is_found or not number.parts
        # If the target language has no word for this scale, its multiplier would have to change too.
        return (
            bool(number.parts) or number.value not in source_numerals.scales or number.value in target_numerals.scales
        )

    def _find_added_numbers(self, source: list[str], target: list[str]) -> Iterator[SpeltNumber]:
        numbers = self._target_parser.find_numbers(target, certain_only=True)
        source_numbers = self._source_parser.find_numbers(source, certain_only=False) if numbers else []
        values = {number.value for number in source_numbers} - {0}
        if not values.issuperset(number.value for number in numbers):
            values |= self._get_translated_values(source, source_numbers)
        for number in numbers:
            # Where ICU lacks the language, "two or three" looks like one number.
            are_apart = number.parts and not self._target.anchorer.numerals.values and values.issuperset(number.parts)
            if number.value not in values and not are_apart:
                yield number

    def _get_translated_values(self, source: list[str], numbers: list[SpeltNumber]) -> set[int]:
        """Return the values that the dictionary gives the words outside `numbers`, as "both" gives "les deux"."""
        inside = {index for number in numbers if number.value for index in range(number.start, number.end)}
        words = {word for index, word in enumerate(source) if index not in inside}
        translations = (self._source.anchorer.translate(word) or (word,) for word in words)
        return {
            value
            for translation in translations
            for _, _, value in self._target.find_numerals(translation, certain_only=False)
        }

    def report_ambiguous_formats(self, line: str) -> Iterator[str]:
        """Yield a doubt for each copied number or date that has another value in the target locale."""
        source_code, target_code = (analyser.anchorer.source.code for analyser in (self._source, self._target))
        for digits in _GROUPED.findall(line):
            if _get_decimal_separator(source_code) != _get_decimal_separator(target_code):
                yield f"The number {quote_words(digits)} may be misread, since {target_code} has another decimal mark."
        for date_match in _DATE.finditer(line):
            if int(date_match[1]) != int(date_match[2]) and _is_month_first(source_code) != _is_month_first(
                target_code
            ):
                yield f"The date {quote_words(date_match[0])} may be read with its day and month exchanged."


def _has_unparsed_number(numbers: list[SpeltNumber], source: SemanticAnalyser) -> bool:
    """Whether the source itself has a number that ICU's rules do not give, such as "nineteen hundred"."""
    return bool(source.anchorer.numerals.scales) and not all(number.value for number in numbers)


@lru_cache(WORD_CACHE_SIZE)
def _has_digit(word: str) -> bool:
    return any(map(str.isdigit, word))


def _locate_digits(source: list[str], target: list[str]) -> list[tuple[int, list[int]]]:
    """For each source word that has a digit, return its index and those of the target words that contain it."""
    texts = {index: source[index].strip(JOINER) for index in compress(count(), map(_has_digit, source))}
    target_indices: dict[str, list[int]] = {text: [] for text in texts.values()}
    lengths = set(map(len, target_indices))
    for index in compress(count(), map(_has_digit, target)) if texts else ():
        word = target[index]
        substrings = (word[start : start + length] for length in lengths for start in range(len(word) - length + 1))
        for text in set(filter(target_indices.__contains__, substrings)):
            target_indices[text].append(index)
    return [(index, target_indices[text]) for index, text in texts.items()]


def _report_lost_or_separated(
    source: list[str], start: int, end: int, indices: list[int], is_separated: SeparationTest
) -> Iterator[str]:
    if not indices:
        yield f"The number {quote_words(*source[start:end])} may be lost or changed."
    elif is_separated(end, indices):
        yield f"The number {quote_words(*source[start:end])} may have been parted from {quote_words(source[end])}."


@cache
def _get_decimal_separator(code: str) -> str:
    return MessageFormat("{n,number}", code).format({"n": 1.5})[1]


@cache
def _is_month_first(code: str) -> bool:
    text = MessageFormat("{d,date,short}", code).format({"d": date(2033, 11, 22)})
    return 0 <= text.find("11") < text.find("22")


def quote_words(*words: str) -> str:
    return f"“{join_words(words)}”"
