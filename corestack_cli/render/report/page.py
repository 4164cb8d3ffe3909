"""The report as one HTML file that needs no script and no network."""

from corestack_cli.core.report import BEST_SINGLE, BLEND, Report
from corestack_cli.render.labels import labels
from corestack_cli.render.report import actions, evidence, grids, heatmap, numbers, plots
from corestack_cli.render.templating import render_template


def render_html(report: Report) -> str:
    modules = {"evidence": evidence, "grids": grids, "heatmap": heatmap, "numbers": numbers, "plots": plots}
    return render_template(
        "page.html", report=report, actions=actions, labels=labels, blend=BLEND, single=BEST_SINGLE, **modules
    )
