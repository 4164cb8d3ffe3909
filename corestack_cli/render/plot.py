"""A plot as points and lines on two axes, which `templates/plots.html` draws as SVG.

Places are percentages, so that text keeps its size at any width. A `kind` is a CSS class, so that colours
follow the reader's theme. Drawing them with Matplotlib would add nearly a third to a small run.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

_MARGIN = 0.06
_MOST_TICKS = 5


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: dict[float, str]
    scale: Callable[[float], float] = float

    def at(self, value: float) -> float:
        """How far along the axis the value lies, in percent."""
        low, high = self.scale(self.low), self.scale(self.high)
        return round(100 * (self.scale(value) - low) / (high - low), 2)

    def down(self, value: float) -> float:
        """The same from the far end, since SVG's y runs down."""
        return round(100 - self.at(value), 2)


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    kind: str
    tip: str
    radius: float = 4
    name: str = ""
    """To write beside it."""


@dataclass(frozen=True)
class Line:
    start: tuple[float, float]
    end: tuple[float, float]
    kind: str


@dataclass(frozen=True)
class Plot:
    title: str
    note: str
    x: Axis
    y: Axis
    points: Sequence[Point]
    lines: Sequence[Line] = ()
    legend: Mapping[str, str] = field(default_factory=dict)
    """Labels, by kind."""


def linear_axis(label: str, values: Iterable[float]) -> Axis:
    """An axis that spans `values` with a margin, and has ticks at round numbers."""
    low, *_, high = sorted(list(values) * 2)
    margin = _MARGIN * (high - low) if high - low > 1e-9 * abs(high) else _MARGIN * (abs(high) or 1)
    low, high = low - margin, high + margin
    unit = 10.0 ** math.floor(math.log10((high - low) / _MOST_TICKS))
    step = next(unit * factor for factor in (1, 2, 5, 10) if (high - low) / (unit * factor) <= _MOST_TICKS)
    ticks = [step * index for index in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return Axis(label, low, high, {tick: f"{tick:,.9g}" for tick in ticks})


def logarithmic_axis(
    label: str, values: Iterable[float], tick_text: Callable[[float], str] = "{:g}".format
) -> Axis:
    """An axis that spans the positive `values`, and has ticks at powers of ten."""
    low, *_, high = sorted([math.log10(value) for value in values] * 2)
    margin = max(_MARGIN * (high - low), (1.1 - (high - low)) / 2)
    low, high = low - margin, high + margin
    powers = range(math.ceil(low), math.floor(high) + 1, math.ceil((high - low) / _MOST_TICKS))
    ticks = [10.0**power for power in powers]
    return Axis(label, 10**low, 10**high, {tick: tick_text(tick) for tick in ticks}, math.log10)


def rank_axis(label: str, count: int) -> Axis:
    step = math.ceil(count / (2 * _MOST_TICKS))
    return Axis(label, 0.5, count + 0.5, {rank: str(rank) for rank in range(1, count + 1, step)})


def share_axis(label: str, margin: float = 0.0, top: float = 1.0) -> Axis:
    ticks = (top * quarter / 4 for quarter in range(5))
    return Axis(label, -margin * top, (1 + margin) * top, {tick: f"{tick:.0%}" for tick in ticks})
