"""The features whose embeddings sum to a word's vector in the pointer network: class, stem, affixes and identity."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
from scipy import sparse

from anchored_nmt.arrays.word_table import WordTable
from anchored_nmt.smt.model import SmtModel
from anchored_nmt.smt.words import RESERVED, UNKNOWN

_WEIGHTS = np.array([0.7, 0.3, 0.5, 0.2, 0.7, 0.7], np.float32)  # One per column of `WordFeatures.feature_ids`.


def hash_words(words: Iterable[str], language_index: int) -> np.ndarray:
    """Hashes identify the network's words even after the SMT model has been retrained."""
    hashes = (blake2b(f"{language_index}{word}".encode(errors="replace"), digest_size=8).digest() for word in words)
    return np.frombuffer(b"".join(hashes), "<i8").astype(np.int64)


@dataclass(frozen=True)
class WordFeatures:
    keys: np.ndarray  # [words of both languages], sorted.
    feature_ids: np.ndarray  # [words, feature types]: 0 for none.

    @classmethod
    def learn(cls, smt_model: SmtModel) -> "WordFeatures":
        keys, rows, table = [], [], WordTable()
        table.encode_words([""])
        for language_index in 0, 1:
            keys.append(hash_words([*RESERVED, *smt_model.stems[language_index]], language_index))
            rows += [
                table.encode_words(name and f"{language_index} {name}" for name in row)
                for row in _iterate_feature_names(smt_model, language_index)
            ]
        order = np.argsort(np.concatenate(keys))
        return cls(np.concatenate(keys)[order], np.array(rows, np.int32)[order])

    def __len__(self) -> int:
        return int(self.feature_ids.max()) + 1

    def find_row(self, word: str, language_index: int) -> int:
        """Return the row of `word`, or of the unknown word if it has none."""
        for key in hash_words((word, RESERVED[UNKNOWN]), language_index):
            row = int(np.searchsorted(self.keys[:-1], key))
            if self.keys[row] == key:
                break
        return row

    def build_weight_matrix(self, rows: np.ndarray, size: int) -> sparse.csr_array:
        """Return [rows, size]: the weight of each feature in each word."""
        feature_ids = self.feature_ids[rows]
        word_indices, columns = np.nonzero(feature_ids)
        return create_csr_array(_WEIGHTS[columns], word_indices, feature_ids[word_indices, columns], (len(rows), size))


def create_csr_array(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
) -> sparse.csr_array:
    """`rows` must be sorted. For a few entries, this is several times as fast as SciPy's conversion from COO."""
    array = sparse.csr_array((values, columns, rows.searchsorted(np.arange(shape[0] + 1))), shape=shape)
    array.sum_duplicates()
    return array


def _iterate_feature_names(smt_model: SmtModel, language_index: int) -> Iterable[list[str]]:
    """Yield each word's feature names, in the order of `_WEIGHTS`."""
    decoder, stems = smt_model.decoders[1 - language_index], smt_model.stems[language_index]
    word_ids, config = [decoder.words[word] for word in stems], decoder.config
    stem_frequencies: Counter[str] = Counter()
    for stem, frequency in zip(stems.values(), np.exp(decoder.unigram_log_probs[word_ids]).tolist(), strict=True):
        stem_frequencies[stem] += frequency
    common = {stem for stem, _ in stem_frequencies.most_common(config.pointer_stems)}
    yield from ([f"kind {kind}", "", "", "", "", ""] for kind in range(len(RESERVED)))
    for rank, (word, word_class) in enumerate(
        zip(stems, decoder.language_models["class_model"].classes[word_ids], strict=True)
    ):
        yield [
            f"class {word_class}",
            f"capital {word[0].isupper()}",
            f"end {word[-2:]}" * (len(word) > 3),
            f"start {word[:2]}" * (len(word) > 3),
            f"stem {stems[word]}" * (stems[word] in common),
            f"word {word}" * (rank < config.pointer_words),
        ]
