"""The read/write policy protocol, the policy of each engine that needs no torch, and the switch to a fallback."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from anchored_nmt.engines.phrase_based import PhraseBasedEngine
from anchored_nmt.engines.pointer import PointerEngine
from anchored_nmt.engines.protocol import Engine
from anchored_nmt.engines.word_by_word import WordByWordEngine
from anchored_nmt.errors import AnchoredError
from anchored_nmt.pipeline import Pipeline
from anchored_nmt.streaming.input_parser import starts_sentence
from anchored_nmt.streaming.lattice_policy import LatticePolicy
from anchored_nmt.streaming.output import Output, append_words
from anchored_nmt.streaming.prefix import SentenceDraft
from anchored_nmt.text.codes import get_primary_code
from anchored_nmt.text.words import join_words

_MAX_OVERDUE_WORDS = 8


class Policy(Protocol):
    """An engine, and its rule for when to write. Each method works on the drafts of several lines."""

    def read_words(self, outputs: Sequence[Output], words: list[str]) -> list[int]:
        """Append a word to each draft. Return the rows that reject it because it must start a new draft."""

    def write_due_words(self, outputs: Sequence[Output]) -> None:
        """Write the target words that the wait-k schedule allows."""

    def complete_drafts(self, outputs: Sequence[Output]) -> None:
        """Write the remaining translation of each draft."""


def create_policy(pipeline: Pipeline, engine: Engine, k: int) -> Policy:
    """Types are compared exactly, since a policy would bypass a subclass's `translate_batch`."""
    if isinstance(engine, PhraseBasedEngine) and type(engine) in (PhraseBasedEngine, PointerEngine):
        return LatticePolicy(pipeline, engine, k)
    if type(engine) is WordByWordEngine:
        return WordByWordPolicy(pipeline, engine, k)
    raise AnchoredError(f"--engine {engine.name}: cannot decode a prefix; omit --wait-k or choose another engine")


class WordByWordPolicy:
    """Writes the words that are k behind, unless they are the start of a phrase that the later ones complete."""

    def __init__(self, pipeline: Pipeline, engine: Engine, k: int) -> None:
        self._pipeline, self._engine, self._k = pipeline, engine, k

    def read_words(self, outputs: Sequence[Output], words: list[str]) -> list[int]:
        return append_words(outputs, words, get_primary_code(self._pipeline.source_language))

    def write_due_words(self, outputs: Sequence[Output]) -> None:
        self._commit_words(outputs, self._k - 1)

    def complete_drafts(self, outputs: Sequence[Output]) -> None:
        self._commit_words(outputs, 0)

    def _commit_words(self, outputs: Sequence[Output], lookahead: int) -> None:
        outputs = [output for output in outputs if len(output.draft.words) - lookahead > output.draft.committed_count]
        uncommitted = [output.draft.words[output.draft.committed_count :] for output in outputs]
        texts = [join_words(words[:end]) for words in uncommitted for end in (len(words) - lookahead, None)]
        translations = self._pipeline.translate_with(self._engine, texts) if texts else []
        for output, words, due_text, full_text in zip(
            outputs, uncommitted, translations[::2], translations[1::2], strict=True
        ):
            if full_text.startswith(due_text) or len(words) - lookahead > _MAX_OVERDUE_WORDS:
                output.write_words([due_text] if due_text else [], self._pipeline.segmenter.final_punctuation)
                output.draft.committed_count += len(words) - lookahead


class FallbackPolicy:
    """Switches to the fallback engine for the rest of a sentence at a word added after the network's training."""

    def __init__(self, pipeline: Pipeline, network: Policy, fallback: Policy) -> None:
        self._pipeline, self._network, self._fallback = pipeline, network, fallback

    def read_words(self, outputs: Sequence[Output], words: list[str]) -> list[int]:
        rejected_rows, language = set[int](), get_primary_code(self._pipeline.source_language)
        for row, (output, word) in enumerate(zip(outputs, words, strict=True)):
            if not output.draft.uses_fallback and self._pipeline.has_new_words(word):
                if starts_sentence(output.draft.words, word, language):
                    rejected_rows.add(row)
                else:
                    self._switch_to_fallback(output)
        for policy, rows in self._group_rows(outputs):
            if rows := [row for row in rows if row not in rejected_rows]:
                rejected_indices = policy.read_words([outputs[row] for row in rows], [words[row] for row in rows])
                rejected_rows.update(rows[index] for index in rejected_indices)
        return sorted(rejected_rows)

    def write_due_words(self, outputs: Sequence[Output]) -> None:
        for policy, rows in self._group_rows(outputs):
            policy.write_due_words([outputs[row] for row in rows])

    def complete_drafts(self, outputs: Sequence[Output]) -> None:
        for policy, rows in self._group_rows(outputs):
            policy.complete_drafts([outputs[row] for row in rows])

    def _switch_to_fallback(self, output: Output) -> None:
        """The network's output has no alignment, so once it has written it must translate all that it has read."""
        if output.draft.tokens:
            self._network.complete_drafts([output])
            output.draft = SentenceDraft(has_first_word=output.draft.has_first_word)
        output.draft.uses_fallback = True

    def _group_rows(self, outputs: Sequence[Output]) -> Iterator[tuple[Policy, list[int]]]:
        for policy, is_fallback in (self._network, False), (self._fallback, True):
            yield policy, [row for row, output in enumerate(outputs) if output.draft.uses_fallback == is_fallback]
