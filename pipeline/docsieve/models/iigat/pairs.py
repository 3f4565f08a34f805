"""The word pairs that get an edge vector of their own. Keying edges by pair is what lets a new document have any."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from docsieve.models.iigat.graph import edge_ends, flat, sizes


@dataclass(frozen=True)
class WordPairs:
    """The rows of the edge table: first one for each distance, which rare and unseen pairs share, then the pairs."""

    window: int
    keys: NDArray[np.int64]
    """The lower word id in the high 32 bits and the other in the low ones, ascending."""

    def __len__(self) -> int:
        return self.window + len(self.keys)

    def with_rows(self, graphs: pa.Table) -> pa.Table:
        """The graphs, with each edge's row of the table as `edges` in place of `distances`."""
        keys = _keys(graphs)
        found = pc.index_in(keys, value_set=pa.array(self.keys)).fill_null(-1).to_numpy()
        rows = np.where(found < 0, flat(graphs, "distances"), self.window + found).astype(np.int32)
        edges = pa.LargeListArray.from_arrays(np.append(0, np.cumsum(sizes(graphs, "distances"))), rows)
        return graphs.drop_columns("distances").append_column("edges", edges)


def common_pairs(
    parts: Iterable[pa.Table], window: int, min_count: int, limit: int, words: float = np.inf
) -> tuple[WordPairs, NDArray[np.float32]]:
    """The `limit` commonest pairs that are joined in at least `min_count` graphs, and each table row's PPMI.

    Only the first `words` word ids count. Those are the ones that different texts share, and not just copies.
    PMI is log(n(i, j) * n / (n(i) * n(j))), where n counts edges. The shared rows have 0.
    """
    joined = np.concatenate([_keys(graphs, once=True) for graphs in parts])
    keys, counts = np.unique(joined, return_counts=True)
    ends = np.stack([keys >> 32, keys & 0xFFFFFFFF])
    edges_of_word = np.bincount(ends.ravel(), np.tile(counts, 2))
    kept = np.flatnonzero((counts >= min_count) & (ends[1] < words))
    kept = np.sort(kept[np.argsort(-counts[kept], kind="stable")[:limit]])
    pmi = np.log(counts[kept] * edges_of_word.sum() / edges_of_word[ends[:, kept]].prod(axis=0))
    return WordPairs(window, keys[kept]), np.append(np.zeros(window), pmi.clip(min=0)).astype(np.float32)


def _keys(graphs: pa.Table, *, once: bool = False) -> NDArray[np.int64]:
    """Each edge's pair. With `once`, only one direction of each edge, and no self-loops."""
    words = flat(graphs, "words").astype(np.int64)
    own, other = (words[end] for end in edge_ends(graphs))
    keys = np.minimum(own, other) << 32 | np.maximum(own, other)
    return keys[own < other] if once else keys
