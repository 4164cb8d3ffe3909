"""What each plot shows. The templates draw it; a `kind` is a CSS class."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from corestack_cli.core.evidence import Penalty
from corestack_cli.core.report import BEST_SINGLE, BLEND, MEAN, Gain, Report
from corestack_cli.render.report import axes
from corestack_cli.render.report.axes import Axis
from corestack_cli.render.report.figures import figure, intervals, percent

_KINDS = {BLEND: "blend", BEST_SINGLE: "single", MEAN: "mean"}
_LOGARITHMIC_FROM = 50
"""Costs that differ by this factor are plotted on a logarithmic axis."""
_SPARSE_BIN = 0.005
"""A bin with a smaller share of the predictions is too noisy to draw the line through."""
_FARTHEST = 3
"""Models are plotted up to this many times as far from the best score as the median model is."""


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    kind: str
    tip: str
    radius: float = 4


@dataclass(frozen=True)
class Stroke:
    start: tuple[float, float]
    end: tuple[float, float]
    kind: str


@dataclass(frozen=True)
class Plot:
    title: str
    note: str
    x: Axis
    y: Axis
    marks: Sequence[Mark]
    strokes: Sequence[Stroke] = ()
    legend: Mapping[str, str] = field(default_factory=dict)
    """Labels, by kind."""


@dataclass(frozen=True)
class Forest:
    """Gains with their intervals, one to a line."""

    axis: Axis
    lines: Sequence[tuple[str, Gain, tuple[str, str]]]


def forest(report: Report) -> Forest:
    gains = report.comparisons
    ends = [end for gain in gains.values() for end in gain.interval]
    axis = axes.linear(f"the blend's gain in {report.metrics[report.gain.metric].label}", [0, *ends])
    texts = intervals(gains)
    return Forest(axis, [(report.about[key].label, gain, texts[key]) for key, gain in gains.items()])


def loss_against_cost(report: Report) -> Plot:
    metric, about = report.gain.metric, report.out_of_fold.about
    methods = [
        _costed(about[name].label, about[name].relative_cost, score, _KINDS.get(name, "baseline"))
        for name, scores in reversed(report.out_of_fold.methods.items())
        if (score := scores[metric]) is not None
    ]
    models = [
        _costed(name, model.relative_cost, model.score, "kept" if model.retained else "dropped")
        for name, model in reversed(report.models.items())
        if model.score is not None
    ]
    near = _near_the_best(models, methods[-1].y)
    marks = near + methods
    costs = [mark.x for mark in marks]
    label = "cost, relative to the whole pool" if report.has_costs else "share of the models"
    spread_out = 0 < _LOGARITHMIC_FROM * min(costs) <= 1
    x = (
        axes.logarithmic(label, [*costs, 1], lambda cost: f"{100 * cost:g}%")
        if spread_out
        else axes.shares(label, 0.04)
    )
    y = axes.linear(report.metrics[metric].label, [mark.y for mark in marks])
    note = "Out of fold."
    if len(near) < len(models):
        note += f" Off the scale: the worst {len(models) - len(near):,} of {len(models):,} models."
    legend = {"blend": "blend", "single": "best single", "mean": "plain mean", "baseline": "other baselines"}
    legend |= {"kept": "kept model", "dropped": "dropped model"}
    shown = {kind: text for kind, text in legend.items() if any(mark.kind == kind for mark in marks)}
    return Plot("Score against cost", note, x, y, marks, legend=shown)


def reliability(report: Report) -> Plot | None:
    shown = [method for method in (MEAN, BEST_SINGLE, BLEND) if method in report.calibration]
    if not shown:
        return None
    marks, strokes = [], [Stroke((0, 0), (1, 1), "guide")]
    for method in shown:
        bins = report.calibration[method]
        points = list(zip(bins.confidence, bins.accuracy, strict=True))
        steady = [point for point, share in zip(points, bins.share, strict=True) if share >= _SPARSE_BIN]
        strokes += [Stroke(start, end, _KINDS[method]) for start, end in pairwise(steady)]
        for (said, right), share in zip(points, bins.share, strict=True):
            tip = f"{report.about[method].label}: said {said:.1%}, was right {right:.1%}; {share:.1%} of all"
            marks.append(Mark(said, right, _KINDS[method], tip, round(2 + 5 * math.sqrt(share), 1)))
    return Plot(
        "Reliability",
        "A calibrated method follows the diagonal.",
        axes.shares("confidence", 0.04),
        axes.shares("share right", 0.04),
        marks,
        strokes,
        {_KINDS[method]: report.about[method].label for method in reversed(shown)},
    )


def spectrum(penalty: Penalty) -> Plot | None:
    eigenvalues = [value for value in penalty.eigenvalues if value > 0]
    if not eigenvalues:
        return None
    marks = [
        Mark(rank, value, "blend" if value > penalty.edge else "dropped", f"{rank}: {figure(value)}")
        for rank, value in enumerate(eigenvalues, 1)
    ]
    x = axes.ranks("rank", len(eigenvalues))
    edges = [penalty.edge] if penalty.edge > 0 else []
    return Plot(
        "Spectrum",
        "Eigenvalues of the retained models' correlation matrix. The line is the Marchenko-Pastur edge.",
        x,
        axes.logarithmic("eigenvalue", eigenvalues + edges),
        marks,
        [Stroke((x.low, edge), (x.high, edge), "guide") for edge in edges],
        {"blend": "signal", "dropped": "noise"},
    )


def _costed(name: str, cost: float, score: float, kind: str) -> Mark:
    radius = {"blend": 7, "kept": 3.5, "dropped": 3.5}.get(kind, 5)
    return Mark(cost, score, kind, f"{name}: {figure(score)}, at {percent(cost)}", radius)


def _near_the_best(models: list[Mark], best: float) -> list[Mark]:
    """Leave out the very bad models, which would squeeze everything of interest into a line."""
    distances = sorted(abs(mark.y - best) for mark in models)
    reach = _FARTHEST * distances[len(distances) // 2] if distances else 0
    return [mark for mark in models if abs(mark.y - best) <= reach]
