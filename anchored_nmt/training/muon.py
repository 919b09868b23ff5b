"""Muon (Jordan et al. 2024) for the layers' matrices, and Adam for the rest.

torch's own Muon takes one matrix at a time, in bf16, which is slow for small matrices and on most CPUs.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from anchored_nmt.model.devices import has_fast_bf16

ADAM_BETAS = (0.9, 0.98)
_MOMENTUM = 0.9
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 4


def orthogonalise_matrices(x: Tensor) -> Tensor:
    """Bring the singular values of each [tall, wide] matrix in a stack close to 1."""
    a, b, c = _NEWTON_SCHULZ
    for iteration in range(_ITERATIONS):
        gram = x.mT @ x
        if iteration == 0:
            # The Gram matrix's norm bounds the largest singular value more tightly than x's, which saves an iteration.
            scale = torch.linalg.matrix_norm(gram, keepdim=True).clamp_min(1e-20)
            x, gram = x * scale.rsqrt(), gram / scale
        x = torch.baddbmm(x, x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), beta=a)
    return x


class Muon(torch.optim.Adam):
    """`matrices` get Muon's update, scaled so that Adam's learning rate suits it."""

    def __init__(self, parameters: Iterable[Tensor], matrices: Iterable[Tensor], lr: float) -> None:
        super().__init__(list(parameters), lr=lr, betas=ADAM_BETAS, fused=True)
        self._matrices = list(matrices)
        self._step_supports_amp_scaling = False  # So that fp16's loss scaler skips a step that overflowed.

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        by_shape: dict[torch.Size, list[tuple[Tensor, Tensor]]] = defaultdict(list)
        for matrix in self._matrices:
            gradient, matrix.grad = matrix.grad, None  # Adam skips a parameter with no gradient.
            if gradient is None:
                continue
            state = self.state[matrix]
            if not state:  # Adam expects a step count in every state that it loads.
                state.update({"momentum": torch.zeros_like(matrix), "step": torch.zeros(())})
            direction = gradient.lerp_(state["momentum"].lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)
            by_shape[_transpose_to_tall(matrix).shape].append(
                (_transpose_to_tall(matrix), _transpose_to_tall(direction))
            )
        for shape, pairs in by_shape.items():
            stack = torch.stack([direction for _, direction in pairs])
            updates = orthogonalise_matrices(stack.bfloat16() if has_fast_bf16(stack.device) else stack)
            for (matrix, _), update in zip(pairs, updates, strict=True):
                matrix.sub_(update, alpha=0.2 * shape[0] ** 0.5 * self.param_groups[0]["lr"])
        super().step()


def _transpose_to_tall(matrix: Tensor) -> Tensor:
    return matrix if matrix.size(0) >= matrix.size(1) else matrix.t()
