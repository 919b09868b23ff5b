"""Input noise for denoising and masked language modelling."""

from dataclasses import dataclass

import numpy as np

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.codec.vocabulary import MASK, PLACEHOLDER_IDS, Vocabulary
from anchored_nmt.errors import AnchoredError


@dataclass(frozen=True, kw_only=True)
class Noise:
    drop_share: float = 0.1  # Of the words of noised input.
    shuffle_distance: float = 3  # The remaining words move by fewer positions than this.
    mask_share: float = 0.15  # Of the tokens of masked input.

    def __post_init__(self) -> None:
        for name, maximum in ("drop_share", 1), ("shuffle_distance", 1000), ("mask_share", 1):
            if not 0 <= (value := getattr(self, name)) <= maximum:
                raise AnchoredError(f"{name} must be between 0 and {maximum}, got {value}")


def drop_and_shuffle_words(
    rows: RaggedArray, vocabulary: Vocabulary, noise: Noise, random: np.random.Generator
) -> RaggedArray:
    """Drop whole words, but never a placeholder or a whole sequence, and shuffle the rest locally."""
    starts = vocabulary.starts_word[rows.tokens] | (rows.positions == 0)
    word_indices = np.cumsum(starts) - 1
    word_count = int(starts.sum())
    kept = (random.random(word_count) >= noise.drop_share)[word_indices] | np.isin(rows.tokens, PLACEHOLDER_IDS)
    kept |= (rows.filter_tokens(kept).lengths == 0)[rows.row_of_token]
    sort_keys = (
        word_indices
        + random.uniform(0, noise.shuffle_distance, word_count)[word_indices]
        + noise.shuffle_distance * rows.row_of_token
    )
    order = np.argsort(sort_keys, kind="stable")
    return RaggedArray(rows.tokens[order], rows.lengths).filter_tokens(kept[order])


def mask_tokens(rows: RaggedArray, noise: Noise, random: np.random.Generator) -> tuple[RaggedArray, np.ndarray]:
    """BERT's masking. Returns the rows, and which tokens are to be predicted: at least one."""
    selected = random.random(len(rows.tokens)) < noise.mask_share
    selected[random.integers(len(selected))] = True
    draws = random.random(len(selected))
    replacements = np.where(draws < 0.8, MASK, random.choice(rows.tokens, len(selected)))
    return RaggedArray(np.where(selected & (draws < 0.9), replacements, rows.tokens), rows.lengths), selected
