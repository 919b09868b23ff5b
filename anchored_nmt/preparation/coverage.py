"""How much of a text a dictionary covers, and which words it lacks."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from anchored_nmt.codec.reader import SentenceEncoder
from anchored_nmt.text.sentences import group_into_blocks
from anchored_nmt.text.words import is_word


@dataclass
class Coverage:
    """Counts are of running words; punctuation and numbers are left out."""

    words: int = 0
    in_dictionary: int = 0  # Headwords, alone or in a phrase.
    inflected: int = 0  # Other words that are analysed as forms of a headword.
    unchanged: int = 0  # Those of both kinds whose translation is the word itself.
    missing: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # A sentence for each missing word.

    @classmethod
    def from_sentences(cls, sentences: list[str], encoder: SentenceEncoder) -> "Coverage":
        coverage, anchorer = cls(), encoder.anchorer
        for block in group_into_blocks(sentences):
            rows, _ = encoder.dictionary_phrases.merge_matches(encoder.tokenise_truecased(block))
            for word_id, position, count in zip(
                *np.unique(rows.tokens, return_index=True, return_counts=True), strict=True
            ):
                word = encoder.table.words[word_id]
                word_count, translation, key = (
                    int(count) * sum(map(is_word, word.split(" "))),
                    anchorer.translate(word),
                    anchorer.get_key(word),
                )
                coverage.words += word_count
                if word_count and not translation:
                    coverage.missing[key] += word_count
                    coverage.examples.setdefault(key, block[rows.row_of_token[position]])
                elif key in anchorer.anchors.entries:
                    coverage.in_dictionary += word_count
                else:
                    coverage.inflected += word_count
                coverage.unchanged += word_count * (translation == (word,))
        return coverage

    @property
    def fraction(self) -> float:
        return (self.in_dictionary + self.inflected) / max(1, self.words)

    @property
    def translated_fraction(self) -> float:
        return self.fraction - self.unchanged / max(1, self.words)

    def format_summary(self) -> str:
        in_dictionary, inflected = (count / max(1, self.words) for count in (self.in_dictionary, self.inflected))
        return (
            f"{self.fraction:.1%} of words are covered "
            f"({in_dictionary:.1%} as listed, {inflected:.1%} as forms of a headword)"
        )
