"""How each learner did."""

from collections.abc import Mapping
from typing import Any

from rich.console import Group, RenderableType

from corestack_cli.core.manifest import Sections
from corestack_cli.render.terminal import counted, line, table


def render_fit(manifest: Mapping[str, Any]) -> RenderableType:
    sections = Sections(manifest)
    fit = sections.fit
    models = counted(len(sections.prune.retained), "model")
    rows = [
        (
            name,
            learner.score,
            None if learner.log_evidence is None else f"{learner.log_evidence:,.1f}",
        )
        for name, learner in fit.learners.items()
    ]
    parts: list[RenderableType] = [
        line(f"Fitted {counted(len(rows), 'learner')} on {models} (recipe {fit.recipe}).", "bold"),
        "",
        table(["learner", f"cross-fitted {fit.metric}", "log evidence"], rows, "lrr"),
    ]
    if fit.lambda_star is not None:
        penalty = f"λ* = {fit.lambda_star:.4g}"
        if fit.lambda_floored:
            penalty += " (the floor: one side of the Marchenko-Pastur edge is empty)"
        penalty += f", which leaves a ridge on {models} {fit.degrees_of_freedom:.2f} degrees of freedom"
        parts += ["", line(f"{penalty}.")]
    return Group(*parts)
