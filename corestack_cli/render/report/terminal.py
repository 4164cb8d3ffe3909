"""The report on one screen."""

from dataclasses import replace

from rich.console import Group, RenderableType
from rich.text import Text

from corestack_cli.core.report import Report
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


def render_terminal(report: Report) -> RenderableType:
    parts: list[RenderableType] = [
        line(report.verdict, _STYLES[grids.tone(report)]),
        line(report.caveat, "dim"),
        "",
        _table(_summary(report)),
        "",
        line(grids.pruning(report, _MOST_NAMES)),
    ]
    if report.tests:
        parts += ["", _table(grids.sets_of_rows(report))]
    if coverage := grids.coverage(report):
        parts += ["", line(coverage.note), _table(replace(coverage, rows=coverage.rows[:_MOST_INTERVALS]))]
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


def _table(grid: Grid) -> RenderableType:
    rows = [
        [line(cell, "bold" if index == grid.marked else "") for cell in row]
        for index, row in enumerate(grid.head(_MOST_ROWS).rows)
    ]
    result = table(grid.headers, rows, grid.align)
    result.collapse_padding = True
    return result
