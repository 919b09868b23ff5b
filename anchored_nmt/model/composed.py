"""A Transformer with compositional embeddings: each token's is a weighted sum of trained feature embeddings."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional as F

from anchored_nmt.model.config import NetworkConfig
from anchored_nmt.model.packed import to_device, to_host
from anchored_nmt.model.transformer import Transformer


class ComposedTransformer(Transformer):
    """`embedding` holds the feature embeddings. For decoding, a plain Transformer takes its `table`."""

    def __init__(self, config: NetworkConfig, composition: sparse.csr_array) -> None:
        """`composition` is [tokens, features]."""
        super().__init__(config, composition.shape[0])
        self._composition = composition
        self.embedding = nn.Parameter(torch.empty(composition.shape[1], config.width))

    @property
    def table(self) -> Tensor:
        return _SparseProduct.apply(self.embedding, self._composition)

    def embed_tokens(self, *ids: Tensor) -> tuple[Tensor, ...]:
        rows = self._composition[np.concatenate(list(map(to_host, ids)))]
        return _SparseProduct.apply(self.embedding, rows).split([len(part) for part in ids])


class _SparseProduct(torch.autograd.Function):
    """The gradient is the same product with the transpose, which needs neither torch's sort nor atomic sums."""

    @staticmethod
    def forward(context: Any, features: Tensor, composition: sparse.csr_array) -> Tensor:
        context.composition, context.features = composition, features
        return _multiply_sparse(composition, features)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, None]:
        transposed, features = context.composition.T.tocsr(), context.features
        if not features.is_leaf or features.grad is None:
            return _multiply_sparse(transposed, gradient.contiguous()), None
        # With gradient accumulation, later batches update only their rows, which avoids a second dense gradient.
        used = np.flatnonzero(np.diff(transposed.indptr))
        features.grad.index_add_(
            0, to_device(used, features.device), _multiply_sparse(transposed[used], gradient.contiguous())
        )
        return None, None


def apply_sparse_matrix(dense: Tensor, matrix: sparse.csr_array) -> Tensor:
    """`matrix` @ `dense`."""
    return _SparseProduct.apply(dense, matrix)


def _multiply_sparse(matrix: sparse.csr_array, dense: Tensor) -> Tensor:
    arrays = matrix.indices, matrix.indptr, matrix.data
    columns, starts, weights = (to_device(array, dense.device) for array in arrays)
    return F.embedding_bag(
        columns, dense.detach(), starts, mode="sum", per_sample_weights=weights, include_last_offset=True
    )
