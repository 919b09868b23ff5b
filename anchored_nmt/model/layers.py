"""Pre-norm Transformer layers over packed tokens. Every `x` is [tokens, width]."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from anchored_nmt.model.attention import attend, attend_to_states
from anchored_nmt.model.cache import Cache
from anchored_nmt.model.config import NetworkConfig
from anchored_nmt.model.packed import Packed
from anchored_nmt.model.products import Linear, apply_linear


def add_with_dropout(x: Tensor, update: Tensor, rate: float) -> Tensor:
    if not rate:
        return x + update
    if x.is_cuda:
        return x + F.dropout(update, rate)
    # On a CPU, drawing one random number for each element costs more than the layer. One draw serves four here.
    random_values = (
        torch.empty(x.numel() // 4, dtype=torch.int64).random_(-(2**63), None).view(torch.int16).view(x.shape)
    )
    keep_mask = torch.ge(random_values, int((rate - 0.5) * 2**16), out=torch.empty(x.shape, dtype=update.dtype))
    return torch.addcmul(x, update, keep_mask, value=1 / (1 - rate))


class SelfAttention(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.norm = nn.LayerNorm(config.width)
        self.query_key_value = Linear(config.width, 3 * config.width)
        self.output = Linear(config.width, config.width)

    def forward(self, x: Tensor, batch: Packed, causal: bool) -> Tensor:
        return self.output(attend(self.query_key_value(self.norm(x)), batch, None, batch, self.heads, causal))

    def step(self, x: Tensor, cache: Cache, layer: int) -> Tensor:
        x, weight = self.norm(x), self.query_key_value.weight
        queries = apply_linear(x, weight[: x.size(1)])
        return self.output(attend_to_states(queries, *cache.extend(layer, x), weight[x.size(1) :], self.heads))


class CrossAttention(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.norm = nn.LayerNorm(config.width)
        self.query = Linear(config.width, config.width)
        self.key_value = Linear(config.width, 2 * config.width)
        self.output = Linear(config.width, config.width)

    def forward(self, x: Tensor, batch: Packed, encoded: Tensor, source: Packed) -> Tensor:
        return self.output(
            attend(self.query(self.norm(x)), batch, self.key_value(encoded), source, self.heads, causal=False)
        )

    def step(self, x: Tensor, cache: Cache) -> Tensor:
        queries = self.query(self.norm(x))
        return self.output(attend_to_states(queries, cache.source, cache.mask, self.key_value.weight, self.heads))


class FeedForward(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(config.width)
        self.expand = Linear(config.width, config.feed_forward)
        self.output = Linear(config.feed_forward, config.width)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(F.gelu(self.expand(self.norm(x))))


class EncoderLayer(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.attention = SelfAttention(config)
        self.feed_forward = FeedForward(config)

    def forward(self, x: Tensor, batch: Packed, dropout: float) -> Tensor:
        x = add_with_dropout(x, self.attention(x, batch, causal=False), dropout)
        return add_with_dropout(x, self.feed_forward(x), dropout)


class DecoderLayer(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.attention = SelfAttention(config)
        self.cross_attention = CrossAttention(config)
        self.feed_forward = FeedForward(config)

    def forward(
        self, x: Tensor, batch: Packed, encoded: Tensor, source: Packed, dropout: float, causal: bool
    ) -> Tensor:
        x = add_with_dropout(x, self.attention(x, batch, causal), dropout)
        x = add_with_dropout(x, self.cross_attention(x, batch, encoded, source), dropout)
        return add_with_dropout(x, self.feed_forward(x), dropout)

    def step(self, x: Tensor, cache: Cache, layer: int) -> Tensor:
        x = x + self.attention.step(x, cache, layer)
        x += self.cross_attention.step(x, cache)
        x += self.feed_forward(x)
        return x
