"""The SMT model of a language pair: its vocabulary, and a decoder for each direction."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

import numpy as np

from anchored_nmt.smt.adequacy import AdequacyScorer
from anchored_nmt.smt.decoder import PhraseBasedDecoder

POINTER = "pointer"  # Its name among a method's networks, and in a file of weights.


def extract_pointer_weights(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.partition(".")[2]: array for name, array in arrays.items() if name.startswith(f"{POINTER}.")}


@dataclass(frozen=True)
class SmtModel:
    # Each language's words, most frequent first, with their stems.
    stems: Annotated[Sequence[dict[str, str]], "stems"]
    # Each language's names of two words that are copied.
    names: Annotated[Sequence[list[str]], "names"]
    order_agreement: Annotated[float, "order_agreement"]
    decoders: Annotated[Sequence[PhraseBasedDecoder], None]
    # Each language's words that the pointer may insert or drop.
    function_words: Annotated[Sequence[list[str]], "function_words"] = ([], [])
    # Each language's words that sentence pairs translate more than once.
    aligned: Annotated[Sequence[list[str]], "aligned"] = ([], [])
    # Whether both languages put a number before its noun.
    numbers_precede_nouns: Annotated[bool, "numbers_lead"] = True
    # The pointer network's weights, if it has been trained.
    pointer: Annotated[dict[str, np.ndarray], None] = field(default_factory=dict)

    def get_aligned_translation(self, language_index: int, word: str) -> str:
        """Return the option with probability over 0.5 if `word` is among the `aligned`, and otherwise ""."""
        if not self.decoders or word not in self.aligned_words[language_index]:
            return ""
        table, words = self.decoders[language_index].table, self.decoders[language_index].words
        first, count = table.find_options(np.array([words[word]], np.uint64))
        return (
            " ".join(words.words[word_id] for word_id in table.targets[first[count > 0]].tokens)
            if count and table.probabilities[first] > 0.5
            else ""
        )

    def get_word_translations(self, language_index: int, word: str, max_options: int) -> list[tuple[str, float]]:
        """Return the words of the word's best options, each with its option's probability."""
        if not self.decoders or not (word_id := self.decoders[language_index].words.get(word)):
            return []
        table, words = self.decoders[language_index].table, self.decoders[language_index].words.words
        (first,), (count,) = table.find_options(np.array([word_id], np.uint64))
        return [
            (part, float(table.probabilities[option]))
            for option in range(first, first + min(count, max_options))
            for target_id in table.words[table.targets.starts[option] :][: table.lengths[option]].tolist()
            for part in words[target_id].split()
        ]

    @cached_property
    def aligned_words(self) -> list[frozenset[str]]:
        return list(map(frozenset, self.aligned))

    @cached_property
    def adequacy_scorer(self) -> AdequacyScorer:
        return AdequacyScorer(self.decoders, self.stems)
