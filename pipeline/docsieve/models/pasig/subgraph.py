"""The part of the graph that some nodes' outputs depend on, layer by layer, as tensors."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from docsieve.models.pasig.graph import TextGraph

Rows = Callable[[np.ndarray], csr_array]
"""The edges into the given nodes: all of them, or a sample."""


@dataclass(frozen=True)
class Block:
    """One layer's edges, self-loops included. Its receivers are the first of its senders."""

    matrix: Tensor
    """[receivers, senders], CSR."""
    transposed: Tensor
    """Stored, so that the backward pass is one more CSR product."""


@dataclass(frozen=True)
class Subgraph:
    """The nodes that the first layer updates, with the targets first. Each later layer updates fewer."""

    features: Tensor
    aggregated: Tensor
    """Eq. 7 for the first layer. It does not depend on the weights, so it is computed once."""
    is_text: Tensor
    blocks: tuple[Block, ...]
    """For the second layer onwards."""

    @classmethod
    def around(
        cls, targets: np.ndarray, depth: int, graph: TextGraph, rows: Rows, features: np.ndarray, device: torch.device
    ) -> Subgraph:
        nodes, blocks = targets, []
        for _ in range(depth - 1):
            matrix, nodes = _local(nodes, graph, rows)
            blocks.append(Block(csr_tensor(matrix, device), csr_tensor(matrix.T.tocsr(), device)))
        matrix, senders = _local(nodes, graph, rows)
        inputs = torch.from_numpy(features[senders]).to(device).float()
        is_text = torch.from_numpy(nodes >= graph.words).to(inputs)[:, None]
        return cls(inputs[: len(nodes)], csr_tensor(matrix, device) @ inputs, is_text, tuple(reversed(blocks)))


def csr_tensor(matrix: csr_array, device: torch.device) -> Tensor:
    starts, columns, weights = (torch.from_numpy(part) for part in (matrix.indptr, matrix.indices, matrix.data))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # "Sparse CSR support is in beta".
        return torch.sparse_csr_tensor(starts, columns, weights, matrix.shape, device=device, check_invariants=False)


def _local(nodes: np.ndarray, graph: TextGraph, rows: Rows) -> tuple[csr_array, np.ndarray]:
    """The edges into `nodes` with self-loops, numbered by position among their senders; and those senders."""
    edges = rows(nodes)
    senders = np.concatenate([nodes, np.setdiff1d(edges.indices, nodes)])
    position = np.empty(len(graph.scale), np.int32)  # Only the senders' entries are written or read.
    position[senders] = np.arange(len(senders))
    shape, diagonal = (len(nodes), len(senders)), np.arange(len(nodes) + 1, dtype=np.int32)
    local = csr_array((edges.data, position[edges.indices], edges.indptr.astype(np.int32)), shape=shape)
    local.sort_indices()
    return local + csr_array((graph.scale[nodes] ** 2, diagonal[:-1], diagonal), shape=shape), senders
