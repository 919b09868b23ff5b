"""Detecting lines that are already in the target language."""

from functools import lru_cache

from anchored_nmt.anchoring.anchors import Anchorer
from anchored_nmt.langid.frequencies import get_frequency
from anchored_nmt.text.language import Language
from anchored_nmt.text.words import WORD_CACHE_SIZE, is_word

_MIN_FREQUENCY_RATIO = 10  # A word votes for a language if it is this many times more frequent there.
_MIN_TARGET_VOTES = 2  # In addition to those that cancel the source votes.
_SOURCE_VOTE_WEIGHT = 4  # This many target votes cancel one source vote.


class LineLanguageIdentifier:
    def __init__(self, anchorer: Anchorer, target: Language) -> None:
        self._anchorer, self._source, self._target = anchorer, anchorer.source, target
        self._get_votes = lru_cache(WORD_CACHE_SIZE)(self._count_votes)

    def is_in_target(self, prose: str) -> bool:
        """Names, and words that both corpora have, do not vote. An ambiguous line gives False."""
        source_votes, target_votes, unknown_votes = map(
            sum, zip((0, 0, 0), *map(self._get_votes, prose.split()), strict=True)
        )
        return target_votes >= _MIN_TARGET_VOTES + _SOURCE_VOTE_WEIGHT * source_votes and target_votes >= unknown_votes

    def _count_votes(self, chunk: str) -> tuple[int, int, int]:
        votes = [self._classify_word(word) for word in self._source.tokeniser.split(chunk) if is_word(word)]
        return votes.count("source"), votes.count("target"), votes.count("unknown")

    def _classify_word(self, word: str) -> str | None:
        source, target = self._source, self._target
        source_frequency, target_frequency = get_frequency(word, source), get_frequency(word, target)
        if target_frequency > _MIN_FREQUENCY_RATIO * source_frequency:
            is_name = target.truecase_word(word)[0].isupper() and not target.capitalises_nouns
            is_rare_headword = target.get_count(word) < _MIN_FREQUENCY_RATIO and self._is_headword(word)
            return None if is_name or is_rare_headword else "target"
        if word[0].isupper() and source.truecase_word(word)[0].isupper() and not source.capitalises_nouns:
            return None
        if not source_frequency:
            return "source" if self._is_headword(word) else "unknown"
        return "source" if source_frequency > _MIN_FREQUENCY_RATIO * target_frequency else None

    def _is_headword(self, word: str) -> bool:
        return self._anchorer.get_key(word) in self._anchorer.anchors.entries and self._anchorer.has_translation(word)
