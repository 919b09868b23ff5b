"""Attention: torch's fused kernels on a GPU, and plain matrix products, faster for sentences, on a CPU."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from anchored_nmt.model.packed import Packed

_VECTOR_LANES = 16
# Not cuDNN's, which torch prefers on recent GPUs. It compiles each new shape, and nearly every batch has one.
_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def attend(queries: Tensor, batch: Packed, memory: Tensor | None, source: Packed, heads: int, causal: bool) -> Tensor:
    """[tokens, width], from packed `queries` and packed keys and values, which without `memory` follow the queries."""
    if queries.is_cpu and queries.dtype != torch.float64:  # In fp32, since its shapes are too many for bf16.
        with torch.autocast("cpu", enabled=False):
            memory = None if memory is None else memory.float()
            return _PlainAttention.apply(queries.float(), batch, memory, source, heads, causal).to(queries.dtype)
    query, key, value = _split_heads(queries, batch, memory, source, heads)
    mask = None if causal else source.token_mask[:, None, None]
    with sdpa_kernel(_KERNELS):
        return batch.unpad(F.scaled_dot_product_attention(query, key, value, mask, is_causal=causal)[None])


def attend_to_states(queries: Tensor, states: Tensor, mask: Tensor | None, key_value: Tensor, heads: int) -> Tensor:
    """Compute single-query attention, [rows, width], without materialising keys or values.

    The key matrix is applied to the query, and the value matrix to the weighted mean of `states`, which are
    [groups, length, width]. Consecutive rows may share a group, as a sentence's hypotheses share its source.
    """
    rows, width = queries.shape
    to_key, to_value = key_value.view(2, heads, -1, width)
    projected = torch.bmm(queries.view(rows, heads, -1).transpose(0, 1), to_key).transpose(0, 1)  # [rows, heads, width]
    scores = torch.bmm(
        projected.to(states.dtype, memory_format=torch.contiguous_format).reshape(len(states), -1, width), states.mT
    )
    means = torch.bmm(_compute_weights(scores, mask, width // heads), states).view(rows, heads, width)
    means = means.transpose(0, 1).to(queries.dtype, memory_format=torch.contiguous_format)
    return torch.bmm(means, to_value.mT).transpose(0, 1).reshape(rows, width)


def _split_heads(
    queries: Tensor, batch: Packed, memory: Tensor | None, source: Packed, heads: int
) -> tuple[Tensor, ...]:
    if memory is None:
        return batch.pad(queries, 3, heads).unbind()
    return batch.pad(queries, 1, heads)[0], *source.pad(memory, 2, heads)


def _compute_weights(scores: Tensor, mask: Tensor | None, head_size: int) -> Tensor:
    length, padded = scores.size(-1), scores
    if length < _VECTOR_LANES and scores.is_cpu:  # Over rows shorter than a register, torch's softmax is 10x slower.
        padded = scores.new_full((*scores.shape[:-1], _VECTOR_LANES), -torch.inf)
    weights = padded[..., :length]
    if mask is None:
        torch.mul(scores, head_size**-0.5, out=weights)
    else:
        torch.add(mask, scores, alpha=head_size**-0.5, out=weights)
    torch.softmax(padded, -1, out=padded)
    return weights


class _PlainAttention(torch.autograd.Function):
    """A manual backward pass, so that each tensor is permuted once in each direction and never zero-filled."""

    @staticmethod
    def forward(
        context: Any, queries: Tensor, batch: Packed, memory: Tensor | None, source: Packed, heads: int, causal: bool
    ) -> Tensor:
        query, key, value = _split_heads(queries, batch, memory, source, heads)
        weights = _compute_weights(query @ key.mT, batch.causal_mask if causal else source.key_mask, key.size(3))
        output = weights @ value
        context.save_for_backward(query, key, value, weights, output)
        context.batches = batch, None if memory is None else source
        return batch.unpad(output[None])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        query, key, value, weights, output = context.saved_tensors
        batch, source = context.batches
        d_output = batch.pad(gradient, 1, query.size(1))[0].mul_(batch.token_mask[:, None, :, None].to(gradient.dtype))
        d_scores = (
            (d_output @ value.mT).sub_((d_output * output).sum(3, keepdim=True)).mul_(weights).mul_(key.size(3) ** -0.5)
        )
        d_keys = key.new_empty(2 if source else 3, *key.shape)
        d_query = torch.matmul(d_scores, key, out=None if source else d_keys[0])
        torch.matmul(d_scores.mT, query, out=d_keys[-2])
        torch.matmul(weights.mT, d_output, out=d_keys[-1])
        if source:
            return batch.unpad(d_query[None]), None, source.unpad(d_keys), None, None, None
        return batch.unpad(d_keys), None, None, None, None, None
