"""The report as one HTML file that needs no script and no network, and plots alone as one SVG file."""

from collections.abc import Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from corestack_cli.core.report import BEST_SINGLE, BLEND, Report
from corestack_cli.render.report import evidence, figures, grids, heatmap, plots
from corestack_cli.render.terminal import printable


def render_html(report: Report) -> str:
    return _templates().get_template("page.html").render(report=report, blend=BLEND, single=BEST_SINGLE)


def render_panels(panels: Sequence[plots.Plot]) -> str:
    """One above the other. Their kinds are `first`, `second` and `third`."""
    return _templates().get_template("panels.svg").render(plots=panels)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_without_control_codes,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(evidence=evidence, figures=figures, grids=grids, heatmap=heatmap, plots=plots)
    return environment


def _without_control_codes(value: object) -> object:
    """Exactly `str` is users' text; its subclass `Markup` is a macro's output."""
    return printable(value) if type(value) is str else value
