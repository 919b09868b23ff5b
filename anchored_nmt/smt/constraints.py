"""Constrain translation options to preserve polarity and numbers, and to obey the user's corrections.

Neither the stack search nor the pointer can then omit or insert a negation.
"""

import threading
from collections.abc import Callable, Container, Sequence
from dataclasses import replace

import numpy as np

from anchored_nmt.anchoring.anchors import Words
from anchored_nmt.arrays.ragged import RaggedArray, expand_spans
from anchored_nmt.arrays.word_table import VectorisedWordFunction, WordTable
from anchored_nmt.morphology.negation import POSSIBLE_THRESHOLD, remove_concord
from anchored_nmt.morphology.numerals import HUNDRED, THOUSAND
from anchored_nmt.semantics.meaning import SemanticAnalyser, WordPolarity
from anchored_nmt.semantics.spelt_numbers import NumberParser, SpeltNumber
from anchored_nmt.smt.options import TranslationOptions, compute_span_ids
from anchored_nmt.smt.search import SWAP_ONLY, WALL
from anchored_nmt.smt.weights import build_feature_matrix
from anchored_nmt.smt.words import NUMBER, RESERVED, ExtendedWordTable
from anchored_nmt.text.contractions import DO_SUPPORT
from anchored_nmt.text.phrases import PhraseMatcher
from anchored_nmt.text.words import is_word

_MAX_CONCORD_DISTANCE = 3  # A weak negator may be inserted this close to a source negator.
_MAX_VERB_DISTANCE = 2  # A negator may be this far before the word whose translation takes a negative affix.


class _WordFeatureCache:
    """Integer features of words, computed once for each word in the SMT vocabulary."""

    def __init__(self, words: WordTable, extract_features: Callable[[str], Sequence[int]]) -> None:
        self._size, self._extract_features, self._lock = len(words), extract_features, threading.Lock()
        self._zero_features = [0] * len(extract_features("."))
        self._rule = VectorisedWordFunction(
            words, lambda word: self._zero_features if word in RESERVED else extract_features(word)
        )

    def look_up_features(self, words: np.ndarray, new_words: list[str]) -> np.ndarray:
        """[features, words]"""
        is_new = words >= self._size
        with self._lock:
            word_features = self._rule.map_words(np.where(is_new, 0, words)).tokens.reshape(
                len(words), len(self._zero_features)
            )
        if is_new.any():
            word_features[is_new] = [
                self._extract_features(new_words[word]) for word in (words[is_new] - self._size).tolist()
            ]
        return word_features.T


class DecodingConstraints:
    def __init__(
        self, words: WordTable, source: SemanticAnalyser, target: SemanticAnalyser, numbers_precede_nouns: bool
    ) -> None:
        self._do_support_ids = [
            words[word] for word in DO_SUPPORT if word in words and source.anchorer.source.primary_code == "en"
        ]
        self._numbers_precede_nouns = numbers_precede_nouns
        self._words, self._source, self._target, self._anchorer = words, source, target, source.anchorer
        self._number_parser, self._numerals = NumberParser(source), target.anchorer.numerals
        self._source_features, self._target_features = (
            _WordFeatureCache(words, self._extract_source_features),
            _WordFeatureCache(words, self._extract_target_features),
        )
        self._negator = tuple((target.anchorer.polarity.default_negator or "").split()) or self._anchorer.negator
        corrections = self._anchorer.anchors.corrections
        phrases = {*corrections.words, *map(self._anchorer.get_key, corrections.cased), *source.compounds}
        self._fixed_phrases = phrases & self._anchorer.anchors.entries.keys()

    def _extract_source_features(self, word: str) -> tuple[int, ...]:
        anchorer = self._anchorer
        is_fixed = anchorer.get_correction(word) is not None
        is_content = is_word(word) and not anchorer.source.is_function_word(word)
        parts = self._number_parser.get_parts(word)
        return (
            self._source.get_polarity(word),
            self._source.get_certain_value(word),
            is_fixed,
            bool(anchorer.get_affix(word)),
            is_content,
            bool(parts) or (is_content and not self._number_parser.is_connector(word)),
            max(parts, default=0),
            len(parts) == 1,
        )

    def _extract_target_features(self, word: str) -> tuple[int, ...]:
        target, sign = self._target, self._target.get_polarity(word)
        may_be_negative = sign != WordPolarity.POSITIVE and target.anchorer.is_negative(word, POSSIBLE_THRESHOLD)
        return (
            sign,
            may_be_negative,
            max(map(target.get_value, (word, *word.split(" ")))),
            target.get_certain_value(word),
        )

    def get_weak_negators(self) -> list[str]:
        """Return the target language's negators that only agree with another, as French ne does."""
        anchorer = self._target.anchorer
        spellings = map(anchorer.source.truecase_word, anchorer.polarity.concord_negators)
        return [word for word in spellings if word in self._words and anchorer.source.get_count(word)]

    def constrain_options(self, options: TranslationOptions) -> TranslationOptions:
        word_features = self._source_features.look_up_features(options.source.tokens, options.new_words)
        signs, values, is_fixed, is_affixed, is_content, may_count, largest, is_simple = word_features
        # Turkish bin also means "ride", but not after a number.
        is_scale = np.roll(options.source.tokens == NUMBER, 1) & (options.source.positions > 0) & (largest >= THOUSAND)
        np.copyto(values, largest, where=is_scale & (is_simple > 0))
        needs_negation = _find_essential_negators(signs, options.source)
        is_number = (values > 0) | (options.source.tokens == NUMBER)
        is_counted = (
            np.roll(is_number, 1) & (is_content > 0) & (options.source.positions > 0) & self._numbers_precede_nouns
        )
        options = self._constrain_affixes(options, is_affixed > 0)
        options = self._constrain_polarity(options, signs, needs_negation)
        options = self._constrain_values(self._remove_inserted_numbers(options, values, may_count > 0), values)
        supports = np.flatnonzero(np.isin(options.source.tokens[:-1], self._do_support_ids) & needs_negation[1:])
        options = self._add_options(options, supports, [()] * len(supports))
        options = self._force_translations(
            self._constrain_fillers(options, needs_negation, is_counted), is_fixed > 0, largest >= HUNDRED
        )
        # A reordered negator or number would modify a different word.
        swap_barriers = SWAP_ONLY * (is_number | is_counted | (needs_negation & (signs != WordPolarity.AFFIXED)))
        barriers = np.maximum.reduce([options.barriers, swap_barriers, WALL * np.roll(is_counted, -1)])
        return replace(options, barriers=barriers.astype(np.int8))

    def _decode_source_words(self, options: TranslationOptions, indices: np.ndarray) -> list[str]:
        return ExtendedWordTable(self._words, options.new_words).decode_ids(options.source.tokens[indices].tolist())

    def _encode_translations(
        self, options: TranslationOptions, translations: Sequence[Words]
    ) -> tuple[TranslationOptions, RaggedArray]:
        words = ExtendedWordTable(self._words, options.new_words)
        rows = RaggedArray.from_lists(list(map(words.encode_words, translations)))
        return replace(options, new_words=words.added.words), rows

    def _compute_option_features(self, options: TranslationOptions) -> np.ndarray:
        """[features, options]: each feature's maximum over an option's target words."""
        word_features, targets = (
            self._target_features.look_up_features(options.targets.tokens, options.new_words),
            options.targets,
        )
        result = np.zeros((len(word_features), len(targets)), np.int64)
        if len(targets.tokens):
            result[:, targets.lengths > 0] = np.maximum.reduceat(word_features, targets.starts[targets.lengths > 0], 1)
        return result

    def _constrain_affixes(self, options: TranslationOptions, is_affixed: np.ndarray) -> TranslationOptions:
        """Add a negative or declared affix's translation, before or after, to each option that lacks it."""
        if not is_affixed.any():
            return options
        (starts, lengths), signs = options.spans, self._compute_option_features(options)[0]
        arcs = np.flatnonzero(is_affixed[starts] & (lengths == 1))
        words, replaced_arcs, translations = (
            ExtendedWordTable(self._words, options.new_words),
            list[int](),
            list[Words](),
        )
        option_indices = options.arcs.tokens[arcs]
        target_rows = words.decode_rows(options.targets[option_indices])
        for arc, word, target_words, sign in zip(
            arcs, self._decode_source_words(options, starts[arcs]), target_rows, signs[option_indices], strict=True
        ):
            meaning = (self._anchorer.get_affix(word) or ((), ""))[0]
            if not set(meaning) <= set(target_words) and not (
                sign > WordPolarity.UNSURE and self._anchorer.is_negative(word)
            ):
                variants = dict.fromkeys([(*meaning, *target_words), (*target_words, *meaning)])
                replaced_arcs += [int(arc)] * len(variants)
                translations += variants
        replaced = np.array(replaced_arcs, np.int64)
        options, rows = self._encode_translations(options, translations)
        options, option_ids = options.add_variants(rows, options.arcs.tokens[replaced])
        return options.add_arcs(
            options.arcs.row_of_token[replaced], option_ids, ~np.isin(np.arange(len(starts)), replaced)
        )

    def _constrain_polarity(
        self, options: TranslationOptions, signs: np.ndarray, needs_negation: np.ndarray
    ) -> TranslationOptions:
        (starts, lengths), option_indices = options.spans, options.arcs.tokens
        target_signs, may_be_negative = self._compute_option_features(options)[:2, option_indices]
        is_negative, must_be_negative = (
            target_signs > WordPolarity.UNSURE,
            _find_flagged_spans(needs_negation, starts, lengths),
        )
        if not self._target.has_negation_model:  # Then any non-empty translation is accepted.
            may_be_negative = options.targets.lengths[option_indices] > 0
        kept = np.where(
            must_be_negative,
            may_be_negative > 0,
            ~is_negative | _find_flagged_spans(signs == WordPolarity.UNSURE, starts, lengths),
        )
        # "Not" and a verb may become the verb's negative form.
        is_form = (target_signs == WordPolarity.AFFIXED) & (lengths == 1) & ~must_be_negative
        moved, moved_spans, positions = [], [], options.source.positions
        for distance in range(1, _MAX_VERB_DISTANCE + 1):
            between = options.barriers[starts - 1] == 0
            arcs = np.flatnonzero(
                is_form & (positions[starts] >= distance) & np.roll(needs_negation, distance)[starts] & between
            )
            arcs = arcs[(distance == 1) | self._find_droppable_tokens(options)[starts[arcs] - 1]]
            moved.append(option_indices[arcs])
            moved_spans.append(compute_span_ids(starts[arcs] - distance, distance + 1))
        is_uncovered = _find_uncovered_tokens(options, kept)
        is_plain = (signs < WordPolarity.AFFIXED) | (needs_negation & (not self._negator))
        kept |= (is_uncovered & is_plain)[starts] & (
            lengths == 1
        )  # Keep these if the word would otherwise have no option.
        options = options.add_arcs(np.concatenate(moved_spans), np.concatenate(moved), kept)
        indices = np.flatnonzero((is_uncovered & ~is_plain) | ((signs == WordPolarity.WEAK) & ~needs_negation))
        translations = map(self._translate_negator, self._decode_source_words(options, indices))
        return self._add_options(
            options,
            indices,
            [translation * int(flag) for translation, flag in zip(translations, needs_negation[indices], strict=True)],
        )

    def _translate_negator(self, negator: str) -> Words:
        translation = self._anchorer.translate(negator) or ()
        return translation if any(map(self._target.anchorer.is_negative, translation)) else self._negator

    def _find_droppable_tokens(self, options: TranslationOptions) -> np.ndarray:
        """[source tokens]"""
        starts, _ = options.spans
        return np.bincount(starts, options.targets.lengths[options.arcs.tokens] == 0, len(options.barriers)) > 0

    def _remove_inserted_numbers(
        self, options: TranslationOptions, values: np.ndarray, may_count: np.ndarray
    ) -> TranslationOptions:
        """Where ICU lacks a language, misaligned pairs may give "ten and" the option "ten thousand"."""
        if self._anchorer.numerals.values and self._numerals.values:
            return options
        (starts, lengths), target_values = options.spans, self._compute_option_features(options)[2, options.arcs.tokens]
        kept = (target_values <= _sum_spans(values, starts, lengths)) | _find_flagged_spans(
            may_count & (values == 0), starts, lengths
        )
        kept |= _find_uncovered_tokens(options, kept)[starts] & (lengths == 1)
        return options.add_arcs(starts[:0], starts[:0], kept)

    def _constrain_values(self, options: TranslationOptions, values: np.ndarray) -> TranslationOptions:
        if not values.any():
            return options
        (starts, lengths), target_values = options.spans, self._compute_option_features(options)[2, options.arcs.tokens]
        kept = target_values == _sum_spans(values, starts, lengths)
        has_rules = bool(self._anchorer.numerals.values and self._numerals.values)
        # Only sentence pairs show how a language that ICU lacks composes numbers.
        kept |= ~_find_flagged_spans(values > 0, starts, lengths) | (
            (lengths > 1) & (target_values > 0) & (not has_rules)
        )
        indices = np.flatnonzero(_find_uncovered_tokens(options, kept))
        translations = list(
            map(self._translate_numeral, self._decode_source_words(options, indices), values[indices].tolist())
        )
        return self._add_options(options.add_arcs(indices[:0], indices[:0], kept), indices, translations)

    def _translate_numeral(self, word: str, value: int) -> Words:
        """For a number with no option of equal `value`. A dictionary may well give "billion" for the French billion."""
        if self._numerals.values:
            return self._tokenise_target(self._numerals.scales.get(value, [self._numerals.spell_out(value)])[0])
        return (self._anchorer.translate(word) or ()) if self._anchorer.has_translation(word) else (str(value),)

    def _tokenise_target(self, text: str) -> Words:
        return tuple(self._target.anchorer.source.tokeniser.split(text))

    def _constrain_fillers(
        self, options: TranslationOptions, needs_negation: np.ndarray, is_counted: np.ndarray
    ) -> TranslationOptions:
        """Forbid inserting a number, a negator that agrees with none nearby, or anything between a number and noun."""
        words = options.targets[options.fillers]
        signs, _, _, values = self._target_features.look_up_features(words.tokens[words.starts], options.new_words)
        fillers = (signs <= WordPolarity.UNSURE) & (values == 0) | (signs == WordPolarity.WEAK)
        is_near = (
            np.convolve(needs_negation, np.ones(2 * _MAX_CONCORD_DISTANCE + 1))[
                _MAX_CONCORD_DISTANCE:-_MAX_CONCORD_DISTANCE
            ]
            > 0
            if len(needs_negation)
            else needs_negation
        )
        is_near &= np.bincount(options.source.row_of_token, needs_negation)[options.source.row_of_token] > 0
        barred = (
            ~is_near[:, None] & (signs == WordPolarity.WEAK)[fillers] | (is_counted | np.roll(is_counted, -1))[:, None]
        )
        return replace(options, fillers=options.fillers[fillers], filler_mask=barred)

    def _force_translations(
        self, options: TranslationOptions, is_fixed: np.ndarray, has_scale: np.ndarray
    ) -> TranslationOptions:
        """Make a correction or multi-word number the only option of its first word, and drop its other words."""
        compounds, corrected = self._translate_fixed_phrases(options)
        fixed = compounds | self._translate_long_numbers(options, has_scale, corrected) | corrected
        singles = np.flatnonzero(is_fixed)
        for index, word in zip(singles.tolist(), self._decode_source_words(options, singles), strict=True):
            fixed.setdefault(index, self._anchorer.get_correction(word) or ())
        if not fixed:
            return options
        indices, flags = np.array(list(fixed)), np.zeros(len(is_fixed), bool)
        flags[indices] = True
        options = options.add_arcs(indices[:0], indices[:0], ~_find_flagged_spans(flags, *options.spans))
        return self._add_options(options, indices, list(fixed.values()))

    def _translate_fixed_phrases(self, options: TranslationOptions) -> tuple[dict[int, Words], dict[int, Words]]:
        """Return, by token index, the translations of compound numbers in the dictionary, and of corrected phrases."""
        anchorer, table = self._anchorer, WordTable()
        distinct, inverse_indices = np.unique(options.source.tokens, return_inverse=True)
        distinct_words = ExtendedWordTable(self._words, options.new_words).decode_ids(distinct.tolist())
        rows = RaggedArray(
            np.array(table.encode_words(word or "." for word in distinct_words), np.int64)[inverse_indices],
            options.source.lengths,
        )
        starts, lengths = PhraseMatcher(table, self._fixed_phrases, anchorer.get_key).find_matches(rows)
        compounds, corrected = dict[int, Words](), dict[int, Words]()
        for start, words in zip(
            starts.tolist(),
            table.decode_ids(RaggedArray(rows.tokens[expand_spans(starts, lengths)], lengths)),
            strict=True,
        ):
            phrase = " ".join(words)
            is_corrected = anchorer.get_correction(phrase) is not None
            if is_corrected or anchorer.get_key(phrase) in self._source.compounds:
                (corrected if is_corrected else compounds).update(
                    _assign_to_span(anchorer.translate(phrase) or (), start, len(words))
                )
        return compounds, corrected

    def _translate_long_numbers(
        self, options: TranslationOptions, has_scale: np.ndarray, corrected: Container[int]
    ) -> dict[int, Words]:
        """Languages group digits differently, so a multi-word number is generated from its value."""
        translations: dict[int, Words] = {}
        source = options.source
        for row in np.unique(source.row_of_token[has_scale]).tolist() if self._anchorer.numerals.scales else ():
            indices = source.starts[row] + np.arange(source.lengths[row])
            words = [word or "." for word in self._decode_source_words(options, indices)]
            for number in self._number_parser.find_compound_numbers(words):
                number_indices = indices[number.start : number.end].tolist()
                # A protected number may be the start of this one.
                is_whole = number.is_canonical and NUMBER not in source.tokens[indices[: number.start][-2:]]
                is_free = is_whole and not any(index in corrected for index in number_indices)
                if is_free and (translation := self._format_number(number, words[number.start : number.end])):
                    translations |= _assign_to_span(translation, number_indices[0], len(number_indices))
        return translations

    def _format_number(self, number: SpeltNumber, words: list[str]) -> Words:
        """Where ICU lacks the target language, return digits if a word has no translation, and otherwise nothing."""
        if self._numerals.values:
            return self._tokenise_target(self._numerals.spell_out(number.value))
        counted = (word for word in words if self._number_parser.get_parts(word))
        return () if all(map(self._anchorer.translate, counted)) else (str(number.value),)

    def _add_options(
        self, options: TranslationOptions, indices: np.ndarray, translations: Sequence[Words]
    ) -> TranslationOptions:
        options, rows = self._encode_translations(options, translations)
        options, option_ids = options.add_options(rows, build_feature_matrix(len(rows), {"listed": 1}))
        return options.add_arcs(compute_span_ids(indices), option_ids)


def _assign_to_span(translation: Words, start: int, length: int) -> dict[int, Words]:
    """Map the span's first token index to `translation`, and its other indices to no words."""
    return dict(enumerate([translation, *[()] * (length - 1)], start))


def _find_essential_negators(signs: np.ndarray, source: RaggedArray) -> np.ndarray:
    """[tokens]: the words that must each have a negative translation."""
    needs_negation = signs > WordPolarity.UNSURE
    indices = np.flatnonzero(needs_negation)
    for row in np.unique(source.row_of_token[signs == WordPolarity.WEAK]):
        row_indices = indices[source.row_of_token[indices] == row]
        needs_negation[row_indices] = np.isin(
            row_indices,
            remove_concord(row_indices.tolist(), row_indices[signs[row_indices] == WordPolarity.WEAK].tolist()),
        )
    return needs_negation


def _sum_spans(values: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    totals = np.r_[0, np.cumsum(values)]
    return totals[starts + lengths] - totals[starts]


def _find_flagged_spans(flags: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return _sum_spans(flags, starts, lengths) > 0


def _find_uncovered_tokens(options: TranslationOptions, kept: np.ndarray) -> np.ndarray:
    """[source tokens]: whether each has no single-word arc among the `kept`."""
    starts, lengths = options.spans
    return np.bincount(starts, kept & (lengths == 1), len(options.barriers)) == 0
