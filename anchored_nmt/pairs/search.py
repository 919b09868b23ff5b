"""Finding each sentence's likely translations in another corpus, with FAISS."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from anchored_nmt.arrays.sparse import keep_top_k
from anchored_nmt.pairs.bitext import Beads, Bitext
from anchored_nmt.pairs.tables import Tables
from anchored_nmt.vectors.neighbours import find_hamming_neighbours

_BLOCK_BITS = 64  # So that the random directions stay in the cache, however many stems there are.


@dataclass(frozen=True, kw_only=True)
class SearchConfig:
    candidates: int = 48  # For each sentence of the smaller corpus.
    bits: int = 4096  # Per SimHash. Fewer are faster, but approximate the cosine less well.
    translations: int = 4  # The maximum per stem in a sentence's bag.
    stop_word_frequency: float = 0.05  # A stem with this relative frequency or more has weight 0.


def find_candidates(bitext: Bitext, tables: Tables, config: SearchConfig, seed: int) -> Beads:
    """Pair each sentence of the smaller corpus with those whose bags of translated stems are nearest by cosine."""
    hashes = _compute_simhashes(_build_weighted_bags(bitext, tables, config), config.bits, seed)
    small = int(len(hashes[1]) < len(hashes[0]))
    queries, keys = hashes[small], hashes[1 - small]
    nearest = find_hamming_neighbours(queries, keys, config.candidates)
    ends = np.repeat(np.arange(len(queries)), nearest.shape[1]), nearest.ravel()
    return Beads.from_index_pairs(ends[small], ends[1 - small])


def _build_weighted_bags(bitext: Bitext, tables: Tables, config: SearchConfig) -> list[sparse.csr_array]:
    """Both texts as [sentences, second language's stems]. Rare stems weigh more, and those with no link nothing."""
    first, second = bitext.texts
    links = keep_top_k(tables[0].multiply(tables[1].T).sqrt().tocsr(), config.translations)
    idf = np.sqrt(np.maximum(0, np.log(config.stop_word_frequency / second.probabilities)))
    linked = np.sqrt(np.minimum(1, links.sum(0)))
    bags = (first.bags @ links).sqrt() * idf, second.bags * (idf * linked)
    return [bag.astype(np.float32).tocsr() for bag in bags]


def _compute_simhashes(matrices: list[sparse.csr_array], bits: int, seed: int) -> list[np.ndarray]:
    """[rows, bits / 8] each: the signs of random projections, whose Hamming distance follows the angle (Charikar)."""
    generator = np.random.default_rng(seed)
    hashes = [np.empty((matrix.shape[0], bits // 8), np.uint8) for matrix in matrices]
    for start in range(0, bits, _BLOCK_BITS):
        directions = generator.standard_normal((matrices[0].shape[1], _BLOCK_BITS), np.float32)
        for matrix, packed in zip(matrices, hashes, strict=True):
            packed[:, start // 8 : (start + _BLOCK_BITS) // 8] = np.packbits(matrix @ directions > 0, axis=1)
    return hashes
