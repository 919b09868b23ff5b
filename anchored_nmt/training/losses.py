"""Label-smoothed cross-entropy for the batches of any step."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.codec.vocabulary import EOS
from anchored_nmt.model.packed import Packed, compiles_shapes, round_size, to_device
from anchored_nmt.model.pointer import PointerBatch
from anchored_nmt.model.products import apply_linear
from anchored_nmt.model.transformer import OutputProjection, Transformer
from anchored_nmt.training.sampled import SampledSoftmax
from anchored_nmt.training.steps import Step

# Logits per chunk: what fits in a core's cache, or enough to saturate a GPU.
_CPU_LOGITS, _CUDA_LOGITS = 2**19, 2**26
_MIN_CHUNK_ROWS = 256


@dataclass(frozen=True)
class Batch:
    step: Step
    source: RaggedArray
    target: RaggedArray
    masked: np.ndarray | None = None  # For masked input: which of the target's tokens are predicted.
    softmax: SampledSoftmax | None = None  # None is the full softmax, over all of its language's tokens.
    pointer_batch: PointerBatch | None = None  # For pointer steps, whose sequences hold the SMT model's word ids.

    @property
    def size(self) -> int:
        """The number of predictions."""
        if self.pointer_batch:
            return len(self.pointer_batch.steps.arc)
        return len(self.target.tokens) + len(self.target) if self.masked is None else int(self.masked.sum())


def compute_batch_loss(
    network: Transformer, batch: Batch, language_indices: tuple[int, int], smoothing: float
) -> Tensor:
    """Cross-entropy summed over the batch's predictions."""
    device = network.embedding.device
    source = Packed(batch.source.append_token(EOS), network.embedding)
    ids, bias = select_output_ids(network, batch, language_indices[1])
    if batch.masked is None:
        previous, expected = (
            Packed(batch.target.prepend_token(EOS), network.embedding),
            batch.target.append_token(EOS).tokens,
        )
        source_vectors, target_vectors, weight = network.embed_tokens(source.tokens, previous.tokens, ids)
        states = network.decode(
            target_vectors,
            previous,
            language_indices[1],
            network.encode(source_vectors, source, language_indices[0]),
            source,
        )
    else:
        positions = np.flatnonzero(batch.masked) + batch.target.row_of_token[batch.masked]
        (source_vectors, weight), expected = network.embed_tokens(source.tokens, ids), batch.target.tokens[batch.masked]
        positions = np.resize(positions, round_size(len(positions))) if compiles_shapes(source_vectors) else positions
        states = network.encode(source_vectors, source, language_indices[0]).index_select(
            0, to_device(positions, device)
        )
    return compute_cross_entropy(states, OutputProjection(ids, weight), to_device(expected, device), smoothing, bias)


def select_output_ids(network: Transformer, batch: Batch, language_index: int) -> tuple[Tensor, Tensor | None]:
    """Return the ids of the softmax's candidate tokens, and their logit bias if the softmax is sampled."""
    if not batch.softmax:
        return network.get_output_ids(language_index), None
    device = network.embedding.device
    return to_device(batch.softmax.ids, device), to_device(batch.softmax.bias, device)


def compute_cross_entropy(
    states: Tensor, output: OutputProjection, expected: Tensor, smoothing: float, bias: Tensor | None = None
) -> Tensor:
    columns = torch.searchsorted(output.ids, expected)
    device_type = states.device.type
    dtype = torch.get_autocast_dtype(device_type) if torch.is_autocast_enabled(device_type) else states.dtype
    with torch.autocast(device_type, enabled=False):
        return _ProjectedCrossEntropy.apply(states.to(dtype), output.weight.to(dtype), columns, smoothing, bias)


class _ProjectedCrossEntropy(torch.autograd.Function):
    """The output projection fused with its loss, computed in chunks of rows so that the full logits are never stored.

    The logits' gradient is softmax - (1 - smoothing) * one-hot - smoothing / columns. It is consumed chunk by chunk,
    and its last term, which is constant, is applied to the smaller input gradients instead of the logits.
    """

    @staticmethod
    def forward(
        context: Any, states: Tensor, weight: Tensor, columns: Tensor, smoothing: float, bias: Tensor | None
    ) -> Tensor:
        chunk_rows = max(_MIN_CHUNK_ROWS, (_CUDA_LOGITS if states.is_cuda else _CPU_LOGITS) // len(weight))
        states_gradient = torch.empty_like(states)
        weight_gradient = weight.new_zeros(weight.shape[::-1], dtype=torch.float32).t()  # As `linear` gives it.
        loss, count = states.new_zeros((), dtype=torch.float32), len(columns)  # Further states are padding.
        for start in range(0, len(states), chunk_rows):
            x, targets, gradient = (
                tensor[start : start + chunk_rows] for tensor in (states, columns[:, None], states_gradient)
            )
            logits = apply_linear(x, weight).float()
            if bias is not None:
                logits += bias
            target_logits = logits.gather(1, targets)
            probabilities = torch.softmax(logits, 1, out=logits)
            target_probabilities = probabilities.gather(1, targets)
            loss += smoothing * target_logits.sum() - target_probabilities.clamp_min(1e-30).log().sum()
            errors = probabilities.scatter_(1, targets, target_probabilities - (1 - smoothing)).to(x.dtype)
            errors[len(targets) :] = 0
            gradient.copy_(apply_linear(errors, weight.t()))
            weight_gradient += apply_linear(x.t(), errors.t()).t()
        mean_weight, summed_states = weight.mean(0, dtype=torch.float32), states[:count].sum(0, dtype=torch.float32)
        states_gradient[:count] -= smoothing * mean_weight
        weight_gradient -= smoothing / len(weight) * summed_states
        context.save_for_backward(states_gradient, weight_gradient)
        return loss - smoothing * (summed_states @ mean_weight + (0 if bias is None else count * bias.mean()))

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        states_gradient, weight_gradient = context.saved_tensors
        return states_gradient * scale, weight_gradient * scale, None, None, None
