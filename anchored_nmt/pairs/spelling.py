"""Orthographic similarity of stems: names and loanwords across languages, and inflections within one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from anyascii import anyascii
from scipy import sparse

from anchored_nmt.arrays.sparse import keep_top_k, normalise_rows
from anchored_nmt.arrays.word_table import WordTable
from anchored_nmt.text.ngrams import extract_ngrams
from anchored_nmt.text.words import is_word

_BLOCK_CELLS = 20_000_000
_IGNORED = re.compile(r"[^a-z]|([a-z])(?=\1)")


@dataclass(frozen=True, kw_only=True)
class SpellingConfig:
    sizes: tuple[int, ...]  # Of the letter n-grams that are compared.
    min_cosine: float  # A lower cosine is treated as noise.
    neighbours: int  # The maximum per stem.
    max_stems: int = 50_000  # Only the most frequent are compared, since the time is quadratic in this.


def match_identical_stems(firsts: list[str], seconds: list[str]) -> sparse.csr_array:
    """[firsts, seconds]: 1 where they are equal. This takes in numbers and punctuation."""
    stem_ids = {stem: index for index, stem in enumerate(seconds)}
    ends = np.array([(row, stem_ids[stem]) for row, stem in enumerate(firsts) if stem in stem_ids], np.int64)
    return sparse.csr_array((np.ones(len(ends)), tuple(ends.reshape(-1, 2).T)), (len(firsts), len(seconds)))


def match_similar_stems(firsts: list[str], seconds: list[str], config: SpellingConfig) -> sparse.csr_array:
    """[firsts, seconds]: the squared cosine of TF-IDF vectors of letter n-grams, for each first stem's nearest."""
    compared = firsts[: config.max_stems]
    vectors = _build_ngram_vectors(compared + seconds[: config.max_stems], config.sizes)
    queries, keys = vectors[: len(compared)], vectors[len(compared) :].T.tocsr()
    step, blocks = _BLOCK_CELLS // keys.shape[1], []
    for start in range(0, len(compared), step):
        cosines = queries[start : start + step] @ keys
        cosines.data[cosines.data < config.min_cosine] = 0
        cosines.eliminate_zeros()
        blocks.append(keep_top_k(cosines, config.neighbours))
    similarities = sparse.vstack(blocks, format="csr").power(2)
    similarities.resize(len(firsts), len(seconds))
    return similarities


def _build_ngram_vectors(stems: list[str], sizes: Sequence[int]) -> sparse.csr_array:
    table = WordTable()
    rows = table.encode_sentences([_extract_latin_ngrams(stem, sizes) for stem in stems])
    idf = np.log1p(len(stems) / np.bincount(rows.tokens), dtype=np.float32)
    return normalise_rows(
        sparse.csr_array((idf[rows.tokens], (rows.row_of_token, rows.tokens)), (len(rows), len(table)))
    )


def _extract_latin_ngrams(stem: str, sizes: Sequence[int]) -> list[str]:
    """Of the stem in Latin letters, without the accents and doubled letters that borrowers and writers vary."""
    letters = _IGNORED.sub("", anyascii(stem).lower()) if is_word(stem.strip("-")) else ""
    return extract_ngrams(f"<{letters}>", sizes) if letters else []
