"""A t-SNE plot of document vectors, by true label (PaSIG's Figure 4)."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from docsieve.corpus.shards import pick_rows, sample_rows

FEWEST_TEXTS = 4
_NAMED_CLASSES = 100  # Ten colours by ten shapes.
_ROOM_FOR_A_NUMBER = 0.04


@dataclass(frozen=True)
class Cluster:
    """One class's texts. Coordinates run from 0 to 1."""

    label: str
    points: list[list[float]]
    centre: list[float] | None
    """Where its number stands. None if another's is there."""


@dataclass(frozen=True)
class Plot:
    texts: int
    clusters: list[Cluster]
    """The commonest first."""
    rarer: list[list[float]]
    """The texts of all other classes."""

    @classmethod
    def of(cls, points: np.ndarray, labels: Sequence[str]) -> Plot:
        names = [name for name, _ in Counter(labels).most_common(_NAMED_CLASSES)]
        numbers = {name: number for number, name in enumerate(names)}
        classes = np.array([numbers.get(label, -1) for label in labels])
        points = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
        clusters, taken = [], np.empty((0, 2))
        for number, name in enumerate(names):
            own = points[classes == number]
            centre = own[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()]
            if free := not (np.abs(taken - centre) < _ROOM_FOR_A_NUMBER).all(axis=1).any():
                taken = np.vstack([taken, centre])
            clusters.append(Cluster(name, own.tolist(), centre.tolist() if free else None))
        return cls(len(labels), clusters, points[classes < 0].tolist())


def tsne_plot(pieces: Iterable[np.ndarray], labels: Sequence[str], most: int, seed: int) -> Plot:
    """For a sample of at most `most` of the vectors, which come in pieces."""
    from sklearn.manifold import TSNE

    rows = sample_rows(len(labels), most, seed)
    kept = [piece[own] for piece, own in pick_rows(pieces, rows)]
    # A random start, because PCA's fails on vectors that are all equal or one number wide.
    tsne = TSNE(perplexity=min(50, (len(rows) - 1) / 3), init="random", random_state=seed)
    return Plot.of(tsne.fit_transform(np.concatenate(kept)), [labels[row] for row in rows])
