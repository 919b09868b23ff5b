"""Feature extraction for the quality networks and the ridge regression."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.errors import AnchoredError
from anchored_nmt.quality import measures
from anchored_nmt.quality.encoder import PairEncoder
from anchored_nmt.quality.examples import Examples
from anchored_nmt.quality.network import BUCKETS, Inputs, LanguageInputs
from anchored_nmt.quality.ngrams import build_ngram_matrices, hash_character_ngrams
from anchored_nmt.quality.words import TokenisedLines
from anchored_nmt.storage.schema import deserialize, serialize

# Each block's scale in the regression, relative to an n-gram block, whose rows have unit norm.
_MEASURE_WEIGHT, _ENCODER_WEIGHT = 0.1, 2.0
_PROBE = ["one 1"], ["two 2"]
_MAX_Z_SCORE = 6  # In standard deviations.


@dataclass(frozen=True)
class FeatureExtractor:
    arrays: dict[str, np.ndarray]  # Training-set statistics, which are written if `learn` is true.
    encoder: PairEncoder | None
    learn: bool = False

    def __post_init__(self) -> None:
        if self.encoder:  # The weights behind a hub name or a directory may have changed since training.
            actual = self.encoder(*_PROBE)[0][0]
            expected = self._get_statistic("probe", lambda: actual)
            if expected.shape != actual.shape or np.linalg.norm(expected - actual) > 0.1 * np.linalg.norm(expected):
                raise AnchoredError("the encoder is not the one that this was fitted with; restore it, or fit again")

    def extract_features(self, examples: Examples) -> tuple[Inputs, list[Any]]:
        """The networks' input, and the regression's blocks, in which a document is the mean of its lines."""
        words = TokenisedLines.from_lines(examples.sources), TokenisedLines.from_lines(examples.translations)
        if self.learn:
            self.arrays.update(serialize(measures.StemCounts.from_texts(words)))
        word_features = deserialize(measures.StemCounts, self.arrays).compute_word_features(words, self.learn)
        line_features = measures.compute_line_features(words, word_features)
        ngram_counts = (counts for text in words for counts in build_ngram_matrices(text))
        blocks = [self._apply_tf_idf(f"rarity.{index}", counts) for index, counts in enumerate(ngram_counts)]
        if self.encoder:
            states, matches = self.encoder(examples.sources, examples.translations)
            line_features = np.c_[line_features, matches]
            blocks.append(
                self._standardise_columns("states", states) * np.float32(_ENCODER_WEIGHT * states.shape[1] ** -0.5)
            )
        line_features, documents = self._standardise_columns("measures", line_features), examples.documents
        blocks.append(line_features * np.float32(_MEASURE_WEIGHT))
        if len(documents) < len(documents.tokens):
            mean = sparse.diags_array(1 / documents.lengths.astype(np.float32)) @ measures.build_sum_matrix(documents)
            blocks = [mean @ block for block in blocks]
        source, target = map(_build_language_inputs, words, word_features)
        return Inputs((source, target), line_features, documents), blocks

    def _get_statistic(self, name: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        if self.learn:
            self.arrays[name] = compute().astype(np.float32)
        return self.arrays[name]

    def _standardise_columns(self, name: str, values: np.ndarray) -> np.ndarray:
        mean, std = self._get_statistic(name, lambda: np.stack([values.mean(0), values.std(0)]))
        values -= mean
        values /= np.where(std > 1e-5, std, np.inf)
        return values.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE, out=values)

    def _apply_tf_idf(self, name: str, counts: sparse.csr_array) -> sparse.csr_array:
        """Return TF-IDF rows of unit norm. A feature that occurs in only one training line gets weight 0."""

        def compute_idf() -> np.ndarray:
            lines = np.bincount(counts.indices, minlength=counts.shape[1])
            return (np.log(counts.shape[0] / (1 + lines)) + 1) * (lines > 1)

        counts.data = np.log1p(counts.data) * self._get_statistic(name, compute_idf)[counts.indices]
        counts.eliminate_zeros()
        return sparse.diags_array(1 / np.sqrt(counts.power(2).sum(1)).clip(1e-9)) @ counts


def _build_language_inputs(words: TokenisedLines, word_features: np.ndarray) -> LanguageInputs:
    char_ngrams = hash_character_ngrams(words)
    return LanguageInputs(words.rows, RaggedArray(char_ngrams.tokens % BUCKETS, char_ngrams.lengths), word_features)
