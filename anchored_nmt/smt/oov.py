"""Translation options for out-of-vocabulary (OOV) words, which the phrase table lacks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from math import log, prod
from typing import NamedTuple

import numpy as np

from anchored_nmt.anchoring.anchors import Anchorer
from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.arrays.word_table import WordTable
from anchored_nmt.smt.config import SmtConfig
from anchored_nmt.smt.phrase_table import PhraseTable
from anchored_nmt.smt.spelling import SpellingIndex
from anchored_nmt.smt.words import RESERVED
from anchored_nmt.text.words import is_word, measure_common_affixes

_MAX_PARTS, _PART_OPTIONS = 3, 3
TranslationDistribution = dict[tuple[str, ...], float]  # From target words to their probability.


class OovCandidate(NamedTuple):
    words: tuple[str, ...]
    features: dict[str, float]


class OovTranslator:
    """Tries a word's other inflections, then its parts and the dictionary, and last similarly spelled words."""

    def __init__(
        self, table: PhraseTable, words: WordTable, stems: dict[str, str], anchorer: Anchorer, config: SmtConfig
    ) -> None:
        self._table, self._words, self._anchorer, self._config = table, words, anchorer, config
        self._options = table.build_word_option_matrix(len(words))
        has_options = (np.diff(self._options.indptr) > 0).tolist()
        self._translated_words = [word for word in stems if has_options[words[word]]]
        self._has_options = frozenset(self._translated_words)
        self._forms = defaultdict(list)
        for word in self._translated_words:
            self._forms[stems[word]].append(word)

    def is_rare(self, word: str) -> bool:
        """Punctuation, copy classes and phrases are never rare."""
        return (
            word not in RESERVED
            and is_word(word)
            and self._anchorer.source.get_count(word) < self._config.rare_count_threshold
        )

    def compute_lm_scales(self, source: RaggedArray, is_rare: np.ndarray) -> np.ndarray:
        """[sentences]: the factor on the LM weights, from 1 in the corpus's domain to 0.5 outside it."""
        rare_fractions = source.filter_tokens(is_rare).lengths / np.maximum(source.lengths, 1)
        return np.interp(rare_fractions - self._corpus_rare_fraction, self._config.out_of_domain_range, (1, 0.5))

    @cached_property
    def _corpus_rare_fraction(self) -> float:
        language = self._anchorer.source
        return sum(count for count in language.counts.values() if count < self._config.rare_count_threshold) / max(
            1, language.token_count
        )

    @cached_property
    def _spelling_index(self) -> SpellingIndex:
        return SpellingIndex(self._translated_words, self._config)

    def generate_candidates(self, words: Sequence[str]) -> list[list[OovCandidate]]:
        """A word with phrase table options gets only its dictionary entry, and any other word at least a copy."""
        is_oov = [word not in self._has_options for word in words]
        candidates = [
            list(self._translate_by_morphology(word) if flag else self._translate_by_dictionary(word))
            for word, flag in zip(words, is_oov, strict=True)
        ]
        unresolved_indices = [index for index, word in enumerate(words) if is_oov[index] and not candidates[index]]
        nearest = (
            self._spelling_index.find_nearest([words[index] for index in unresolved_indices])
            if unresolved_indices
            else None
        )
        for row, index in enumerate(unresolved_indices):
            if nearest is not None and is_word(words[index]):
                span = slice(*nearest.indptr[row : row + 2])
                candidates[index] += self._translate_by_spelling(
                    nearest.indices[span].tolist(), nearest.data[span].tolist()
                )
            candidates[index].append(OovCandidate((words[index],), {"copied": 1}))
        return candidates

    def _translate_by_dictionary(self, word: str) -> Iterator[OovCandidate]:
        anchorer = self._anchorer
        in_dictionary = anchorer.get_key(word) in anchorer.anchors.entries and anchorer.has_translation(word)
        return _create_candidates({anchorer.translate(word) or (word,): 1} if in_dictionary else {}, {"listed": 1})

    def _translate_by_spelling(self, similar_indices: list[int], cosines: list[float]) -> Iterator[OovCandidate]:
        word_weights = {
            self._translated_words[index]: cosine**self._config.similarity_power
            for index, cosine in zip(similar_indices, cosines, strict=True)
        }
        return _create_candidates(
            self._mix_translations(word_weights), {"guessed": 1, "likeness": max(cosines, default=0)}
        )

    def _translate_by_morphology(self, word: str) -> Iterator[OovCandidate]:
        anchorer = self._anchorer
        analysis, dictionary_translation = anchorer.analyser.analyse(word), anchorer.translate(word)
        if not anchorer.has_translation(word) and anchorer.source.get_count(word) >= self._config.min_unlinked_count:
            dictionary_translation = (
                None  # A word that only one text uses is no loanword, though a dictionary may list it as itself.
            )
        affix = anchorer.get_affix(word)
        probabilities = self._translate_by_stem(word) or (self._translate_by_stem(affix[1]) if affix else {})
        if not probabilities and analysis.parts:
            probabilities = self._translate_parts(analysis.parts)
        # A word's dictionary entry is more reliable than its guessed stem.
        if dictionary_translation and (not probabilities or analysis.key in self._anchorer.anchors.entries):
            probabilities = {words: probability / 2 for words, probability in probabilities.items()} | {
                dictionary_translation: 0.5 if probabilities else 1
            }
        return _create_candidates(probabilities, {"listed": 1})

    def _translate_parts(self, parts: list[str]) -> TranslationDistribution:
        """Return each combination of the parts' likeliest translations."""
        if len(parts) > _MAX_PARTS:
            return {}
        translations = (
            self._translate_by_stem(part) or {self._anchorer.translate(part) or (part,): 1} for part in parts
        )
        combinations = product(*(list(probabilities.items())[:_PART_OPTIONS] for probabilities in translations))
        return {
            sum((words for words, _ in combination), ()): prod(probability for _, probability in combination)
            for combination in combinations
        }

    def _translate_by_stem(self, word: str) -> TranslationDistribution:
        """Mix the translations of the stem's in-vocabulary forms, weighted by similarity to `word`."""
        analysis = self._anchorer.analyser.analyse(word)
        forms = self._forms.get(analysis.stem, [])[: self._config.max_forms]
        return self._mix_translations(
            {form: 3.0 ** sum(measure_common_affixes(form.lower(), analysis.key)) for form in forms}
        )

    def _mix_translations(self, word_weights: dict[str, float]) -> TranslationDistribution:
        """Return the likeliest translations in the weighted mixture of these words' options."""
        probabilities: TranslationDistribution = defaultdict(float)
        total, targets, get_word = sum(word_weights.values()), self._table.targets, self._words.words.__getitem__
        for source_word in sorted(word_weights, key=word_weights.__getitem__, reverse=True)[
            : self._config.max_similar_words
        ]:
            first, end = self._options.indptr[self._words[source_word] : self._words[source_word] + 2]
            for option in self._options.indices[first : min(end, first + self._config.max_oov_options)].tolist():
                words = targets.tokens[targets.starts[option] :][: targets.lengths[option]].tolist()
                probabilities[tuple(map(get_word, words))] += (
                    word_weights[source_word] / total * float(self._table.probabilities[option])
                )
        return dict(sorted(probabilities.items(), key=lambda item: -item[1])[: self._config.max_oov_options])


def _create_candidates(probabilities: TranslationDistribution, features: dict[str, float]) -> Iterator[OovCandidate]:
    for words, probability in probabilities.items():
        yield OovCandidate(words, features | {"direct": log(probability + 1e-9), "lexical": log(probability + 1e-9)})
