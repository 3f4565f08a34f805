"""One graph of labelled and unlabelled texts, and label spreading on it (Zhou et al., 2004).

A text is joined to its nearest neighbours by vector and, as in PaSIG, to its words by TF-IDF. With the normalised
adjacency S = D^-1/2 A D^-1/2 and the seeds Y, spreading repeats F <- alpha S F + (1 - alpha) Y.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import block_array, csr_array, diags_array
from torch_geometric.nn.models import LabelPropagation

from docsieve.models.pasig.subgraph import csr_tensor
from docsieve.models.probe.regression import unit_length

NEIGHBOURS = 15
_WORD_SHARE = 0.25  # The weight of all word edges, against that of all neighbour edges.
_ALPHA, _STEPS = 0.9, 15
_SIMILARITIES_AT_ONCE = 1 << 24


@dataclass(frozen=True)
class SimilarityGraph:
    adjacency: torch.Tensor
    """Sparse and normalised. The nodes are the texts, and then the words."""

    @classmethod
    def build(cls, centred: np.ndarray, words: csr_array | None = None) -> SimilarityGraph:
        """From the texts' centred vectors, and their [texts, words] TF-IDF weights."""
        edges = neighbour_edges(unit_length(centred), NEIGHBOURS)
        if words is not None and (words := _shared_words(words)).nnz:
            words = _scale_rows(words, _WORD_SHARE * edges.sum(axis=1))
            edges = block_array([[edges, words], [words.T, None]], format="csr")
        scale = diags_array(np.maximum(edges.sum(axis=1), 1e-12) ** -0.5)
        return cls(csr_tensor(csr_array(scale @ edges @ scale, dtype=np.float32), torch.device("cpu")))

    def spread(self, seeds: np.ndarray) -> np.ndarray:
        """From [texts, columns] seeds to what has reached each text."""
        start = torch.zeros(len(self.adjacency), seeds.shape[1])
        start[: len(seeds)] = torch.from_numpy(seeds)
        # Any `edge_weight` keeps PyG from normalising again, and the `post_step` from clipping the result.
        weights = self.adjacency.values()
        spread = LabelPropagation(_STEPS, _ALPHA)(start, self.adjacency, edge_weight=weights, post_step=lambda f: f)
        return spread[: len(seeds)].numpy()


def nearest(queries: np.ndarray, keys: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each query's `count` largest dot products with the keys, in descending order, and those keys' positions."""
    pieces = torch.from_numpy(queries).split(max(_SIMILARITIES_AT_ONCE // len(keys), 1))
    found = [(piece @ torch.from_numpy(keys).T).topk(min(count, len(keys))) for piece in pieces]
    return torch.cat([own.values for own in found]).numpy(), torch.cat([own.indices for own in found]).numpy()


def neighbour_edges(vectors: np.ndarray, count: int) -> csr_array:
    """Symmetric edges from each unit vector to its `count` nearest, weighted by the cosine cubed."""
    cosines, columns = nearest(vectors, vectors, count + 1)
    rows = np.broadcast_to(np.arange(len(vectors))[:, None], columns.shape)
    kept = (rows != columns) & (cosines > 0)
    edges = csr_array((cosines[kept] ** 3, (rows[kept], columns[kept])), shape=(len(vectors), len(vectors)))
    return edges + edges.T


def _shared_words(words: csr_array) -> csr_array:
    """Without the words that join nothing, being in one text, or everything, being in over a fifth of them."""
    texts = np.bincount(words.indices, minlength=words.shape[1])
    return words[:, (texts >= 2) & (texts <= max(words.shape[0] // 5, 2))]


def _scale_rows(matrix: csr_array, sums: np.ndarray) -> csr_array:
    return diags_array(sums / np.maximum(matrix.sum(axis=1), 1e-12)) @ matrix
