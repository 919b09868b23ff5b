"""The decoder's cache for incremental decoding.

Decoding is bound by memory bandwidth, so the cache stores hidden states, not keys and values: half as much for the
generated tokens, and one copy of the source for all layers. See `attend_to_states`.
"""

import torch
from torch import Tensor


class Cache:
    """Preallocated for `steps` tokens, initially one row per sentence. Rows can be copied, dropped and reordered."""

    def __init__(self, source: Tensor, mask: Tensor, layers: int, steps: int) -> None:
        self.source = source  # [sentences, length, width]
        self.mask = mask  # [sentences, 1, length], added to attention scores.
        self.past = source.new_empty(layers, len(source), steps, source.size(2))
        self.position = torch.zeros(1, dtype=torch.long, device=source.device)
        self._length = 0

    def extend(self, layer: int, states: Tensor) -> tuple[Tensor, Tensor | None]:
        """Store one token's states, [rows, width]. Return all so far, and their mask."""
        past = self.past[layer]
        past[:, self._length] = states
        return past[:, : self._length + 1], None

    def advance(self) -> None:
        self._length += 1
        self.position += 1

    def select(self, rows: Tensor, sentences: Tensor | None = None) -> None:
        """Keep the hypotheses in `rows`, in that order, and only the sources in `sentences` if it is given."""
        selected = [past[:, : self._length].index_select(0, rows) for past in self.past]
        if len(rows) > self.past.size(1):
            self.past = self.past.new_empty(len(self.past), len(rows), *self.past.shape[2:])
        self.past = self.past[:, : len(rows)]
        for past, states in zip(self.past, selected, strict=True):
            past[:, : self._length] = states
        if sentences is not None:
            self.source, self.mask = self.source.index_select(0, sentences), self.mask.index_select(0, sentences)


class FixedCache(Cache):
    """No shape depends on the position, and the host never reads it, so a step can be replayed as a CUDA graph."""

    def __init__(self, source: Tensor, mask: Tensor, layers: int, steps: int) -> None:
        super().__init__(source, mask, layers, steps)
        self.past.zero_()
        self._future_mask = source.new_full((steps,), -torch.inf)

    def refill(self, batch: Cache) -> None:
        """Reset the cache and copy in the source of `batch`, which must be no larger."""
        rows, length, _ = batch.source.shape
        self.source.zero_()[:rows, :length] = batch.source
        self.mask.zero_()[:rows] = -torch.inf
        self.mask[:rows, :, :length] = batch.mask
        self.past.zero_()
        self._future_mask.fill_(-torch.inf)
        self.position.zero_()

    def extend(self, layer: int, states: Tensor) -> tuple[Tensor, Tensor | None]:
        if layer == 0:
            self._future_mask.index_fill_(0, self.position, 0)
        return self.past[layer].index_copy_(1, self.position, states[:, None]), self._future_mask
