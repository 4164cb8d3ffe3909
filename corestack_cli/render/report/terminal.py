"""The report on one screen."""

from dataclasses import replace

from rich.console import Group, RenderableType
from rich.text import Text

from corestack_cli.core.report import Covered, Report
from corestack_cli.render.report import grids
from corestack_cli.render.report.grids import Grid
from corestack_cli.render.report.numbers import intervals
from corestack_cli.render.terminal import line, table

_STYLES = {"better": "bold green", "unclear": "bold yellow", "worse": "bold red"}
_HEADLINE_METRICS = (
    "miou",
    "dice",
    "ap50",
    "ap75",
    "accuracy",
    "ece",
    "mae",
    "roc_auc",
    "wis",
    "coverage_gap",
)
"""The first two of these that a report has are shown beside its own metric."""
_MOST_ROWS = 12
_MOST_INTERVALS = 4
_MOST_NAMES = 10
_SHOWN_LEVEL = 0.95


def render_terminal(report: Report) -> RenderableType:
    parts: list[RenderableType] = [
        line(report.verdict, _STYLES[grids.tone(report)]),
        line(report.caveat, "dim"),
        "",
        _table(_summary(report)),
        "",
        line(grids.pruning(report, _MOST_NAMES)),
    ]
    if shown := next((own for own in report.covered if own.level == _SHOWN_LEVEL), None):
        parts.append(line(_covered(shown, report)))
    if report.tests:
        parts += ["", _table(grids.sets_of_rows(report))]
    if coverage := grids.coverage(report):
        parts += ["", line(coverage.note), _table(replace(coverage, rows=coverage.rows[:_MOST_INTERVALS]))]
    if slices := grids.slices(report):
        parts += ["", line(slices.note, "dim"), _table(slices)]
    if behind := grids.slices_behind(report, _MOST_NAMES):
        parts.append(line(behind, _STYLES["unclear"]))
    for extra in report.tables.values():
        if extra.asked_for:
            parts += ["", line(extra.title, "bold"), _table(grids.from_table(extra))]
    if against := report.against:
        changes = grids.changes(against)
        parts += ["", line(against.verdict, _STYLES[against.gain.finding]), line(against.rows, "dim")]
        parts.append(_table(changes) if changes.rows else line(changes.note))
    if report.gates:
        parts.append("")
    for gate in report.gates:
        outcome = ("pass ", "green") if gate.passed else ("FAIL ", "bold red")
        parts.append(Text.assemble(outcome, line(f"{gate.condition}: {gate.found}")))
    return Group(*parts)


def render_models(report: Report) -> RenderableType:
    return _table(grids.models(report))


def _summary(report: Report) -> Grid:
    """The scores that fit a narrow terminal, with the blend's gain over each baseline."""
    others = [name for name in _HEADLINE_METRICS if name in report.metrics and name != report.gain.metric]
    grid = grids.scores(report, [report.gain.metric, *others[:2]])
    gains = {method: ends for method, (_, ends) in intervals(report.comparisons).items()}
    rows = [(*row, gains.get(method, "")) for row, method in zip(grid.rows, report.methods, strict=True)]
    return replace(grid, headers=[*grid.headers, "blend's gain, 95%"], rows=rows, align=grid.align + "r")


def _covered(shown: Covered, report: Report) -> str:
    size = (
        f"intervals {shown.size:,.4g} wide"
        if report.task == "regression"
        else f"sets of {shown.size:.2f} classes"
    )
    return f"With --coverage {shown.level}, {size} on average hold {shown.coverage:.1%} of the labels."


def _table(grid: Grid) -> RenderableType:
    rows = [
        [line(cell, "bold" if index == grid.marked else "") for cell in row]
        for index, row in enumerate(grid.head(_MOST_ROWS).rows)
    ]
    result = table(grid.headers, rows, grid.align)
    result.collapse_padding = True
    return result
