"""The geometry of the report's line charts, which `templates/chart.html` draws as SVG."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

Points = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: list[tuple[float, str]]
    """Each tick's place, from 0 to 1, and its text."""

    @classmethod
    def over(cls, title: str, values: Sequence[float], unit: str = "") -> Axis:
        """About five round ticks. With the unit `%` the values are fractions, and with `#` whole numbers."""
        scale = 100 if unit == "%" else 1
        low, high = scale * min(values), scale * max(values)
        rough = max(high - low, 4 if unit == "#" else 0.04 * scale) / 5
        power = 10 ** math.floor(math.log10(rough))
        step = next(size * power for size in (1, 2, 5, 10) if size * power >= rough)
        last = math.ceil(high / step - 1e-9)
        first = min(math.floor(low / step + 1e-9), last - 1)
        ticks = [((n - first) / (last - first), f"{n * step:g}{unit.strip('#')}") for n in range(first, last + 1)]
        return cls(title, first * step / scale, last * step / scale, ticks)

    def place(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    lines: Mapping[str, Points]
    marked: tuple[float, float] | None = None
    """A point to ring."""
    diagonal: bool = False

    @classmethod
    def of(
        cls,
        title: str,
        x: tuple[str, str],
        y: tuple[str, str],
        lines: Mapping[str, Points],
        marked: tuple[float, float] | None = None,
    ) -> Chart:
        """`x` and `y` are each a title and a unit."""
        across, up = zip(*(point for points in lines.values() for point in points), strict=True)
        return cls(title, Axis.over(x[0], across, x[1]), Axis.over(y[0], up, y[1]), lines, marked)
