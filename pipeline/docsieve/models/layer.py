"""What PaSIG's four kinds of layer share: m = Ã h (Eq. 7), taken after the layer's linear map and not before."""

from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing

from docsieve.graphs.subgraph import Block


class GraphLayer(MessagePassing):
    """Each layer uses m only through a linear map, `send`. As (Ã h) W = Ã (h W), the last layer propagates one number
    per class and not the hidden width, and a saved model needs only what each word sends.
    """

    def __init__(self) -> None:
        super().__init__(aggr="add")

    @abstractmethod
    def send(self, states: Tensor) -> Tensor:
        """A linear map without bias."""

    @abstractmethod
    def merge(self, states: Tensor, received: Tensor, is_text: Tensor) -> Tensor:
        """The new states before the activation, from the old ones and `send(m)`."""

    def merge_aggregated(self, states: Tensor, aggregated: Tensor, is_text: Tensor) -> Tensor:
        """`merge`, where m itself is at hand, as it is in the first layer."""
        return self.merge(states, self.send(aggregated), is_text)

    def forward(self, states: Tensor, block: Block, is_text: Tensor) -> Tensor:
        received = self.propagate(block.matrix, x=self.send(states), transposed=block.transposed)
        return self.merge(states[: len(received)], received, is_text[: len(received)])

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
