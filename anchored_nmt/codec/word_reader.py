"""Encode sentences for a whole-word vocabulary. Any other word becomes a protected span."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from anchored_nmt.anchoring.placeholders import is_literal
from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.arrays.word_table import VectorisedWordFunction, vectorise_predicate
from anchored_nmt.codec.reader import Rewrite, SentenceEncoder
from anchored_nmt.language_pair import LanguagePair
from anchored_nmt.smt.model import SmtModel
from anchored_nmt.smt.training.names import find_capitalised_bigrams, is_capitalised
from anchored_nmt.text.phrases import PhraseMatcher
from anchored_nmt.text.words import JOINER, find_unspaced, is_word, measure_common_affixes

# A phrase is taken to be new if a word of it has fewer uses than this: in a script with spaces, and in one without,
# where a rare word is cut into commoner ones.
_RARE_COUNT_THRESHOLDS = 2, 100


class WholeWordEncoder(SentenceEncoder):
    def __init__(self, pair: LanguagePair, code: str, smt_model: SmtModel, token_ids: Mapping[str, int]) -> None:
        """`token_ids` has the in-vocabulary words."""
        super().__init__(pair, code, lambda word: (token_ids[word],) if word in token_ids else ())
        table, language_index = self.table, pair.codes.index(code)
        self._token_ids, self._stems, self._names = (
            token_ids,
            smt_model.stems[language_index],
            frozenset(smt_model.names[language_index]),
        )
        self._is_capitalised = vectorise_predicate(table, is_capitalised)
        self._phrases = PhraseMatcher(table, [word for word in token_ids if " " in word])
        self._substitute = VectorisedWordFunction(table, lambda word: table.encode_words(self._find_substitutes(word)))
        self._is_literal = vectorise_predicate(table, lambda word: is_literal(word, self.language, self.anchorer))
        self._is_unspaced = vectorise_predicate(table, find_unspaced)
        self._is_low_frequency = vectorise_predicate(
            table,
            lambda word: (
                is_word(word) and self.language.get_count(word) < _RARE_COUNT_THRESHOLDS[bool(find_unspaced(word))]
            ),
        )
        self._is_unknown = vectorise_predicate(table, lambda word: word not in token_ids)

    def _rewrite_rows(self, rows: RaggedArray, rewrite: Rewrite) -> tuple[RaggedArray, np.ndarray, np.ndarray]:
        if rewrite is Rewrite.KEEP_UNKNOWN:  # The decoder applies corrections itself, and so sees their context.
            words, origins, corrected = rows, np.arange(len(rows.tokens)), np.zeros(len(rows.tokens), bool)
        else:
            words, origins, corrected = self._replace_words(rows, anchored=False)
        is_fixed = corrected | (self._find_name_tokens(words) & ~self._is_corrected(words.tokens))
        sources = np.arange(len(origins))
        if rewrite is not Rewrite.NONE:
            words, sources = self._merge_rare_phrases(words, is_fixed)
        words, parent_indices = self.split_unspaced.apply_where(words, ~is_fixed[sources])
        words, merged = self._phrases.merge_matches(
            words, ~is_fixed[sources[parent_indices]] & ~self._is_corrected(words.tokens)
        )
        sources = sources[parent_indices][merged]
        if rewrite is Rewrite.SUBSTITUTE:
            words, parent_indices = self._substitute.apply_where(
                words, self._is_unknown(words.tokens) & ~is_fixed[sources]
            )
            sources = sources[parent_indices]
        is_protected = self._is_unknown(words.tokens) | is_fixed[sources]
        if rewrite is Rewrite.KEEP_UNKNOWN:
            is_protected &= self._is_literal(words.tokens) | is_fixed[sources]
        if rewrite is not Rewrite.NONE:
            words, parent_indices = self._replace.apply_where(words, is_protected & ~is_fixed[sources])
            sources, is_protected = sources[parent_indices], is_protected[parent_indices]
        return words, origins[sources], is_protected

    def _merge_rare_phrases(self, rows: RaggedArray, is_fixed: np.ndarray) -> tuple[RaggedArray, np.ndarray]:
        """Merge each dictionary phrase that is new to the corpus into one word, and return each word's origin too.

        Joiners next to a script without spaces are removed, since the translation must not attach to a number or name.
        """
        unspaced = self._is_unspaced(rows.tokens)
        kept = np.flatnonzero((rows.tokens != self.table[JOINER]) | ~(np.roll(unspaced, 1) | np.roll(unspaced, -1)))
        rows = RaggedArray(rows.tokens[kept], np.bincount(rows.row_of_token[kept], minlength=len(rows)))
        rows, merged = self.dictionary_phrases.merge_matches(
            rows, ~is_fixed[kept] & ~self._is_corrected(rows.tokens), self._is_low_frequency(rows.tokens)
        )
        return rows, kept[merged]

    def _find_name_tokens(self, rows: RaggedArray) -> np.ndarray:
        tokens, words, flags = rows.tokens, self.table.words, np.zeros(len(rows.tokens), bool)
        for start in find_capitalised_bigrams(rows, self._is_capitalised(tokens)).tolist():
            if f"{words[tokens[start]]} {words[tokens[start + 1]]}" in self._names:
                flags[start : start + 2] = True
        return flags

    def _find_substitutes(self, word: str) -> list[str]:
        """Return the most similar in-vocabulary form of each of the word's stems, or else the word itself."""
        analyse = self.anchorer.analyser.analyse
        analysis = analyse(word)
        pieces = [analysis] if analysis.stem in self._forms else list(map(analyse, analysis.parts))
        has_forms = pieces and all(piece.stem in self._forms for piece in pieces)
        if not has_forms or is_literal(word, self.language, self.anchorer):
            return [word]
        return [
            max(self._forms[piece.stem], key=lambda form: sum(measure_common_affixes(form, piece.key)))
            for piece in pieces
        ]

    @cached_property
    def _forms(self) -> dict[str, list[str]]:
        forms = defaultdict(list)
        for word in filter(self._token_ids.__contains__, self._stems):
            forms[self._stems[word]].append(word)
        return dict(forms)
