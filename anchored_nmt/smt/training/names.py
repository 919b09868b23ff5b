"""Names that are copied though their words have translations, and names that are translated."""

from collections import Counter

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.arrays.word_table import WordTable
from anchored_nmt.smt.config import SmtConfig
from anchored_nmt.smt.training.corpus import LanguageCorpus
from anchored_nmt.text.words import fold_diacritics, is_word


def is_capitalised(word: str) -> bool:
    return word[0].isupper() and word[1:2].islower() and " " not in word


def find_capitalised_bigrams(rows: RaggedArray, capitalised: np.ndarray) -> np.ndarray:
    """Return the indices in `rows.tokens` at which a bigram of capitalised words starts."""
    return np.flatnonzero(capitalised[:-1] & capitalised[1:] & (rows.positions[1:] > 0))


def find_copied_names(corpora: tuple[LanguageCorpus, LanguageCorpus], config: SmtConfig) -> list[list[str]]:
    """Return, for each language, the capitalised bigrams that also occur untranslated in the other corpus."""
    counts = list(map(_count_capitalised_bigrams, corpora))
    totals = [corpus.counts.sum() for corpus in corpora]
    return [
        [
            name
            for name, count in counts[target].items()
            if count >= config.min_name_count
            and count / totals[target] >= config.min_name_ratio * counts[source][name] / totals[source]
        ]
        for source, target in ((0, 1), (1, 0))
    ]


def find_translated_names(
    corpora: tuple[LanguageCorpus, LanguageCorpus], paired_rows: list[RaggedArray], config: SmtConfig
) -> list[np.ndarray]:
    """[words] for each language: the capitalised words that the sentence pairs seldom copy."""
    table = WordTable()
    word_ids = [
        np.array(table.encode_words(map(fold_diacritics, corpus.words)))[rows.tokens]
        for corpus, rows in zip(corpora, paired_rows, strict=True)
    ]
    keys = [rows.row_of_token << 32 | words for rows, words in zip(paired_rows, word_ids, strict=True)]
    masks = []
    for corpus, rows, source_keys, target_keys in zip(corpora, paired_rows, keys, keys[::-1], strict=True):
        copied, changed = (
            np.bincount(rows.tokens, np.isin(source_keys, target_keys) == flag, len(corpus.words))
            for flag in (True, False)
        )
        masks.append(
            (changed >= np.maximum(config.min_translated_name_count, 2 * copied))
            & [is_word(word) and not any(map(str.isdigit, word)) for word in corpus.words]
        )
    return masks


def _count_capitalised_bigrams(corpus: LanguageCorpus) -> Counter[str]:
    tokens, words = corpus.rows.tokens, corpus.words
    starts = find_capitalised_bigrams(corpus.rows, np.array(list(map(is_capitalised, words)))[tokens])
    return Counter(f"{words[a]} {words[b]}" for a, b in zip(tokens[starts], tokens[starts + 1], strict=True))
