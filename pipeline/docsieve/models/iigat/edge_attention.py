"""IIGAT's intra-layer attention (Eq. 1, 2 and 4), for node i, neighbour j and their edge vector e:

    score(i, j) = LeakyReLU(a . [W1 h(i) | W1 h(j) | W2 e(i, j)])
    alpha(i, j) = softmax of score(i, j) over j
    h'(i)       = tanh(sum over j of alpha(i, j) W h(j))

The dot product splits into one scalar for i, one for j and one for the edge. So no vector is ever gathered for an
edge: the scores are sums of scalars, and Eq. 4 is one sparse product.
"""

import warnings
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from docsieve.models.iigat.batches import GraphBatch
from docsieve.training.kernels import tanh

LEAK = 0.2


class EdgeAttention(nn.Module):
    def __init__(self, inputs: int, hidden: int, edge_size: int) -> None:
        super().__init__()
        self.w = _glorot(hidden, inputs)
        self.w1 = _glorot(hidden, inputs)
        self.w2 = _glorot(hidden, edge_size)
        self.a = _glorot(3, hidden)

    def project(self, states: Tensor) -> Tensor:
        """[nodes, inputs] to [nodes, hidden + 2]: each node's message, then its scalars as an i and as a j."""
        return functional.linear(states, torch.cat([self.w, self.a[:2] @ self.w1]))

    def edge_direction(self) -> Tensor:
        """[edge_size], whose dot product with an edge's vector is the edge's scalar."""
        return self.a[2] @ self.w2


def attend(projected: Tensor, edge_scalars: Tensor, graphs: GraphBatch, *, skip: bool) -> Tensor:
    """The new states, [nodes, hidden]. With `skip`, a node's own message is added whole before the tanh."""
    messages, as_node, as_neighbour = projected.split([projected.shape[1] - 2, 1, 1], dim=1)
    scores = as_node.flatten().index_select(0, graphs.node) + as_neighbour.flatten().index_select(0, graphs.neighbour)
    scores = functional.leaky_relu(scores + edge_scalars, LEAK)
    messages = messages.contiguous()
    mixed = _SoftmaxProduct.apply(scores, messages, graphs)
    return tanh(mixed + messages if skip else mixed)


class _SoftmaxProduct(torch.autograd.Function):
    """softmax(scores) @ messages over CSR rows. Autograd's own version would sort the edges to transpose them."""

    @staticmethod
    def forward(ctx: Any, scores: Tensor, messages: Tensor, graphs: GraphBatch) -> Tensor:
        alpha = (scores - _over_rows(scores, "max", graphs)).exp_()
        alpha /= _over_rows(alpha, "sum", graphs)
        ctx.save_for_backward(alpha, messages)
        ctx.graphs = graphs
        return _product(alpha, messages, graphs)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        (alpha, messages), graphs, gradient = ctx.saved_tensors, ctx.graphs, gradient.contiguous()
        with warnings.catch_warnings(action="ignore"):  # PyTorch calls CSR a beta.
            shape = (len(messages), len(messages))
            pattern = torch.sparse_csr_tensor(graphs.first_edge, graphs.neighbour, alpha, shape, check_invariants=False)
        weighted = alpha * torch.sparse.sampled_addmm(pattern, gradient, messages.T, beta=0).values()
        to_scores = weighted - alpha * _over_rows(weighted, "sum", graphs)
        return to_scores, _product(alpha.index_select(0, graphs.opposite), gradient, graphs), None


def _over_rows(values: Tensor, reduction: str, graphs: GraphBatch) -> Tensor:
    """For each edge, the reduction of `values` over all its node's edges."""
    return torch.segment_reduce(values, reduction, offsets=graphs.first_edge, unsafe=True).index_select(0, graphs.node)


def _product(values: Tensor, dense: Tensor, graphs: GraphBatch) -> Tensor:
    """A CSR product. On a CPU this kernel is four times as fast as `torch.sparse.mm`."""
    return functional.embedding_bag(
        graphs.neighbour,
        dense.detach(),
        graphs.first_edge,
        mode="sum",
        per_sample_weights=values,
        include_last_offset=True,
    )


def _glorot(rows: int, columns: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(rows, columns)))
