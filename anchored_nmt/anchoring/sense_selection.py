"""Selecting one translation for each headword: the most frequent in the target corpus."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from anchored_nmt.lexicon.lexicon import Pair
from anchored_nmt.morphology.analyser import generate_stem_entries, is_stem
from anchored_nmt.text.language import Language
from anchored_nmt.text.phrases import build_phrase_key
from anchored_nmt.text.punctuation import group_punctuation
from anchored_nmt.text.words import find_han, get_han_converter, is_word, strip_vowel_points

MAX_PHRASE_LENGTH = 8
_ENTRY_TERMINATORS = "།༎። "  # Dictionaries in these scripts close each entry with one.


def tokenise_entry(entry: str, language: Language) -> list[str]:
    if entry.isalpha() or is_stem(entry):
        return [entry]
    words = language.tokeniser.split(entry.strip("-").rstrip(_ENTRY_TERMINATORS))
    return [part for word in words for part in language.expand_contraction(word)]


def compute_entry_key(entry: str, language: Language) -> str:
    """Return the key that text must have to match `entry`; empty if the entry should match nothing."""
    if entry.isalpha() or is_stem(entry):
        return language.get_key(entry)
    words = tokenise_entry(entry, language)
    keys = map(language.get_key, words)
    if len(words) > 1:  # The analyser matches only single words loosely.
        keys = map(language.get_corpus_form, keys)
    return build_phrase_key(keys) if len(words) <= MAX_PHRASE_LENGTH and any(map(is_word, words)) else ""


class SenseSelector:
    def __init__(self, source: Language, target: Language) -> None:
        self._source, self._target = source, target

    def group_translations(self, pairs: Iterable[Pair]) -> dict[str, list[str]]:
        """Group the translations in `pairs` by headword key, omitting stems that are translated by stems."""
        options = defaultdict(list)
        for headword, translation in pairs:
            if not (is_stem(headword) and is_stem(translation)):
                options[compute_entry_key(headword, self._source)].append(translation)
        options.pop("", None)
        # An abjad's dictionary has the vowel marks that its text, and so its lemmatiser, leaves out.
        original_keys = set(options)
        for key in [key for key in options if " " not in key and strip_vowel_points(key) != key]:
            if (corpus_form := self._source.get_corpus_form(key)) not in original_keys:
                options[corpus_form] += options[key]
        return options

    def select_translation(self, translations: list[str]) -> str:
        """Return the most frequent of `translations`, tokenised, truecased and space-separated."""
        candidates = [self._tokenise_translation(translation) for translation in dict.fromkeys(translations)]
        return " ".join(candidates[0] if len(candidates) == 1 else max(candidates, key=self._estimate_frequency))

    def map_punctuation(self) -> dict[str, str]:
        """Map source punctuation to the target's where the two differ, such as . to 。"""
        pairs = {}
        source_groups, target_groups = group_punctuation(self._source), group_punctuation(self._target)
        for kind in source_groups.keys() & target_groups.keys():
            best = max(target_groups[kind], key=self._target.get_count)
            for character in source_groups[kind]:
                if self._target.get_count(character) * 20 < self._target.get_count(best):
                    pairs[self._source.get_key(character)] = best
        return dict(sorted(pairs.items()))

    def _tokenise_translation(self, translation: str) -> list[str]:
        target = self._target
        if is_stem(translation):
            return [self._most_frequent_forms.get(target.get_key(translation), translation.strip("-"))]
        if target.han_conversion and find_han(translation):
            translation = get_han_converter(target.han_conversion)(translation)
        return [
            target.truecase_word(word)
            for word in target.tokeniser.split(translation.strip("-").rstrip(_ENTRY_TERMINATORS) or translation)
        ]

    def _estimate_frequency(self, words: list[str]) -> float:
        """Estimate a phrase's count as that of its rarest word, discounted for each further word."""
        return min(map(self._target.get_count, words), default=-1) / 30 ** (len(words) - 1)

    @cached_property
    def _most_frequent_forms(self) -> dict[str, str]:
        counts = self._target.counts
        return {stem: key for key in sorted(counts, key=counts.__getitem__) for stem in generate_stem_entries(key)}
