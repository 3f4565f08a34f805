"""m = Ã h as PyG message passing. Only training needs it, and PyG takes seconds to import."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing

from docsieve.models.pasig.subgraph import Block


class _Propagation(MessagePassing):
    def forward(self, sent: Tensor, block: Block) -> Tensor:
        return self.propagate(block.matrix, x=sent, transposed=block.transposed)

    def message(self, x_j: Tensor) -> Tensor:  # PyG requires it, though the fused product below is what runs.
        return x_j

    def message_and_aggregate(self, adj_t: Tensor, x: Tensor, transposed: Tensor) -> Tensor:
        return _SparseProduct.apply(adj_t, transposed, x)


class _SparseProduct(torch.autograd.Function):
    """torch's own backward would transpose the matrix at every step."""

    @staticmethod
    def forward(context: Any, matrix: Tensor, transposed: Tensor, dense: Tensor) -> Tensor:
        context.transposed = transposed
        return matrix @ dense

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, None, Tensor]:
        return None, None, context.transposed @ gradient.contiguous()


propagate = _Propagation(aggr="add")
