"""Check a translation for likely errors, and estimate confidence. It needs only the texts, so serves any engine."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from functools import cached_property, lru_cache, partial
from itertools import compress, count, islice

import numpy as np

from anchored_nmt.alignment.competitive_linking import WordAligner
from anchored_nmt.alignment.links import Alignment
from anchored_nmt.anchoring.placeholders import is_literal
from anchored_nmt.arrays.ragged import RaggedArray, expand_spans
from anchored_nmt.checks.numbers import NumberChecker, quote_words
from anchored_nmt.codec.codec import Codec
from anchored_nmt.codec.reader import SentenceEncoder
from anchored_nmt.markup.literals import restore_literals
from anchored_nmt.markup.scanner import ScannedLine, Scanner
from anchored_nmt.morphology.negation import POSSIBLE_THRESHOLD
from anchored_nmt.semantics.meaning import WordPolarity
from anchored_nmt.smt.words import classify_literal
from anchored_nmt.text.contractions import DO_SUPPORT
from anchored_nmt.text.words import WORD_CACHE_SIZE, is_word

_MAX_NOUN_DISTANCE = 3  # Words between a number and its noun.
_MIN_COMMON_FREQUENCY = 1e-3  # A word with this relative frequency is reliable without a dictionary entry.
_TOP_WORD_COUNT = 4  # This many of the most frequent words, such as "the", may be dropped despite an entry.
_LM_SCORE_RANGE = 0, 3.5  # In nats per word: from random word order to the most fluent text.
_RELIABLE_COUNT = 100  # Occurrences in the corpus.
_MAX_ALIGNED_WORDS = 400  # In a text whose words are aligned.
_CACHED_SENTENCES = 2**14
_CHANGE_FACTOR = 0.5  # The factor on a line's confidence for a negation or number that may be wrong.


class _WordStatus(IntEnum):
    IN_DICTIONARY = auto()
    LITERAL = auto()  # Not to be translated.
    FUNCTION = auto()  # It may have no counterpart.
    GUESSED_FORM = auto()
    NOT_IN_DICTIONARY = auto()


_RELIABILITY = {_WordStatus.GUESSED_FORM: 0.5, _WordStatus.NOT_IN_DICTIONARY: 0.1}
_CONTENT_STATUSES = frozenset([_WordStatus.IN_DICTIONARY, *_RELIABILITY])


@dataclass(frozen=True)
class CheckResult:
    doubts: list[str]
    confidence: float


@dataclass(frozen=True)
class CheckInput:
    source: str
    scanned_source: ScannedLine
    translation: str
    alignment: Alignment | None = None

    @classmethod
    def from_masked(cls, source: str, translation: str, line: ScannedLine, alignment: Alignment | None) -> "CheckInput":
        """For some of the sentences of a scanned line, whose literals are still masked."""
        scanned = replace(line, prose=source)
        return cls(
            restore_literals(source, line.literals), scanned, restore_literals(translation, line.literals), alignment
        )


def compute_confidence(estimate: float, has_doubts: bool) -> float:
    """Map `estimate`, from 0 to 1, to the upper half of that range, or to the lower half if `has_doubts`."""
    return 0.49 * estimate if has_doubts else 0.5 + 0.5 * estimate


class TranslationChecker:
    def __init__(self, codec: Codec, source: str, scanner: Scanner, aligner: WordAligner) -> None:
        self._scanner, self._aligner = scanner, aligner
        self._codec, self._codes = codec, (source, codec.pair.get_other_code(source))
        self._source, self._target = (codec.pair.semantic_analysers[code] for code in self._codes)
        self._anchorer, self._language = self._source.anchorer, self._source.anchorer.source
        self._number_checker = NumberChecker(self._source, self._target)
        self._get_status = lru_cache(WORD_CACHE_SIZE)(self._compute_status)
        # `check_lines` sees again each sentence pair that `detect_changes` has accepted.
        self._get_changes = lru_cache(_CACHED_SENTENCES)(lambda *pair: tuple(self._report_changes(*map(list, pair))))
        self._get_reliability = lru_cache(WORD_CACHE_SIZE)(self._compute_reliability)

    @cached_property
    def _top_words(self) -> frozenset[str]:
        return frozenset(islice(self._language.counts, _TOP_WORD_COUNT))

    def detect_changes(self, sources: list[str], translations: list[str]) -> list[bool]:
        """Whether each translation may have changed a negation or a number."""
        source, target = self._tokenise_texts(0, sources), self._tokenise_texts(1, translations)
        word_pairs = zip(
            self._get_encoder(0).table.decode_ids(source), self._get_encoder(1).table.decode_ids(target), strict=True
        )
        return [bool(self._get_changes(*map(tuple, pair))) for pair in word_pairs]

    def check_translations(self, sources: list[str], translations: list[str]) -> list[CheckResult]:
        """Check raw lines from any origin, which may have markup."""
        lines = zip(sources, map(self._scanner.scan_line, sources), translations, strict=True)
        return self.check_lines([CheckInput(*line) for line in lines])

    def check_lines(self, lines: list[CheckInput]) -> list[CheckResult]:
        source = self._tokenise_texts(0, [_unmask_measure_values(line.scanned_source) for line in lines])
        target = self._tokenise_texts(
            1, [_unmask_measure_values(self._scanner.scan_line(line.translation)) for line in lines]
        )
        in_phrase = np.zeros(len(source.tokens), bool)
        in_phrase[expand_spans(*self._get_encoder(0).dictionary_phrases.find_matches(source))] = True
        word_rows = self._get_encoder(0).table.decode_ids(source), self._get_encoder(1).table.decode_ids(target)
        return list(
            map(
                self._check_line,
                lines,
                *word_rows,
                RaggedArray(in_phrase, source.lengths),
                self._score_fluency(word_rows[1]),
            )
        )

    def _score_fluency(self, translations: list[list[str]]) -> list[float]:
        """Return each translation's mean LM score per word, mapped to the range 0.1 to 1."""
        if not self._codec.smt_model:
            return [1.0] * len(translations)
        decoder = self._codec.get_clause_decoder(self._codes[0]).decoder
        rows = RaggedArray.from_lists(
            [[decoder.words.get(word) or classify_literal(word) for word in row] for row in translations]
        )
        lm_scores = decoder.language_models["word_model"].score_sentences(rows) / (rows.lengths + 1)
        return np.interp(lm_scores, _LM_SCORE_RANGE, (0.1, 1)).tolist()

    def _get_encoder(self, language_index: int) -> SentenceEncoder:
        return self._codec.get_encoder(self._codes[language_index], bool(self._codec.smt_model))

    def _tokenise_texts(self, language_index: int, texts: list[str]) -> RaggedArray:
        encoder = self._get_encoder(language_index)
        return (
            encoder.tokenise_truecased(texts)
            if language_index
            else encoder.split_unspaced.apply(encoder.tokenise_truecased(texts, is_input=True))
        )

    def _check_line(
        self, line: CheckInput, source: list[str], target: list[str], in_phrase: list[int], fluency: float
    ) -> CheckResult:
        changes = [
            *self._get_changes(tuple(source), tuple(target)),
            *self._number_checker.report_ambiguous_formats(line.source),
        ]
        excluded_indices = self._number_checker.find_number_indices(source) | self._find_do_support(source)
        statuses = list(map(self._get_status, source))
        for index in excluded_indices.union(compress(count(), in_phrase)):
            statuses[index] = _WordStatus.FUNCTION
        doubts = list(
            dict.fromkeys(
                [
                    *changes,
                    *self._report_uncertain_negations(source),
                    *self._report_word_doubts(source, target, statuses, line.alignment),
                ]
            )
        )
        weights = list(map(self._get_reliability, compress(source, map(_CONTENT_STATUSES.__contains__, statuses))))
        estimate = fluency * (sum(weights) + 1) / (len(weights) + 1) * _CHANGE_FACTOR ** len(changes)
        return CheckResult(doubts, round(compute_confidence(estimate, bool(doubts)), 4))

    def _compute_reliability(self, word: str) -> float:
        return _RELIABILITY.get(
            self._get_status(word), 0.6 + 0.4 * min(1, self._language.get_count(word) / _RELIABLE_COUNT)
        )

    def _find_do_support(self, source: list[str]) -> set[int]:
        """Return the index of each English "do" that only supports a "not"."""
        before = (
            index - 1 for index in self._source.find_negations(source) if index and self._language.primary_code == "en"
        )
        return {index for index in before if self._language.get_key(source[index]) in DO_SUPPORT}

    def _report_changes(self, source: list[str], target: list[str]) -> Iterator[str]:
        before, after = self._source.find_negations(source), self._target.find_negations(target)
        if len(after) < len(before) and (not after or self._source.anchorer.polarity.has_builtin_negators):
            yield f"The negation in {quote_words(source[before[-1]])} may be lost."
        elif (
            after
            and not before
            and self._source.has_negation_model
            and WordPolarity.UNSURE not in map(self._source.get_polarity, source)
        ):
            yield f"{quote_words(target[after[0]])} is negative, but the source does not seem to be."
        yield from self._number_checker.report_changes(source, target, partial(self._is_separated, source, target))

    def _is_separated(self, source: list[str], target: list[str], noun_index: int, number_indices: list[int]) -> bool:
        """Return whether `source[noun_index]` is translated, but only far from `number_indices` in `target`."""
        if (
            noun_index == len(source)
            or len(target) > _MAX_ALIGNED_WORDS
            or self._get_status(source[noun_index]) is not _WordStatus.IN_DICTIONARY
        ):
            return False
        neighbors = {
            word
            for index in number_indices
            for word in target[max(0, index - _MAX_NOUN_DISTANCE) : index + _MAX_NOUN_DISTANCE + 1]
        }
        find_unlinked = partial(self._aligner.find_unlinked, [source[noun_index]])
        return bool(find_unlinked(neighbors)) and not find_unlinked(target)

    def _report_uncertain_negations(self, source: list[str]) -> Iterator[str]:
        """Yield a doubt for each word whose polarity is uncertain."""
        for start, end in self._source.find_restrictions(source):
            yield f"{quote_words(source[start], '…', source[end])} may mean “only”, and not be negative."
        for word in source if self._anchorer.anchors.negation.weights else ():
            if (
                POSSIBLE_THRESHOLD <= self._anchorer.polarity.get_probability(word) < 0.5
                and self._anchorer.get_correction(word) is None
            ):
                yield f"{quote_words(word)} may or may not be negative."

    def _compute_status(self, word: str) -> _WordStatus:
        anchorer, language = self._anchorer, self._language
        if not is_word(word) or is_literal(word, language, anchorer):
            return _WordStatus.LITERAL
        if (corrected := anchorer.get_correction(word)) is not None:
            return _WordStatus.IN_DICTIONARY if corrected else _WordStatus.FUNCTION
        smt_model, language_index = self._codec.smt_model, self._codec.pair.codes.index(self._codes[0])
        is_in_smt_model = smt_model and (
            word in smt_model.function_words[language_index] or word in smt_model.aligned_words[language_index]
        )
        is_function_word = language.is_function_word(word) and (
            len(word) <= 2 or word in self._top_words or not anchorer.translate(word)
        )
        if is_function_word or (
            is_in_smt_model and language.get_count(word) > _MIN_COMMON_FREQUENCY * language.token_count
        ):
            return _WordStatus.FUNCTION
        if is_in_smt_model or anchorer.get_key(word) in anchorer.anchors.entries:
            return _WordStatus.IN_DICTIONARY
        if not anchorer.translate(word):
            return _WordStatus.NOT_IN_DICTIONARY
        analysis = anchorer.analyser.analyse(word)
        return _WordStatus.GUESSED_FORM if analysis.is_guessed or analysis.parts else _WordStatus.IN_DICTIONARY

    def _report_word_doubts(
        self, source: list[str], target: list[str], statuses: list[_WordStatus], alignment: Alignment | None
    ) -> Iterator[str]:
        uncertain = set(compress(count(), map(_RELIABILITY.__contains__, statuses)))
        target_keys = set(map(self._anchorer.get_key, target)) if uncertain else set()
        dropped = self._find_dropped_words(source, target, statuses, alignment)
        for index in sorted(uncertain | dropped):
            word, status = source[index], statuses[index]
            if index in dropped:
                yield f"{quote_words(word)} may have been dropped."
            elif self._anchorer.get_key(word) in target_keys:
                yield f"{quote_words(word)} was left untranslated."
            elif status is _WordStatus.NOT_IN_DICTIONARY:
                yield f"{quote_words(word)} is not in the dictionary, so it was guessed at or left out."
            else:
                headwords = self._anchorer.analyser.find_headwords(word) or [self._anchorer.analyser.analyse(word).stem]
                yield f"{quote_words(word)} was guessed to be a form of {' and '.join(map(quote_words, headwords))}."

    def _find_dropped_words(
        self, source: list[str], target: list[str], statuses: list[_WordStatus], alignment: Alignment | None
    ) -> set[int]:
        """Return the indices of content words that neither the engine's alignment nor the dictionary links."""
        if len(source) > _MAX_ALIGNED_WORDS:
            return set()
        links = alignment.project(source, target) if alignment else {}
        unlinked = {index for index, status in enumerate(statuses) if status is _WordStatus.IN_DICTIONARY}
        unlinked -= {index for (index, _), is_single in links.items() if is_single}
        words = {source[index] for index in unlinked if not self._source.get_polarity(source[index])}
        dropped_words = self._aligner.find_unlinked(words, target)
        return {index for index in unlinked if source[index] in dropped_words}


def _unmask_measure_values(scanned_line: ScannedLine) -> str:
    """Replace a measure's mask by its number alone, since only one language may have the unit's symbol."""
    measures = {mask: text.split()[0] for mask, text in scanned_line.literals.items() if text[0].isdigit()}
    return restore_literals(scanned_line.prose, measures)
