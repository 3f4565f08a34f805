"""The geometry of the pages' line charts, which `templates/chart.html` draws as SVG."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

Points = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: list[tuple[float, str]]
    """Each tick's value and text."""
    log: bool = False

    @classmethod
    def over(cls, title: str, values: Sequence[float], unit: str = "") -> Axis:
        """About five round ticks. With the unit `%` the values are fractions, and with `#` whole numbers."""
        scale = 100 if unit == "%" else 1
        low, high = scale * min(values), scale * max(values)
        least_span = 4 if unit else 0.04 * (max(abs(low), abs(high)) or 1)  # So that noise does not fill the chart.
        rough = max(high - low, least_span) / 5
        power = 10 ** math.floor(math.log10(rough))
        step = next(size * power for size in (1, 2, 5, 10) if size * power >= rough)
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        if first == last:
            first, last = (first - 1, last) if first else (0, 1)
        ticks = [(n * step / scale, _short(n * step) + unit.strip("#")) for n in range(first, last + 1)]
        return cls(title, ticks[0][0], ticks[-1][0], ticks)

    @classmethod
    def logarithmic(cls, title: str, values: Sequence[float]) -> Axis:
        """Ticks at powers of ten."""
        first = math.floor(math.log10(min(values)))
        last = max(math.ceil(math.log10(max(values))), first + 1)
        powers = [10.0**power for power in range(first, last + 1, (last - first) // 6 + 1)]
        return cls(title, 10.0**first, 10.0**last, [(power, _short(power)) for power in powers], log=True)

    @classmethod
    def named(cls, title: str, names: Sequence[str]) -> Axis:
        """For the values 0, 1, 2... At most six of the names are shown, the last among them."""
        shown = range(len(names) - 1, -1, -math.ceil(len(names) / 6))
        return cls(title, 0, max(len(names) - 1, 1), [(number, names[number]) for number in shown])

    def place(self, value: float) -> float:
        """From 0 to 1."""
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    lines: Mapping[str, Points]
    marked: Points = ()
    """Points to ring."""
    diagonal: bool = False
    joined: bool = True
    """Otherwise the points stand alone."""
    errors: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """For a line's points, how far the error bar reaches each way."""

    @classmethod
    def of(
        cls, title: str, x: tuple[str, str], y: tuple[str, str], lines: Mapping[str, Points], marked: Points = ()
    ) -> Chart:
        """`x` and `y` are each a title and a unit."""
        across, up = zip(*(point for points in lines.values() for point in points), strict=True)
        return cls(title, Axis.over(x[0], across, x[1]), Axis.over(y[0], up, y[1]), lines, marked)


def _short(number: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if 10 * size <= abs(number) < 1e12:
            return f"{number / size:g}{suffix}"
    return f"{number:g}"
