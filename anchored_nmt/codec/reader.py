"""Encode one language's sentences as arrays of word ids: tokenise, truecase, anchor and insert placeholders."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, partial

import numpy as np

from anchored_nmt.anchoring.final_punctuation import FinalPunctuation
from anchored_nmt.anchoring.names import NameRecognizer
from anchored_nmt.anchoring.placeholders import ProtectedSpan, assign_placeholders, is_rare
from anchored_nmt.arrays.ragged import RaggedArray, expand_spans
from anchored_nmt.arrays.word_table import VectorisedWordFunction, WordTable, vectorise_predicate
from anchored_nmt.language_pair import LanguagePair
from anchored_nmt.text.language import is_capitalisable
from anchored_nmt.text.phrases import PhraseMatcher
from anchored_nmt.text.punctuation import to_ascii_punctuation
from anchored_nmt.text.sentences import find_split_index
from anchored_nmt.text.words import JOINER, PLACEHOLDERS, SPACE, find_unspaced, is_word, split_spaced_chunks

_MAX_CACHED_WORDS = 300_000
_NAME_SUFFIX = "\ufdd2"  # Appended to a name, so that it matches no word until it is protected or output.


class Rewrite(Enum):
    """How words are rewritten before they are encoded."""

    NONE = auto()
    ANCHOR = auto()  # Each that the dictionary covers becomes its translation.
    SUBSTITUTE = auto()  # An unknown word becomes a known form of its stem, or else a translated protected span.
    KEEP_UNKNOWN = auto()  # An unknown word is left for the OOV translator.


@dataclass(frozen=True)
class ModelInput:
    """Sentences with their protected spans replaced by placeholders."""

    words: RaggedArray  # With a placeholder for each protected span.
    protected_spans: RaggedArray  # A row for each span, in order.
    placeholder_indices: np.ndarray  # [spans]: the index of each span's placeholder in `tokenise_truecased.tokens`.


class SentenceEncoder:
    """Caches every word that it sees, so each thread needs its own, and one that `is_full` must be replaced."""

    def __init__(
        self, pair: LanguagePair, code: str, encode_word: Callable[[str], Sequence[int]] = lambda word: ()
    ) -> None:
        self.language, self.anchorer = language, anchorer = pair.languages[code], pair.anchorers[code]
        target = pair.languages[pair.get_other_code(code)]
        self.name_recognizer, self._final_punctuation = (
            NameRecognizer(anchorer, target),
            FinalPunctuation(anchorer, target),
        )
        self.table = table = WordTable()
        self._placeholders = np.array(table.encode_words(PLACEHOLDERS))
        self._spacing_ids = table.encode_words([JOINER, SPACE])
        self._split = VectorisedWordFunction(
            table, lambda chunk: table.encode_words(language.tokeniser.split_chunk(chunk))
        )
        self._truecase_medial = VectorisedWordFunction(
            table, lambda word: [table[self._choose_casing(word, language.get_medial_form(word))]]
        )
        self._truecase_initial = VectorisedWordFunction(
            table, lambda word: [table[self._choose_casing(word, anchorer.truecase_first_word(word))]]
        )
        self._lowercase_common_word = VectorisedWordFunction(
            table, lambda word: [table[self.name_recognizer.lowercase_common_word(word)]]
        )
        self._has_capital = vectorise_predicate(table, lambda word: word[0].isupper())
        self._protect_name = VectorisedWordFunction(table, lambda word: [table[word + _NAME_SUFFIX]])
        self._unprotect_name = VectorisedWordFunction(table, lambda word: [table[word.removesuffix(_NAME_SUFFIX)]])
        self._strip_joiners = VectorisedWordFunction(table, lambda word: [table[word.strip(JOINER)]])
        self._replace = VectorisedWordFunction(table, lambda word: table.encode_words(self._translate_word(word)))
        self.expand_contractions = VectorisedWordFunction(
            table, lambda word: table.encode_words(language.expand_contraction(word))
        ).apply
        self._unmerge = VectorisedWordFunction(table, lambda word: table.encode_words(word.split(" ")))
        self.split_unspaced = VectorisedWordFunction(
            table, lambda word: table.encode_words(self._segment_unspaced_word(word))
        )
        self._is_covered = vectorise_predicate(table, lambda word: anchorer.translate(word) is not None)
        self._is_dropped = vectorise_predicate(table, lambda word: anchorer.translate(word) == ())
        self._is_corrected = vectorise_predicate(table, anchorer.is_corrected)
        self._may_be_name = vectorise_predicate(table, self.name_recognizer.is_candidate)
        self._takes_capital = vectorise_predicate(table, is_capitalisable)
        self._is_link = vectorise_predicate(table, lambda word: word[0] == word[-1] == JOINER)
        self._is_protected = {
            flag: vectorise_predicate(table, partial(pair.is_protected, code, flag)) for flag in (False, True)
        }
        self.is_word = vectorise_predicate(table, lambda word: any(map(is_word, word.split(" "))))
        self.is_rare = vectorise_predicate(table, partial(is_rare, language=language, anchorer=anchorer))
        self.encode_word = encode_word
        self.encode_subwords = VectorisedWordFunction(table, encode_word).apply

    @property
    def is_full(self) -> bool:
        return len(self.table) > _MAX_CACHED_WORDS

    @cached_property
    def dictionary_phrases(self) -> PhraseMatcher:
        return PhraseMatcher(self.table, self.anchorer.anchors.entries, self.language.get_key)

    def _choose_casing(self, word: str, truecased: str) -> str:
        """Keep the case of `word` if it affects corrections: one may apply to US and not to us."""
        return (
            truecased
            if truecased == word or self.anchorer.get_correction(word) == self.anchorer.get_correction(truecased)
            else word
        )

    def _translate_word(self, word: str) -> Sequence[str]:
        anchorer = self.anchorer
        translation = anchorer.translate(word)
        if translation is None or (
            any(map(str.isdigit, word)) and anchorer.get_key(word) not in anchorer.anchors.entries
        ):
            return (
                [self._final_punctuation.translate(word)]
                if to_ascii_punctuation(word.strip(JOINER))
                else word.split(" ")
            )
        return [self.name_recognizer.remove_spurious_capitals(target_word, word) for target_word in translation]

    def _segment_unspaced_word(self, word: str) -> list[str]:
        parts = self.anchorer.analyser.analyse(word).parts if find_unspaced(word) and " " not in word else []
        return list(map(self.language.truecase_word, parts)) or [word]

    def encode_rows(self, rows: Sequence[Sequence[str]]) -> RaggedArray:
        """Return the token ids of words that are already rewritten."""
        return self.encode_subwords(self.table.encode_sentences(rows))

    def tokenise_lines(self, lines: list[str]) -> RaggedArray:
        return self._split.apply(self.table.encode_sentences(list(map(split_spaced_chunks, lines))))

    def tokenise_truecased(self, sentences: list[str], is_input: bool = False) -> RaggedArray:
        """Each sentence's words, without the capitals that come only from its start or from emphasis."""
        return self.expand_contractions(self._truecase_rows(self.tokenise_lines(sentences), is_input))

    def tokenise_source(self, sentences: list[str]) -> RaggedArray:
        """As `tokenise_truecased`, but protect each name or abbreviation that is spelled like a common word."""
        cased_rows = self.tokenise_lines(sentences)
        rows, may_be_name = self._truecase_rows(cased_rows, is_input=True), self._may_be_name(cased_rows.tokens)
        if not may_be_name.any():
            return self.expand_contractions(rows)
        row_indices = np.unique(cased_rows.row_of_token[may_be_name])
        word_rows = self.table.decode_ids(cased_rows[row_indices])
        in_title = np.isin(cased_rows.row_of_token, row_indices[list(map(self.name_recognizer.is_title, word_rows))])
        rows.tokens[in_title] = self._truecase_initial.map_words(rows.tokens[in_title]).tokens
        in_phrase = np.zeros(len(may_be_name), bool)
        starts, lengths = self.dictionary_phrases.find_matches(rows)
        in_phrase[expand_spans(starts, lengths)] = True
        candidate_positions = RaggedArray(cased_rows.positions, cased_rows.lengths).filter_tokens(
            may_be_name & ~in_phrase
        )[row_indices]
        name_positions = RaggedArray.from_lists(
            list(map(self.name_recognizer.find_names, word_rows, candidate_positions))
        )
        name_indices = name_positions.tokens + cased_rows.starts[row_indices][name_positions.row_of_token]
        rows.tokens[name_indices] = self._protect_name.map_words(cased_rows.tokens[name_indices]).tokens
        return self.expand_contractions(rows)

    def _truecase_rows(self, cased_rows: RaggedArray, is_input: bool) -> RaggedArray:
        rows = self._truecase_medial.apply(cased_rows)
        candidates = np.flatnonzero(self._takes_capital(rows.tokens))
        first = candidates[np.diff(rows.row_of_token[candidates], prepend=-1) > 0]
        rows.tokens[first] = self._truecase_initial.map_words(rows.tokens[first]).tokens
        if is_input:  # Input may have OOV words. One before another capital is a name: Hope Okello.
            first = first[~np.r_[self._has_capital(cased_rows.tokens) & (rows.positions > 0), False][first + 1]]
            rows.tokens[first] = self._lowercase_common_word.map_words(rows.tokens[first]).tokens
        return rows

    def split_clauses(self, rows: RaggedArray) -> RaggedArray:
        """The same words, in rows no longer than the language's sentences usually are."""
        while (is_too_long := rows.lengths > self.language.max_sentence_length).any():
            rows = self.halve_rows(rows, is_too_long)
        return rows

    def halve_rows(self, rows: RaggedArray, is_selected: np.ndarray) -> RaggedArray:
        row_indices = np.flatnonzero(is_selected)
        first_lengths = np.array(list(map(find_split_index, self.table.decode_ids(rows[row_indices]))))
        lengths = rows.lengths.copy()
        lengths[row_indices] -= first_lengths
        return RaggedArray(rows.tokens, np.insert(lengths, row_indices, first_lengths))

    def anchor_rows(self, rows: RaggedArray) -> RaggedArray:
        return self._unprotect_name.apply(self._replace_words(rows, anchored=True)[0])

    def build_model_input(self, rows: RaggedArray, rewrite: Rewrite) -> ModelInput:
        words, origins, is_protected = self._rewrite_rows(rows, rewrite)
        follows = np.roll(is_protected, 1) & (words.positions > 0)
        is_protected |= (
            follows & np.roll(is_protected & (words.positions > 0), -1) & self._is_link(words.tokens)
        )  # Jean-Luc
        is_span_start = is_protected & ~(np.roll(is_protected, 1) & (words.positions > 0))
        # A span's placeholder index comes from its position in the plain sentence, so both forms agree.
        sentence = words.row_of_token[is_span_start]
        placeholder_indices = assign_placeholders(
            sentence, rows.positions[origins[is_span_start]] + rows.lengths[sentence]
        )
        tokens = words.tokens.copy()
        tokens[is_span_start] = self._placeholders[placeholder_indices]
        protected_spans = RaggedArray(
            self._unprotect_name.map_words(words.tokens[is_protected]).tokens,
            np.bincount(np.cumsum(is_span_start)[is_protected] - 1, minlength=len(placeholder_indices)),
        )
        kept = is_span_start | ~is_protected
        return ModelInput(
            RaggedArray(tokens, words.lengths).filter_tokens(kept), protected_spans, np.flatnonzero(is_span_start[kept])
        )

    def decode_model_input(self, model_input: ModelInput) -> list[tuple[list[str], list[ProtectedSpan]]]:
        """Return each row's words, and its protected spans."""
        rows: list[tuple[list[str], list[ProtectedSpan]]] = [
            (words, []) for words in self.table.decode_ids(model_input.words)
        ]
        row_indices, positions = (
            array[model_input.placeholder_indices].tolist()
            for array in (model_input.words.row_of_token, model_input.words.positions)
        )
        for row, position, span_words in zip(
            row_indices, positions, self.table.decode_ids(model_input.protected_spans), strict=True
        ):
            words, protected_spans = rows[row]
            protected_spans.append(ProtectedSpan(words[position], span_words, position / len(words)))
        return rows

    def _rewrite_rows(self, rows: RaggedArray, rewrite: Rewrite) -> tuple[RaggedArray, np.ndarray, np.ndarray]:
        """Return the new rows, and for each word its origin in `rows.tokens` and whether it is protected."""
        words, origins, corrected = self._replace_words(rows, anchored := rewrite is Rewrite.ANCHOR)
        return words, origins, self._is_protected[anchored](words.tokens) | corrected

    def _replace_words(self, rows: RaggedArray, anchored: bool) -> tuple[RaggedArray, np.ndarray, np.ndarray]:
        """Apply corrections, and anchors if `anchored`. Also return each word's origin and whether it is corrected."""
        if not anchored and not self.anchorer.corrected:
            return rows, np.arange(len(rows.tokens)), np.zeros(len(rows.tokens), bool)
        rows, origins = self.dictionary_phrases.merge_matches(rows)
        # A spacing token next to a replaced word does not apply to its replacement.
        covered, inside = self._is_covered(rows.tokens), rows.positions > 0
        is_adjacent = (np.roll(covered, 1) & inside) | np.roll(covered & inside, -1)
        kept = ~(is_adjacent & np.isin(rows.tokens, self._spacing_ids))
        if (dropped := self._is_dropped(rows.tokens)).any():  # A dropped word's clitic must not attach to the next.
            is_adjacent = (np.roll(dropped, 1) & inside) | np.roll(dropped & inside, -1)
            kept &= ~(is_adjacent & self._is_link(rows.tokens))
            clitics = is_adjacent & self.is_word(rows.tokens) & ~covered
            rows = self._strip_joiners.apply_where(rows, clitics)[0]
        rows, origins = rows.filter_tokens(kept), origins[kept]
        corrected = self._is_corrected(rows.tokens)
        rows, sources = self._replace.apply_where(rows, corrected | anchored)
        if not anchored:
            rows, parent_indices = self._unmerge.apply_where(rows, ~corrected[sources])
            sources = sources[parent_indices]
        return rows, origins[sources], corrected[sources]
