"""A packed batch on a device. Matrix products run on real tokens only; padding exists only inside attention."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.model.products import uses_onednn

_HOST_ARRAYS = WeakIdKeyDictionary()  # Maps a GPU tensor to the array that it was copied from.


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(array)
    moved = tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)
    return _cache_host_array(moved, array)


def to_host(ids: Tensor) -> np.ndarray:
    """Return the values of the immutable tensor `ids`, cached because a device-to-host copy synchronises the GPU."""
    array = _HOST_ARRAYS.get(ids)
    if array is None:
        _cache_host_array(ids, array := ids.cpu().numpy())
    return array


def _cache_host_array(tensor: Tensor, array: np.ndarray) -> Tensor:
    if not tensor.is_cpu:
        _HOST_ARRAYS[tensor] = array
    return tensor


def compiles_shapes(tensor: Tensor) -> bool:
    """oneDNN, which makes a CPU's bf16 products, first compiles each new shape. That takes longer than running it."""
    return tensor.is_cpu and (tensor.dtype == torch.bfloat16 or torch.is_autocast_enabled("cpu") or uses_onednn())


def round_size(size: int) -> int:
    """Round `size` up to one of a few bucket sizes, at most an eighth larger."""
    step = 1 << max(3, size.bit_length() - 4)
    return -(-size // step) * step


class Packed:
    def __init__(self, rows: RaggedArray, weight: Tensor) -> None:
        """`weight` sets the device. If `compiles_shapes(weight)`, padding follows the first `token_count` tokens."""
        self.row_count, self.length, self.token_count = len(rows), int(rows.lengths.max()), len(rows.tokens)
        columns, device = np.stack([rows.tokens, rows.positions, rows.row_of_token]), weight.device
        if compiles_shapes(weight):
            columns = np.pad(columns, ((0, 0), (0, round_size(self.token_count) - self.token_count)))
        self.ids = columns[0]
        self.tokens, self.positions, self._row = to_device(columns, device)
        _cache_host_array(self.tokens, self.ids)
        self._starts, self._lengths = to_device(np.stack([rows.starts, rows.lengths]), device)[:, :, None]
        self._columns = torch.arange(self.length, device=device)
        self._indices: dict[tuple[int, int, bool], Tensor] = {}

    @cached_property
    def token_mask(self) -> Tensor:
        """[rows, length]: false for padding."""
        return self._columns < self._lengths

    @cached_property
    def key_mask(self) -> Tensor:
        """[rows, 1, 1, length], to add to attention scores."""
        return torch.where(self.token_mask, 0.0, -torch.inf)[:, None, None]

    @cached_property
    def causal_mask(self) -> Tensor:
        """[length, length]. Padding follows the real tokens, so this hides it too."""
        return torch.where(self._columns <= self._columns[:, None], 0.0, -torch.inf)

    def pad(self, x: Tensor, parts: int, heads: int) -> Tensor:
        """[tokens, parts * heads * size] to [parts, rows, heads, length, size]. Padding repeats a row's last token."""
        if (parts, heads, True) not in self._indices:
            token = self._starts + torch.minimum(self._columns, self._lengths - 1)
            offsets = torch.arange(parts * heads, device=x.device).view(parts, 1, heads, 1)
            self._indices[parts, heads, True] = (token[:, None] * (parts * heads) + offsets).flatten()
        vectors = x.reshape(len(x) * parts * heads, -1).index_select(0, self._indices[parts, heads, True])
        return vectors.view(parts, self.row_count, heads, self.length, -1)

    def unpad(self, x: Tensor) -> Tensor:
        """The inverse of `pad`. Tokens after `token_count` get zeros."""
        parts, _, heads, _, size = x.shape
        if (parts, heads, False) not in self._indices:
            blocks = torch.arange(parts * self.row_count * heads, device=x.device).view(parts, self.row_count, heads)
            indices = blocks[:, 0] * self.length + (self._row * (heads * self.length) + self.positions)[:, None, None]
            self._indices[parts, heads, False] = indices.flatten()
        packed = x.reshape(-1, size).index_select(0, self._indices[parts, heads, False]).view(len(self.tokens), -1)
        if self.token_count < len(packed):
            packed[self.token_count :] = 0
        return packed
