"""A word alignment that an engine reports with its translation."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from anchored_nmt.text.words import JOINER

WordLink = tuple[int, int]  # A source word's index and a target word's.


@dataclass(frozen=True)
class Alignment:
    """It is over the engine's own tokens, so a caller with another tokenisation uses `project`."""

    source_words: list[str]
    target_words: list[str]
    links: list[WordLink]  # A phrase pair links each of its source words to each of its target words.

    @classmethod
    def concatenate(cls, alignments: Iterable["Alignment"]) -> "Alignment":
        result = cls([], [], [])
        for alignment in alignments:
            source_offset, target_offset = len(result.source_words), len(result.target_words)
            result.links.extend((source + source_offset, target + target_offset) for source, target in alignment.links)
            result.source_words.extend(alignment.source_words)
            result.target_words.extend(alignment.target_words)
        return result

    def project(self, source_words: Sequence[str], target_words: Sequence[str]) -> dict[WordLink, bool]:
        """Return the links as indices into these words, and for each whether its source phrase is one word."""
        source_indices = _match_words(self.source_words, source_words)
        target_indices = _match_words(self.target_words, target_words)
        link_counts = Counter(target for _, target in self.links)
        return {
            (source_indices[source], target_indices[target]): link_counts[target] == 1
            for source, target in self.links
            if source in source_indices and target in target_indices
        }


def _match_words(words: Sequence[str], other_words: Sequence[str]) -> dict[int, int]:
    """Pair the nth occurrences of each word that both lists have equally often."""
    if words == other_words:
        return {index: index for index in range(len(words))}
    other_occurrences = _index_words(other_words)
    return {
        index: other_index
        for word, indices in _index_words(words).items()
        if len(indices) == len(other_occurrences.get(word, ()))
        for index, other_index in zip(indices, other_occurrences[word], strict=True)
    }


def _index_words(words: Sequence[str]) -> dict[str, list[int]]:
    occurrences = defaultdict(list)
    for index, word in enumerate(words):
        occurrences[word.strip(JOINER).casefold()].append(index)
    return occurrences
