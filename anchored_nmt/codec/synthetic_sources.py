"""Apply the SMT model to a network's token ids, to generate synthetic sources and to score adequacy."""

from collections.abc import Callable

import numpy as np

from anchored_nmt.arrays.ragged import Penalty, RaggedArray
from anchored_nmt.codec.vocabulary import PAD, PLACEHOLDER_IDS
from anchored_nmt.codec.word_vocabulary import WordVocabulary
from anchored_nmt.smt.clause_decoder import ClauseDecoder, Tensors
from anchored_nmt.smt.config import InterpolationWeights
from anchored_nmt.smt.model import SmtModel
from anchored_nmt.smt.options import Derivations
from anchored_nmt.smt.words import COPY_CLASSES, NAME, NULL_WORD

# In AdequacyScorer's units, where a rare word weighs 1.
_NATS_PER_WORD = 1.5
_MAX_OMISSION_WEIGHT = 0.7
_SHUFFLE_DISTANCES = (0, 0.5, 0.8), (9, 6, 2.5)  # The shuffle distance, as a function of `compute_order_agreement`.


class SyntheticSourceGenerator:
    """Rows are of network token ids, and `language_index` is the language of the rows to translate."""

    def __init__(
        self, smt_model: SmtModel, vocabulary: WordVocabulary, get_clause_decoder: Callable[[int], ClauseDecoder]
    ) -> None:
        self._smt_model, self._get_clause_decoder = smt_model, get_clause_decoder
        self._table = table = smt_model.decoders[0].words
        # A vocabulary from an earlier run may have words that `smt_model` lacks, and those are copied.
        self._token_to_word = np.array([table.get(word, NAME if word else NULL_WORD) for word in vocabulary.spellings])
        self._token_to_word[PLACEHOLDER_IDS] = len(table) + np.arange(len(PLACEHOLDER_IDS))
        tokens_by_language = [self._find_nearest_tokens(vocabulary, language_index) for language_index in (0, 1)]
        # A word that the decoder copies keeps the other language's token.
        self._word_to_token = [
            np.where(primary == PAD, fallback, primary)
            for primary, fallback in (tokens_by_language, tokens_by_language[::-1])
        ]

    def _find_nearest_tokens(self, vocabulary: WordVocabulary, language_index: int) -> np.ndarray:
        """For each word: its token, or else that of its stem's commonest form, or else PAD."""
        token_ids, stems = vocabulary.get_token_ids(language_index), self._smt_model.stems[language_index]
        by_stem = {stems[word]: token_ids[word] for word in reversed(vocabulary.words[language_index]) if word in stems}
        tokens = np.array([token_ids.get(word) or by_stem.get(stems.get(word, ""), PAD) for word in self._table])
        tokens[COPY_CLASSES] = PAD
        return tokens

    def _map_to_word_ids(self, tokens: RaggedArray) -> RaggedArray:
        return RaggedArray(self._token_to_word[tokens.tokens], tokens.lengths)

    def to_word_ids(self, rows: RaggedArray) -> RaggedArray:
        """Convert token ids to SMT word ids. A placeholder becomes NAME."""
        words = self._token_to_word[rows.tokens]
        return RaggedArray(np.where(words < len(self._table), words, NAME), rows.lengths)

    def to_token_ids(self, derivations: Derivations, source: RaggedArray, language_index: int) -> RaggedArray:
        """Return the translation of `source` as token ids, without the words that have no token."""
        words = np.where(derivations.words.tokens < len(self._table), derivations.words.tokens, NULL_WORD)
        tokens = derivations.fill_copies(source.tokens, self._word_to_token[1 - language_index][words])
        return tokens.filter_tokens(tokens.tokens != PAD)

    def translate_phrase_based(
        self, rows: RaggedArray, language_index: int, random: np.random.Generator | None = None
    ) -> RaggedArray:
        clause_decoder = self._get_clause_decoder(language_index)
        options = clause_decoder.build_options_from_ids(self.to_word_ids(rows), uses_pointer=False)
        return self.to_token_ids(
            clause_decoder.decoder.sample_derivations(options, random)
            if random
            else clause_decoder.decoder.find_best_derivations(options),
            rows,
            language_index,
        )

    def translate_with_pointer(
        self,
        rows: RaggedArray,
        language_index: int,
        pointer: Tensors,
        interpolation: InterpolationWeights | None = None,
    ) -> RaggedArray:
        clause_decoder = self._get_clause_decoder(language_index)
        return self.to_token_ids(
            clause_decoder.create_pointer_decoder(pointer).find_best_derivations(
                clause_decoder.build_options_from_ids(self.to_word_ids(rows), uses_pointer=True), interpolation
            ),
            rows,
            language_index,
        )

    def compute_adequacy_error(self, source: RaggedArray, translations: RaggedArray, language_index: int) -> np.ndarray:
        return self._smt_model.adequacy_scorer.compute_adequacy_error(
            self._map_to_word_ids(source), self._map_to_word_ids(translations), language_index
        )

    def create_penalty(self, language_index: int) -> Penalty:
        """Return a beam search penalty for omitted and inserted words."""
        return lambda source, translations: (
            _NATS_PER_WORD * self.compute_adequacy_error(source, translations, language_index)
        )

    def compute_content_weight(self, source: RaggedArray, language_index: int) -> np.ndarray:
        return self._smt_model.adequacy_scorer.compute_content_weight(self._map_to_word_ids(source), language_index)

    def generate_sources(
        self, target: RaggedArray, translations: RaggedArray | None, language_index: int, random: np.random.Generator
    ) -> RaggedArray:
        """Return training sources for `target`: `translations`, or with None, shuffled phrase-based translations.

        A translation that omits a word would teach the network to hallucinate it, and so is replaced in the same way.
        """
        if translations is None:
            rows, shuffle_distance = (
                self.translate_phrase_based(target, language_index, random),
                np.interp(self._smt_model.order_agreement, *_SHUFFLE_DISTANCES),
            )
            sort_keys = rows.positions + shuffle_distance * random.random(len(rows.tokens))
            return RaggedArray(rows.tokens[np.lexsort((sort_keys, rows.row_of_token))], rows.lengths)
        incomplete_rows = np.flatnonzero(
            self._smt_model.adequacy_scorer.score_omissions(
                self._map_to_word_ids(target), self._map_to_word_ids(translations), language_index
            )
            > _MAX_OMISSION_WEIGHT
        )
        return translations.replace_rows(
            incomplete_rows, self.generate_sources(target[incomplete_rows], None, language_index, random)
        )
