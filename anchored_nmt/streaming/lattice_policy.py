"""Wait-k for the pointer and phrase-based decoders: decode the source prefix, and commit words that are k behind."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from anchored_nmt.anchoring.placeholders import Clause
from anchored_nmt.codec.codec import Sentence
from anchored_nmt.engines.phrase_based import PhraseBasedEngine
from anchored_nmt.pipeline import Pipeline
from anchored_nmt.semantics.meaning import WordPolarity
from anchored_nmt.semantics.spelt_numbers import NumberParser
from anchored_nmt.smt.incremental import ClauseLattice, Move
from anchored_nmt.streaming.analysis import WindowAnalyzer, Words
from anchored_nmt.streaming.input_parser import starts_sentence
from anchored_nmt.streaming.output import Output, append_words
from anchored_nmt.streaming.prefix import SentenceDraft
from anchored_nmt.text.phrases import build_phrase_key
from anchored_nmt.text.sentences import SENTENCE_TERMINATORS
from anchored_nmt.text.words import JOINER, PLACEHOLDERS, SPACE, find_unspaced, is_word, join_words

_MIN_CONTEXT_WORDS = 5  # The minimum number of words in a window before the last k.
_WINDOW_STRIDE = 3  # A window's start advances by this many words, so that successive windows share their prefixes.
_PREFETCH_STEPS = 400  # For all the lines of a batch together.
_MAX_OVERDUE_WORDS = 16  # With more uncommitted words than this due, the whole source prefix is committed.
_NEGATIVE_CONCORD_DISTANCE = 5  # In words: how far a negator such as French "ne" may precede its second part.


@dataclass(frozen=True)
class _Window:
    """A suffix of the source words read so far in one sentence."""

    words: Words
    clause: Clause
    committed_count: int  # The number of committed words in `clause`.
    cuts: dict[int, int]  # Maps each valid split index in `clause` to the number of draft words before it.

    @property
    def has_words(self) -> bool:
        return any(is_word(part) for word in self.clause.words[self.committed_count :] for part in word.split(" "))


class LatticePolicy:
    def __init__(self, pipeline: Pipeline, engine: PhraseBasedEngine, k: int) -> None:
        codec = pipeline.codec
        self._codec, self._k, self._source, self._target = codec, k, pipeline.source_language, pipeline.target_language
        self._analyzer, self._final_punctuation = WindowAnalyzer(engine), pipeline.segmenter.final_punctuation
        self._language, self._semantic_analyser = (
            codec.pair.languages[self._source],
            codec.pair.semantic_analysers[self._source],
        )
        self._number_reader = NumberParser(self._semantic_analyser)
        self._phrases = sorted({*self._semantic_analyser.anchorer.corrected, *self._semantic_analyser.compounds})

    def read_words(self, outputs: Sequence[Output], words: list[str]) -> list[int]:
        return append_words(outputs, words, self._language.primary_code)

    def write_due_words(self, outputs: Sequence[Output]) -> None:
        self._commit_drafts(
            [output for output in outputs if self._count_due_words(output.draft) > output.draft.committed_count],
            is_last=False,
        )

    def complete_drafts(self, outputs: Sequence[Output]) -> None:
        self._commit_drafts([output for output in outputs if output.draft.words], is_last=True)

    def _count_due_words(self, draft: SentenceDraft) -> int:
        return len(draft.words) - self._k + 1

    def _commit_drafts(self, outputs: list[Output], is_last: bool) -> None:
        drafts = [output.draft for output in outputs]
        keys = [
            self._get_prefixes(draft, self._get_start(len(draft.words), draft.committed_count), is_last)
            for draft in drafts
        ]
        prefetch_keys = (words[:end] for words in self._predict_windows(outputs) for end in range(len(words) + 1))
        self._analyzer.clauses.get_values([key for prefixes in keys for key in prefixes], prefetch_keys)
        windows = [self._create_window(*arguments, is_last) for arguments in zip(drafts, keys, strict=True)]
        lattices = self._analyzer.lattices.get_values(
            [window.words for window in windows], self._predict_windows(outputs)
        )
        for output, window, lattice in zip(outputs, windows, lattices, strict=True):
            draft = output.draft
            moves = (
                lattice.decode(draft.decoder_state, window.committed_count)
                if window.has_words
                else lattice.copy_words(window.committed_count)
            )
            if is_last or self._count_due_words(draft) - draft.committed_count > _MAX_OVERDUE_WORDS:
                self._write_moves(output, window, lattice, moves, len(draft.words), is_last)
            elif count := self._count_committable_moves(window, moves):
                cut = window.committed_count + sum(move.length for move in moves[:count])
                self._write_moves(output, window, lattice, moves[:count], window.cuts[cut], is_last)

    def _get_start(self, word_count: int, committed_count: int) -> int:
        """Return the index of a window's first word. It seldom depends on `committed_count`, so it is predictable."""
        return (
            max(0, min(word_count - self._k - _MIN_CONTEXT_WORDS, committed_count - 1))
            // _WINDOW_STRIDE
            * _WINDOW_STRIDE
        )

    def _predict_windows(self, outputs: list[Output]) -> Iterator[Words]:
        """Yield the windows that the outputs' unread steps will probably need."""
        for output in outputs:
            words = list(output.draft.words)
            for step in islice(output.unread_steps, _PREFETCH_STEPS // len(outputs)):
                is_boundary = step.word and starts_sentence(words, step.word, self._language.primary_code)
                if is_boundary or step.verbatim or step.memory_translation:
                    yield from [tuple(words)] * (0 < len(words) < self._k)
                    words = []
                if step.word:
                    words.append(step.word)
                    if len(words) >= self._k:
                        yield tuple(words[self._get_start(len(words), len(words)) :])

    def _get_prefixes(self, draft: SentenceDraft, start: int, is_last: bool) -> list[Words]:
        """Return the words from `start` up to each end: the committed words', each possible cut, and the draft's."""
        cut_ends = () if is_last else range(draft.committed_count + 1, self._count_stable_words(draft) + 1)
        return [tuple(draft.words[start:end]) for end in (draft.committed_count, *cut_ends, None)]

    def _create_window(self, draft: SentenceDraft, prefixes: list[Words], is_last: bool) -> _Window:
        """A later word may change the tokenisation of earlier ones, so only prefixes that it preserves are cuts."""
        clauses = self._analyzer.clauses.get_values(prefixes)
        expanded = list(map(_expand_placeholders, clauses))
        if expanded[-1][: len(expanded[0])] != expanded[0]:
            return self._create_window(draft, self._get_prefixes(draft, draft.committed_count, is_last), is_last)
        cuts = {
            len(words): end
            for end, words in enumerate(expanded[1:-1], draft.committed_count + 1)
            if expanded[-1][: len(words)] == words
        }
        return _Window(prefixes[-1], clauses[-1], len(expanded[0]), cuts)

    def _count_stable_words(self, draft: SentenceDraft) -> int:
        """Count the due words that do not start a correction or number which later input may extend."""
        starts = range(
            max(draft.committed_count, len(draft.words) - _MAX_OVERDUE_WORDS - self._k), self._count_due_words(draft)
        )
        return next(
            (start for start in starts if self._is_phrase_prefix(draft.words[start:])), self._count_due_words(draft)
        )

    def _is_phrase_prefix(self, words: list[str]) -> bool:
        parts = self._language.tokeniser.split(join_words(words))
        if self._number_reader.is_number_prefix(parts):
            return True
        key = build_phrase_key(list(map(self._language.get_key, parts)))
        key += "" if find_unspaced(key[-1:]) else " "
        index = bisect_right(self._phrases, key)
        return any(phrase.startswith(key) for phrase in self._phrases[index : index + 1])

    def _count_committable_moves(self, window: _Window, moves: list[Move]) -> int:
        """Count the longest prefix of `moves` that covers exactly the source words before a cut."""
        limit, covered, end, committable_count, last_word = (
            self._find_commit_limit(window),
            window.committed_count,
            0,
            0,
            "",
        )
        for count, move in enumerate(moves, 1):
            covered, end = covered + move.length, max(end, move.start + move.length)
            last_word = move.words[-1] if move.words else last_word
            is_closed = move.length and covered == end <= limit and covered in window.cuts
            # Elision depends on the next word, and a word is dropped only once the next one has been read.
            if (
                is_closed
                and not last_word.endswith((JOINER, SPACE))
                and (move.words or covered < len(window.clause.words))
            ):
                committable_count = count
        return committable_count

    def _find_commit_limit(self, window: _Window) -> int:
        """Return the index of the first word in the clause whose meaning later input may change."""
        words, sign = window.clause.words, self._semantic_analyser.get_polarity
        recent_indices = range(max(window.committed_count, len(words) - _NEGATIVE_CONCORD_DISTANCE), len(words))
        for index in self._semantic_analyser.find_negations(words):
            if index in recent_indices and sign(words[index]) is WordPolarity.WEAK:
                return index
        last_word = "".join(words[-1:])
        return len(words) - (
            last_word in PLACEHOLDERS
            or sign(last_word) >= WordPolarity.NEGATOR
            or last_word.strip(JOINER)[-1:] in SENTENCE_TERMINATORS
        )

    def _write_moves(
        self,
        output: Output,
        window: _Window,
        lattice: ClauseLattice,
        moves: list[Move],
        committed_count: int,
        is_last: bool,
    ) -> None:
        draft, clause, text = output.draft, window.clause, join_words(window.words)
        covered_count = sum(move.length for move in moves)
        placeholder_indices = (index for index, word in enumerate(clause.words) if word in PLACEHOLDERS)
        protected_spans = [
            span
            for index, span in zip(placeholder_indices, clause.protected_spans, strict=True)
            if 0 <= index - window.committed_count < covered_count
        ]
        target_words = [word for move in moves for word in move.words]
        if not is_last and not any(map(_is_final_punctuation, clause.words[window.committed_count :][:covered_count])):
            target_words = [
                word for word in target_words if not _is_final_punctuation(word)
            ]  # The search treated a prefix as a sentence.
        sentence = Sentence(text, [Clause(clause.words, protected_spans)])
        words = self._codec.postprocess_sentence(sentence, iter([target_words]), self._target, not draft.has_first_word)
        output.write_words(words, self._final_punctuation, text * is_last)
        draft.committed_count = committed_count
        if not is_last:
            draft.decoder_state = lattice.extend_state(draft.decoder_state, moves)


def _is_final_punctuation(word: str) -> bool:
    return word.strip(JOINER) in tuple(SENTENCE_TERMINATORS) and word != f"{JOINER}.{JOINER}"


def _expand_placeholders(clause: Clause) -> list[str | list[str]]:
    """Return the words with each placeholder replaced by its span's words, since placeholder indices change."""
    spans = iter(clause.protected_spans)
    return [next(spans).words if word in PLACEHOLDERS else word for word in clause.words]
