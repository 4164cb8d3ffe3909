"""Placing the names of a plot's points so that they cover neither each other nor a point."""

from dataclasses import dataclass
from itertools import product

from corestack_cli.render.plot import Plot, Point

_CHARACTER, _LINE, _GAP = 6.4, 13, 9
"""In pixels, at the page's size of text."""
_LINES_AWAY = sorted(range(-12, 13), key=abs)

_Box = tuple[float, float, float, float]
"""Left, top, right and bottom."""


@dataclass(frozen=True)
class Label:
    point: Point
    dx: float
    dy: float
    """Pixels from the point to the near end of the text."""


def labels(plot: Plot, width: int, height: int) -> list[Label]:
    """For a plot of that many pixels. Each takes the nearest free place, the last drawn first."""
    centres = {
        point: (plot.x.at(point.x) * width / 100, plot.y.down(point.y) * height / 100)
        for point in plot.points
    }
    taken = [(x - 5, y - 5, x + 5, y + 5) for x, y in centres.values()]
    placed = []
    for point in (own for own in reversed(plot.points) if own.name):
        choices = [Label(point, side * _GAP, lines * _LINE) for lines, side in product(_LINES_AWAY, (1, -1))]
        boxes = {label: _box(label, *centres[point]) for label in choices}
        inside = [
            label for label in choices if _holds((0, -_GAP, width + _GAP, height), boxes[label])
        ] or choices
        placed.append(min(inside, key=lambda label: sum(_overlap(boxes[label], other) for other in taken)))
        taken.append(boxes[placed[-1]])
    return placed


def _box(label: Label, x: float, y: float) -> _Box:
    near, length = x + label.dx, _CHARACTER * len(label.point.name)
    left, top = near if label.dx > 0 else near - length, y + label.dy - _LINE / 2
    return left, top, left + length, top + _LINE - 1


def _holds(outer: _Box, inner: _Box) -> bool:
    return outer[0] <= inner[0] and outer[1] <= inner[1] and inner[2] <= outer[2] and inner[3] <= outer[3]


def _overlap(first: _Box, second: _Box) -> bool:
    return first[0] < second[2] and second[0] < first[2] and first[1] < second[3] and second[1] < first[3]
