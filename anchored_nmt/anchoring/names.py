"""Recognising names and abbreviations that must be copied, although they are spelt like a headword."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import islice

import regex

from anchored_nmt.anchoring.anchors import Anchorer
from anchored_nmt.text.language import Language
from anchored_nmt.text.words import JOINER, is_word

_RARE_COUNT = 5  # Below this count, the corpus is weak evidence of a word's case.
# The ratio of a capitalised word's target frequency to its source frequency which shows that translators
# copy it: alone, and beside another name.
_MIN_BORROWING_RATIO, _MIN_ADJACENT_RATIO = 0.35, 0.05
_MAX_ABBREVIATION_LENGTH = 5
_MIN_IDENTITY_ENTRIES = 100  # A dictionary with this many identity translations lists names that way.
_HONORIFIC = regex.compile(r"[B-DF-HJ-NP-TV-Z][b-df-hj-np-tv-xz]{1,2}")  # Mr, Mrs, Dr


def _is_in_capitals(word: str) -> bool:
    return len(word) > 1 and word.isupper() and word.isalpha()


def _is_capitalised(word: str) -> bool:
    return word[0].isupper() and not word.isupper() and is_word(word)


class NameRecognizer:
    def __init__(self, anchorer: Anchorer, target: Language) -> None:
        self._anchorer, self._source, self._target = anchorer, anchorer.source, target
        self._identity_entries = frozenset(anchorer.anchors.names)
        self._get_origins = lru_cache(1)(self._find_origins)  # Reused for each clause of a sentence.

    def is_candidate(self, word: str) -> bool:
        """Return whether `word` has capitals, and would be lower-cased or translated unless recognised as a name."""
        source, anchorer = self._source, self._anchorer
        if not source.counts or not (_is_in_capitals(word) or _is_capitalised(word)):
            return False
        if source.capitalises_nouns and not word.isupper() and not self._is_surname(word):
            return False
        if (
            self._is_corrected(word)
            or source.get_key(word) in anchorer.numerals.values
            or any(map(anchorer.polarity.is_negator, source.expand_contraction(source.truecase_word(word))))
        ):
            return False
        return (
            source.get_medial_form(word) != word or anchorer.has_translation(word)
        ) and not self._has_translated_name(word)

    def lowercase_common_word(self, word: str) -> str:
        """Lower-case a rare sentence-initial `word` that the lemmatiser lists only in lower case, such as Please."""
        if self._source.get_count(word) > 1 or not _is_capitalised(word) or self._is_corrected(word):
            return word
        lower = self._source.tokeniser.lower(word)
        return lower if self._is_in_word_list(lower) and not self._is_in_word_list(word) else word

    def find_names(self, words: Sequence[str], candidate_indices: Sequence[int]) -> list[int]:
        """Return those of `candidate_indices` at which `words` has a name or abbreviation."""
        if all(word.isupper() for word in words if is_word(word)) and sum(map(is_word, words)) > 1:
            return []
        is_title, name_indices = self.is_title(words), list[int]()
        for index in candidate_indices:
            before, word, after = (
                words[position] if 0 <= position < len(words) else "" for position in range(index - 1, index + 2)
            )
            if word.isupper():
                is_all_caps = _is_in_capitals(before) or _is_in_capitals(after)
                is_name = not is_all_caps and self._is_abbreviation(word, before)
            elif is_title or self._source.capitalises_nouns:
                is_name = self._is_borrowed(word)
            else:
                before = words[index - 2] if index > 1 and before == JOINER + "." else before
                follows_name = name_indices[-1:] == [index - 1] or self._is_plain_name(before)
                is_name = self._is_name(word, before, after, follows_name)
            name_indices += [index] * is_name
        return name_indices

    def remove_spurious_capitals(self, translation: str, word: str) -> str:
        """Lower-case `translation`, one token, if the source `word` does not account for its capitals."""
        if translation.islower() or self._is_corrected(word) or not self._has_spurious_capitals(translation, word):
            return translation
        return self._target.tokeniser.lower(translation)

    def recase_translation(self, translation: list[str], sentence: str) -> list[str]:
        """Return `translation` without the capitals that no word of the source `sentence` accounts for."""
        if not any(
            word[:1].isupper() and self._has_spurious_capitals(word, "a") for word in translation
        ):  # "a" is the worst case.
            return translation
        key, origins = self._target.get_key, self._get_origins(sentence)
        return [
            min(
                (self.remove_spurious_capitals(target_word, word) for word in origins.get(key(target_word), ())),
                default=target_word,
            )
            for target_word in translation
        ]

    def _find_origins(self, sentence: str) -> dict[str, set[str]]:
        """Map the key of each possible target word to the source words that it may translate."""
        key, origins = self._target.get_key, defaultdict(set)
        for word in filter(is_word, self._source.tokeniser.split(sentence)):
            for target_word in word, *(self._anchorer.translate(word) or ()):
                if (
                    not word.islower() or key(target_word) != word
                ):  # A word that is copied has the source corpus's case.
                    origins[key(target_word)].add(word)
        return origins

    def _is_corrected(self, word: str) -> bool:
        return self._anchorer.get_correction(word) is not None

    def _has_spurious_capitals(self, translation: str, word: str) -> bool:
        """Return whether the capitals of `translation` come only from noise in the target corpus, not from `word`."""
        target, count = self._target, self._target.get_count(translation)
        if _is_in_capitals(translation) and count and not word.isupper():
            return (len(translation) > 3 and count < _RARE_COUNT) or (word.islower() and len(word) <= 4)
        is_unexpected = (
            translation.istitle() and len(translation) > 1 and word.islower() and not target.capitalises_nouns
        )
        return is_unexpected and (0 < count <= 2 or target.truecase_word(translation).islower())

    def is_title(self, sentence: Sequence[str]) -> bool:
        """Return whether `sentence` is in title case, and not merely a list of names."""
        if any(word.islower() and len(word) > 3 for word in sentence):
            return False
        words = list(filter(is_word, sentence))
        return sum(word[0].isupper() and self._source.truecase_word(word).islower() for word in words) >= max(
            2, len(words) / 2
        )

    def _is_name(self, word: str, before: str, after: str, follows_name: bool) -> bool:
        source, has_identity_entry = self._source, self._has_identity_entry(word)
        is_rare, is_common_word = source.get_count(word) < _RARE_COUNT, source.get_medial_form(word).islower()
        if self._is_borrowed(word) or _HONORIFIC.fullmatch(before):
            return True
        if (
            after
            and _is_capitalised(after)
            and self._compute_frequency_ratio(word) >= _MIN_ADJACENT_RATIO
            and self._is_borrowed(after)
        ):
            return True
        if not before or not (is_word(before) or before[0].isdigit()):  # The capital may only start a quotation.
            return (
                has_identity_entry
                and is_rare
                and not is_common_word
                and (source.get_count(word) > 0 or _is_capitalised(after or " "))
            )
        if has_identity_entry or self._compute_frequency_ratio(word):
            has_name_cue = follows_name or source.truecase_word(word).islower()
            return (
                is_common_word
                or is_rare
                or (has_name_cue and self._compute_frequency_ratio(word) > _MIN_BORROWING_RATIO / 2)
            )
        if len(self._identity_entries) >= _MIN_IDENTITY_ENTRIES:
            return follows_name and (is_common_word or is_rare)
        is_alone = not _is_capitalised(before) and not _is_capitalised(after or " ")
        return is_common_word and (follows_name or (is_alone and source.get_key(before) not in self._articles))

    def _is_abbreviation(self, word: str, before: str) -> bool:
        """Return whether all-caps `word` is an abbreviation, and not emphasis."""
        if len(word) > _MAX_ABBREVIATION_LENGTH:
            return False
        if any(
            language.get_count(word) and language.get_medial_form(word) == word
            for language in (self._source, self._target)
        ):
            return (
                len(word) <= 3
                or self._source.truecase_word(word) == word
                or self._target.get_count(word) >= _RARE_COUNT
            )
        return (len(word) == 2 and self._source.get_key(before) in self._articles) or self._is_in_word_list(word)

    def _is_in_word_list(self, word: str) -> bool:
        """Return whether the lemmatiser's word list has `word` in exactly this case."""
        from simplemma.strategies import LOW_MEMORY_DICTIONARY_FACTORY

        code = self._anchorer.anchors.morphology.lemmatiser
        return bool(code and word in LOW_MEMORY_DICTIONARY_FACTORY.get_dictionary(code))

    def _has_translated_name(self, word: str) -> bool:
        """Return whether the dictionary translates `word` into a name that the target corpus has: Londres, UNO."""
        target, (translation, *_) = self._target, self._anchorer.translate(word) or [word]
        if target.get_key(translation) == self._source.get_key(word) or self._source.truecase_word(word).islower():
            return False
        is_name = translation.isupper() or (
            translation[0].isupper() and (word.isupper() or not target.capitalises_nouns)
        )
        return (
            is_name
            and target.get_count(translation) > max(1, target.get_count(word))
            and self._compute_frequency_ratio(word) < _MIN_BORROWING_RATIO
        )

    def _is_surname(self, noun: str) -> bool:
        """Where every noun has a capital, only the target's corpus can show that one is a name."""
        return (
            self._target.get_count(noun) >= _RARE_COUNT
            and self._compute_frequency_ratio(noun) >= 2 * _MIN_BORROWING_RATIO
        )

    def _is_borrowed(self, word: str) -> bool:
        return (
            self._source.truecase_word(word)[0].isupper()
            and self._target.get_count(word) > 1
            and self._compute_frequency_ratio(word) >= _MIN_BORROWING_RATIO
        )

    def _compute_frequency_ratio(self, word: str) -> float:
        """Return the relative frequency of `word` as a name in the target corpus, over that in the source corpus."""
        source, target = self._source, self._target
        if not target.get_count(word) or target.truecase_word(word) != word:
            return 0
        if target.capitalises_nouns and not self._has_identity_entry(word):  # It may be a noun there: Art, Gift.
            return 0
        return target.get_count(word) / target.token_count / (max(1, source.get_count(word)) / source.token_count)

    def _has_identity_entry(self, word: str) -> bool:
        return self._anchorer.get_key(word) in self._identity_entries

    def _is_plain_name(self, word: str) -> bool:
        return (
            bool(word)
            and _is_capitalised(word)
            and self._source.truecase_word(word) == word
            and not self._anchorer.has_translation(word)
        )

    @cached_property
    def _articles(self) -> frozenset[str]:
        """The most frequent function words, which a noun is likely to follow."""
        return frozenset(
            islice(filter(self._source.is_function_word, filter(is_word, islice(self._source.counts, 6))), 3)
        )
