"""Check recognised words against the speech spans from voice activity detection."""

import logging
from dataclasses import replace
from itertools import pairwise

from anchored_nmt.speech.audio_buffer import Span, clip_spans
from anchored_nmt.speech.words import Word, format_time

_MIN_WORD_SECONDS, _MAX_WORD_SECONDS, _SECONDS_PER_LETTER, _SECONDS_PER_DIGIT = 0.3, 0.8, 0.08, 0.5  # In seconds.

logger = logging.getLogger(__name__)


def clip_to_speech(word: Word, speech: list[Span]) -> Word:
    """Clip `word` to the span of `speech` that overlaps it most, since Whisper includes pauses in a word's times."""
    first, last = max(speech, key=lambda span: min(span[1], word.end) - max(span[0], word.start))
    return replace(word, start=min(max(word.start, first), last), end=max(min(word.end, last), first))


def find_overlong_word(words: list[Word], speech: list[Span]) -> int | None:
    """Return the index of the first word that covers too much speech for its length, or 0 if `speech` has no words."""
    if not words:
        return 0 if sum(end - start for start, end in speech) > _MIN_WORD_SECONDS else None
    boundaries = [speech[0][0], *(word.start for word in words[1:]), speech[-1][1]]
    for index, (start, end) in enumerate(pairwise(boundaries)):
        text = words[index].text
        max_seconds = (
            _MAX_WORD_SECONDS + _SECONDS_PER_LETTER * len(text) + _SECONDS_PER_DIGIT * sum(map(str.isdigit, text))
        )
        if sum(last - first for first, last in clip_spans(speech, start, end)) > max_seconds:
            return index
    return None


def flag_missed_speech(words: list[Word], speech: list[Span]) -> list[Word]:
    """Attach a doubt to the word nearest to untranscribed speech, or log a warning if `words` is empty."""
    if (index := find_overlong_word(words, speech)) is None:
        return words
    if not words:
        logger.warning("No words were recognised in what seems to be speech at %s.", format_time(speech[0][0]))
        return words
    doubt = f"Some of the speech near {format_time(words[index].start)} may have been missed."
    return [*words[:index], replace(words[index], doubt=doubt), *words[index + 1 :]]
