"""PaSIG-S's choice of neighbours, straight from CSR arrays."""

import numpy as np
from scipy.sparse import csr_array

_UNITS = 2**32  # Weights are added up as integers, so that a row's choice cannot depend on the rows before it.


class Sampler:
    """Keeps at most k edges of a row, chosen in proportion to their weights.

    A row's weights are laid end to end and k evenly spaced points are dropped on them. Each point gives the edge under
    it 1/k of the row's weight, so the sampled sum is an unbiased estimate of the full one. The cost is O(k log edges)
    for a row of any degree.
    """

    def __init__(self, edges: csr_array) -> None:
        self.edges = edges
        self._ends = np.zeros(edges.nnz + 1, np.int64)
        np.multiply(edges.data, _UNITS, out=self._ends[1:], casting="unsafe")
        self._ends[1:] += 1
        np.cumsum(self._ends, out=self._ends)

    def rows(self, nodes: np.ndarray, k: np.ndarray | int, seed: int | None) -> csr_array:
        """[nodes, all columns]. With a seed the points are shifted at random; without one they are centred."""
        first, last = self.edges.indptr[nodes], self.edges.indptr[nodes + 1]
        counts = np.minimum(last - first, k)
        indptr = np.concatenate([[0], np.cumsum(counts)])
        row = np.repeat(np.arange(len(nodes)), counts)
        point = np.arange(indptr[-1]) - indptr[row]
        sampled = (last - first > k)[row]
        share = (self._ends[last] - self._ends[first])[row] / counts[row]
        shift = 0.5 if seed is None else _uniform(nodes, seed)[row]
        under = np.searchsorted(
            self._ends, self._ends[first][row] + ((point + shift) * share).astype(np.int64), "right"
        )
        chosen = np.where(sampled, np.minimum(under, last[row]) - 1, first[row] + point)
        weights = np.where(sampled, share / _UNITS, self.edges.data[chosen]).astype(np.float32)
        rows = csr_array((weights, self.edges.indices[chosen], indptr), shape=(len(nodes), self.edges.shape[1]))
        rows.sum_duplicates()
        return rows


def _uniform(nodes: np.ndarray, seed: int) -> np.ndarray:
    """A number in [0, 1) from the node and the seed alone, so that workers agree on a node's sample."""
    multipliers = np.random.default_rng(seed).integers(0, 2**64, 3, np.uint64) | np.uint64(1)
    mixed = nodes.astype(np.uint64) + np.uint64(1)
    for multiplier in multipliers:
        mixed = (mixed ^ (mixed >> np.uint64(32))) * multiplier
    return (mixed >> np.uint64(11)) / 2.0**53
