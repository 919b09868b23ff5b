"""Matrix products in fp32. torch gives them to MKL, which on AMD's processors leaves half of each register unused."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_state = threading.local()


@cache
def _onednn_is_quicker() -> bool:
    """AMD's are the only processors with SSE4a. Older releases of torch do not say."""
    features: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    return bool(torch.backends.mkldnn.is_available() and features.get("avx512_f") and features.get("sse4a"))


@contextmanager
def set_training_precision(device: torch.device, dtype: torch.dtype) -> Iterator[None]:
    """Enable autocast, or oneDNN in fp32 where faster. Both compile each shape, so they need few distinct shapes."""
    _state.onednn = dtype == torch.float32 and device.type == "cpu" and _onednn_is_quicker()
    try:
        with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            yield
    finally:
        _state.onednn = False


def uses_onednn() -> bool:
    return getattr(_state, "onednn", False)


def apply_linear(x: Tensor, weight: Tensor) -> Tensor:
    """[rows, inputs] by [outputs, inputs]. The weight may be a transposed view."""
    return _OneDNNLinear.apply(x, weight) if uses_onednn() else F.linear(x, weight)


class Linear(nn.Linear):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return apply_linear(x, self.weight)


class _OneDNNLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        return _multiply_onednn(x, weight)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        x, weight = context.saved_tensors
        return _multiply_onednn(gradient, weight.t()), _multiply_onednn(x.t(), gradient.t()).t()


def _multiply_onednn(x: Tensor, weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, None, "none", [], "")
