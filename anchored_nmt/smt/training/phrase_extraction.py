"""Phrase extraction from word-aligned sentence pairs (Och and Ney 2004)."""

import io
from dataclasses import dataclass

import numpy as np
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from anchored_nmt.alignment.eflomal import align_words
from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.compilation import compile_kernel
from anchored_nmt.smt.config import SmtConfig
from anchored_nmt.smt.search import MAX_PHRASE_LENGTH
from anchored_nmt.text.words import fold_diacritics


@dataclass(frozen=True)
class AlignedPairs:
    """Word-aligned sentence pairs, repeated once for each segmentation that was aligned."""

    rows: tuple[RaggedArray, RaggedArray]
    links: np.ndarray  # [2, links]: indices into each language's tokens.
    pair_of_row: np.ndarray
    weight: float  # Of each row, so that a pair counts once.

    def swap_languages(self) -> "AlignedPairs":
        return AlignedPairs(self.rows[::-1], self.links[::-1], self.pair_of_row, self.weight)

    def exclude_pairs(self, pairs: np.ndarray) -> "AlignedPairs":
        row_mask = ~np.isin(self.pair_of_row, pairs)
        token_masks = [row_mask[rows.row_of_token] for rows in self.rows]
        links = self.links[:, token_masks[0][self.links[0]]]
        shifted_links = np.array([np.cumsum(mask)[ends] - 1 for mask, ends in zip(token_masks, links, strict=True)])
        return AlignedPairs(
            (self.rows[0][row_mask], self.rows[1][row_mask]), shifted_links, self.pair_of_row[row_mask], self.weight
        )

    def extract_phrases(self) -> np.ndarray:
        """[4, phrase pairs]: the source start, source length, target start and target length, in tokens."""
        ranges = []
        for rows, source_positions, target_positions in zip(self.rows, self.links, self.links[::-1], strict=True):
            min_target, max_target = np.full(len(rows.tokens), 2**40), np.full(len(rows.tokens), -1)
            np.minimum.at(min_target, source_positions, target_positions)
            np.maximum.at(max_target, source_positions, target_positions)
            ranges += [min_target, max_target, rows.row_of_token]
        return _extract_consistent_phrases(*ranges).reshape(-1, 4).T


def align_pairs(
    rows: tuple[RaggedArray, RaggedArray], views: list[list[RaggedArray]], entries: np.ndarray, seed: int
) -> AlignedPairs:
    """Each of `views` maps each language's words to stem or subword ids. `entries` is the dictionary: [2, entries]."""
    links = []
    for view_index, view in enumerate(views):
        symbols = [spelling[text.tokens] for spelling, text in zip(view, rows, strict=True)]
        first, second = (
            RaggedArray.concatenate(
                [
                    RaggedArray(
                        symbol_rows.tokens,
                        np.bincount(text.row_of_token, symbol_rows.lengths, len(text)).astype(np.int64),
                    ),
                    spelling[entry_words],
                ]
            )
            for symbol_rows, text, spelling, entry_words in zip(symbols, rows, view, entries, strict=True)
        )
        symbol_links = align_words(first, second, seed)
        symbol_links = symbol_links[:, symbol_links[0] < len(symbols[0].tokens)]
        words = [
            symbol_rows.row_of_token[ends] + view_index * len(text.tokens)
            for symbol_rows, ends, text in zip(symbols, symbol_links, rows, strict=True)
        ]
        links.append(np.divmod(np.unique(words[0] << 32 | words[1]), 2**32))
    copies = np.tile(np.arange(len(rows[0])), len(views))
    aligned = AlignedPairs((rows[0][copies], rows[1][copies]), np.concatenate(links, 1), copies, 1 / len(views))
    # A pair that is too long to align would count all its words as unaligned.
    return aligned.exclude_pairs(np.delete(copies, aligned.rows[0].row_of_token[aligned.links[0]]))


def split_subwords(words: list[str], counts: np.ndarray, config: SmtConfig) -> RaggedArray:
    """Return each word's subword ids, from a BPE model trained on `words` and their `counts`."""
    spellings, model = [fold_diacritics(word) or "." for word in words], io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=(f"{spellings[word]}\t{counts[word]}" for word in np.flatnonzero(counts).tolist()),
        input_format="tsv",
        model_writer=model,
        model_type="bpe",
        vocab_size=config.subword_count + len(set("".join(spellings[word] for word in np.flatnonzero(counts)))),
        hard_vocab_limit=False,
        character_coverage=1,
        normalization_rule_name="identity",
        num_threads=1,
        minloglevel=2,
    )
    return RaggedArray.from_lists(SentencePieceProcessor(model_proto=model.getvalue()).encode(spellings))


@compile_kernel()
def _extract_consistent_phrases(
    min_target: np.ndarray,
    max_target: np.ndarray,
    source_row: np.ndarray,
    min_source: np.ndarray,
    max_source: np.ndarray,
    target_row: np.ndarray,
) -> np.ndarray:
    """Return span pairs consistent with the alignment. A target span may add one unaligned word at either end."""
    phrase_spans = [0][:0]  # An empty list whose type Numba can infer.
    for start in range(len(source_row)):
        low, high = 2**40, -1
        for end in range(start, min(start + MAX_PHRASE_LENGTH, len(source_row))):
            low, high = min(low, min_target[end]), max(high, max_target[end])
            if source_row[end] != source_row[start] or high - low >= MAX_PHRASE_LENGTH:
                break
            if high < 0 or min_source[low : high + 1].min() < start or max_source[low : high + 1].max() > end:
                continue
            before = low > 0 and max_source[low - 1] < 0 and target_row[low - 1] == source_row[start]
            after = (
                high + 1 < len(target_row) and max_source[high + 1] < 0 and target_row[high + 1] == source_row[start]
            )
            for first in range(low - before, low + 1):
                for last in range(high, min(high + after, first + MAX_PHRASE_LENGTH - 1) + 1):
                    phrase_spans.extend((start, end + 1 - start, first, last + 1 - first))
    return np.array(phrase_spans, np.int64)
