"""A cascade's order of the models, and its cost and loss beside the full blend's."""

from collections.abc import Mapping
from typing import Any

from rich.console import Group, RenderableType

from corestack_cli.core.manifest import Sections
from corestack_cli.render.terminal import bar, line, table


def render_cascade(manifest: Mapping[str, Any]) -> RenderableType:
    found = Sections(manifest).cascade
    own, full = found.cascade, found.blend
    change = own.log_loss / full.log_loss - 1 if full.log_loss else 0.0
    stages = [
        (stage.model, f"{stage.rows:.1%}", _stop(stage.threshold), bar(stage.rows)) for stage in found.stages
    ]
    scores = [
        (name, of.cost, of.log_loss, of.accuracy) for name, of in (("cascade", own), ("full blend", full))
    ]
    return Group(
        line(
            f"The cascade costs {own.cost / full.cost:.0%} of the full blend, for {change:+.1%} of log loss.",
            "bold",
        ),
        "",
        table(["model", "rows", "a row then stops above", ""], stages, "lrrl"),
        "",
        table(
            ["cross-fitted", "cost" if found.has_costs else "models", "log loss", "accuracy"], scores, "lrrr"
        ),
    )


def _stop(threshold: float) -> str:
    return "" if threshold in (0, 1) else f"{1 - threshold:.6g}"
