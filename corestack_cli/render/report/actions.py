"""What the reader of a report should do."""

from collections.abc import Iterator

from corestack_cli.core.report import BEST_SINGLE, BLEND, Report
from corestack_cli.render.report import grids
from corestack_cli.render.report.numbers import percent
from corestack_cli.render.terminal import counted, listed

_MOST_NAMES = 12


def headline(report: Report) -> str:
    if not all(gate.passed for gate in report.gates):
        return "Do not ship: a gate failed"
    advice = report.recommendation
    if advice.method == BLEND:
        return f"Ship the blend of {counted(len(advice.models), 'model')}"
    if advice.method == BEST_SINGLE:
        return f"Ship {advice.models[0]} alone"
    return f"Ship a simpler blend: {report.about[advice.method].label}"


def steps(report: Report) -> Iterator[tuple[str, str]]:
    """Each as a verb and what it applies to."""
    method = report.about[report.recommendation.method]
    yield "Keep running", f"{listed(method.models, _MOST_NAMES)}."
    if unused := [name for name in report.models if name not in method.models]:
        saving = f" That saves {percent(1 - method.relative_cost)} of the cost." if report.has_costs else ""
        yield "Stop running", f"{listed(unused, _MOST_NAMES)}.{saving}"
    if behind := grids.slices_behind(report, _MOST_NAMES):
        yield "Look into", behind
