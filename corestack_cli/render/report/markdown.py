"""The report as GitHub-flavoured Markdown, short enough for a comment on a pull request."""

import html
import re
from collections.abc import Iterator, Sequence

from corestack_cli.core.report import Report
from corestack_cli.render.report import evidence, grids
from corestack_cli.render.report.grids import Grid
from corestack_cli.render.terminal import printable

_MOST_ROWS = 40
_MOST_NAMES = 20
# An underscore inside a word is never emphasis. A colon or `www.` may start an emoji or a link.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.IGNORECASE)
# GitHub finds mentions and references after it has undone backslashes, but not across a word joiner.
_REFERENCE = re.compile(r"@(?=\w)|#(?=\d)")


def render_markdown(report: Report) -> str:
    return "\n\n".join(paragraph for paragraph in _paragraphs(report) if paragraph) + "\n"


def escaped(text: str) -> str:
    """The text, written so that Markdown shows it as it is."""
    safe = _MARKUP.sub(r"\\\g<0>", html.escape(printable(text), quote=False))
    return _REFERENCE.sub(r"\g<0>&#8288;", safe)


def _paragraphs(report: Report) -> Iterator[str]:
    yield "## Blend report"
    yield f"**{escaped(report.verdict)}**"
    yield escaped(report.caveat)
    yield escaped(grids.slices_behind(report, _MOST_NAMES))
    yield from (f"> **Warning:** {escaped(warning)}" for warning in report.warnings)
    yield "\n".join(
        f"- **{'Passed' if gate.passed else 'Failed'}:** {escaped(f'{gate.condition}: {gate.found}')}"
        for gate in report.gates
    )
    yield _table(grids.scores(report))
    yield escaped(grids.pruning(report, _MOST_NAMES))
    if report.tests:
        yield _table(grids.sets_of_rows(report))
    if report.against:
        yield f"### Against the earlier blend\n\n**{escaped(report.against.verdict)}**"
        yield escaped(report.against.rows)
        yield _explained(grids.changes(report.against))
    for grid in filter(None, (grids.slices(report), grids.coverage(report))):
        yield f"### {grid.title}\n\n{_explained(grid)}"
    for table in report.tables.values():
        if table.asked_for:
            yield f"### {escaped(table.title)}\n\n{_explained(grids.from_table(table))}"
    folded = [
        grids.comparisons(report),
        grids.gains(report),
        grids.models(report),
        *filter(None, [grids.covered(report)]),
    ]
    folded += [grids.from_table(table) for table in report.tables.values() if not table.asked_for]
    for grid in folded:
        yield _folded(grid.title, _explained(grid))
    if report.evidence:
        sections = [f"#### {grid.title}\n\n{_explained(grid)}" for grid in evidence.tables(report)]
        yield _folded("The paper's evidence", "\n\n".join(sections))


def _folded(title: str, body: str) -> str:
    return f"<details><summary>{html.escape(title, quote=False)}</summary>\n\n{body}\n\n</details>"


def _explained(grid: Grid) -> str:
    return "\n\n".join(part for part in (escaped(grid.note), _table(grid)) if part)


def _table(grid: Grid) -> str:
    if not grid.rows:
        return ""
    lines = [_row([escaped(header) for header in grid.headers])]
    lines.append(_row(["---:" if side == "r" else "---" for side in grid.align]))
    for index, row in enumerate(grid.head(_MOST_ROWS).rows):
        cells = [escaped(cell) for cell in row]
        lines.append(_row([f"**{c}**" if (index, at) in grid.best else c for at, c in enumerate(cells)]))
    return "\n".join(lines)


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"
