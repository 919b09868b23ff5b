"""Streaming speech recognition. A committed word is never revised."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from anchored_nmt.speech.audio import Chunker
from anchored_nmt.speech.audio_buffer import AudioBuffer
from anchored_nmt.speech.coverage import find_overlong_word, flag_missed_speech
from anchored_nmt.speech.recogniser import Recogniser
from anchored_nmt.speech.sentences import MIN_SENTENCE_PAUSE, Sentence
from anchored_nmt.speech.words import Word
from anchored_nmt.text.words import find_unspaced

STEP_SECONDS = 0.8  # Seconds of audio between one recognition and the next.
_UNSTABLE_SECONDS = 0.15  # A word that ends this close to the end of the audio may still change.
_MIN_STABLE_PROBABILITY = 0.6  # A word of lower probability waits one more step.


@dataclass(frozen=True)
class RecognitionUpdate:
    sentence: Sentence  # All of the sentence that has been recognised so far.
    is_final: bool


class StreamingRecogniser:
    """Recognises one recording. The output does not depend on the chunk sizes of the input."""

    def __init__(self, recogniser: Recogniser) -> None:
        self._recogniser, self._splitter = recogniser, recogniser.create_splitter()
        self._chunker, self._buffer = Chunker(STEP_SECONDS), AudioBuffer()
        self._committed: list[Word] = []  # The committed words whose audio is still in the buffer.

    def add(self, samples: np.ndarray) -> list[RecognitionUpdate]:
        return [update for chunk in self._chunker.add(samples) for update in self._process_chunk(chunk, is_last=False)]

    def finish(self) -> list[RecognitionUpdate]:
        return list(self._process_chunk(self._chunker.get_remainder(), is_last=True))

    def _process_chunk(self, samples: np.ndarray, is_last: bool) -> Iterator[RecognitionUpdate]:
        self._buffer.add(samples)
        completed = [sentence for word in self._commit_words(is_last) for sentence in self._splitter.add(word)]
        silent_until = speech[0][0] if (speech := self._buffer.find_speech()) else self._buffer.end
        completed += self._splitter.finish() if is_last else self._splitter.advance_time(silent_until)
        yield from (RecognitionUpdate(sentence, is_final=True) for sentence in completed)
        if self._splitter.current.words:
            yield RecognitionUpdate(self._splitter.current, is_final=False)

    def _commit_words(self, is_last: bool) -> Iterator[Word]:
        """Yield the new words of each finished utterance, then the stable words of the unfinished one."""
        buffer = self._buffer
        while buffer.drop_silence():
            end = buffer.find_first_pause(MIN_SENTENCE_PAUSE) or (buffer.end if is_last else None)
            words = self._recognise_new_words(end or buffer.end)
            if not (end := self._find_restart_time(words, end or buffer.end) or end):
                stable = list(takewhile(self._is_stable, words[:-1]))
                self._committed += stable
                yield from stable
                if self._trim_buffer():
                    return
                words, end = words[len(stable) :], buffer.end
            flagged = flag_missed_speech(self._committed + words, buffer.find_speech(until=end) or [(end, end)])
            doubt = next((word.doubt for word in flagged if word.doubt), "")
            yield from (replace(word, doubt=word.doubt or doubt) for word in words)
            self._committed = []
            buffer.drop_until(end)

    def _is_stable(self, word: Word) -> bool:
        return word.end < self._buffer.end - _UNSTABLE_SECONDS - STEP_SECONDS * (
            word.probability < _MIN_STABLE_PROBABILITY
        )

    def _recognise_new_words(self, end: float) -> list[Word]:
        words = self._recogniser.recognise_words(self._buffer, self._buffer.start, end, self._committed)
        if words and not words[0].text[0].isspace() and not find_unspaced(words[0].text):
            words[0] = replace(words[0], text=f" {words[0].text}", probability=0)  # It would lengthen the last word.
        return words

    def _find_restart_time(self, words: list[Word], end: float) -> float | None:
        """Return the time at which to restart decoding, if Whisper stopped at a sentence end while speech continues."""
        for last in (self._committed + words)[-1:]:
            start = max(last.start, self._buffer.start)
            if (speech := self._buffer.find_speech(start, end)) and find_overlong_word([last], speech) is not None:
                return self._buffer.find_cut_point(start + 0.1, start + min(0.8, 0.3 + 0.06 * len(last.text)))
        return None

    def _trim_buffer(self) -> bool:
        """Drop old audio beyond `live_window`. Return whether the buffer is now shorter than twice that."""
        buffer, window = self._buffer, self._recogniser.network.live_window
        if buffer.end - buffer.start > window and len(self._committed) > 1:
            kept = [word for word in self._committed[1:-1] if word.start > buffer.end - window / 2] + self._committed[
                -1:
            ]
            buffer.drop_until((self._committed[-len(kept) - 1].end + kept[0].start) / 2)
            self._committed = kept
        return buffer.end - buffer.start < 2 * window
