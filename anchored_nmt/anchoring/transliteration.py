"""Transliterating the output words that are still in the source script."""

import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from typing import Annotated

import regex
from anyascii import anyascii

from anchored_nmt.anchoring.graphones import AlignedWord, GraphoneModel, mine_transliterations
from anchored_nmt.lexicon.lexicon import Pair
from anchored_nmt.text.language import Language
from anchored_nmt.text.words import MAX_WORD_LENGTH, WORD_CACHE_SIZE, join_words

_MIN_SCRIPT_FRACTION = 0.05  # Of the source's words. The target must have under a quarter of the source's fraction.
_LENGTHS = range(2, 15)  # Of the training entries.
_MIN_OVERLAP = 0.55  # Of their romanised letters, by Dice's coefficient.
_MIN_EXAMPLES, _MAX_EXAMPLES = 100, 15_000
_MIN_EXAMPLES_FOR_LATIN = 500
_MIN_ACCURACY = 0.2  # On held-out examples. Names have several spellings, so a good model scores about 0.5.
_MIN_PROBABILITY = 0.2  # Below this, a reliable romanisation is preferred to the model's spelling.
_MIN_COMMON_WORD_FREQUENCY = 2e-5  # A word this frequent in the source corpus is not a loanword.
_MIN_ABBREVIATION_COUNT = 3  # This many in the source script show that target writers do not transliterate them.

_LETTERS = regex.compile(r"[\p{L}\p{M}\u200c\u200d\xad]+")
_PLAIN = regex.compile(rf"{_LETTERS.pattern}(?:['’]{_LETTERS.pattern})*")
# Tags, entities, variables, paths and file names, which the tokeniser may have split into words.
_MARKUP = regex.compile(r"<[/!?]?\w[^<>]*|\{[^{}]*\}|\[/?\w+[]=]|&\w+;|[%$\\]\w+|(?<!\S)[~.]*/\S+|\b\w+(?:\.[a-z]\w+)+")


@dataclass(frozen=True)
class Transliteration:
    """The stored transliteration model for one direction."""

    # The scripts that only the source language uses.
    scripts: Annotated[list[str], "scripts"]
    # Aligned entries, such as "sasha с|а|ш||а". With none, words are romanised.
    examples: Annotated[list[str], "examples"]
    # The target is in Latin letters.
    romanises: Annotated[bool, "romanises"]
    # Below this probability, romanisation is preferred. 0 where romanisation is inaccurate.
    min_probability: Annotated[float, "least_probability"]
    keeps_abbreviations: Annotated[bool, "keeps_abbreviations"]


def learn_transliteration(entries: Mapping[str, str], source: Language, target: Language) -> Transliteration | None:
    """Return None if words must be copied: the script is shared, or transliteration is unreliable."""
    source_fractions, target_fractions = _compute_script_fractions(source), _compute_script_fractions(target)
    scripts = [
        name
        for name, fraction in source_fractions.items()
        if fraction >= _MIN_SCRIPT_FRACTION and target_fractions.get(name, 0) < fraction / 4
    ]
    if "CJK" in scripts and not source.han_conversion:  # The romanisation is Mandarin, and wrong for Japanese.
        scripts.remove("CJK")
    if not scripts or not target_fractions:
        return None
    romanises = target_fractions.get("LATIN", 0) > 0.5
    names, loanwords = _find_candidates(entries, scripts, source, target)
    # Loanwords change their endings, so they are used as examples only where romanisation is not available.
    candidates = (names if romanises else names + loanwords)[:_MAX_EXAMPLES]
    min_examples = _MIN_EXAMPLES_FOR_LATIN if romanises else _MIN_EXAMPLES
    examples = mine_transliterations(candidates) if len(candidates) >= min_examples else []
    model_accuracy, romanisation_accuracy = _compute_accuracies(examples) if len(examples) >= min_examples else (0, 0)
    is_reliable = model_accuracy >= _MIN_ACCURACY and model_accuracy > romanisation_accuracy
    if not is_reliable and not romanises:
        return None
    abbreviations = sum(_is_all_caps(word) and _get_script(word) in scripts for word in target.truecase_forms.values())
    has_capitals = any(word != word.upper() and _get_script(word) not in scripts for word in islice(target.counts, 100))
    return Transliteration(
        scripts=scripts,
        examples=[f"{word} {'|'.join(chunks)}" for word, chunks in examples if is_reliable],
        romanises=romanises,
        min_probability=_MIN_PROBABILITY if romanises and romanisation_accuracy >= _MIN_ACCURACY else 0,
        keeps_abbreviations=abbreviations >= _MIN_ABBREVIATION_COUNT or not has_capitals,
    )


def _get_script(word: str) -> str:
    return unicodedata.name(word[:1] or " ", "").partition(" ")[0]


def _is_all_caps(word: str) -> bool:
    return len(word) > 1 and word.isupper()


def _compute_script_fractions(language: Language) -> dict[str, float]:
    counts: Counter[str] = Counter()
    for word, count in islice(language.counts.items(), 2000):
        if word[0].isalpha():
            counts[_get_script(word)] += count
    return {script: count / counts.total() for script, count in counts.items()}


def _decompose_hangul(key: str) -> str:
    """Hangul has thousands of syllables, made of a few dozen letters."""
    return unicodedata.normalize("NFD", key) if _get_script(key) == "HANGUL" else key


def _find_candidates(
    entries: Mapping[str, str], scripts: list[str], source: Language, target: Language
) -> tuple[list[Pair], list[Pair]]:
    """Return the `entries` that may be transliterations, in two lists: names, and other words."""
    names: list[Pair] = []
    others: list[Pair] = []
    for key, words in entries.items():
        translation = join_words([words]) if " " in words else words  # A script without spaces has its names cut up.
        if (
            _get_script(key) in scripts
            and _LETTERS.fullmatch(key + translation)
            and _get_script(translation) not in scripts
        ):
            pair = _decompose_hangul(key), _decompose_hangul(target.tokeniser.lower(translation))
            left, right = (set(anyascii(word).lower()) for word in pair)
            if all(len(word) in _LENGTHS for word in pair) and _compute_dice(left, right) >= _MIN_OVERLAP:
                (others if _is_common(key, source) or _is_common(translation, target) else names).append(pair)
    return names, others


def _compute_dice(left: set[str], right: set[str]) -> float:
    return 2 * len(left & right) / (len(left) + len(right) or 1)


def _is_common(word: str, language: Language) -> bool:
    """Return whether the corpus usually has `word` in lower case, so that it is not a name."""
    return bool(language.get_count(word)) and language.truecase_word(word).islower()


def _compute_accuracies(examples: list[AlignedWord]) -> tuple[float, float]:
    """Return the held-out accuracies of a GraphoneModel and of romanisation."""
    step = max(5, len(examples) // 300)
    model = GraphoneModel(example for index, example in enumerate(examples) if index % step)
    held_out = [(word, "".join(chunks)) for word, chunks in examples[::step]]
    model_correct = sum(spelling in list(model.transliterate_word(word))[:1] for word, spelling in held_out)
    romanisation_correct = sum(spelling == _romanise_letters(word) for word, spelling in held_out)
    return model_correct / len(held_out), romanisation_correct / len(held_out)


def _romanise_letters(letters: str) -> str:
    return "".join(filter(str.isalpha, anyascii(letters))).lower()


class Transliterator:
    def __init__(
        self,
        transliteration: Transliteration,
        reverse: Transliteration | None,
        languages: tuple[Language, Language],
        corrections: Iterable[str],
        target_headwords: Container[str],
    ) -> None:
        """`corrections` are translations that must not be transliterated."""
        self._transliteration, (self._source, self._target), self._target_headwords = (
            transliteration,
            languages,
            target_headwords,
        )
        self._forward, self._backward = _SpellingGenerator(transliteration), reverse and _SpellingGenerator(reverse)
        self._corrected = {word for correction in corrections for word in correction.lower().split(" ")}
        self._get_transliteration = lru_cache(WORD_CACHE_SIZE)(self._transliterate_word)

    def apply(self, words: list[str], sentence: str) -> list[str]:
        """Return `words`, the translation of `sentence`, in the target script."""
        markup = set(_LETTERS.findall(" ".join(_MARKUP.findall(sentence)).lower()))
        is_all_caps = sentence.isupper() and " " in sentence
        return [word if word.lower() in markup else self._get_transliteration(word, is_all_caps) for word in words]

    def _transliterate_word(self, word: str, is_all_caps: bool) -> str:
        if (
            not _PLAIN.fullmatch(word)
            or len(word) > MAX_WORD_LENGTH
            or _get_script(word) not in self._transliteration.scripts
        ):
            return word
        if self._target.get_count(word) or word.lower() in self._corrected:
            return word
        if _is_all_caps(word) and not is_all_caps and self._transliteration.keeps_abbreviations:
            return word
        if word.islower() and len(word) == 1 and not self._transliteration.romanises:  # A symbol, or an item of a list.
            return word
        parts = [self._transliterate_part(part, is_all_caps) for part in _LETTERS.findall(word)]  # O'Brien has two.
        spelling = "'".join(parts)
        return spelling if all(parts) and not self._is_false_friend(word, spelling) else word

    def _transliterate_part(self, word: str, is_all_caps: bool) -> str:
        """Return an empty string if `word` cannot be transliterated."""
        key, tokeniser = self._source.get_key(word), self._target.tokeniser
        # A model trained only on names is inaccurate on other words.
        if self._transliteration.romanises and (word.islower() or (_is_all_caps(word) and not is_all_caps)):
            best = _romanise_letters(key)
        else:
            best = self._select_spelling(key)
        if word.islower():
            return best
        if _is_all_caps(word):
            return tokeniser.upper(best)
        # In a script without capitals, a word that the source corpus lacks is most likely a name.
        is_name = word[0].isupper() or not self._source.get_count(key) or self._target.truecase_word(best).istitle()
        return tokeniser.capitalise(best) if is_name else best

    def _select_spelling(self, key: str) -> str:
        best, *others = self._forward.generate_spellings(key) or [""]
        if self._target.get_count(best):
            return best
        return next((spelling for spelling in others if self._is_same_name(spelling, key)), best)

    def _is_false_friend(self, word: str, spelling: str) -> bool:
        """Return whether `spelling` turns a frequent `word` into an unrelated one: "led" into the Russian for ice."""
        is_frequent = (
            not word[0].isupper()
            and self._source.get_count(word) > _MIN_COMMON_WORD_FREQUENCY * self._source.token_count
        )
        return is_frequent and _is_common(spelling, self._target)

    def _is_same_name(self, spelling: str, key: str) -> bool:
        """Return whether `spelling` is a corpus name, not a headword, that maps back to `key`: Ivan is not Ivanka."""
        if not self._backward or not self._target.get_count(spelling) or _is_common(spelling, self._target):
            return False
        return spelling not in self._target_headwords and self._backward.generate_spellings(spelling)[:1] == [key]


class _SpellingGenerator:
    def __init__(self, transliteration: Transliteration) -> None:
        self._transliteration = transliteration

    @cached_property
    def _model(self) -> GraphoneModel:
        return GraphoneModel(
            (word, chunks.split("|")) for word, chunks in map(str.split, self._transliteration.examples)
        )

    def generate_spellings(self, key: str) -> list[str]:
        """Return spellings of `key`, best first. A letter that no example has, such as ł, is romanised first."""
        model = self._model
        letters = "".join(
            letter if model.has_letter(letter) else _romanise_letters(letter) for letter in _decompose_hangul(key)
        )
        probabilities = model.transliterate_word(letters)
        is_low_confidence = max(probabilities.values(), default=0) <= self._transliteration.min_probability
        first = [_romanise_letters(key)] if is_low_confidence and self._transliteration.romanises else []
        return first + [unicodedata.normalize("NFC", text) for text in probabilities if text]
