"""Translation memory lookup in a stream: input is buffered only while it is a prefix of a stored source."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from anchored_nmt.markup.literals import restore_literals
from anchored_nmt.memory.prefix_index import PrefixIndex
from anchored_nmt.streaming.input_parser import InputParser, InputStep, starts_sentence
from anchored_nmt.text.codes import get_primary_code
from anchored_nmt.text.sentences import SENTENCE_TERMINATORS


@dataclass(frozen=True)
class _BufferedStep:
    step: InputStep
    text: str  # As in the source, with the white space before it.
    is_at_boundary: bool  # A word that starts a sentence, or markup that may be between two.


class MemoryMatcher:
    """Replaces the steps of each memory match in one line by a single step that has its translation."""

    def __init__(self, index: PrefixIndex, parser: InputParser) -> None:
        self._index, self._parser = index, parser
        self._language = get_primary_code(index.lookup.pair.get_other_code(index.lookup.target))
        self._sentence_words: list[str] = []
        self._buffer: list[_BufferedStep] = []

    def match_steps(self, steps: Iterable[InputStep], is_final: bool = False) -> Iterator[InputStep]:
        """With `is_final`, the line ends after `steps`."""
        for step in steps:
            if step.read_count:
                yield InputStep(step.read_count)  # Buffered words count toward the lag.
            if step.word or step.verbatim:
                text = step.leading_space + restore_literals(step.word or step.verbatim, self._parser.literals)
                self._buffer.append(_BufferedStep(replace(step, read_count=0), text, self._track_boundary(step)))
                yield from self._flush_buffer(is_final=False)
        if is_final:
            yield from self._flush_buffer(is_final)

    def _track_boundary(self, step: InputStep) -> bool:
        words = self._sentence_words
        if step.verbatim:
            return not words or words[-1][-1] in SENTENCE_TERMINATORS
        if starts_sentence(words, step.word, self._language):
            words.clear()
        words.append(step.word)
        return len(words) == 1

    def _flush_buffer(self, is_final: bool) -> Iterator[InputStep]:
        """Yield the steps that no later input can make part of a match."""
        while buffer := self._buffer:
            if buffer[0].is_at_boundary and not is_final and self._may_match():
                return
            count, translation = self._find_longest_match(is_final) if buffer[0].is_at_boundary else (0, "")
            yield (
                InputStep(leading_space=buffer[0].step.leading_space, memory_translation=translation)
                if count
                else buffer[0].step
            )
            del buffer[: count or 1]

    def _may_match(self) -> bool:
        """Markup after the last word is ignored: only the next word shows whether the sentence ended before it."""
        word_ends = (end for end, buffered in enumerate(self._buffer, 1) if buffered.step.word)
        return self._index.has_prefix(self._get_text(max(word_ends, default=len(self._buffer))))

    def _find_longest_match(self, is_final: bool) -> tuple[int, str]:
        """Return the step count and translation of the longest memory match that ends at a sentence boundary."""
        is_sentence_end = is_final
        for count, last in reversed(list(enumerate(self._buffer, 1))):
            is_candidate = is_sentence_end and self._index.has_prefix(text := self._get_text(count))
            if is_candidate and (translation := self._index.lookup.look_up_text(text)):
                return count, translation
            if last.step.word:
                is_sentence_end = last.is_at_boundary
        return 0, ""

    def _get_text(self, step_count: int) -> str:
        return "".join(buffered.text for buffered in self._buffer[:step_count]).strip()
