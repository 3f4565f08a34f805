"""Several documents' graphs as one block-diagonal sparse matrix, which needs no padding."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import torch
from scipy.sparse import csr_array
from torch import Tensor

from docsieve.models.iigat.graph import edge_ends, flat, sizes, slices

_NODES_AT_ONCE = {"cpu": 4096, "cuda": 262_144}


@dataclass(frozen=True)
class GraphBatch:
    words: Tensor
    """[distinct words] ids, so that whatever depends on the word alone is computed once."""
    word_of_node: Tensor
    """[nodes] positions in `words`."""
    first_node: Tensor
    """[graphs + 1]"""
    first_edge: Tensor
    """[nodes + 1] CSR row pointers."""
    node: Tensor
    """[edges] the node that receives, i."""
    neighbour: Tensor
    """[edges] the node that sends, j."""
    opposite: Tensor
    """[edges] where the edge j <- i is. The graphs are symmetric, so this order transposes the matrix."""
    edges: Tensor
    """[edges] rows of the edge table."""

    @classmethod
    def of(cls, graphs: pa.Table, device: torch.device | str = "cpu") -> GraphBatch:
        """From graphs that have been through `WordPairs.with_rows`."""
        words, word_of_node = np.unique(flat(graphs, "words"), return_inverse=True)
        node, neighbour = edge_ends(graphs)
        first_node = np.append(0, np.cumsum(sizes(graphs)))
        first_edge = np.append(0, np.cumsum(flat(graphs, "degrees")))
        shape = (len(word_of_node), len(word_of_node))
        opposite = csr_array((np.arange(len(node)), neighbour, first_edge), shape).tocsc().data
        arrays = (words, word_of_node, first_node, first_edge, node, neighbour, opposite, flat(graphs, "edges"))
        return cls(*(torch.from_numpy(array.astype(np.int64)).to(device) for array in arrays))


def graph_batches(graphs: pa.Table, device: torch.device) -> Iterator[tuple[slice, GraphBatch]]:
    """The graphs in order, in batches of bounded size, each with the rows that it holds."""
    for rows in slices(sizes(graphs), _NODES_AT_ONCE[device.type]):
        yield rows, GraphBatch.of(graphs[rows], device)
