"""A sweep's `report.html`: rankings, a heat map for the two sampling sizes, and a curve for any other number."""

import base64
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from docsieve.config.sweep import Range, Space, Sweep
from docsieve.report.page import render
from docsieve.sweeps.ranking import Evaluation, Ranking, Standing

_K1, _K2 = "gnn.k1", "gnn.k2"
_MOST_LINES = 8
_MOST_LABELLED_CELLS = 64


@dataclass(frozen=True)
class Plot:
    title: str
    png: str
    """In base 64."""


def render_sweep_page(sweep: Sweep, evaluations: Sequence[Evaluation], ranking: Ranking) -> str:
    results = [(one.point, *place, result) for one in evaluations for place, result in one.results.items()]
    with rc_context({"text.parse_math": False, "font.size": 9}):  # Users' text may hold dollar signs.
        plots = {name: list(_plots(sweep, standings)) for name, standings in ranking.by_data.items()}
    return render(
        "sweep.html",
        sweep=sweep,
        ranking=ranking,
        plots=plots,
        counts=Counter(result.status for *_, result in results),
        failures=[row for row in results if row[-1].error],
    )


def _plots(sweep: Sweep, ranked: list[Standing]) -> Iterator[Plot]:
    """Where several points fall on one spot, the plot shows the best on validation."""
    for number, space in enumerate(sweep.spaces()):
        own = [standing for standing in ranked if standing.point.space == number]
        varied = [key for key in space if len({str(standing.point.values[key]) for standing in own}) > 1]
        numeric = [key for key in varied if all(type(one.point.values[key]) in (int, float) for one in own)]
        fixed = "".join(f", {key}={own[0].point.values[key]}" for key in space if own and key not in varied)
        named = [key for key in varied if key not in numeric]
        if _K1 in numeric and _K2 in numeric:
            numeric = [key for key in numeric if key not in (_K1, _K2)]
            figure, panels = _figure(sweep, own)
            for split, axes in panels:
                _heat_map(axes, own, split, sweep.metric)
            yield _finish(f"{_K1} by {_K2}{fixed}", figure)
        for key in numeric:
            figure, panels = _figure(sweep, own)
            for split, axes in panels:
                _curves(axes, own, split, sweep.metric, space, key, named)
            yield _finish(f"{key}{fixed}", figure)


def _figure(sweep: Sweep, standings: list[Standing]) -> tuple[Figure, list[tuple[str, Axes]]]:
    splits = ["validation", "test"] if standings[0].test else ["validation"]
    figure = Figure(figsize=(4.5 * len(splits), 3.4), layout="constrained")
    panels = list(zip(splits, figure.subplots(1, len(splits), squeeze=False)[0], strict=True))
    for split, axes in panels:
        axes.set_title(f"{split} {sweep.metric}, %")
    return figure, panels


def _heat_map(axes: Axes, ranked: list[Standing], split: str, metric: str) -> None:
    cells = {(one.point.values[_K1], one.point.values[_K2]): getattr(one, split)[metric] for one in reversed(ranked)}
    rows, columns = (sorted(set(sizes)) for sizes in zip(*cells, strict=True))
    means = np.full((len(rows), len(columns)), np.nan)
    for (k1, k2), spread in cells.items():
        means[rows.index(k1), columns.index(k2)] = 100 * spread.mean
    image = axes.imshow(means, origin="lower", aspect="auto", cmap="Blues", alpha=0.65)
    if means.size <= _MOST_LABELLED_CELLS:
        for (k1, k2), spread in cells.items():
            text = str(spread).replace(" ± ", "\n± ")
            axes.text(columns.index(k2), rows.index(k1), text, ha="center", va="center", fontsize=8)
    else:
        axes.figure.colorbar(image)
    axes.set_xticks(range(len(columns)), map(str, columns))
    axes.set_yticks(range(len(rows)), map(str, rows))
    axes.set(xlabel=_K2, ylabel=_K1)


def _curves(
    axes: Axes, ranked: list[Standing], split: str, metric: str, space: Space, key: str, named: list[str]
) -> None:
    """One line for each combination of the `named` settings, the best first."""
    lines: dict[str, dict[Any, Standing]] = {}
    for one in ranked:
        label = ", ".join(f"{name}={one.point.values[name]}" for name in named)
        lines.setdefault(label, {}).setdefault(one.point.values[key], one)
    values = space[key]
    for label, line in list(lines.items())[:_MOST_LINES]:
        spreads = [getattr(line[x], split)[metric] for x in sorted(line)]
        means, bars = zip(*((100 * one.mean, 100 * (one.deviation or 0)) for one in spreads), strict=True)
        axes.errorbar(sorted(line), means, bars, fmt="o" if isinstance(values, Range) else "o-", capsize=3, label=label)
    if isinstance(values, Range) and values.log:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")  # The default writes powers of ten as mathematics, which is off.
        axes.xaxis.set_minor_formatter("")
    elif not isinstance(values, Range):
        axes.set_xticks(sorted({one.point.values[key] for one in ranked}))
    axes.set_xlabel(key)
    axes.grid(alpha=0.3)
    if named:
        axes.legend(fontsize=7)


def _finish(title: str, figure: Figure) -> Plot:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    return Plot(title, base64.b64encode(picture.getvalue()).decode())
