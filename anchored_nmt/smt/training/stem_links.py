"""Weighted links between the two languages' stems, and the expected count of each link."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from anchored_nmt.lexicon.lexicon import Pair
from anchored_nmt.smt.config import SmtConfig
from anchored_nmt.smt.training.corpus import LanguageCorpus

Rates = tuple[np.ndarray, np.ndarray]  # Each language's stem frequencies, on one scale.


@dataclass(frozen=True)
class Links:
    ends: np.ndarray  # [2, links]: a stem or word id in each language.
    weights: np.ndarray  # [links]

    @classmethod
    def from_weights(cls, weights: dict[tuple[int, int], float]) -> "Links":
        keys = sorted(weights)
        return cls(np.array(keys, np.int64).reshape(-1, 2).T, np.array([weights[key] for key in keys]))

    @classmethod
    def from_dictionary(
        cls, corpora: tuple[LanguageCorpus, LanguageCorpus], pairs: Iterable[Pair], config: SmtConfig
    ) -> "Links":
        """Return the dictionary's links. A phrase also gets low-weight links to the translations of its words."""
        first, second = corpora
        direct: list[tuple[int, int]] = []
        indirect = []
        for left, right in pairs:
            lefts, rights = first.entry_stems.get(left), second.entry_stems.get(right)
            if lefts and rights:
                direct += [(a, b) for a in lefts for b in rights]
            elif lefts and right in second.entry_heads:
                indirect += [(a, second.entry_heads[right]) for a in lefts]
            elif rights and left in first.entry_heads:
                indirect += [(first.entry_heads[left], b) for b in rights]
        for language_index, corpus in enumerate(corpora):
            translations = defaultdict(list)
            for pair in direct:
                translations[pair[language_index]].append(pair[1 - language_index])
            for phrase, parts in corpus.phrase_stems.items():
                others = [other for part in parts for other in translations.get(part, ())]
                indirect += [(other, phrase) if language_index else (phrase, other) for other in others]
        return cls.from_weights(dict.fromkeys(indirect, config.indirect_link_weight) | dict.fromkeys(direct, 1.0))

    def to_matrix(self, shape: tuple[int, int]) -> sparse.csr_array:
        return sparse.csr_array((self.weights, tuple(self.ends)), shape=shape)

    def merge_links(self, other: "Links") -> "Links":
        mask = ~np.isin(self.ends[0] << 32 | self.ends[1], other.ends[0] << 32 | other.ends[1])
        return Links(np.c_[self.ends[:, mask], other.ends], np.r_[self.weights[mask], other.weights])

    def compute_coverage(self, rates: Rates) -> list[np.ndarray]:
        """Return the fraction of each stem's rate that the links account for. Call `balance_weights` first."""
        return [np.bincount(ends, self.weights, len(rate)) / rate for ends, rate in zip(self.ends, rates, strict=True)]

    def balance_weights(self, rates: Rates, config: SmtConfig) -> "Links":
        """Return the links weighted by expected count, if both corpora have the same topics (Sinkhorn's scaling).

        The remainder of a stem's rate is the occurrences that have no translation in the other corpus.
        """
        a, b = self.ends
        kernel = self.weights * np.minimum(rates[0][a], rates[1][b])
        scales = [np.ones(len(rate)) for rate in rates]
        for _ in range(config.balancing_iterations):
            for language_index in 0, 1:
                marginal = np.bincount(
                    self.ends[language_index],
                    kernel * scales[1 - language_index][self.ends[1 - language_index]],
                    len(rates[language_index]),
                )
                scales[language_index] = rates[language_index] / (
                    marginal + config.null_link_weight * rates[language_index]
                )
        return Links(self.ends, kernel * scales[0][a] * scales[1][b])


def compute_stem_rates(corpora: tuple[LanguageCorpus, LanguageCorpus], links: Links, config: SmtConfig) -> Rates:
    """Each stem's count, with the second language's scaled so that a stem and its translation are about as common."""
    first, second = (corpus.stem_counts.astype(float) for corpus in corpora)
    second *= first.sum() / second.sum()
    link_usage = links.balance_weights((first, second), config)
    a, b = link_usage.ends
    is_dominant = link_usage.weights > config.min_rate_link_fraction * np.maximum(first[a], second[b])
    if is_dominant.sum() >= config.min_examples:
        second *= first[a[is_dominant]].sum() / second[b[is_dominant]].sum()
    return first, second
