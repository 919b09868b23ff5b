"""Group recognised words into sentences, capitalised and punctuated for the translator."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import fmean

from anchored_nmt.checks.checker import compute_confidence
from anchored_nmt.memory.lookup import Draft
from anchored_nmt.speech.words import Word, join_words
from anchored_nmt.text.codes import get_primary_code
from anchored_nmt.text.sentences import SENTENCE_TERMINATORS, split_sentences
from anchored_nmt.text.words import find_unspaced

MIN_SENTENCE_PAUSE = 0.5  # In seconds. After final punctuation, a pause of this length ends the sentence.
# Past these durations a sentence ends at a short pause if it has no comma, then at a pause or comma, then anywhere.
_LONG_SECONDS, _VERY_LONG_SECONDS, _MAX_SECONDS = 5, 15, 25
_SHORT_PAUSE = 0.35
_MIN_WORD_PROBABILITY = 0.45  # A word of lower probability is reported as possibly misheard.
_COMMAS = tuple(",;:，、；：،؛")
_CLOSERS = "\"'”’»)]」』 "


@dataclass(frozen=True)
class Sentence:
    words: tuple[Word, ...]

    @property
    def start(self) -> float:
        return self.words[0].start

    @property
    def end(self) -> float:
        return self.words[-1].end

    @property
    def unfinished_text(self) -> str:
        """With a capital, which a CTC model does not write."""
        text = join_words(self.words)
        return text[:1].title() + text[1:]

    @property
    def has_final_punctuation(self) -> bool:
        return join_words(self.words[-1:]).rstrip(_CLOSERS).endswith((*SENTENCE_TERMINATORS, "…"))

    @property
    def text(self) -> str:
        text = self.unfinished_text
        return text + ("。" if find_unspaced(text[-1]) else ".") * (
            not self.has_final_punctuation and text[-1] not in _COMMAS
        )

    @property
    def doubts(self) -> list[str]:
        uncertain = dict.fromkeys(
            word.text.strip(" ,;:" + SENTENCE_TERMINATORS)
            for word in self.words
            if word.probability < _MIN_WORD_PROBABILITY
        )
        doubts = [*dict.fromkeys(word.doubt for word in self.words if word.doubt)]
        return doubts + [f"The recogniser may have misheard: {', '.join(uncertain)}."] * bool(uncertain)

    def adjust_confidence(self, draft: Draft) -> Draft:
        """Return `draft`, this sentence's translation, with the recogniser's doubts and confidence included."""
        estimate = draft.confidence / compute_confidence(1, True) if draft.doubts else 2 * draft.confidence - 1
        doubts = [*self.doubts, *draft.doubts]
        mean_probability = fmean(word.probability for word in self.words)
        return replace(draft, doubts=doubts, confidence=compute_confidence(estimate * mean_probability, bool(doubts)))


class SentenceSplitter:
    """Uses no lookahead, so it also works for streaming."""

    def __init__(self, language: str, sentence_pause: float) -> None:
        self._language, self._sentence_pause = get_primary_code(language), sentence_pause
        self.current = Sentence(())

    def add(self, word: Word) -> Iterator[Sentence]:
        """Yield the current sentence if `word` starts a new one."""
        if self.current.words and self._is_boundary_before(word):
            yield from self.finish()
        if self.current.words or any(map(str.isalnum, word.text)):
            self.current = Sentence((*self.current.words, word))

    def advance_time(self, until: float) -> Iterator[Sentence]:
        """Yield the current sentence if silence up to the time `until` ends it."""
        if self.current.words and until - self.current.end >= (
            MIN_SENTENCE_PAUSE if self.current.has_final_punctuation else self._sentence_pause
        ):
            yield from self.finish()

    def finish(self) -> Iterator[Sentence]:
        sentence, self.current = self.current, Sentence(())
        if sentence.words:
            yield sentence

    def _is_boundary_before(self, word: Word) -> bool:
        sentence, pause = self.current, word.start - self.current.end
        duration, following = word.end - sentence.start, Sentence((word,)).unfinished_text
        if pause >= self._sentence_pause or duration > _MAX_SECONDS:
            return True
        has_comma = [earlier.text.endswith(_COMMAS) for earlier in sentence.words]
        if pause > _SHORT_PAUSE and duration > (_VERY_LONG_SECONDS if any(has_comma) else _LONG_SECONDS):
            return True
        if duration > _VERY_LONG_SECONDS and has_comma[-1]:
            return True
        if not sentence.has_final_punctuation:
            return False
        ending = join_words(sentence.words[-2:])
        if ending.endswith(("...", "…")):  # Whisper writes an ellipsis for a hesitation.
            return word.text.strip()[:1].isupper()
        return pause >= MIN_SENTENCE_PAUSE or len(split_sentences([f"{ending} {following}"], self._language)[0]) > 1
