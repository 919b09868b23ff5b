"""The morphological analyser that every component shares. docs/reference/text.md gives its order of rules."""

from collections import Counter
from collections.abc import Collection, Container, Iterator
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from typing import Annotated
from unicodedata import normalize

from anchored_nmt.morphology.cores import Affixes, CoreMatcher, learn_affixes
from anchored_nmt.text.language import Language
from anchored_nmt.text.words import (
    MAX_WORD_LENGTH,
    WORD_CACHE_SIZE,
    find_unspaced,
    fold_diacritics,
    is_word,
    measure_common_affixes,
)

_MIN_STEM_LENGTH, _MAX_AFFIX_LENGTH = 3, 6  # For a stem entry, such as -tuufu.
_MIN_PART_LENGTH = 4  # Of a compound.
_MAX_PARTICLE_LENGTH = 4
_MIN_COMMON_WORD_COUNT = 100  # A word this frequent is likelier than a name that differs only in diacritics.
_LEMMATISER_CODES = {"no": "nb", "sr": "hbs", "hr": "hbs", "bs": "hbs", "sh": "hbs", "fil": "tl"}


def get_lemmatiser_code(language: Language) -> str | None:
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    code = _LEMMATISER_CODES.get(language.primary_code, language.primary_code)
    return code if code in SUPPORTED_LANGUAGES else None


def is_stem(entry: str) -> bool:
    """Whether a dictionary's entry is a bare stem, such as -tuufu or kola-."""
    return entry.startswith("-") != entry.endswith("-") and is_word(entry.strip("-"))


def generate_stem_entries(key: str) -> Iterator[str]:
    """Yield the stem entries that would match `key`, longest first."""
    for size in range(min(_MAX_AFFIX_LENGTH, len(key) - _MIN_STEM_LENGTH, len(key) * 2 // 3) + 1):
        yield "-" + key[size:]
        yield key[: len(key) - size] + "-"


@dataclass(frozen=True)
class Analysis:
    key: str
    stem: str  # The unit that the dictionary translates, shared by all inflected forms.
    parts: list[str]  # The headwords that make up a compound, or a word of a script without spaces.
    is_guessed: bool  # Whether `stem` was inferred from spelling alone.

    @property
    def affix(self) -> str:
        """`key` without the longest prefix or suffix that it shares with `stem`."""
        if self.key == self.stem.strip("-"):
            return ""
        start, end = measure_common_affixes(self.key, self.stem.strip("-"))
        return f"-{self.key[start:]}" if start >= end else f"{self.key[:-end]}-"


@dataclass(frozen=True)
class Morphology:
    """An Analyser's stored data for one language. Words are given by key."""

    # The dictionary's own inflected forms, and their headwords.
    headwords_by_form: Annotated[dict[str, str], "listed"]
    # simplemma's code for the language.
    lemmatiser: Annotated[str | None, "lemmatiser"]
    # Learnt where there is no lemmatiser.
    affixes: Annotated[Affixes, "affixes"]
    # Precomputed analyses, which avoid calling the lemmatiser.
    stems: Annotated[dict[str, str], "stems"] = field(default_factory=dict)
    parts: Annotated[dict[str, list[str]], "parts"] = field(default_factory=dict)
    # Whether every corpus word that is absent from `stems` is its own stem.
    exhaustive: Annotated[bool, "exhaustive"] = False

    @classmethod
    def learn(cls, language: Language, headwords: Collection[str], headwords_by_form: dict[str, str]) -> "Morphology":
        lemmatiser = get_lemmatiser_code(language) if headwords else None
        initial = cls(headwords_by_form, lemmatiser, learn_affixes(() if lemmatiser else language.counts, headwords))
        if not headwords:
            return initial
        analyse = Analyser(language, initial, headwords).analyse
        analyses = [analyse(key) for key in language.counts]
        corpus_stems = {analysis.stem for analysis in analyses}
        analyses += [
            analysis
            for key in headwords
            if key not in language.counts and (analysis := analyse(key)).stem in corpus_stems
        ]
        stems = {analysis.key: analysis.stem for analysis in analyses if analysis.stem != analysis.key}
        return replace(
            initial,
            stems=stems,
            parts={analysis.key: analysis.parts for analysis in analyses if analysis.parts},
            exhaustive=True,
        )


class Analyser:
    def __init__(self, language: Language, morphology: Morphology, headwords: Collection[str]) -> None:
        self._language, self._morphology, self._headwords = language, morphology, headwords
        self.analyse = lru_cache(WORD_CACHE_SIZE)(self._analyse)

    def find_headwords(self, word: str) -> list[str]:
        """Return the headword of `word`, or one for each of its parts; empty if the dictionary does not cover it."""
        if (key := self._language.get_key(word)) in self._headwords:
            return [key]
        analysis = self.analyse(word)
        headword = self._get_headword(analysis.stem)
        return [headword] if headword else analysis.parts

    def _get_headword(self, stem: str) -> str | None:
        return stem if stem in self._headwords else self._headwords_by_stem.get(stem)

    @cached_property
    def _headwords_by_stem(self) -> dict[str, str]:
        """Each stem's most frequent form that is a headword."""
        return {stem: key for key, stem in reversed(self._morphology.stems.items()) if key in self._headwords}

    @cached_property
    def _headwords_by_skeleton(self) -> dict[str, list[str]]:
        """Headwords by `fold_diacritics` form. One that equals its form, and shares it with no other, is omitted."""
        forms = {word: fold_diacritics(word) for word in self._headwords if not (word.isascii() and word.islower())}
        groups: dict[str, list[str]] = {form: [] for form in forms.values()}
        for headword in filter({*forms, *groups}.__contains__, self._headwords):
            groups[forms.get(headword, headword)].append(headword)
        return groups

    @cached_property
    def _core_matcher(self) -> CoreMatcher:
        return CoreMatcher(self._morphology.affixes, self._headwords if any(self._morphology.affixes) else ())

    def _analyse(self, word: str) -> Analysis:
        morphology, key = self._morphology, self._language.get_key(word) or word
        if (
            key in morphology.stems
            or key in morphology.parts
            or (morphology.exhaustive and key in self._language.counts)
        ):
            stem, parts = morphology.stems.get(key, key), morphology.parts.get(key, [])
        elif len(word) > MAX_WORD_LENGTH or not is_word(word):
            stem, parts = key, []
        else:
            word = self._language.truecase_word(word)
            stem = self._find_stem(word, key)
            parts = [] if key in self._headwords or self._get_headword(stem) else self._split_compound(word, key)
        return Analysis(
            key, stem, parts, stem != key and not morphology.lemmatiser and key not in morphology.headwords_by_form
        )

    def _find_stem(self, word: str, key: str) -> str:
        morphology, headwords = self._morphology, self._headwords
        if key in morphology.headwords_by_form and (morphology.lemmatiser or key not in headwords):
            return morphology.headwords_by_form[key]
        if find_unspaced(key):
            return key
        stem = self._lemmatise_word(word, key)
        if key in headwords or stem in headwords:
            return stem
        accented = self._restore_diacritics(key)
        if self.is_likely_name(word) and not (
            accented and self._language.get_count(accented) >= _MIN_COMMON_WORD_COUNT
        ):
            return stem
        return self._lemmatise_word(accented, accented) if accented else self._guess_stem(key) or stem

    def _lemmatise_word(self, word: str, key: str) -> str:
        if not self._morphology.lemmatiser:
            return key
        from simplemma import lemmatize

        return self._language.get_key(
            lemmatize(word if word.isalpha() else key, self._morphology.lemmatiser, low_memory=True)
        )

    def is_likely_name(self, word: str) -> bool:
        """Names are exempt from stem guessing, which would turn them into other words."""
        return word[0].isupper() and not self._language.capitalises_nouns

    def _restore_diacritics(self, key: str) -> str | None:
        """Return the most frequent headword that differs only in diacritics, preferring one with all those of `key`."""
        form, characters = fold_diacritics(key), Counter(normalize("NFD", key))
        candidates = self._headwords_by_skeleton.get(form, [form] if form in self._headwords else [])
        return max(
            candidates,
            key=lambda headword: (
                characters <= Counter(normalize("NFD", headword)),
                self._language.get_count(headword),
            ),
            default=None,
        )

    def _guess_stem(self, key: str) -> str | None:
        """A short stem entry matches many words by coincidence, so prefer the longest common substring with `key`."""
        stem_entry = next(filter(self._headwords.__contains__, generate_stem_entries(key)), None)
        if self._morphology.lemmatiser:
            return stem_entry
        if key.endswith("'") and not stem_entry:  # Expand an elision to the most frequent form with a final vowel.
            full = max((key[:-1] + vowel for vowel in "aeiou"), key=self._language.get_count)
            return self.analyse(full).stem if self._language.get_count(full) else None
        if candidates := list(filter(None, (stem_entry, self._core_matcher.find_headword(key)))):
            return max(candidates, key=lambda headword: SequenceMatcher(a=key, b=headword).find_longest_match().size)
        # A stem entry of a letter or two, such as a particle that takes class prefixes, matches only very short words.
        particles = (f"-{key[size:]}" for size in (1, 2) if len(key) <= _MAX_PARTICLE_LENGTH)
        return next(filter(self._headwords.__contains__, particles), None)

    def _split_compound(self, word: str, key: str) -> list[str]:
        if find_unspaced(key):
            return _segment_word(key, self._headwords)
        if not self._morphology.lemmatiser or self.is_likely_name(word):
            return []
        counts = self._language.counts
        splits = [
            (counts[key[:end]] * counts[key[start:]], key[:end], key[start:])
            for end in range(_MIN_PART_LENGTH, len(key))
            for start in (end, end + 1)  # Allow one linking letter.
            if len(key) - start >= _MIN_PART_LENGTH and key[:end] in counts and key[start:] in counts
        ]
        product, *parts = max(splits, default=(0, "", ""))
        part_headwords = [self.find_headwords(part) for part in parts if product > counts.get(key, 0) ** 2]
        return [headword for headwords in part_headwords for headword in headwords] if all(part_headwords) else []


def _segment_word(key: str, vocabulary: Container[str]) -> list[str]:
    """Return the shortest segmentation of `key` into words of `vocabulary`; empty if there is none."""
    best: dict[int, list[str]] = {0: []}
    for end in range(1, len(key) + 1):
        options = [[*parts, key[start:end]] for start, parts in best.items() if key[start:end] in vocabulary]
        if options:
            best[end] = min(options, key=len)
    return best.get(len(key), [])
