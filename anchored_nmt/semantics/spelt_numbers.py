"""Parsing the spelled-out numbers of a sentence, including those of several words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, pairwise

from anchored_nmt.morphology.numerals import HUNDRED, THOUSAND, Parts
from anchored_nmt.semantics.meaning import SemanticAnalyser
from anchored_nmt.text.words import WORD_CACHE_SIZE, find_unspaced, is_word, measure_common_affixes

# An inflected numeral keeps a root of this many letters at one end, and changes at most this many others.
_MIN_ROOT_LENGTH, _MAX_AFFIX_LENGTH = 4, 3
_MAX_TERMS = 40


@dataclass(frozen=True)
class SpeltNumber:
    start: int
    end: int
    value: int  # 0 if unknown.
    parts: Parts = ()  # If it has several. A word whose value is not known has a 0.
    is_canonical: bool = False  # Whether it has exactly ICU's words, from its first multiplier on.


@dataclass(frozen=True)
class _Term:
    """A word of a number, or one below a hundred that is several words."""

    start: int
    end: int
    parts: Parts


class NumberParser:
    """Parses the numbers of one language."""

    def __init__(self, semantic_analyser: SemanticAnalyser) -> None:
        self._semantic_analyser, self._anchorer = semantic_analyser, semantic_analyser.anchorer
        self._language, self._numerals = semantic_analyser.anchorer.source, semantic_analyser.anchorer.numerals
        self.get_parts = lru_cache(WORD_CACHE_SIZE)(self._compute_parts)
        self._may_be_numeral = lru_cache(WORD_CACHE_SIZE)(
            lambda word: bool(self.get_parts(word) or semantic_analyser.may_start_number(word))
        )
        # In a script without spaces, a scale may be tokenised into several words.
        self._may_be_scale = lru_cache(WORD_CACHE_SIZE)(
            lambda word: bool(self._has_scale([word]) or find_unspaced(word))
        )

    def find_numbers(self, words: Sequence[str], certain_only: bool) -> list[SpeltNumber]:
        """Return the spelled-out numbers in `words`, in order. `certain_only` omits ambiguous single words."""
        compounds = list(self.find_compound_numbers(words))
        covered_indices = {index for number in compounds for index in range(number.start, number.end)}
        simple = (
            SpeltNumber(*numeral)
            for numeral in self._semantic_analyser.find_numerals(words, certain_only)
            if numeral[0] not in covered_indices
        )
        return sorted([*compounds, *simple], key=lambda number: number.start)

    def is_number_prefix(self, words: Sequence[str]) -> bool:
        """Return whether all of `words` are the start of a number whose value further words could change."""
        is_inside = (
            self.get_parts(word) or self.is_connector(word) or self._language.get_key(word) == "-" for word in words
        )
        return bool(self._numerals.scales and words and self.get_parts(words[0]) and all(is_inside))

    def find_uncertain_numbers(self, words: Sequence[str]) -> Iterator[SpeltNumber]:
        """Where ICU lacks the language, yield single words that only sentence pairs or spelling suggest are numbers."""
        for run in () if self._numerals.values else self._find_runs(words):
            start, end, word = run[0].start, run[-1].end, words[run[0].start]
            key, value = self._anchorer.get_key(word), run[0].parts[0]
            is_other = key in self._anchorer.anchors.entries or self._anchorer.analyser.is_likely_name(word)
            if end == start + 1 and not is_other and (value or self._resembles_numeral(key, max_removed=1)):
                yield SpeltNumber(start, end, value)

    def find_compound_numbers(self, words: Sequence[str]) -> Iterator[SpeltNumber]:
        """Yield numbers of several parts. Without ICU's rules the value is 0: parts may be added or multiplied."""
        if self._numerals.values and not any(map(self._may_be_scale, words)):
            return
        for run in self._find_runs(words):
            if self._numerals.values:
                yield from self._parse_run(run, words)
                continue
            end = run[-1].end
            if self._language.get_key("".join(words[end : end + 1])) in self._connectors and end + 1 < len(words):
                run.append(_Term(end + 1, end + 2, (0,)))
            if len(run) > 1:
                yield SpeltNumber(run[0].start, run[-1].end, 0, tuple(term.parts[0] for term in run))

    def _parse_run(self, run: list[_Term], words: Sequence[str]) -> Iterator[SpeltNumber]:
        start, end = run[0].start, run[-1].end
        canonical_parts = (
            self._numerals.parse_parts(self._anchorer.get_key(" ".join(words[start:end])))
            if len(run) <= _MAX_TERMS
            else ()
        )
        parts = canonical_parts or tuple(part for term in run for part in term.parts)
        if max(parts) < HUNDRED:
            return
        if len(run) == 1 and (len(parts) == 1 or not canonical_parts):
            if parts[0] >= THOUSAND and any(map(str.isdigit, "".join(words[max(0, start - 2) : start])[-2:])):
                yield SpeltNumber(start, end, parts[0] * (len(parts) == 1))  # After digits, a scale is unambiguous.
            return
        value = self._numerals.compose_value(parts) if len(run) <= _MAX_TERMS else 0
        split_indices = [
            index
            for index in range(1, len(run))
            if self.is_connector(words[run[index].start - 1]) and run[index].start > run[index - 1].end
        ]
        if split_indices and not value:  # Between two hundred and three hundred.
            for first, last in pairwise([0, *split_indices, len(run)]):
                yield from self._parse_run(run[first:last], words)
            return
        if split_indices and max(chain.from_iterable(term.parts for term in run[split_indices[0] :])) >= HUNDRED:
            value = 0  # "Two hundred and fifty thousand" may be one number, or the ends of a range.
        yield SpeltNumber(start, end, value, parts, bool(value and canonical_parts) and parts[0] < HUNDRED)

    def _find_runs(self, words: Sequence[str]) -> Iterator[list[_Term]]:
        run: list[_Term] = []
        for term in self._find_terms(words) if any(map(self._may_be_numeral, words)) else ():
            if run and not self._continues_run(run[-1], term, words):
                yield run
                run = []
            run.append(term)
        if run:
            yield run

    def _continues_run(self, last: _Term, term: _Term, words: Sequence[str]) -> bool:
        between = list(map(self._language.get_key, words[last.end : term.start]))
        if between:
            return len(between) == 1 and (between == ["-"] or self.is_connector(between[0]))
        if not self._numerals.values or max(term.parts) >= HUNDRED:
            return True
        # Two hundred five-litre cans; two million three years ago; and a 1 that is an article or a particle.
        is_hyphenated = "-" in map(self._language.get_key, words[term.end : term.end + 1])
        is_separate = last.parts[-1] > THOUSAND and not self._has_scale(words[term.end : term.end + 1])
        is_other = term.parts == (1,) and self._language.get_key(words[term.start]) != self._numerals.spell_out(1)
        return find_unspaced(words[term.start]) is not None or not (is_hyphenated or is_separate or is_other)

    def _has_scale(self, words: Sequence[str]) -> bool:
        return any(part >= HUNDRED for word in words for part in self.get_parts(word))

    def is_connector(self, word: str) -> bool:
        key = self._language.get_key(word)
        if self._numerals.values:
            return key in self._numerals.connectors
        return key in self._connectors or (is_word(key) and self._language.is_function_word(key))

    def _find_terms(self, words: Sequence[str]) -> Iterator[_Term]:
        ends = {start: end for start, end, _ in self._semantic_analyser.find_numerals(words, certain_only=False)}
        start = 0
        while start < len(words):
            end = ends.get(start, start + 1)
            if parts := self.get_parts(" ".join(words[start:end])):
                yield _Term(start, end, parts)
            start = end

    def _compute_parts(self, word: str) -> Parts:
        """Return the parts of `word` if it may belong to a spelled-out number."""
        anchorer, numerals, key = self._anchorer, self._numerals, self._anchorer.get_key(word)
        if not key[:1].isalpha() or anchorer.get_correction(word) is not None:
            return ()
        parts = numerals.parse_parts(key)
        if len(parts) == 1 or max(parts, default=0) >= HUNDRED or (parts and find_unspaced(key)):
            return parts
        if value := self._semantic_analyser.get_value(word):
            return (value,) if value in numerals.scales else numerals.decompose_value(value) or (value,)
        if find_unspaced(key) and (first := numerals.parse_parts(key[0])) and first[0] >= HUNDRED:
            return (*first, 0)  # Tokenisation has merged a scale with the noun that it counts.
        return (0,) if self._resembles_numeral(key) and not anchorer.analyser.is_likely_name(word) else ()

    def _resembles_numeral(self, key: str, max_removed: int = _MAX_AFFIX_LENGTH) -> bool:
        """Return whether `key` may be a dictionary numeral inflected by replacing up to `max_removed` letters."""
        candidates = (
            word
            for root in ((key[:_MIN_ROOT_LENGTH], ""), ("", key[-_MIN_ROOT_LENGTH:]))
            for word in self._roots.get(root, ())
        )
        return any(
            max(measure_common_affixes(key, word)) >= max(len(word) - max_removed, len(key) - _MAX_AFFIX_LENGTH)
            for word in candidates
        )

    @cached_property
    def _connectors(self) -> set[str]:
        """Short words that stand inside the dictionary's numbers, and are too rare to have much other use."""
        inner = {word for key in self._semantic_analyser.dictionary_numerals for word in key.split(" ")[1:-1]}
        is_function_word = self._language.is_function_word
        return {
            word
            for word in inner
            if len(word) < _MIN_ROOT_LENGTH and not (is_function_word(word) or self._semantic_analyser.get_value(word))
        }

    @cached_property
    def _roots(self) -> dict[tuple[str, str], list[str]]:
        """The words of the dictionary's numbers, by their first letters and by their last."""
        roots: dict[tuple[str, str], list[str]] = {}
        for word in {word for key in self._semantic_analyser.dictionary_numerals for word in key.split(" ")}:
            if is_word(word) and not self.is_connector(word):
                for root in (word[:_MIN_ROOT_LENGTH], ""), ("", word[-_MIN_ROOT_LENGTH:]):
                    roots.setdefault(root, []).append(word)
        return roots
