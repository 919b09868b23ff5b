"""Score adequacy as the weighted count of omitted and inserted content words, using the phrase table."""

from collections.abc import Sequence

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.arrays.word_table import WordTable
from anchored_nmt.smt.decoder import PhraseBasedDecoder
from anchored_nmt.smt.phrase_table import select_top_k
from anchored_nmt.smt.words import NULL_WORD, RESERVED
from anchored_nmt.text.words import PLACEHOLDERS


class AdequacyScorer:
    """Words are matched by stem, and rarer ones weigh more. Placeholder ids follow the word ids."""

    def __init__(self, decoders: Sequence[PhraseBasedDecoder], stems: Sequence[dict[str, str]]) -> None:
        words = decoders[0].words.words
        entries = [*words, *range(len(PLACEHOLDERS))]
        self._stems = [
            np.array(WordTable().encode_words(language_stems.get(word, word) for word in entries), np.int32)
            for language_stems in stems
        ]
        self._translations = [
            target_stems[_build_translation_table(decoder)]
            for decoder, target_stems in zip(decoders, self._stems[::-1], strict=True)
        ]
        self._weights = list(map(_compute_word_weights, decoders, decoders[::-1]))

    def score_omissions(self, source: RaggedArray, translation: RaggedArray, language_index: int) -> np.ndarray:
        """Return, for each `source` row, the total weight of its words that `translation` omits."""
        present = translation.row_of_token << 32 | self._stems[1 - language_index][translation.tokens]
        expected = source.row_of_token[:, None] << 32 | self._translations[language_index][source.tokens]
        missing = ~np.isin(expected, present).any(1)
        return np.bincount(source.row_of_token, self._weights[language_index][source.tokens] * missing, len(source))

    def compute_adequacy_error(self, source: RaggedArray, translation: RaggedArray, language_index: int) -> np.ndarray:
        """Return, for each row, the total weight of the omitted and the inserted words."""
        return self.score_omissions(source, translation, language_index) + self.score_omissions(
            translation, source, 1 - language_index
        )

    def compute_content_weight(self, source: RaggedArray, language_index: int) -> np.ndarray:
        return np.bincount(source.row_of_token, self._weights[language_index][source.tokens], len(source))


def _build_translation_table(decoder: PhraseBasedDecoder) -> np.ndarray:
    """[words and placeholders, options]: the rarest word of each of the likeliest options, and the word itself."""
    targets, vocabulary_size = decoder.table.targets, len(decoder.words)
    rarest = targets.tokens[np.lexsort((decoder.unigram_log_probs[targets.tokens], targets.row_of_token))]
    best = select_top_k(decoder.table.build_word_option_matrix(vocabulary_size), decoder.config.max_adequacy_options)
    result = np.full(
        (vocabulary_size + len(PLACEHOLDERS), 1 + decoder.config.max_adequacy_options), NULL_WORD, np.int32
    )
    result[:, -1] = np.arange(len(result))
    result[best.row, RaggedArray(best.row, np.bincount(best.row)).positions] = rarest[targets.starts[best.col]]
    return result


def _compute_word_weights(decoder: PhraseBasedDecoder, reverse: PhraseBasedDecoder) -> np.ndarray:
    """[words and placeholders]: the cost of omitting each, from 0 to 1."""
    table, config, vocabulary_size = decoder.table, decoder.config, len(decoder.words)
    translated_fractions = 1 - decoder.drop_probabilities
    translated_fractions[table.build_word_option_matrix(vocabulary_size).sum(1) == 0] *= config.unlinked_word_weight
    translated_fractions[: len(RESERVED)] = 0
    surprisals = -reverse.unigram_log_probs
    mean = np.average(surprisals, weights=np.exp(-surprisals) * (surprisals < surprisals.max()) + 1e-12)
    return np.r_[
        translated_fractions * np.minimum(surprisals / (config.full_weight_surprisal_ratio * max(mean, 1)), 1) ** 2,
        np.ones(len(PLACEHOLDERS)),
    ]
