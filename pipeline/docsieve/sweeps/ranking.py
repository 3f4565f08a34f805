"""Points in order of their validation scores. Test scores are carried along and never compared."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

import pyarrow as pa

from docsieve.config.sweep import Point, Sweep
from docsieve.engine.trials import Result

SCORES = ("accuracy", "macro_f1", "network_accuracy")


@dataclass(frozen=True)
class Evaluation:
    point: Point
    results: dict[tuple[str, int], Result]
    """By data set and seed."""


@dataclass(frozen=True)
class Spread:
    mean: float
    deviation: float | None
    """The sample standard deviation over seeds. None for one seed."""

    def __str__(self) -> str:
        return f"{100 * self.mean:.2f}" + ("" if self.deviation is None else f" ± {100 * self.deviation:.2f}")


@dataclass(frozen=True)
class Standing:
    point: Point
    validation: dict[str, Spread]
    test: dict[str, Spread]
    brier: float


@dataclass(frozen=True)
class Ranking:
    """Best first. A point is listed only where all of its trials finished."""

    overall: list[Standing]
    """By the mean over the data sets, which count alike whatever their size."""
    by_data: dict[str, list[Standing]]

    @classmethod
    def of(cls, sweep: Sweep, evaluations: Sequence[Evaluation]) -> Ranking:
        def rank(data: list[str]) -> list[Standing]:
            found = [standing for one in evaluations if (standing := summarise(sweep, one, data))]
            return sorted(found, key=lambda one: (-round(one.validation[sweep.metric].mean, 9), one.brier))

        return cls(rank(list(sweep.data)), {name: rank([name]) for name in sweep.data})


def summarise(sweep: Sweep, evaluation: Evaluation, data: list[str]) -> Standing | None:
    """Each seed's mean over `data`, and then the mean and spread over the seeds."""
    places = [[(name, seed) for name in data] for seed in sweep.seeds]
    finished = {place: result for place, result in evaluation.results.items() if result.status == "finished"}
    if any(place not in finished for row in places for place in row):
        return None
    by_seed = [[finished[place] for place in row] for row in places]

    def spreads(split: str) -> dict[str, Spread]:
        scores = [[getattr(result, split) for result in row] for row in by_seed]
        if not all(map(all, scores)):  # Not a study, or a data set without a test split.
            return {}
        means = {name: [fmean(one[name] for one in row) for row in scores] for name in SCORES}
        return {name: Spread(fmean(all_), stdev(all_) if len(all_) > 1 else None) for name, all_ in means.items()}

    brier = fmean(math.inf if result.brier is None else result.brier for row in by_seed for result in row)
    return Standing(evaluation.point, spreads("validation"), spreads("test"), brier)


def distinct(evaluations: Sequence[Evaluation]) -> list[Evaluation]:
    """Optuna may suggest a point twice. It is trained once, and listed once."""
    return list({(one.point.space, json.dumps(one.point.values)): one for one in evaluations}.values())


def trials_table(sweep: Sweep, evaluations: Sequence[Evaluation]) -> pa.Table:
    """One row for each trial. A setting that only some spaces name has, in the other rows, the value that ran."""
    keys = list(dict.fromkeys(key for space in sweep.spaces() for key in space))
    splits = ("validation", "test") if sweep.study else ("validation",)
    rows: list[dict[str, Any]] = []
    for number, one in enumerate(evaluations):
        settings = sweep.values_at(one.point, keys)
        for (data, seed), result in one.results.items():
            scores = {f"{split}_{name}": getattr(result, split).get(name) for split in splits for name in SCORES}
            row = {"point": number, "data": data, "seed": seed, **settings, "status": result.status, **scores}
            rest = {name: getattr(result, name) for name in ("epochs", "seconds", "training_seconds", "node", "error")}
            rows.append({**row, "validation_brier": result.brier, **rest})
    table = pa.Table.from_pylist(rows)
    # A column without a value keeps its usual type, so that the tables of two sweeps can be joined.
    usual = {"epochs": pa.int64(), "node": pa.string(), "error": pa.string()}
    empty = [column.name for column in table.schema if pa.types.is_null(column.type) and column.name not in keys]
    types = {name: usual.get(name, pa.float64()) for name in empty}
    return table.cast(pa.schema({column.name: types.get(column.name, column.type) for column in table.schema}))
