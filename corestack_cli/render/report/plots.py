"""What each plot of the report shows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from corestack_cli.core.evidence import Penalty
from corestack_cli.core.report import BEST_SINGLE, BLEND, MEAN, MEDIAN, Gain, Report
from corestack_cli.render.plot import (
    Axis,
    Line,
    Plot,
    Point,
    linear_axis,
    logarithmic_axis,
    rank_axis,
    share_axis,
)
from corestack_cli.render.report.numbers import figure, intervals, percent

_KINDS = {BLEND: "blend", BEST_SINGLE: "single", MEAN: "mean"}
_LOGARITHMIC_FROM = 50
"""Costs that differ by this factor are plotted on a logarithmic axis."""
_SPARSE_BIN = 0.005
"""A bin with a smaller share of the predictions is too noisy to draw the line through."""
_MOST_NAMED = 14
_FARTHEST = 3
"""Models are plotted up to this many times as far from the best score as the median model is."""


@dataclass(frozen=True)
class Forest:
    """Gains with their intervals, one to a row."""

    axis: Axis
    rows: Sequence[tuple[str, Gain, tuple[str, str]]]


def forest(report: Report) -> Forest:
    gains = report.comparisons
    ends = [end for gain in gains.values() for end in gain.interval]
    axis = linear_axis(f"the blend's gain in {report.metrics[report.gain.metric].label}", [0, *ends])
    texts = intervals(gains)
    return Forest(axis, [(report.about[key].label, gain, texts[key]) for key, gain in gains.items()])


def loss_against_cost(report: Report) -> Plot:
    metric, about = report.gain.metric, report.out_of_fold.about
    single = about[BEST_SINGLE].models[0]
    methods = [
        _at_cost(
            single if name == BEST_SINGLE else about[name].label,
            about[name].relative_cost,
            score,
            _KINDS.get(name, "baseline"),
        )
        for name, scores in reversed(report.out_of_fold.methods.items())
        if (score := scores[metric]) is not None
    ]
    models = [
        _at_cost(name, model.relative_cost, model.score, "kept" if model.retained else "dropped")
        for name, model in reversed(report.models.items())
        if model.score is not None and name != single
    ]
    near = _near_the_best(models, methods[-1].y)
    named = sorted(near, key=lambda point: point.kind == "kept")[-_MOST_NAMED:]
    points = [replace(point, name="") for point in near if point not in named] + named + methods
    costs = [point.x for point in points]
    label = "cost, relative to the whole pool" if report.has_costs else "share of the models"
    spread_out = 0 < _LOGARITHMIC_FROM * min(costs) <= 1
    x = (
        logarithmic_axis(label, [*costs, 1], lambda cost: f"{100 * cost:g}%")
        if spread_out
        else share_axis(label, 0.04)
    )
    y = linear_axis(report.metrics[metric].label, [point.y for point in points])
    note = "Out of fold."
    if len(near) < len(models):
        note += f" Off the scale: the worst {len(models) - len(near):,} of {len(models):,} models."
    legend = {"blend": "blend", "single": "best single", "mean": "plain mean", "baseline": "other baselines"}
    legend |= {"kept": "kept model", "dropped": "dropped model"}
    shown = {kind: text for kind, text in legend.items() if any(point.kind == kind for point in points)}
    return Plot("Score against cost", note, x, y, points, legend=shown)


def reliability(report: Report) -> Plot | None:
    """Of two classes, the positive one's probability, as confidence would leave half of the plot empty."""
    by_method = report.chances or report.calibration
    shown = [method for method in (MEAN, BEST_SINGLE, BLEND) if method in by_method]
    if not shown:
        return None
    words = ("probability", "share positive") if report.chances else ("confidence", "share right")
    points, lines = [], []
    for method in shown:
        bins = by_method[method]
        pairs = list(zip(bins.confidence, bins.accuracy, strict=True))
        steady = [pair for pair, share in zip(pairs, bins.share, strict=True) if share >= _SPARSE_BIN]
        lines += [Line(start, end, _KINDS[method]) for start, end in pairwise(steady)]
        for (said, found), share in zip(pairs, bins.share, strict=True):
            tip = f"{report.about[method].label}: said {said:.1%}, found {found:.1%}; {share:.1%} of all"
            points.append(Point(said, found, _KINDS[method], tip, round(2 + 5 * math.sqrt(share), 1)))
    # A rare class gets axes that end where its probabilities do.
    top = min(1, math.ceil(25 * max(max(point.x, point.y) for point in points) + 1e-9) / 25)
    top = 1 if top > 0.6 else top
    return Plot(
        "Reliability",
        "A calibrated method follows the diagonal. Larger dots hold more of the rows.",
        share_axis(words[0], 0.04, top),
        share_axis(words[1], 0.04, top),
        points,
        [Line((0, 0), (top, top), "guide"), *lines],
        {_KINDS[method]: report.about[method].label for method in reversed(shown)},
    )


def coverage(report: Report) -> Plot | None:
    if (found := report.coverage) is None:
        return None
    curves = [("dropped", f"blend at horizon {name}", own, 2.5) for name, own in found.by_horizon.items()]
    curves += [("baseline", MEDIAN, found.by_method[MEDIAN], 4), ("blend", BLEND, found.by_method[BLEND], 4)]
    points, lines = [], [Line((0, 0), (1, 1), "guide")]
    for kind, name, shares, radius in curves:
        pairs = list(zip(found.intervals, shares, strict=True))
        lines += [Line(start, end, kind) for start, end in pairwise(pairs)]
        points += [Point(x, y, kind, f"{name}: the {x:.0%} interval held {y:.1%}", radius) for x, y in pairs]
    legend = {"blend": BLEND, "baseline": MEDIAN} | (
        {"dropped": "blend at one horizon"} if found.by_horizon else {}
    )
    note = "Below the diagonal the intervals are too narrow."
    return Plot(
        "Coverage", note, share_axis("interval", 0.04), share_axis("labels held", 0.04), points, lines, legend
    )


def spectrum(penalty: Penalty) -> Plot | None:
    eigenvalues = [value for value in penalty.eigenvalues if value > 0]
    if not eigenvalues:
        return None
    points = [
        Point(rank, value, "blend" if value > penalty.edge else "dropped", f"{rank}: {figure(value)}")
        for rank, value in enumerate(eigenvalues, 1)
    ]
    x = rank_axis("rank", len(eigenvalues))
    edges = [penalty.edge] if penalty.edge > 0 else []
    return Plot(
        "Spectrum",
        "Eigenvalues of the retained models' correlation matrix. The line is the Marchenko-Pastur edge.",
        x,
        logarithmic_axis("eigenvalue", eigenvalues + edges),
        points,
        [Line((x.low, edge), (x.high, edge), "guide") for edge in edges],
        {"blend": "signal", "dropped": "noise"},
    )


def _at_cost(name: str, cost: float, score: float, kind: str) -> Point:
    radius = {"blend": 7, "kept": 3.5, "dropped": 3.5}.get(kind, 5)
    return Point(cost, score, kind, f"{name}: {figure(score)}, at {percent(cost)}", radius, name)


def _near_the_best(models: list[Point], best: float) -> list[Point]:
    """Leave out the very bad models, which would squeeze everything of interest into a line."""
    distances = sorted(abs(point.y - best) for point in models)
    reach = _FARTHEST * distances[len(distances) // 2] if distances else 0
    return [point for point in models if abs(point.y - best) <= reach]
