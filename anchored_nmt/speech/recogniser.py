"""Speech to text, with a Whisper or a CTC model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Protocol

import numpy as np

from anchored_nmt.errors import AnchoredError
from anchored_nmt.speech.audio import SAMPLE_RATE
from anchored_nmt.speech.audio_buffer import MARGIN, AudioBuffer
from anchored_nmt.speech.coverage import clip_to_speech, find_overlong_word, flag_missed_speech
from anchored_nmt.speech.hub import fetch_model_file, read_model_json
from anchored_nmt.speech.sentences import MIN_SENTENCE_PAUSE, Sentence, SentenceSplitter
from anchored_nmt.speech.words import Word

DEFAULT_RECOGNISER = "openai/whisper-small"
DEFAULT_LIVE_RECOGNISER = "openai/whisper-base"  # Live audio is decoded again at each step, so this model is faster.

# All in seconds.
_MAX_SEGMENT_SECONDS = 20  # The most audio that is decoded at once.
_SEGMENT_PAUSE = 2  # A pause of this length ends a segment.
_MIN_SPLIT_SECONDS = 0.8  # For each half of a segment that is retried.


class AsrModel(Protocol):
    sentence_pause: float  # The seconds of silence that end a sentence with no final punctuation.
    live_window: float  # The maximum seconds of audio to decode again at each streaming step.

    def recognise_words(self, samples: np.ndarray, prefix_words: Sequence[Word] = ()) -> list[Word]:
        """Return the words in up to 30 seconds of `samples` that follow `prefix_words`."""


class Recogniser:
    def __init__(self, network: AsrModel, language: str) -> None:
        self.network, self.language = network, language

    @classmethod
    def load(cls, model: str, language: str) -> "Recogniser":
        """`model` is a name on the Hugging Face hub, or a directory. Raise if it does not support `language`."""
        try:
            return cls(_load_asr_model(model, language), language)
        except AnchoredError:
            raise
        except Exception as error:  # Four libraries read its files, and each has errors of its own.
            cause = str(error).strip().partition("\n")[0][:200]
            raise AnchoredError(f"{model}: could not be loaded; fetch it again, or choose another ({cause})") from error

    def transcribe(self, recordings: Iterable[np.ndarray]) -> list[str]:
        """Return the text of each recording, given as mono samples at SAMPLE_RATE."""
        return [" ".join(sentence.text for sentence in self.sentences([samples])) for samples in recordings]

    def sentences(self, chunks: Iterable[np.ndarray]) -> Iterator[Sentence]:
        """Yield the sentences of one recording, buffering at most half a minute of `chunks`."""
        splitter, buffer = self.create_splitter(), AudioBuffer()
        blocks = (chunk[start : start + SAMPLE_RATE] for chunk in chunks for start in range(0, len(chunk), SAMPLE_RATE))
        for samples in chain(blocks, [None]):
            if samples is not None:
                buffer.add(samples)
            for word in self._recognise_segments(buffer, is_last=samples is None):
                yield from splitter.add(word)
        yield from splitter.finish()

    def create_splitter(self) -> SentenceSplitter:
        return SentenceSplitter(self.language, self.network.sentence_pause)

    def recognise_words(
        self, buffer: AudioBuffer, start: float, end: float, prefix_words: Sequence[Word] = ()
    ) -> list[Word]:
        """Return the words from `start` to `end`, in seconds, that follow `prefix_words`."""
        recognised = self.network.recognise_words(
            buffer.get_samples(start, end), [word.shift_times(-start) for word in prefix_words]
        )
        speech = buffer.find_speech(start, end)
        return [clip_to_speech(word.shift_times(start), speech) for word in recognised] if speech else []

    def _recognise_segments(self, buffer: AudioBuffer, is_last: bool) -> Iterator[Word]:
        """Yield the words of each complete segment, and drop its audio from `buffer`."""
        while buffer.drop_silence():
            if end := buffer.find_first_pause(_SEGMENT_PAUSE) or (buffer.end if is_last else None):
                words = self._recognise_segment(buffer, buffer.start, end)
            elif buffer.end - buffer.start > _MAX_SEGMENT_SECONDS + _SEGMENT_PAUSE:
                cut = buffer.find_cut_point(
                    buffer.start + _MAX_SEGMENT_SECONDS / 2, buffer.start + _MAX_SEGMENT_SECONDS
                )
                words, end = _trim_to_sentence_end(self._recognise_segment(buffer, buffer.start, cut), buffer, cut)
            else:
                return
            yield from words
            buffer.drop_until(end)

    def _recognise_segment(self, buffer: AudioBuffer, start: float, end: float, attempts: int = 3) -> list[Word]:
        """If Whisper skips a sentence or loops, retry each half of the segment separately."""
        if not (speech := buffer.find_speech(start, end)):
            return []
        start, end = max(start, speech[0][0] - MARGIN), min(end, speech[-1][1] + MARGIN)
        words = self.recognise_words(buffer, start, end)
        if find_overlong_word(words, speech) is None and all(word.probability for word in words):
            return words
        if attempts > 1 and end - start > 3 * _MIN_SPLIT_SECONDS:
            margin = max(_MIN_SPLIT_SECONDS, (end - start) / 5)
            cut = buffer.find_cut_point(start + margin, end - margin)
            return self._recognise_segment(buffer, start, cut, attempts - 1) + self._recognise_segment(
                buffer, cut, end, attempts - 1
            )
        return flag_missed_speech(words, speech)


def _load_asr_model(model: str, language: str) -> AsrModel:
    if not (path := fetch_model_file(model, "config.json")):
        raise AnchoredError(
            f"{model}: not a directory with a config.json, and no such model could be fetched from the hub; "
            "check the name, such as openai/whisper-small, and the connection"
        )
    config = read_model_json(model, path.name)
    if config.get("model_type") == "whisper" or "suppress_ids" in config:  # The second is CTranslate2's format.
        from anchored_nmt.speech.whisper import Whisper

        return Whisper(model, path, language)
    if any(name.endswith("ForCTC") for name in config.get("architectures") or []):
        from anchored_nmt.speech.ctc import CtcModel

        return CtcModel(model, language)
    raise AnchoredError(f"{model}: neither a Whisper model nor one trained with CTC; choose another --recogniser")


def _trim_to_sentence_end(words: list[Word], buffer: AudioBuffer, cut: float) -> tuple[list[Word], float]:
    """Whisper ends any audio with a full stop, so trim a segment cut in mid-speech to an earlier sentence end."""
    if not buffer.find_speech(cut - MIN_SENTENCE_PAUSE / 2, cut + MIN_SENTENCE_PAUSE / 2):
        return words, cut
    for count in reversed(range(1, len(words))):
        last, following = words[count - 1 : count + 1]
        if (
            Sentence((last,)).has_final_punctuation
            and buffer.start + _MAX_SEGMENT_SECONDS / 3 < last.end < cut - MIN_SENTENCE_PAUSE
        ):
            return words[:count], buffer.find_cut_point(last.end - 0.15, max(last.end, following.start) + 0.15)
    return words[:-1] + [replace(word, text=word.text.rstrip(".。")) for word in words[-1:]], cut
