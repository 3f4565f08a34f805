"""A t-SNE plot of document vectors, by true label (PaSIG's Figure 4)."""

import io
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from docsieve.corpus.shards import pick_rows, sample_rows

_COLOURS = (
    "#1f77b4",
    "#ff7f0e",
    "#2ca02c",
    "#d62728",
    "#9467bd",
    "#8c564b",
    "#e377c2",
    "#303030",
    "#bcbd22",
    "#17becf",
)
_MARKERS = "os^vDPX<>*"
_NAMED = len(_COLOURS) * len(_MARKERS)
_LONGEST_LABEL = 26
FEWEST_TEXTS = 4


@dataclass(frozen=True)
class Plot:
    png: bytes
    texts: int
    labels: list[str]
    """In the order of the plot's numbers. A page repeats them, as the plot's font lacks many scripts."""


def tsne_plot(pieces: Iterable[np.ndarray], labels: Sequence[str], most: int, seed: int) -> Plot:
    """For a sample of at most `most` of the vectors, which come in pieces."""
    from sklearn.manifold import TSNE

    rows = sample_rows(len(labels), most, seed)
    kept = [piece[own] for piece, own in pick_rows(pieces, rows)]
    # A random start, because PCA's fails on vectors that are all equal or one number wide.
    tsne = TSNE(perplexity=min(50, (len(rows) - 1) / 3), init="random", random_state=seed)
    return draw(tsne.fit_transform(np.concatenate(kept)), [labels[row] for row in rows])


def draw(points: np.ndarray, labels: Sequence[str]) -> Plot:
    """Each class has its own colour and shape, and its number at its centre where there is room."""
    from matplotlib.figure import Figure

    names = [name for name, _ in Counter(labels).most_common(_NAMED)]
    numbers = {name: number for number, name in enumerate(names)}
    classes = np.array([numbers.get(label, -1) for label in labels])
    points = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    figure = Figure(figsize=(9, 6.5), dpi=130)
    axes = figure.add_axes((0, 0, 1, 1), xticks=[], yticks=[])
    taken = np.empty((0, 2))
    for number, name in enumerate(names):
        own = points[classes == number]
        x, y = own.T
        shape, colour = divmod(number, len(_COLOURS))
        key = f"{number + 1}: {_shorten(name)}"
        axes.scatter(x, y, s=20, c=_COLOURS[colour], marker=_MARKERS[shape], alpha=0.8, linewidths=0, label=key)
        centre = own[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()]
        if not (np.abs(taken - centre) < 0.035).all(axis=1).any():
            box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": _COLOURS[colour], "alpha": 0.85}
            axes.annotate(str(number + 1), centre, (3, 3), textcoords="offset points", fontsize=8, bbox=box)
            taken = np.vstack([taken, centre])
    if (classes < 0).any():
        x, y = points[classes < 0].T
        axes.scatter(x, y, s=10, c="#cccccc", linewidths=0, label="rarer classes", zorder=0)
    legend = axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4, frameon=False, fontsize=9, markerscale=2)
    for text in legend.get_texts():
        text.set(parse_math=False, usetex=False)
    png = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(png, format="png", bbox_inches="tight")
    return Plot(png.getvalue(), len(labels), names)


def _shorten(label: str) -> str:
    """To one short line, from the middle: labels that are paths differ at their ends."""
    line, half = " ".join(label.split()), _LONGEST_LABEL // 2
    return line if len(line) <= _LONGEST_LABEL else f"{line[: half - 1]}…{line[-half:]}"
