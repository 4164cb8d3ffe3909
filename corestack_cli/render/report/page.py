"""The report as one HTML file that needs no script and no network."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from corestack_cli.core.report import BEST_SINGLE, BLEND, Report
from corestack_cli.render.report import evidence, figures, grids, heatmap, plots
from corestack_cli.render.terminal import printable


def render_html(report: Report) -> str:
    return _page().render(report=report, blend=BLEND, single=BEST_SINGLE)


@cache
def _page() -> Template:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_without_control_codes,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(evidence=evidence, figures=figures, grids=grids, heatmap=heatmap, plots=plots)
    return environment.get_template("page.html")


def _without_control_codes(value: object) -> object:
    """Exactly `str` is users' text; its subclass `Markup` is a macro's output."""
    return printable(value) if type(value) is str else value
