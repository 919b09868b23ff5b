"""The log-linear model's features, and their weights."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, fields
from functools import cached_property
from typing import Annotated, get_args

import numpy as np


@dataclass(frozen=True)
class FeatureWeights:
    """The defaults are for a run with no sentence pairs to tune on."""

    # Of an option
    direct: Annotated[float, "direct"] = 1.3  # log P(option | source)
    inverse: Annotated[float, "inverse"] = 0.2  # log P(source | option)
    lexical: Annotated[float, "lexical"] = 0.3  # The same two, from the links between their single words.
    lexical_inverse: Annotated[float, "lexical_inverse"] = 0.25
    attested: Annotated[float, "attested"] = 0  # log(1 + its count in the sentence pairs)
    listed: Annotated[float, "listed"] = 0.1  # The square root of its probability by the links between stems.
    joined: Annotated[float, "joined"] = 0  # The source words after its first.
    dropped: Annotated[float, "dropped"] = -2.8
    copied: Annotated[float, "copied"] = -1.2
    inserted: Annotated[float, "inserted"] = 0.9
    insertion: Annotated[float, "insertion"] = 1.55  # The log-probability of inserting this word.
    guessed: Annotated[float, "guessed"] = -2  # The option is borrowed from similarly spelled source words,
    likeness: Annotated[float, "likeness"] = 3  # whose best cosine is this feature.

    # Of the target words
    words: Annotated[float, "words"] = -0.2
    letters: Annotated[float, "letters"] = 0.6
    rarity: Annotated[float, "rarity"] = -0.3  # -log P(word)

    # Of a derivation
    jump: Annotated[float, "jump"] = -0.45
    distance: Annotated[float, "distance"] = -1.0
    word_model: Annotated[float, "word_model"] = 1.15
    class_model: Annotated[float, "class_model"] = 0.7
    pairs_model: Annotated[float, "pairs_model"] = 0

    @classmethod
    def from_vector(cls, vector: np.ndarray) -> "FeatureWeights":
        return cls(*vector.round(4).tolist())

    @cached_property
    def by_feature(self) -> dict[str, float]:
        return dict(zip(FEATURES, astuple(self), strict=True))

    def scale_features(self, factors: Mapping[str, float]) -> "FeatureWeights":
        return FeatureWeights(*(factors.get(name, 1) * weight for name, weight in self.by_feature.items()))

    @property
    def vector(self) -> np.ndarray:
        return np.array(astuple(self), np.float32)


# Where tuning starts: aligned words are better evidence than the dictionary alone.
BITEXT_WEIGHTS = FeatureWeights(
    lexical=1.05,
    lexical_inverse=0.35,
    attested=0.1,
    words=-0.35,
    letters=0.3,
    rarity=-0.55,
    distance=-0.8,
    word_model=0.85,
    class_model=0.65,
    pairs_model=0.35,
)
FEATURES: list[str] = [get_args(field.type)[1] for field in fields(FeatureWeights)]  # Their stored keys.
OPTION_FEATURE_COUNT = FEATURES.index("words")


def build_feature_matrix(row_count: int, values: Mapping[str, np.ndarray | float]) -> np.ndarray:
    """[row_count, OPTION_FEATURE_COUNT], with zeros for the features that are not in `values`."""
    result = np.zeros((row_count, OPTION_FEATURE_COUNT), np.float32)
    for name, value in values.items():
        result[:, FEATURES.index(name)] = value
    return result
