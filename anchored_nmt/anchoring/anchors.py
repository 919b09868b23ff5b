"""Anchoring: each word or phrase that the dictionary covers is replaced by its translation."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Annotated

from anchored_nmt.anchoring.corrections import Corrections, get_word_senses
from anchored_nmt.anchoring.sense_selection import SenseSelector, compute_entry_key
from anchored_nmt.anchoring.transliteration import Transliteration, learn_transliteration
from anchored_nmt.lexicon.lexicon import Lexicon, Pair
from anchored_nmt.morphology.affixes import AffixSplitter
from anchored_nmt.morphology.analyser import Analyser, Morphology
from anchored_nmt.morphology.negation import LIKELY_THRESHOLD, Negation, PolarityClassifier, learn_weights
from anchored_nmt.morphology.negators import CONCORD_LANGUAGES, get_negators
from anchored_nmt.morphology.numerals import Numerals
from anchored_nmt.text.language import Language
from anchored_nmt.text.phrases import build_phrase_key
from anchored_nmt.text.words import WORD_CACHE_SIZE, is_word

_RARE_COUNT = 5  # A capitalised word with a lower count is a name, if it is in `Anchors.names`.
_MIN_NEGATOR_COVERAGE = 0.65  # If known negators explain this fraction of negative examples, learn no affixes.
_MAX_EXAMPLES = 30_000

Words = tuple[str, ...]


@dataclass(frozen=True)
class Anchors:
    """One direction of a dictionary, with one space-separated translation selected for each headword."""

    # By the headword's key.
    entries: Annotated[dict[str, str], "entries"]
    # Headwords that may also translate as themselves (john: jean, john).
    names: Annotated[list[str], "names"]
    held_out: Annotated[list[str], "held_out"]
    morphology: Annotated[Morphology, "morphology"]
    transliteration: Annotated[Transliteration | None, "transliteration"] = None
    corrections: Annotated[Corrections, "corrections"] = field(default_factory=Corrections)
    negation: Annotated[Negation, "negation"] = field(default_factory=Negation)
    # Headwords that differ from another only by a capital.
    cased: Annotated[dict[str, str], "cased"] = field(default_factory=dict)

    @classmethod
    def build(cls, lexicon: Lexicon, source: Language, target: Language) -> "Anchors":
        lexicon = lexicon.orient_from(source.code)
        selector, senses = SenseSelector(source, target), get_word_senses(lexicon, source, target)
        held_out = selector.group_translations(lexicon.held_out)
        options = {key: value for key, value in selector.group_translations(senses).items() if key not in held_out}
        entries = {key: selector.select_translation(translations) for key, translations in options.items()}
        names = [
            key
            for key, translations in options.items()
            if len(translations) > 1 and key in map(str.lower, translations)
        ]
        headwords_by_form: dict[str, str] = {}
        for form, headword in lexicon.forms.get(source.code, []):
            if (key := compute_entry_key(headword, source)) in entries:
                headwords_by_form.setdefault(source.get_key(form), key)
        return cls(
            (selector.map_punctuation() if entries else {}) | entries,
            names,
            list(held_out),
            Morphology.learn(source, entries | held_out, headwords_by_form),
            corrections=Corrections.from_rows(lexicon.corrections, source, target),
            negation=Negation(_find_dictionary_negators(options, target)),
            cased={
                word: selector.select_translation(translations)
                for word, translations in _find_case_pairs(senses, source).items()
            },
        )

    def with_attested_forms(self, reverse: "Anchors", target: Language) -> "Anchors":
        """Replace each translation that the `target` corpus has only inflected by its most frequent form there."""
        forms = reversed(reverse.morphology.stems.items())
        most_frequent = {
            stem: target.truecase_word(form)
            for form, stem in forms
            if target.get_count(stem) <= 1 < target.get_count(form)
        }
        return replace(self, entries={key: most_frequent.get(entry, entry) for key, entry in self.entries.items()})

    def with_transliteration(self, source: Language, target: Language) -> "Anchors":
        return replace(self, transliteration=learn_transliteration(self.entries, source, target))

    def with_negation(self, source: Language, target: Language, texts: list[Pair]) -> "Anchors":
        """Return a copy with negation weights learned from `texts`: sentence pairs and then entries, source first."""
        target_negators = frozenset(map(target.get_key, get_negators(target.primary_code)[0]))
        anchorer, examples = Anchorer(self, source, target), []
        for text, translation in texts[:_MAX_EXAMPLES] if target_negators and self.entries else ():
            words = [word for word in source.tokeniser.split(text) if is_word(word)]
            keys = map(target.get_key, _normalise_words(target.tokeniser.split(translation), target))
            examples.append((words, not target_negators.isdisjoint(keys)))
        explained = [
            any(map(anchorer.is_negative, _normalise_words(words, source))) for words, negative in examples if negative
        ]
        if sum(explained) >= _MIN_NEGATOR_COVERAGE * len(explained):
            return self
        keyed = [(list(map(source.get_key, words)), negative) for words, negative in examples]
        return replace(self, negation=replace(self.negation, weights=learn_weights(keyed)))


def _normalise_words(words: Iterable[str], language: Language) -> list[str]:
    return [part for word in words for part in language.expand_contraction(language.truecase_word(word))]


def _find_dictionary_negators(options: dict[str, list[str]], target: Language) -> list[str]:
    target_negators = frozenset(get_negators(target.primary_code)[0])
    fractions = (
        (
            key,
            sum(not target_negators.isdisjoint(translation.lower().split()) for translation in translations)
            / len(translations),
        )
        for key, translations in options.items()
    )
    return [key for key, fraction in fractions if fraction > 0.5 and key not in target_negators and is_word(key)]


def _find_case_pairs(senses: list[Pair], source: Language) -> dict[str, list[str]]:
    """Return the translations of headwords that differ only in case, such as Essen and essen, by surface form."""
    capitalised = {word for word, _ in senses if word[:1].isupper() and word.isalpha()}
    lower = {source.tokeniser.lower(word): word for word in capitalised}
    both = {variant for word, _ in senses if word in lower for variant in (word, lower[word])}
    translations: dict[str, list[str]] = {}
    for word, translation in senses:
        if word in both:
            translations.setdefault(word, []).append(translation)
    return translations


class Anchorer:
    """Translates words with the dictionary. A `word` argument may also be a space-separated dictionary phrase."""

    def __init__(self, anchors: Anchors, source: Language, target: Language, overrides: Lexicon | None = None) -> None:
        """`overrides` has inference-time corrections. It is None in training, where `corrected` stays empty."""
        self.source, self._target, self.numerals = source, target, Numerals(source)
        self.anchors = anchors = self._extend_anchors(anchors, overrides and overrides.orient_from(source.code))
        corrections = anchors.corrections
        self.corrected = frozenset([*corrections.words, *map(self.get_key, corrections.cased)] if overrides else ())
        self.analyser = analyser = Analyser(
            source, anchors.morphology, dict.fromkeys(anchors.held_out) | anchors.entries
        )
        self.polarity = PolarityClassifier(source, anchors.negation, analyser)
        self._affix_splitter = AffixSplitter(
            corrections.affixes, source.counts, lambda key: bool(analyser.find_headwords(key))
        )
        self._names, self._negators = (
            frozenset(anchors.names),
            get_negators(target.primary_code)[0] if anchors.entries else [],
        )
        self.translate = lru_cache(WORD_CACHE_SIZE)(self._translate)
        self.get_affix = lru_cache(WORD_CACHE_SIZE)(self._find_affix)

    def _extend_anchors(self, anchors: Anchors, overrides: Lexicon | None) -> Anchors:
        """Return `anchors` with entries for numerals, and for any word or phrase that only a correction has."""
        source, target, added = self.source, self._target, self._build_numeral_entries(anchors.entries)
        if overrides and (overrides.corrections or overrides.reverse_corrections):
            selector, corrections = (
                SenseSelector(source, target),
                Corrections.from_rows(overrides.corrections, source, target),
            )
            options = selector.group_translations(get_word_senses(overrides, source, target))
            added |= {key: selector.select_translation(translations) for key, translations in options.items()}
            morphology = replace(anchors.morphology, exhaustive=False)  # Words may now have a headword that had none.
            anchors = replace(anchors, corrections=anchors.corrections | corrections, morphology=morphology)
        phrases = anchors.corrections.words | {
            self.get_key(word): entry for word, entry in anchors.corrections.cased.items()
        }
        added |= {key: entry for key, entry in phrases.items() if " " in key}
        missing = {key: entry for key, entry in added.items() if key not in anchors.entries}
        return replace(anchors, entries=anchors.entries | missing) if missing else anchors

    def _build_numeral_entries(self, entries: dict[str, str]) -> dict[str, str]:
        """Translate numerals with ICU, or else into digits unless the dictionary has each of their parts."""
        spellings, split = Numerals(self._target).spellings, self._target.tokeniser.split
        numeral_entries = {}
        for key, value in self.numerals.values.items() if entries else ():
            if value in spellings and value < 1_000:
                numeral_entries[key] = " ".join(split(spellings[value]))
            elif value < 100 and not all(part in entries for part in key.split(" ") if is_word(part)):
                numeral_entries[key] = str(value)
        return numeral_entries

    def get_key(self, word: str) -> str:
        return build_phrase_key(map(self.source.get_key, word.split(" "))) if " " in word else self.source.get_key(word)

    def get_correction(self, word: str) -> Words | None:
        """Return the correction for exactly this headword, or None. Inflected forms keep their own translations."""
        corrections = self.anchors.corrections
        correction = corrections.cased.get(word, corrections.words.get(self.get_key(word)))
        return None if correction is None else tuple(correction.split())

    def is_corrected(self, word: str) -> bool:
        """Return whether a correction applies to `word`, which must then be protected from the network."""
        return bool(self.corrected) and self.get_correction(word) is not None

    def has_translation(self, word: str) -> bool:
        """Return whether the dictionary translates `word` into a different word."""
        if (corrected := self.get_correction(word)) is not None:
            return " ".join(corrected) != word
        entry = self._find_entry(word)
        return bool(entry) and self._target.get_key(entry) != self.get_key(word)

    @property
    def negator(self) -> Words:
        """The target's usual word for "not", if any is known."""
        return tuple(self._negators[:1] or self.anchors.entries.get(self.polarity.default_negator or "", "").split())

    def is_negative(self, word: str, threshold: float = LIKELY_THRESHOLD) -> bool:
        """Return whether `word` is a negator or has a negative affix, with probability at least `threshold`."""
        if " " in word:
            return any(self.is_negative(part, threshold) for part in word.split(" "))
        if (corrected := self.get_correction(word)) is not None and self._negators:
            return self._has_negator(corrected)
        return self.polarity.get_probability(word) >= threshold or self._has_negator(
            (self._find_declared_affix(word) or ((), ""))[0]
        )

    def truecase_first_word(self, word: str) -> str:
        """Return the sentence-medial form of a sentence-initial `word`. A rare negative form is not a name."""
        truecased, lower = self.source.truecase_word(word), self.source.tokeniser.lower(word)
        if self.polarity.is_negator(word) or self.get_key(word) in self.numerals.values:
            return truecased if self.get_correction(word) is not None else lower
        is_rare = truecased != lower and self.source.get_count(word) < _RARE_COUNT and self.get_correction(word) is None
        return lower if is_rare and self.is_negative(lower) and self._find_entry(lower) else truecased

    def _has_negator(self, translation: Iterable[str]) -> bool:
        return any(self._target.get_key(word) in self._negators for word in translation)

    def _find_declared_affix(self, word: str) -> tuple[Words, str] | None:
        key, meanings = self.get_key(word), self.anchors.corrections.affixes
        if not meanings or not is_word(word) or self.analyser.is_likely_name(word):
            return None
        if f"{key}-" in meanings:  # A prefix may stand alone.
            return tuple(meanings[f"{key}-"].split()), ""
        split = self._affix_splitter.split(key)
        is_inflection = split and self.analyser.analyse(split[1]).stem == self.analyser.analyse(key).stem != key
        if not split or (key in self.anchors.entries and not (is_inflection and self.anchors.morphology.lemmatiser)):
            return None
        return tuple(meanings[split[0]].split()), split[1]

    def _find_affix(self, word: str) -> tuple[Words, str] | None:
        """Return the translation of the negative or declared affix of `word`, and the base to look up."""
        if " " in word or self.get_correction(word) is not None or self.polarity.is_negator(word):
            return None
        if declared := self._find_declared_affix(word):
            return declared
        return (self.negator, self.polarity.strip_negation(word) or word) if self.is_negative(word) else None

    def _find_entry(self, word: str) -> str:
        if word in self.anchors.cased:
            return self.anchors.cased[word]
        headwords = [self.get_key(word)] if " " in word else self.analyser.find_headwords(word)
        if not headwords and (affix := self.get_affix(word)):
            headwords = self.analyser.find_headwords(affix[1])
        entries = [self.anchors.entries.get(headword, "") for headword in headwords]
        return " ".join(entries) if all(entries) else ""

    def _translate(self, word: str) -> Words | None:
        """Return None if the dictionary does not cover `word`, and an empty tuple if it has no counterpart."""
        if (corrected := self.get_correction(word)) is not None:
            return corrected
        translation, polarity = self._look_up_word(word), self.polarity
        if affix := self.get_affix(word):
            if translation and (self._has_negator(translation) or not self.negator):
                return translation if self._has_negator(translation) or not self.is_negative(word) else None
            return affix[0] + (translation or (word,)) * bool(affix[1])
        is_strong = polarity.is_negator(word) and (
            not polarity.is_weak(word) or self.get_key(word) == polarity.default_negator
        )
        if not is_strong or not self._negators or self._has_negator(translation or ()):
            return translation
        if (
            translation
            and self._target.primary_code in CONCORD_LANGUAGES
            and self.get_key(word) != polarity.default_negator
            and self.has_translation(word)
        ):
            return (*translation, get_negators(self._target.primary_code)[1][0])  # Nobody: personne ne.
        return self.negator

    def _look_up_word(self, word: str) -> Words | None:
        source, key = self.source, self.get_key(word)
        is_capitalised = word[0].isupper() and not source.capitalises_nouns
        is_name = is_capitalised and key in self._names and not self.polarity.is_negator(word)
        if is_name and source.counts and source.get_count(word) < _RARE_COUNT:
            return tuple(word.split(" "))
        entry = self._find_entry(word)
        if not entry:
            return None
        if self._target.get_key(entry) == key and (is_capitalised or not self._target.get_count(entry)):
            return tuple(word.split(" "))
        return self._transfer_case(word.partition(" ")[0], entry)

    def _transfer_case(self, word: str, translation: str) -> Words:
        """Give `translation` the case of the source `word`, unless the target corpus has its spelling."""
        words, tokeniser = translation.split(" "), self._target.tokeniser
        if word[0].isupper() and not self.source.capitalises_nouns and not self._target.get_count(words[0]):
            if word.isupper() and len(word) > 1:
                if len(word) > 3 and 0 < self.source.get_count(word) < _RARE_COUNT:  # Only emphasis in the corpus.
                    return tuple(words)
                return tuple(map(tokeniser.upper, words))
            words[0] = tokeniser.capitalise(words[0])
        return tuple(words)
