"""Finding function words, the only words that the pointer decoder may insert or drop."""

import numpy as np

from anchored_nmt.smt.config import SmtConfig
from anchored_nmt.smt.training.contexts import compute_neighbour_entropy
from anchored_nmt.smt.training.corpus import LanguageCorpus
from anchored_nmt.text.words import JOINER, find_unspaced, is_word

_COMMAS = frozenset(",،，、")
_MAX_SHORT_LENGTH, _MAX_UNMATCHED_LENGTH, _MAX_VARIED_LENGTH = 2, 4, 7  # In letters.
_MIN_RANKS, _WORDS_PER_RANK = 3, 25
_MIN_VOCABULARY_SIZE = 1_000  # In a smaller vocabulary, every word has high neighbour entropy.


def find_function_words(
    corpus: LanguageCorpus, in_vocabulary: np.ndarray, coverage: np.ndarray, config: SmtConfig
) -> list[str]:
    """Return frequent words that have high neighbour entropy, are very short, or are short and untranslated.

    `coverage` is the fraction of each stem's occurrences that its links account for. "Dog" is frequent in captions, but
    meets none of these conditions.
    """
    rank_count = min(config.max_function_word_rank, max(_MIN_RANKS, len(corpus.words) // _WORDS_PER_RANK))
    entropy = compute_neighbour_entropy(corpus, int(corpus.stem_ids[:rank_count].max()) + 1, config)
    entropy *= len(corpus.words) >= _MIN_VOCABULARY_SIZE
    words = []
    for rank, (word, stem, is_known) in enumerate(
        zip(corpus.words[:rank_count], corpus.stem_ids, in_vocabulary, strict=False)
    ):
        length = len(word.strip(f"{JOINER}'’")) * (3 if find_unspaced(word) else 1)
        is_top = rank < config.max_function_word_rank / 2
        is_varied, lacks_counterpart = (
            entropy[stem] >= config.function_word_entropies[not is_top],
            is_top and coverage[stem] < 0.5,
        )
        max_length = (
            _MAX_VARIED_LENGTH if is_varied else _MAX_UNMATCHED_LENGTH if lacks_counterpart else _MAX_SHORT_LENGTH
        )
        is_candidate = is_word(word) and word == word.lower() and length <= max_length
        if is_known and (is_candidate or word.strip(JOINER) in _COMMAS):
            words.append(word)
    return words
