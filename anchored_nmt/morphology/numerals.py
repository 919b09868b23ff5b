"""Spelling out and parsing numerals with ICU's rule-based number formats.

A number's *parts* are the values of its words: "two hundred and fifty" has 2, 100 and 50. A *scale* is a power of ten,
from a hundred up, that has a word of its own.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import pairwise

from icu4py.messageformat import MessageFormat

from anchored_nmt.text.language import Language
from anchored_nmt.text.phrases import build_phrase_key
from anchored_nmt.text.words import find_unspaced

HUNDRED, THOUSAND = 100, 1_000
_MIN_VALUE = 2  # In many languages, one is also an article or a pronoun.
_LARGE_VALUES = 1_000, 10**6, 10**9
_POWERS = [10**exponent for exponent in range(2, 13)]
_MAX_VALUE = 10**15  # ICU formats a double, which is inexact above this.
_MIN_NUMERAL_FREQUENCY = 2e-4  # The minimum fraction of a corpus's tokens that the numerals to ten make up.
_INVISIBLE = re.compile("[\xad\u200b]")  # ICU puts these between parts that are written as one word.
_SEPARATORS = re.compile("[ \xad\u200b-]+")

Parts = tuple[int, ...]


@cache
def _get_formatter(code: str, rules: str = "") -> MessageFormat:
    return MessageFormat(f"{{n,spellout{rules}}}", code)


@cache
def _build_spellings(code: str) -> dict[int, str]:
    spell = _get_formatter(code).format
    return {value: spell({"n": value}).replace("\xad", "") for value in (*range(_MIN_VALUE, 1_000), *_LARGE_VALUES)}


def _split_multiplier(code: str, value: int) -> tuple[str, str]:
    """Split the spelling of a round `value` into multiplier and scale word. If they are fused, the first is empty."""
    text = _get_formatter(code).format({"n": value})
    tail = text[-1] if find_unspaced(text) and len(text) < 5 else _SEPARATORS.split(text)[-1]
    return text.removesuffix(tail), tail


@cache
def _find_scales(code: str) -> dict[int, list[str]]:
    """Map each scale to its word forms. A language that puts the multiplier last, as Swahili does, has none."""
    scales, used_words = {}, {_split_multiplier(code, value)[1] for value in range(1, 11)}
    for power in _POWERS:
        single, *plurals = (_split_multiplier(code, count * power) for count in (1, 2, 5))
        forms = [single[1], *(tail for head, tail in plurals if head)]
        if forms[0] not in used_words and not (power > THOUSAND and THOUSAND not in scales):
            scales[power] = forms
            used_words.update(forms)
    return scales


class Numerals:
    """The numerals of one language; empty if ICU has no rules for it."""

    def __init__(self, language: Language) -> None:
        self._language = language
        self.spellings = _build_spellings(language.primary_code) if _has_rules(language) else {}
        self.values: dict[str, int] = {}  # By key: every number to a hundred, and any greater single word.
        for value, text in self.spellings.items():
            if value in _LARGE_VALUES or value == 100:
                text = text.split()[-1]  # Drop "one", which another multiplier may replace.
            if value < 100 or (text.isalpha() and text.isascii()) or (value % 100 == 0 and text.isalpha()):
                for variant in text, text.replace("-", " "):
                    words = [variant] if variant.isalpha() else language.tokeniser.split(variant)
                    self.values[build_phrase_key(map(language.get_key, words))] = value
        self.scales = _find_scales(language.primary_code) if self.spellings else {}
        for scale, forms in self.scales.items():
            self.values |= dict.fromkeys(map(language.get_key, forms if scale > THOUSAND else ()), scale)

    def spell_out(self, value: int) -> str:
        return _INVISIBLE.sub("", _get_formatter(self._language.primary_code).format({"n": value}))

    def parse_parts(self, text: str) -> Parts:
        """Return the parts of `text`; empty unless it consists of numerals, with or without spaces."""
        text, parts = self._normalise_text(text), list[int]()
        while text:
            sizes = range(min(len(text), self._max_piece_length), 0, -1)
            if not (size := next((size for size in sizes if text[:size] in self._pieces), 0)):
                return ()
            parts += self._pieces[text[:size]]
            text = text[size:].lstrip()
        return tuple(parts)

    def decompose_value(self, value: int) -> Parts:
        return self.parse_parts(self.spell_out(value))

    def compose_value(self, parts: Sequence[int]) -> int:
        """Return the number that has exactly these `parts` in this language, or 0 if there is none."""
        terms: list[int] = []
        for part in _drop_unit_multipliers(parts):
            count = 0
            while part >= HUNDRED and terms and terms[-1] < part:
                count += terms.pop()
            terms.append(max(1, count) * part)
        value = sum(terms)
        return (
            value
            if self.scales
            and value < _MAX_VALUE
            and _drop_unit_multipliers(self.decompose_value(value)) == _drop_unit_multipliers(parts)
            else 0
        )

    @cached_property
    def connectors(self) -> frozenset[str]:
        """Any word that joins parts, as in "a hundred and one"."""
        verbose = _get_formatter(self._language.primary_code, ",%spellout-numbering-verbose")
        words = verbose.format({"n": HUNDRED + 1}).split()[1:-1] if self.scales else []
        return frozenset(words) - set(self.scales.get(HUNDRED, ()))

    @cached_property
    def _pieces(self) -> dict[str, Parts]:
        pieces: dict[str, Parts] = {f"{connector} ": () for connector in self.connectors}
        for text, parts in self._generate_pieces() if self.scales else ():
            pieces.setdefault(self._normalise_text(text), parts)
        return {text: parts for text, parts in pieces.items() if text}

    def _generate_pieces(self) -> Iterator[tuple[str, Parts]]:
        code = self._language.primary_code
        yield from ((self.spell_out(value), (value,)) for value in range(1, HUNDRED))
        if self.spell_out(0) in self.spell_out(HUNDRED + 2):  # Chinese spells out an inner zero.
            yield from ((_get_formatter(code, rules).format({"n": 0}), (0,)) for rules in ("", ",%spellout-cardinal"))
        for scale, next_scale in pairwise([*self.scales, _MAX_VALUE]):
            for count in range(1, min(next_scale // scale, HUNDRED if scale == THOUSAND else 10)):
                head, tail = _split_multiplier(code, count * scale)
                yield from [(head, (count,)), (tail, (scale,))] if head else [(tail, (count, scale)[count == 1 :])]
        if HUNDRED in self.scales and " " in (text := self.spell_out(HUNDRED + 2)):  # Spanish has cien, but ciento dos.
            yield text.split()[0], (HUNDRED,)

    @cached_property
    def _max_piece_length(self) -> int:
        return max(map(len, self._pieces), default=0)

    def _normalise_text(self, text: str) -> str:
        return " ".join(map(self._language.get_key, filter(None, _SEPARATORS.split(_INVISIBLE.sub("", text)))))


def _drop_unit_multipliers(parts: Sequence[int]) -> list[int]:
    """Drop each 1 that is the whole multiplier of a scale, since "hundred" equals "one hundred"."""
    result, previous = [], _MAX_VALUE
    for part, following in zip(parts, [*parts[1:], 0], strict=False):
        if part != 1 or not 10 <= following < previous:
            result.append(part)
        previous = part or previous
    return result


def _has_rules(language: Language) -> bool:
    """ICU silently falls back to the default locale, so confirm a spelling equal to that one against the corpus."""
    spelling, default = (_get_formatter(code).format({"n": 23}) for code in (language.primary_code, "qaa"))
    if spelling != default or (language.primary_code, spelling) == ("en", "twenty-three"):
        return True
    numeral_count = sum(
        language.get_count(_build_spellings(language.primary_code)[value]) for value in range(_MIN_VALUE, 11)
    )
    return numeral_count > _MIN_NUMERAL_FREQUENCY * language.token_count and spelling != "twenty-three"
