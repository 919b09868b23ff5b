"""Surface features of a sentence pair: lengths, copied words, rare words and stem co-occurrence."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy import sparse

from anchored_nmt.arrays.ragged import RaggedArray, expand_spans, split_into_blocks
from anchored_nmt.quality.words import TokenisedLines
from anchored_nmt.text.words import find_unspaced

_STEM_LETTERS = 6
_BUCKETS = 2**18
_BLOCK_PAIRS = 1_000_000
_WORD_PREDICATES: tuple[Callable[[str], bool], ...] = (
    lambda word: word[0].isupper(),
    lambda word: any(map(str.isdigit, word)),
    lambda word: not word[0].isalnum(),
    lambda word: word in ",，、",
    lambda word: word in '"“”„«»「」',
    lambda word: word in "()（）",
    lambda word: word.isascii() and word.isalpha(),
    lambda word: len(word) > 9,
    lambda word: len(word) == 1 and bool(find_unspaced(word)),
)


@dataclass(frozen=True)
class StemCounts:
    """Document frequencies in the training lines: of each language's stems, and of stem pairs."""

    stems: Annotated[np.ndarray, "stems"]  # [2, buckets]
    pairs: Annotated[np.ndarray, "pairs"]  # Sorted keys: source bucket * buckets + target bucket.
    pair_counts: Annotated[np.ndarray, "together"]  # [pairs]

    @classmethod
    def from_texts(cls, texts: tuple[TokenisedLines, TokenisedLines]) -> "StemCounts":
        bags = [_build_bags(_hash_stems(text)) for text in texts]
        joint = (bags[0].T.tocsr() @ bags[1]).sorted_indices().tocoo()
        is_frequent = joint.data > 1
        pairs = joint.row[is_frequent].astype(np.int64) * _BUCKETS + joint.col[is_frequent]
        return cls(
            np.stack([bag.sum(0) for bag in bags]), np.r_[-1, pairs], np.r_[0, joint.data[is_frequent]].astype(np.int32)
        )

    def compute_word_features(
        self, texts: tuple[TokenisedLines, TokenisedLines], leave_one_out: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return [tokens, features] per text. `leave_one_out` excludes each line from its own counts."""
        stems = [_hash_stems(text) for text in texts]
        blocks = split_into_blocks(stems[0].lengths * stems[1].lengths, _BLOCK_PAIRS)
        matches = [self._match_stems(stems[0][lines], stems[1][lines], leave_one_out) for lines in blocks]
        results = []
        for language_index, (words, rows) in enumerate(zip(texts, stems, strict=True)):
            count = self.stems[language_index][rows.tokens] - leave_one_out
            dice, copied = np.concatenate([block[language_index] for block in matches], 1)
            indicators = np.array(
                [[predicate(word) for predicate in _WORD_PREDICATES] for word in words.vocabulary]
            ).reshape(-1, len(_WORD_PREDICATES))
            letters = np.log([len(word) for word in words.vocabulary])[words.rows.tokens]
            repeated = np.ones(len(count))
            repeated[np.unique(rows.row_of_token * _BUCKETS + rows.tokens, return_index=True)[1]] = 0
            columns = dice, (dice < 0.1) * (1 - copied), copied, np.log1p(count) / 5, count == 0, count < 4
            results.append(np.c_[np.stack([*columns, repeated, letters / 2], 1), indicators[words.rows.tokens]])
        return results[0].astype(np.float32), results[1].astype(np.float32)

    def _match_stems(self, source: RaggedArray, target: RaggedArray, leave_one_out: bool) -> list[np.ndarray]:
        """Return [2, tokens] per text: each stem's best Dice coefficient with the other text, and if it is copied."""
        lengths = target.lengths[source.row_of_token]
        left, right = np.arange(len(lengths)).repeat(lengths), expand_spans(target.starts[source.row_of_token], lengths)
        first, second = source.tokens[left], target.tokens[right]
        indices = np.searchsorted(self.pairs, first * _BUCKETS + second, "right") - 1
        joint_counts = np.where(
            self.pairs[indices] == first * _BUCKETS + second, self.pair_counts[indices] - leave_one_out, 0
        )
        dice = (
            2
            * joint_counts
            * (joint_counts > 1)
            / (self.stems[0][first] + self.stems[1][second] - 2 * leave_one_out + 1)
        )
        results = [np.zeros((2, len(rows.tokens))) for rows in (source, target)]
        for result, token_indices in zip(results, (left, right), strict=True):
            np.maximum.at(result[0], token_indices, dice)
            result[1, token_indices[first == second]] = 1
        return results


def compute_line_features(
    texts: tuple[TokenisedLines, TokenisedLines], word_features: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """[lines, features]"""
    sums = [build_sum_matrix(text.rows) @ features for text, features in zip(texts, word_features, strict=True)]
    lengths = [text.lengths[:, None] + 1.0 for text in texts]
    columns = []
    for total, length in zip(sums, lengths, strict=True):
        columns += [total / length, np.log(length)]
    ratio = np.log(lengths[0] / lengths[1])
    columns += [ratio**2, np.maximum(ratio, 0), np.abs(sums[0] - sums[1]) / (lengths[0] + lengths[1])]
    return np.concatenate(columns, 1, dtype=np.float32)


def build_sum_matrix(rows: RaggedArray) -> sparse.csr_array:
    """Return the [rows, tokens] matrix that sums each row's token values."""
    count = len(rows.tokens)
    return sparse.csr_array(
        (np.ones(count, np.float32), np.arange(count), np.r_[rows.starts, count]), (len(rows), count)
    )


def _hash_stems(words: TokenisedLines) -> RaggedArray:
    rows = words.hash_words(_STEM_LETTERS)
    return RaggedArray(rows.tokens % _BUCKETS, rows.lengths)


def _build_bags(stems: RaggedArray) -> sparse.csr_array:
    ones = np.ones(len(stems.tokens), np.int32)
    return sparse.csr_array((ones, (stems.row_of_token, stems.tokens)), (len(stems), _BUCKETS)).minimum(1)
