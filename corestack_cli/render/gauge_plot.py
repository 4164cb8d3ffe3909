"""The plot of `gauge simulate`: a panel for each experiment."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from corestack_cli.render.gauge import EXPERIMENT_TITLES, METHOD_LABELS
from corestack_cli.render.plot import Axis, Line, Plot, Point, linear_axis
from corestack_cli.render.templating import render_template

_VARIED = {
    "phase": ("strength", "samples, in units of k log(ed/k) / μ²"),
    "micro": ("source_size", "samples in each source"),
}
_KINDS = ("first", "second", "third")
_MEASURES = {"correlation": "correlation", "aligned_mass": "AlignedMass / n"}
_MARGIN = 1.2
"""The factor by which a logarithmic axis overshoots its points."""


def plot_simulation(results: Mapping[str, Any]) -> str:
    """As SVG, with the panels one above the other."""
    panels = [
        _curves(name, settings) if name in _VARIED else _by_method(name, settings[0]["methods"])
        for name, settings in results["experiments"].items()
    ]
    return render_template("panels.svg", panels=panels)


def _curves(experiment: str, settings: Sequence[Mapping[str, Any]]) -> Plot:
    varied, label = _VARIED[experiment]
    ticks = {setting[varied]: f"{setting[varied]:g}" for setting in settings}
    points, lines = [], []
    legend: dict[str, str] = {}
    for method, kind in zip(settings[0]["methods"], _KINDS, strict=False):
        scores = [setting["methods"][method] for setting in settings]
        pairs = [(x, score["correlation"]) for x, score in zip(ticks, scores, strict=True)]
        lines += [Line(start, end, kind) for start, end in pairwise(pairs)]
        for (x, y), score in zip(pairs, scores, strict=True):
            # The first is larger, so that it shows behind a method that matches it.
            points.append(Point(x, y, kind, f"{y:.3f}", radius=3 if legend else 5.5))
            lines.append(Line((x, y - score["standard_error"]), (x, y + score["standard_error"]), kind))
        legend[kind] = METHOD_LABELS[method]
    across = Axis(label, min(ticks) / _MARGIN, max(ticks) * _MARGIN, ticks, math.log2)
    up = linear_axis("correlation with the true direction", [0, 1])
    return Plot(EXPERIMENT_TITLES[experiment], "Bars are standard errors.", across, up, points, lines, legend)


def _by_method(experiment: str, methods: Mapping[str, Mapping[str, Any]]) -> Plot:
    places = dict(enumerate(reversed(list(methods))))
    points = [
        Point(value, place + offset, kind, f"{value:.3f}")
        for place, method in places.items()
        for measure, kind, offset in zip(_MEASURES, _KINDS, (0.12, -0.12), strict=False)
        if (value := methods[method][measure]) is not None
    ]
    up = Axis("", -0.5, len(places) - 0.5, {place: METHOD_LABELS[of] for place, of in places.items()})
    legend = dict(zip(_KINDS, _MEASURES.values(), strict=False))
    return Plot(EXPERIMENT_TITLES[experiment], "", linear_axis("", [0, 1]), up, points, legend=legend)
