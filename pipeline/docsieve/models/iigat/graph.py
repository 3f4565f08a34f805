"""One graph for each document: its distinct words, joined where they share a sliding window (IIGAT, section 3.1)."""

from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

SCHEMA = pa.schema(
    {
        "words": pa.large_list(pa.int32()),  # For each node, its word's id, ascending.
        "degrees": pa.large_list(pa.int16()),  # For each node, how many edges it has.
        "neighbours": pa.large_list(pa.int16()),  # For each edge, by node: the other end's position in `words`.
        "distances": pa.large_list(pa.int8()),  # For each edge: how near its words ever come. 0 is the self-loop.
    }
)

_TOKENS_AT_ONCE = 4096  # Keeps the edges that are sorted together in the processor's cache.


def build_graphs(documents: pa.LargeListArray, window: int) -> pa.Table:
    """A row of `SCHEMA` for each document, given as its words' ids in reading order. Edges go both ways."""
    parts = [_build(documents[rows], window) for rows in slices(np.diff(documents.offsets), _TOKENS_AT_ONCE)]
    return pa.Table.from_batches(parts, SCHEMA).combine_chunks()


def _build(documents: pa.LargeListArray, window: int) -> pa.RecordBatch:
    document = np.repeat(np.arange(len(documents)), np.diff(documents.offsets))
    nodes, node = np.unique(document << 32 | documents.flatten().to_numpy(), return_inverse=True)
    first_node = np.searchsorted(nodes, np.arange(len(documents) + 1) << 32)
    position = node - first_node[document]

    # An edge is one integer, (node, neighbour's position, distance), so that a single sort groups the edges by node
    # and brings the nearest occurrence of each to the front. Sorting is twice as fast where 32 bits are enough.
    distance_bits = (window - 1).bit_length()
    shift = distance_bits + int(position.max(initial=0)).bit_length()
    kind: Any = np.int32 if len(nodes) << shift < 2**31 else np.int64
    own, other = (node << shift).astype(kind), (position << distance_bits).astype(kind)
    found = [own | other]
    for distance in range(1, window):
        together = document[distance:] == document[:-distance]
        found.append((own[distance:] | other[:-distance] | distance)[together])
        found.append((own[:-distance] | other[distance:] | distance)[together])
    edges = np.sort(np.concatenate(found))
    edges = edges[np.diff(edges >> distance_bits, prepend=kind(-1)) != 0]

    first_edge = np.searchsorted(edges, np.arange(len(nodes) + 1, dtype=kind) << shift)
    edge_offsets = first_edge[first_node]
    columns = [
        _lists(first_node, nodes.astype(np.int32)),
        _lists(first_node, np.diff(first_edge).astype(np.int16)),
        _lists(edge_offsets, ((edges & (1 << shift) - 1) >> distance_bits).astype(np.int16)),
        _lists(edge_offsets, (edges & (1 << distance_bits) - 1).astype(np.int8)),
    ]
    return pa.RecordBatch.from_arrays(columns, schema=SCHEMA)


def _lists(offsets: NDArray[np.integer], values: NDArray[np.integer]) -> pa.LargeListArray:
    return pa.LargeListArray.from_arrays(offsets, values)


def slices(lengths: NDArray[np.integer], total: int) -> list[slice]:
    """Consecutive runs of items, each no longer than `total` plus its last item."""
    starts = np.flatnonzero(np.diff((np.cumsum(lengths) - lengths) // total, prepend=-1)).tolist()
    return [slice(start, stop) for start, stop in pairwise([*starts, len(lengths)])]


def flat(graphs: pa.Table, column: str) -> NDArray[np.integer]:
    """One column's values for all the graphs, end to end."""
    return np.asarray(graphs[column].combine_chunks().flatten())


def sizes(graphs: pa.Table, column: str = "words") -> NDArray[np.int64]:
    """Each graph's number of nodes or, given an edge column, of edges."""
    return np.diff(graphs[column].combine_chunks().offsets)


def edge_ends(graphs: pa.Table) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each edge's node and neighbour, with the nodes of all the graphs numbered end to end."""
    nodes, degrees = sizes(graphs), flat(graphs, "degrees")
    first_node = np.repeat(np.cumsum(nodes) - nodes, sizes(graphs, "neighbours"))
    return np.repeat(np.arange(len(degrees)), degrees), first_node + flat(graphs, "neighbours")
