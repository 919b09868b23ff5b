"""Conformer layers (Gulati et al. 2020) over packed frames. Every `x` is [frames, width]."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from anchored_nmt.model.config import NetworkConfig
from anchored_nmt.model.layers import FeedForward, add_with_dropout
from anchored_nmt.model.packed import Packed
from anchored_nmt.model.products import Linear


def compute_sinusoids(positions: Tensor, width: int) -> Tensor:
    angles = positions[:, None] * 1000.0 ** -torch.linspace(0, 1, width // 2, device=positions.device)
    return torch.cat([angles.sin(), angles.cos()], 1)


class RelativeAttention(nn.Module):
    """Self-attention with Transformer-XL's relative positions (Dai et al. 2019)."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.heads, width = config.heads, config.width
        self.norm = nn.LayerNorm(width)
        self.query_key_value = Linear(width, 3 * width)
        self.offset = nn.Linear(width, width, bias=False)
        self.biases = nn.Parameter(torch.zeros(2, self.heads, 1, width // self.heads))  # To content, and to offset.
        self.output = Linear(width, width)

    def forward(self, x: Tensor, batch: Packed) -> Tensor:
        projected, length = self.query_key_value(self.norm(x)), batch.length
        with torch.autocast(x.device.type, enabled=False):  # Its shapes are too many for bf16.
            query, key, value = batch.pad(projected.float(), 3, self.heads)  # Each is [rows, heads, length, size].
            offsets = self.offset(compute_sinusoids(torch.arange(1 - length, length, device=x.device), x.size(1)))
            offset_scores = (query + self.biases[1]) @ offsets.view(len(offsets), self.heads, -1).permute(1, 2, 0)
            positions = torch.arange(length, device=x.device)
            position_scores = offset_scores.gather(
                3, (positions - positions[:, None] + length - 1).expand(*query.shape[:3], -1)
            )
            scores = ((query + self.biases[0]) @ key.mT + position_scores) * key.size(3) ** -0.5 + batch.key_mask
            mixed = batch.unpad((scores.softmax(3) @ value)[None])
        return self.output(mixed)


class Convolution(nn.Module):
    """With a layer norm where the paper has a batch norm, so that a row never depends on the others."""

    def __init__(self, config: NetworkConfig, kernel: int) -> None:
        super().__init__()
        width = config.width
        self.norm = nn.LayerNorm(width)
        self.expand = Linear(width, 2 * width)
        self.depthwise = nn.Conv2d(width, width, (1, kernel), padding=(0, kernel // 2), groups=width)
        self.inner_norm = nn.LayerNorm(width)
        self.output = Linear(width, width)

    def forward(self, x: Tensor, batch: Packed) -> Tensor:
        gated = F.glu(self.expand(self.norm(x)).float())
        with torch.autocast(x.device.type, enabled=False):
            rows = batch.pad(gated, 1, 1)[0] * batch.token_mask[:, None, :, None]  # [rows, 1, length, width]
            # In two dimensions, since only then can the channels stay last.
            mixed = batch.unpad(self.depthwise(rows.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[None])
        return self.output(F.silu(self.inner_norm(mixed)))


class ConformerLayer(nn.Module):
    def __init__(self, config: NetworkConfig, kernel: int) -> None:
        super().__init__()
        self.first_half, self.second_half = FeedForward(config), FeedForward(config)
        self.attention = RelativeAttention(config)
        self.convolution = Convolution(config, kernel)
        self.norm = nn.LayerNorm(config.width)

    def forward(self, x: Tensor, batch: Packed, dropout: float) -> Tensor:
        x = add_with_dropout(x, self.first_half(x) / 2, dropout)
        x = add_with_dropout(x, self.attention(x, batch), dropout)
        x = add_with_dropout(x, self.convolution(x, batch), dropout)
        return self.norm(add_with_dropout(x, self.second_half(x) / 2, dropout))
