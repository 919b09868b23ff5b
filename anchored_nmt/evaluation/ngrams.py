"""Vectorised n-gram statistics for sacreBLEU's BLEU and chrF."""

from collections.abc import Sequence
from itertools import chain, count

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

from anchored_nmt.arrays.ngrams import count_matches, count_ngrams, encode_characters
from anchored_nmt.arrays.ragged import RaggedArray


class FastBLEU(BLEU):
    def _preprocess_segment(self, sent: str) -> str:
        """No 13a rule crosses a space, so only words with punctuation are tokenised, which the tokeniser caches."""
        if self.tokenizer_signature != "13a":
            return super()._preprocess_segment(sent)
        words = (sent.lower() if self.lowercase else sent).rstrip().split(" ")
        return " ".join([word if word.isalnum() else self.tokenizer(word) for word in words])

    def _extract_corpus_statistics(
        self, hypotheses: Sequence[str], references: Sequence[Sequence[str]] | None
    ) -> np.ndarray:
        """Per line: hypothesis length, closest reference length, then matches and totals for each n-gram order."""
        token_ids: dict[str, int] = {}
        next_ids, streams = count(), []
        for stream in hypotheses, *(references or ()):
            lines = [self._preprocess_segment(line).split() for line in stream]
            tokens = np.fromiter(map(token_ids.setdefault, chain.from_iterable(lines), next_ids), np.int64)
            streams.append(RaggedArray(tokens, np.fromiter(map(len, lines), np.int64)))
        output, *reference_rows = streams
        lengths = np.sort([rows.lengths for rows in reference_rows], axis=0)  # Ties go to the shorter.
        closest = lengths[abs(lengths - output.lengths).argmin(0), np.arange(len(output))]
        order = self.max_ngram_order
        return np.column_stack(
            [output.lengths, closest, count_matches(output, reference_rows, order), count_ngrams(output, order)]
        )


class FastCHRF(CHRF):
    """For the default chrF, which counts no words and no spaces."""

    def _extract_corpus_statistics(
        self, hypotheses: Sequence[str], references: Sequence[Sequence[str]] | None
    ) -> np.ndarray:
        """Per line and order: the n-gram counts of the hypothesis and of the best reference, and their matches."""
        output, *reference_rows = (
            encode_characters(["".join(self._preprocess_segment(line).split()) for line in stream])
            for stream in (hypotheses, *(references or ()))
        )
        candidates = [self._compute_match_statistics(output, reference) for reference in reference_rows]
        if len(candidates) == 1:
            return candidates[0]
        best = np.argmax([list(map(self._compute_f_score, statistics.tolist())) for statistics in candidates], axis=0)
        return np.array(candidates)[best, np.arange(len(output))]

    def _compute_match_statistics(self, output: RaggedArray, reference: RaggedArray) -> np.ndarray:
        reference_counts, matches = count_ngrams(reference, self.order), count_matches(output, [reference], self.order)
        return np.stack(
            [count_ngrams(output, self.order) * (reference_counts > 0), reference_counts, matches], 2
        ).reshape(len(output), -1)
