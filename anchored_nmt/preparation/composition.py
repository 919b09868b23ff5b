"""Composed embeddings: weighted sums of parts that a word shares with its inflections and translations."""

import numpy as np
from scipy import sparse

from anchored_nmt.arrays.word_table import WordTable
from anchored_nmt.codec.word_vocabulary import FIRST_WORD_ID, WordVocabulary
from anchored_nmt.smt.training.corpus import LanguageCorpus
from anchored_nmt.smt.training.stem_links import Links

_MIN_WORD_COUNT = 20  # For a word to have an embedding part of its own.
_MAX_TRANSLATIONS = 3
_MIN_TRANSLATION_WEIGHT = 0.25
_SECONDARY_WEIGHT, _ENDING_WEIGHT = 0.5, 0.3  # Relative to the weight of a word's stem.


def build_embedding_parts(
    corpora: tuple[LanguageCorpus, LanguageCorpus], vocabulary: WordVocabulary, links: Links
) -> sparse.csr_array:
    """[tokens, parts], in rows of unit length."""
    rows: list[dict[str, float]] = [{f"token {token}": 1} for token in range(FIRST_WORD_ID)]
    link_counts = links.to_matrix((len(corpora[0].stems), len(corpora[1].stems)))
    for language_index, (corpus, vocabulary_words, matrix) in enumerate(
        zip(corpora, map(set, vocabulary.words), (link_counts, link_counts.T.tocsr()), strict=True)
    ):
        in_vocabulary = np.array([word in vocabulary_words for word in corpus.words])
        stem_parts = {
            stem: _compute_stem_parts(stem, language_index, corpus, matrix)
            for stem in np.unique(corpus.stem_ids[in_vocabulary]).tolist()
        }
        for word in np.flatnonzero(in_vocabulary).tolist():
            text, parts = corpus.words[word], dict(stem_parts[corpus.stem_ids[word]])
            if corpus.affixes[word]:
                parts[f"affix {language_index} {corpus.affixes[word]}"] = _SECONDARY_WEIGHT
            if len(text) > 3:
                parts[f"end {language_index} {text[-2:]}"] = _ENDING_WEIGHT
            if corpus.counts[word] >= _MIN_WORD_COUNT:
                parts[f"word {language_index} {word}"] = _SECONDARY_WEIGHT
            rows.append(parts)
    columns = WordTable().encode_sentences([list(row) for row in rows])
    weights = np.array([weight for row in rows for weight in row.values()])
    weights /= np.sqrt(np.bincount(columns.row_of_token, weights**2))[columns.row_of_token]
    return sparse.csr_array((weights, (columns.row_of_token, columns.tokens)), dtype=np.float32)


def _compute_stem_parts(
    stem: int, language_index: int, corpus: LanguageCorpus, link_counts: sparse.csr_array
) -> dict[str, float]:
    """Return the weights of `stem`, its components, and its most probable translations, whose joint norm is 1."""
    span = slice(*link_counts.indptr[stem : stem + 2])
    best = np.argsort(-link_counts.data[span], kind="stable")[:_MAX_TRANSLATIONS]
    target_stems, weights = (
        link_counts.indices[span][best],
        np.sqrt(link_counts.data[span][best] / link_counts.data[span][best].sum()),
    )
    translations = {
        f"stem {1 - language_index} {target_stem}": weight
        for target_stem, weight in zip(target_stems, weights, strict=True)
        if weight > _MIN_TRANSLATION_WEIGHT
    }
    return (
        translations
        | {f"stem {language_index} {part}": _SECONDARY_WEIGHT for part in corpus.phrase_stems.get(stem, ())}
        | {f"stem {language_index} {stem}": 1}
    )
