"""Greedy search."""

from collections.abc import Callable

import torch
from torch import Tensor

from anchored_nmt.codec.vocabulary import EOS
from anchored_nmt.model.cache import Cache, FixedCache
from anchored_nmt.model.packed import Packed, compiles_shapes, round_size
from anchored_nmt.model.transformer import OutputProjection, Transformer

_STEPS_BETWEEN_CHECKS = 8


class GreedySearch:
    """A batch being decoded. `advance` changes tensors in place and reads none of them on the host."""

    def __init__(
        self,
        network: Transformer,
        language_index: int,
        cache: Cache,
        max_lengths: Tensor,
        steps: int,
        output: OutputProjection | None = None,
    ) -> None:
        self.network, self.language_index, self.cache, self.max_lengths = network, language_index, cache, max_lengths
        self.output = output or network.build_projection(language_index)
        self.tokens = torch.full_like(max_lengths, EOS)
        self.finished = torch.zeros_like(max_lengths, dtype=torch.bool)
        self.rows = torch.arange(len(max_lengths), device=max_lengths.device)
        self.result = max_lengths.new_full((len(max_lengths), steps), EOS)

    def advance(self) -> None:
        position = self.cache.position.clone()
        logits = self.output.compute_logits(self.network.step(self.tokens, self.language_index, self.cache))
        logits[:, 0].masked_fill_(position == 0, -torch.inf)
        self.tokens.copy_(self.output.ids[argmax(logits)])
        self.finished |= (self.tokens == EOS) | (self.max_lengths <= position)
        self.result[self.rows, position] = self.tokens.masked_fill_(self.finished, EOS)

    def restart(self, batch: Cache, max_lengths: Tensor) -> None:
        """Load another batch, of no more rows or tokens, into the same tensors. Unused rows finish at once."""
        assert isinstance(self.cache, FixedCache)
        self.cache.refill(batch)
        self.max_lengths.zero_()[: len(max_lengths)] = max_lengths
        self.tokens.fill_(EOS)
        self.finished.fill_(False)
        self.result.fill_(EOS)

    def drop_finished(self) -> None:
        kept = (~self.finished).nonzero()[:, 0]
        if compiles_shapes(self.output.weight):
            kept = self.finished.argsort(stable=True)[: round_size(len(kept))]
        self.cache.select(kept, kept)
        self.tokens, self.finished = self.tokens[kept], self.finished[kept]
        self.rows, self.max_lengths = self.rows[kept], self.max_lengths[kept]


def search_greedily(
    network: Transformer, source: Packed, languages: tuple[int, int], max_lengths: Tensor, steps: int
) -> Tensor:
    """Return [rows, steps]: each row's tokens, from one to its `max_lengths`, padded with EOS."""
    search = GreedySearch(
        network, languages[1], network.start_decoding(source, languages[0], steps), max_lengths, steps
    )
    for _ in range(steps):
        search.advance()
        finished = int(search.finished.sum())
        if finished == len(search.rows):
            break
        if finished > len(search.rows) // 4:  # Dropping rows copies the cache, so do it in bulk.
            search.drop_finished()
    return search.result


def search_greedily_fixed(
    network: Transformer, source: Packed, languages: tuple[int, int], max_lengths: Tensor, steps: int
) -> Tensor:
    """As `search_greedily`, for a GPU, where synchronising costs more than decoding finished rows."""
    search = GreedySearch(
        network, languages[1], network.start_decoding(source, languages[0], steps), max_lengths, steps
    )
    return advance_to_end(search, search.advance, steps)


def advance_to_end(search: GreedySearch, advance: Callable[[], None], steps: int) -> Tensor:
    for step in range(steps):
        if step and step % _STEPS_BETWEEN_CHECKS == 0 and search.finished.all():
            break
        advance()
    return search.result


def argmax(logits: Tensor) -> Tensor:
    # NumPy's is vectorised, and several times as fast as torch's on a CPU.
    return torch.from_numpy(logits.float().numpy().argmax(1)) if logits.is_cpu else logits.argmax(1)
