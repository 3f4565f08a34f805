"""A sweep file: data sets, base settings, and the spaces of settings to try."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal

from pydantic import Field, field_validator

from docsieve.config.base import Section
from docsieve.config.families import DEFAULT
from docsieve.config.loading import resolve, validated
from docsieve.config.settings import Settings
from docsieve.errors import DocsieveError

MOST_TRIALS = 20_000


class Range(Section):
    """Any value from `low` to `high`. Whole numbers, for a setting that takes them."""

    low: float
    high: float
    log: bool = False


Space = dict[str, list[Any] | Range]
"""For each dotted key, the values that it may take."""


@dataclass(frozen=True)
class Point:
    """One value for each key of one space."""

    space: int
    values: dict[str, Any]

    def __str__(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.values.items()) or "the base settings"


class Asha(Section):
    """Stopping trials that fall behind the others on the same data set."""

    enabled: bool = True
    """When false, every trial runs to its end."""
    grace: int = Field(default=2, ge=1)
    """No trial is stopped before this epoch."""
    reduction: int = Field(default=3, ge=2)
    """At epoch `grace`, and each time the epochs have grown this many times, one trial in this many goes on."""


class Sweep(Section):
    data: dict[str, str] = Field(min_length=1)
    """Each data set's name and path. In a list, a data set is named after its file or folder."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """What every trial starts from, as in `train --config`."""
    space: list[dict[str, Any]] = Field(min_length=1)
    """For each setting, a list of values or a range. A list of such spaces is searched as their union."""
    seeds: list[int] = Field([0], min_length=1)
    """Each point is trained once for each."""
    search: Literal["grid", "optuna"] = "grid"
    """Every combination, or those that Optuna suggests."""
    points: int = Field(20, ge=1)
    """How many points Optuna suggests."""
    asha: Asha = Asha()
    """For Optuna's search. A grid runs every trial to its end."""
    metric: Literal["accuracy", "macro_f1"] = "accuracy"
    """The validation score that ranks the points."""
    study: bool = False
    """Also report test scores. They choose nothing."""

    @field_validator("data", mode="before")
    @classmethod
    def _name_data_sets(cls, given: Any) -> Any:
        if not isinstance(given, str | list):
            return given
        paths = [given] if isinstance(given, str) else given
        named = {str(path).partition("?")[0].rstrip("/").rpartition("/")[2] or str(path): path for path in paths}
        if len(named) < len(paths):
            raise ValueError("two have the same name. Name them, as in `data: {old: 2025/tickets, new: 2026/tickets}`")
        return named

    @field_validator("space", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        return [given] if isinstance(given, dict) else given

    @property
    def stops_early(self) -> bool:
        return self.search == "optuna" and self.asha.enabled

    def spaces(self) -> list[Space]:
        return [{key: _values(key, given) for key, given in _dotted(space)} for space in self.space]

    def grid(self) -> Iterator[Point]:
        """Every combination. A range stands for its two ends."""
        for number, space in enumerate(self.spaces()):
            for values in itertools.product(*map(_corners, space.values())):
                yield self.point(number, dict(zip(space, values, strict=True)))

    def first_points(self) -> list[Point]:
        """One point of each space."""
        return [
            self.point(number, {key: _corners(values)[0] for key, values in space.items()})
            for number, space in enumerate(self.spaces())
        ]

    def point(self, space: int, values: Mapping[str, Any]) -> Point:
        """With each value as its setting holds it: YAML reads 1e-3 as a string."""
        return Point(space, self.values_at(Point(space, dict(values)), list(values)))

    def values_at(self, point: Point, keys: list[str]) -> dict[str, Any]:
        settings = resolve(self.settings, point.values).model_dump(mode="json")
        return {key: reduce(dict.__getitem__, key.split("."), settings) for key in keys}

    def config(self, point: Point, seed: int) -> dict[str, Any]:
        """One trial's settings, for `train --config`. Seeds share the first one's encoder unless told otherwise."""
        return {
            "model": DEFAULT,
            "encoder.seed": self.seeds[0],
            **dict(_dotted(self.settings)),
            **point.values,
            "seed": seed,
        }

    def settings_at(self, point: Point, seed: int) -> Settings:
        return resolve(self.config(point, seed))


def load_sweep(content: Mapping[str, Any], *changes: Mapping[str, Any]) -> Sweep:
    """The sweep that a file holds, with `changes` to its base settings. Any wrong key or value is refused here."""
    if unknown := [key for key in content if key not in Sweep.model_fields]:
        raise DocsieveError(
            f'A sweep has no key "{unknown[0]}". It has: {", ".join(Sweep.model_fields)}. '
            "The settings of `train` go under settings or space."
        )
    if missing := [key for key in ("data", "space") if key not in content]:
        raise DocsieveError(f'The sweep needs "{missing[0]}". docs/sweeps.md has an example.')
    sweep = validated(Sweep, content)
    base = {key: value for layer in (sweep.settings, *changes) for key, value in _dotted(layer)}
    sweep = sweep.model_copy(update={"settings": base, "seeds": list(dict.fromkeys(sweep.seeds))})
    spaces = sweep.spaces()
    if any("seed" in keys for keys in (base, *spaces)):
        raise DocsieveError("A sweep takes its seeds from the key seeds, as in `seeds: [0, 1, 2]`. Remove seed.")
    _check_size(sweep, spaces)
    for first, space in zip(sweep.first_points(), spaces, strict=True):
        for key, values in space.items():
            for value in _corners(values):
                held = sweep.point(first.space, {**first.values, key: value}).values[key]
                if isinstance(values, Range) and type(held) not in (int, float):
                    raise DocsieveError(f"{key} is not a number, so it takes a list of values and not a range.")
    for seed in sweep.seeds:
        sweep.settings_at(first, seed)
    return sweep


def _check_size(sweep: Sweep, spaces: list[Space]) -> None:
    ranges = [key for space in spaces for key, values in space.items() if isinstance(values, Range)]
    if ranges and sweep.search == "grid":
        raise DocsieveError(f"A grid needs a list of values for {ranges[0]}. For a range, add `search: optuna`.")
    combinations = sum(math.prod(len(_corners(values)) for values in space.values()) for space in spaces)
    trials = (combinations if sweep.search == "grid" else sweep.points) * len(sweep.data) * len(sweep.seeds)
    if trials > MOST_TRIALS:
        raise DocsieveError(
            f"The sweep has {trials:,} trials, and the limit is {MOST_TRIALS:,}. "
            "Try fewer values, or `search: optuna` with fewer points."
        )


def _dotted(nested: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in nested.items():
        if isinstance(value, Mapping) and value and not {"low", "high"} & set(value):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _values(key: str, given: Any) -> list[Any] | Range:
    if isinstance(given, Mapping):
        try:
            found = Range.model_validate(given)
            if found.low < found.high and (found.low > 0 or not found.log):
                return found
        except ValueError:
            pass
        raise DocsieveError(
            f"The range of {key} must read like {{low: 0.001, high: 0.1, log: true}}, with low below high, "
            "and above 0 for log."
        )
    values = given if isinstance(given, list) else [given]
    if not values or any(isinstance(value, Mapping) for value in values):
        raise DocsieveError(f"{key} needs a list of one setting's values, as in `gnn.depth: [2, 3]`.")
    return values


def _corners(values: list[Any] | Range) -> list[Any]:
    return [values.low, values.high] if isinstance(values, Range) else values
