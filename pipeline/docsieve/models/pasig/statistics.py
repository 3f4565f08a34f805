"""The size and shape of PaSIG's training graph (Tables 4 and 7), and how far its neighbours agree (Table 5)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from docsieve.models.pasig.graph import TextGraph
from docsieve.models.pasig.sampler import Sampler

_CENTRES = 1000  # Nearly all texts are two hops apart, so visiting every one would take quadratic time.
_CENTRES_AT_ONCE = 50


@dataclass(frozen=True)
class EdgeStatistics:
    kind: str
    edges: int
    """Each direction counts, and self-loops do not."""
    density: float
    """Edges over the square of the number of nodes in the whole graph."""
    mean_weight: float
    """Before normalisation."""


@dataclass(frozen=True)
class GraphStatistics:
    texts: int
    words: int
    edges: int
    density: float
    degree_iqr: float
    """The interquartile range of the nodes' weighted degrees."""
    kinds: list[EdgeStatistics]
    same_label: float | None
    """The share of the texts two hops from a text that have its label, averaged over a sample of texts."""
    same_label_sampled: float | None
    """The same, along the edges that PaSIG-S's sampler keeps."""

    @classmethod
    def of(cls, graph: TextGraph, labels: np.ndarray, k1: int, k2: int, seed: int) -> GraphStatistics:
        sampler, cells = Sampler(graph.edges), len(graph.scale) ** 2
        centres = np.random.default_rng(seed).permutation(graph.texts)[:_CENTRES]

        def sampled(nodes: np.ndarray) -> csr_array:
            return sampler.rows(nodes, np.where(nodes < graph.words, k2, k1), seed)

        low, high = np.percentile(graph.scale.astype(np.float64) ** -2, [25, 75])
        return cls(
            texts=graph.texts,
            words=graph.words,
            edges=graph.edges.nnz,
            density=graph.edges.nnz / cells,
            degree_iqr=float(high - low),
            kinds=_kinds(graph),
            same_label=_same_label_share(lambda nodes: graph.edges[nodes], graph.words, labels, centres),
            same_label_sampled=_same_label_share(sampled, graph.words, labels, centres),
        )


def _kinds(graph: TextGraph) -> list[EdgeStatistics]:
    words, texts = slice(graph.words), slice(graph.words, None)
    blocks = {"text-word": (texts, words, 2), "word-word": (words, words, 1), "text-text": (texts, texts, 1)}
    found = []
    for kind, (rows, columns, directions) in blocks.items():
        if (block := graph.edges[rows, columns]).nnz:
            weight = (1 / graph.scale[rows]) @ (block @ (1 / graph.scale[columns].astype(np.float64)))
            edges = directions * block.nnz
            found.append(EdgeStatistics(kind, edges, edges / len(graph.scale) ** 2, float(weight / block.nnz)))
    return found


def _same_label_share(
    rows: Callable[[np.ndarray], csr_array], words: int, labels: np.ndarray, centres: np.ndarray
) -> float | None:
    shares: list[float] = []
    for part in np.array_split(centres, len(centres) // _CENTRES_AT_ONCE + 1):
        first = rows(words + part)
        between = np.unique(first.indices)
        centre, other = (first[:, between] @ rows(between)[:, words:]).nonzero()
        distinct = part[centre] != other
        reached = np.bincount(centre, distinct)
        agreeing = np.bincount(centre, distinct & (labels[part[centre]] == labels[other]))
        shares.extend(agreeing[reached > 0] / reached[reached > 0])
    return float(np.mean(shares)) if shares else None


@dataclass(frozen=True)
class TextEdgeScores:
    """PaSIG's Table 8."""

    threshold: float | None
    """The cosine that best tells which pairs of validation texts share a label. None if there are no such pairs."""
    accuracy: float | None
    """On those pairs, half of which share a label."""
    hit_rates: dict[str, float | None]
    """For each split, the share of the edges into its texts that come from a text with the same label."""
