"""A sweep's `report.html`: rankings, a heat map for the two sampling sizes, and a curve for any other number."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from docsieve.config.sweep import Range, Sweep
from docsieve.report.charts import Axis, Chart
from docsieve.report.page import render
from docsieve.sweeps.ranking import Evaluation, Ranking, Spread, Standing

_K1, _K2 = "gnn.k1", "gnn.k2"
_MOST_LINES = 8


@dataclass(frozen=True)
class HeatMap:
    title: str
    rows: list[float]
    columns: list[float]
    cells: dict[tuple[float, float], Spread]

    def shade(self, cell: Spread) -> float:
        """From 0 for the lowest score to 1 for the highest."""
        means = [one.mean for one in self.cells.values()]
        return (cell.mean - min(means)) / (max(means) - min(means) or 1)


def render_sweep_page(sweep: Sweep, evaluations: Sequence[Evaluation], ranking: Ranking) -> str:
    results = [(one.point, *place, result) for one in evaluations for place, result in one.results.items()]
    return render(
        "sweep.html",
        sweep=sweep,
        ranking=ranking,
        plots={name: list(_plots(sweep, standings)) for name, standings in ranking.by_data.items()},
        counts=Counter(result.status for *_, result in results),
        failures=[row for row in results if row[-1].error],
    )


def _plots(sweep: Sweep, ranked: list[Standing]) -> Iterator[Chart | HeatMap]:
    """Where several points fall on one spot, the plot shows the best on validation."""
    for number, space in enumerate(sweep.spaces()):
        if not (own := [standing for standing in ranked if standing.point.space == number]):
            continue
        varied = [key for key in space if len({str(standing.point.values[key]) for standing in own}) > 1]
        numeric = [key for key in varied if all(type(one.point.values[key]) in (int, float) for one in own)]
        named = [key for key in varied if key not in numeric]
        fixed = "".join(f", {key}={own[0].point.values[key]}" for key in space if key not in varied)
        splits = ["validation", "test"] if own[0].test else ["validation"]
        scores = {split: [(one.point.values, getattr(one, split)[sweep.metric]) for one in own] for split in splits}
        if _K1 in numeric and _K2 in numeric:
            numeric = [key for key in numeric if key not in (_K1, _K2)]
            for split in splits:
                yield _heat_map(f"{_K1} by {_K2}{fixed}: {split} {sweep.metric}, %", scores[split])
        for key in numeric:
            for split in splits:
                yield _curves(f"{key}{fixed}: {split} {sweep.metric}", scores[split], key, space[key], named)


def _heat_map(title: str, ranked: list[tuple[dict[str, Any], Spread]]) -> HeatMap:
    cells = {(values[_K1], values[_K2]): score for values, score in reversed(ranked)}
    rows, columns = (sorted(set(sizes)) for sizes in zip(*cells, strict=True))
    return HeatMap(title, rows, columns, cells)


def _curves(
    title: str, ranked: list[tuple[dict[str, Any], Spread]], key: str, tried: list[Any] | Range, named: list[str]
) -> Chart:
    """One line for each combination of the `named` settings, the best first."""
    found: dict[str, dict[float, Spread]] = {}
    for values, score in ranked:
        found.setdefault(", ".join(f"{name}={values[name]}" for name in named), {}).setdefault(values[key], score)
    lines = {name: sorted(found[name].items()) for name in list(found)[:_MOST_LINES]}
    across, scores = zip(*(point for line in lines.values() for point in line), strict=True)
    if isinstance(tried, Range) and tried.log:
        x = Axis.logarithmic(key, across)
    else:
        x = Axis.over(key, across, "#" if all(type(value) is int for value in across) else "")
    return Chart(
        title,
        x,
        Axis.over("", [one.mean + side * (one.deviation or 0) for one in scores for side in (-1, 1)], "%"),
        {name: [(value, score.mean) for value, score in line] for name, line in lines.items()},
        joined=not isinstance(tried, Range),
        errors={name: [score.deviation or 0 for _, score in line] for name, line in lines.items()},
    )
