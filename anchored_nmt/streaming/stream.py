"""Wait-k (Ma et al. 2019): a line is translated while it is read, k words behind."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from anchored_nmt.codec.codec import Codec
from anchored_nmt.engines.network import NetworkEngine
from anchored_nmt.errors import AnchoredError
from anchored_nmt.memory.lookup import MEMORY_ENGINE
from anchored_nmt.memory.lookup import Draft as CheckedDraft
from anchored_nmt.memory.prefix_index import PrefixIndex
from anchored_nmt.storage.model_directory import ModelDirectory
from anchored_nmt.streaming.input_parser import InputParser, InputStep
from anchored_nmt.streaming.memory_matcher import MemoryMatcher
from anchored_nmt.streaming.output import Output
from anchored_nmt.streaming.policies import FallbackPolicy, Policy, create_policy
from anchored_nmt.streaming.prefix import SentenceDraft
from anchored_nmt.text.words import join_words
from anchored_nmt.translator import Translator

_BATCH_SIZE = 500
_MAX_FRAGMENT_WORDS = 3
_PIECE = re.compile(r"\s*\S+(?:\s+$)?|\s+")


@dataclass
class Stream(Output):
    """The incremental translation of one line."""

    translator: "Simultaneous"
    matcher: MemoryMatcher | None = None  # None if the memory was empty when the line began.
    initial_texts: list[str] = field(default_factory=list)  # The input received before the first k words were read,
    buffered_steps: list[InputStep] = field(default_factory=list)  # and their steps.

    def read(self, words: str) -> list[str]:
        """Read one whole word, or several. Returns the new pieces."""
        count = len(self.pieces)
        self.translator.feed_streams([self], [words])
        return self.pieces[count:]

    def finish(self) -> list[str]:
        """End the input. Returns the remaining pieces."""
        count = len(self.pieces)
        self.translator.finish_streams([self])
        return self.pieces[count:]


class Simultaneous:
    def __init__(
        self,
        model_directory: ModelDirectory,
        codec: Codec,
        to: str,
        k: int,
        device: str = "auto",
        engine: str | None = None,
    ) -> None:
        if k < 1:
            raise AnchoredError(f"--wait-k must be 1 or more, not {k}")
        translator = Translator(model_directory, codec, device, engine)
        self.uses_torch = translator.get_engine_names(to)[0] == NetworkEngine.name
        self._policy: Policy
        if self.uses_torch:
            from anchored_nmt.decoding.backend import TorchBackend
            from anchored_nmt.streaming.network import NetworkPolicy

            network_directory = ModelDirectory.open_network(model_directory.directory, "--wait-k")
            backend = TorchBackend(network_directory, device)
            self._pipeline = pipeline = Translator(model_directory, codec, device, engine, backend).get_pipeline(to)
            self._policy = NetworkPolicy(network_directory, pipeline, k, backend)
            if pipeline.new_words and pipeline.engines[1:]:
                self._policy = FallbackPolicy(pipeline, self._policy, create_policy(pipeline, pipeline.engines[1], k))
        else:
            self._pipeline = pipeline = translator.get_pipeline(to)
            self._policy = create_policy(pipeline, pipeline.engines[0], k)
        self._segmenter, self._initial_wait = pipeline.segmenter, 0 if self.uses_torch else k
        self._memory_index = PrefixIndex(pipeline.memory) if pipeline.memory else None

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        to: str,
        k: int,
        corrections: str | os.PathLike[str] | None = None,
        encoding: str = "utf-8",
        device: str = "auto",
        engine: str | None = None,
    ) -> "Simultaneous":
        model_directory = ModelDirectory.open(Path(path))
        return cls(model_directory, model_directory.load_codec(corrections, encoding), to, k, device, engine)

    @property
    def source(self) -> str:
        """The source language code."""
        return self._pipeline.source_language

    def check_translation(self, line: str, translation: str) -> CheckedDraft:
        """Return a finished `translation` of `line` with its engine, confidence and doubts."""
        if self._pipeline.memory and self._pipeline.memory.look_up_text(line) == translation:
            return CheckedDraft(translation, MEMORY_ENGINE, 1, [])
        (result,) = self._pipeline.checker.check_translations([line], [translation])
        return CheckedDraft(translation, self._pipeline.engines[0].name, result.confidence, result.doubts)

    def stream(self) -> Stream:
        return Stream(self, parser=InputParser(self._segmenter.scanner))

    def translate(self, lines: Iterable[str]) -> list[Stream]:
        """Return a finished stream for each line. Streams are batched for speed."""
        texts = list(lines)
        streams = [self.stream() for _ in texts]
        order = sorted(range(len(texts)), key=lambda index: len(texts[index]))
        for start in range(0, len(order), _BATCH_SIZE):
            batch = order[start : start + _BATCH_SIZE]
            self.feed_streams([streams[index] for index in batch], [texts[index] for index in batch])
            self.finish_streams([streams[index] for index in batch])
        return streams

    def feed_streams(self, streams: Sequence[Stream], texts: Sequence[str]) -> None:
        """Give each stream its text, a word at a time."""
        for stream, text in zip(streams, texts, strict=True):
            if stream.words_read < self._initial_wait:
                stream.initial_texts.append(text)
            if not stream.words_read and not stream.matcher and self._memory_index and self._memory_index.refresh():
                stream.matcher = MemoryMatcher(self._memory_index, stream.parser)
            steps = stream.parser.parse_text(text)
            stream.unread_steps += stream.matcher.match_steps(steps) if stream.matcher else steps
        self._consume_steps(streams)

    def finish_streams(self, streams: Sequence[Stream]) -> None:
        for stream in streams:
            steps = stream.parser.flush_buffer()
            stream.unread_steps += stream.matcher.match_steps(steps, is_final=True) if stream.matcher else steps
        self._consume_steps(streams)
        short_streams = [stream for stream in streams if stream.buffered_steps]  # Under k words: translated offline.
        drafts = (
            self._pipeline.translate([_join_texts(stream.initial_texts) for stream in short_streams])
            if short_streams
            else []
        )
        for stream, draft in zip(short_streams, drafts, strict=True):
            stream.append_pieces(_PIECE.findall(draft.text))
            stream.initial_texts, stream.buffered_steps = [], []
        self._complete_drafts(streams)

    def _consume_steps(self, streams: Sequence[Stream]) -> None:
        active = [(stream, self._iterate_words(stream)) for stream in streams]
        while batch := [(stream, words, word) for stream, words in active if (word := next(words, None))]:
            active = [(stream, words) for stream, words, _ in batch]
            streams, words = [stream for stream, _ in active], [word for _, _, word in batch]
            if rejected_rows := self._policy.read_words(streams, words):
                self._complete_drafts(ended := [streams[row] for row in rejected_rows])
                self._policy.read_words(ended, [words[row] for row in rejected_rows])
            self._policy.write_due_words(streams)

    def _iterate_words(self, stream: Stream) -> Iterator[str]:
        """Yield the words for the policy, writing markup and memory matches as they are reached."""
        for step in self._iterate_steps(stream):
            if step.verbatim:
                stream.draft.touches_markup = True
                self._complete_drafts([stream])
                stream.draft.touches_markup = True
                stream.last_word, stream.pending_space = [], step.leading_space
                stream.append_pieces([step.verbatim])
            elif step.memory_translation:
                self._complete_drafts([stream])
                stream.pending_space = "" if stream.last_word else step.leading_space
                stream.write_words([step.memory_translation], self._segmenter.final_punctuation)
                stream.draft = SentenceDraft()
            elif step.word:
                if not stream.last_word and not stream.draft.words:
                    stream.pending_space = step.leading_space
                yield step.word

    def _iterate_steps(self, stream: Stream) -> Iterator[InputStep]:
        while stream.unread_steps:
            step = stream.unread_steps.popleft()
            stream.words_read += step.read_count
            if stream.words_read < self._initial_wait:
                stream.buffered_steps.append(step)
            elif stream.buffered_steps:
                stream.unread_steps.extendleft(
                    [replace(buffered, read_count=0) for buffered in (step, *reversed(stream.buffered_steps))]
                )
                stream.buffered_steps = []
            else:
                yield step

    def _complete_drafts(self, streams: Sequence[Stream]) -> None:
        """Translate and write each stream's remaining source words, then start a new draft."""
        for stream in streams:
            if _is_fragment(stream.draft):
                text = self._pipeline.translate_fragment(join_words(stream.draft.words))
                stream.write_words(text.split(" ") if text else [], self._segmenter.final_punctuation)
                stream.draft = SentenceDraft()
        self._policy.complete_drafts(streams)
        for stream in streams:
            stream.draft = SentenceDraft()


def _is_fragment(draft: SentenceDraft) -> bool:
    """Whether markup isolates a few words, which an engine would drop or translate as a full sentence."""
    return (
        draft.touches_markup
        and 0 < len(draft.words) <= _MAX_FRAGMENT_WORDS
        and not draft.committed_count
        and not draft.tokens
    )


def _join_texts(texts: list[str]) -> str:
    """Each of `texts` must end at a word boundary."""
    parts: list[str] = []
    for text in filter(None, texts):
        parts += [" " * bool(parts and not parts[-1][-1].isspace() and not text[0].isspace()), text]
    return "".join(parts)
