"""Translating any number of rows, in batches of similar length."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from anchored_nmt.arrays.ragged import Penalty, RaggedArray, map_batches
from anchored_nmt.codec.vocabulary import EOS
from anchored_nmt.decoding.beam import beam_search
from anchored_nmt.decoding.candidates import MAX_LENGTH_OFFSET, MAX_LENGTH_RATIO, compute_max_lengths
from anchored_nmt.decoding.greedy import search_greedily, search_greedily_fixed
from anchored_nmt.model.packed import Packed, to_device
from anchored_nmt.model.transformer import Transformer

_CPU_BATCH_TOKENS, _CUDA_BATCH_TOKENS = 6_000, 32_000


@dataclass(frozen=True, kw_only=True)
class Search:
    beam: int = 1
    max_length_ratio: float = MAX_LENGTH_RATIO
    max_length_offset: int = MAX_LENGTH_OFFSET
    penalty: Penalty | None = None  # For beam search.

    def compute_max_lengths(self, lengths: np.ndarray) -> np.ndarray:
        return compute_max_lengths(lengths, self.max_length_ratio, self.max_length_offset)

    @torch.no_grad()
    def translate(self, network: Transformer, rows: RaggedArray, languages: tuple[int, int]) -> RaggedArray:
        tokens = (_CUDA_BATCH_TOKENS if network.embedding.is_cuda else _CPU_BATCH_TOKENS) // self.beam
        return map_batches(lambda batch: self._translate_batch(network, rows[batch], languages), rows.lengths, tokens)

    def _translate_batch(self, network: Transformer, rows: RaggedArray, languages: tuple[int, int]) -> RaggedArray:
        device, max_lengths = network.embedding.device, self.compute_max_lengths(rows.lengths)
        source = Packed(rows.append_token(EOS), network.embedding)
        arguments = network, source, languages, to_device(max_lengths, device), int(max_lengths.max()) + 1
        if self.beam > 1:
            result = beam_search(
                *arguments, self.beam, self.penalty and partial(_compute_penalties, self.penalty, rows)
            )
        else:
            result = search_greedily_fixed(*arguments) if device.type == "cuda" else search_greedily(*arguments)
        return remove_end_tokens(result)


def remove_end_tokens(result: torch.Tensor) -> RaggedArray:
    """Convert a search's [rows, steps] result to ragged rows without EOS."""
    tokens = result.cpu().numpy()
    is_content = tokens != EOS
    return RaggedArray(tokens[is_content], is_content.sum(1))


def _compute_penalties(penalty: Penalty, source: RaggedArray, rows: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
    hypotheses = RaggedArray(tokens.cpu().numpy().ravel(), np.full(len(tokens), tokens.size(1)))
    return to_device(penalty(source[rows.cpu().numpy()], hypotheses).astype(np.float32), tokens.device)
