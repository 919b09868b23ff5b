"""Wait-k translation of a streaming recogniser's output."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from anchored_nmt.speech.listener import RecognitionUpdate
from anchored_nmt.speech.sentences import Sentence
from anchored_nmt.streaming import Simultaneous
from anchored_nmt.streaming.input_parser import split_stream_words
from anchored_nmt.text.words import find_unspaced


@dataclass(frozen=True)
class TranslationUpdate:
    text: str  # The text appended to the translation.
    completed: tuple[Sentence, str] | None = None  # The sentence that this completes, and its whole translation.


class SpeechTranslationStream:
    """The translation state of one recording."""

    def __init__(self, translator: Simultaneous) -> None:
        self._translator, self._stream, self._consumed_characters = translator, translator.stream(), 0

    def translate_updates(self, updates: Iterable[RecognitionUpdate]) -> Iterator[TranslationUpdate]:
        for update in updates:
            sentence = update.sentence
            new_text = (sentence.text if update.is_final else sentence.unfinished_text)[self._consumed_characters :]
            if not update.is_final and find_unspaced(new_text[-1:]):
                new_text = new_text.removesuffix(
                    split_stream_words(new_text)[-1]
                )  # It may be only the first letters of a word.
            self._consumed_characters += len(new_text)
            pieces = self._stream.read(new_text) if new_text else []
            if update.is_final:
                yield TranslationUpdate("".join(pieces + self._stream.finish()), (sentence, self._stream.text))
                self._stream, self._consumed_characters = self._translator.stream(), 0
            elif pieces:
                yield TranslationUpdate("".join(pieces))


def collect_words(updates: Iterable[TranslationUpdate]) -> list[str]:
    """Split the updates into the words by which latency is measured."""
    return [word for update in updates for word in split_stream_words(update.text)]
