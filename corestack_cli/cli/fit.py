"""`corestack fit`."""

from typing import Annotated

import typer

from corestack_cli.cli.options import Output, examples, with_settings
from corestack_cli.cli.output import Display, show
from corestack_cli.core.settings.ensemble import FitSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.render.fit import render_fit

EXAMPLES = examples("corestack fit preds.pruned.zarr", "corestack fit preds.zarr --metric roc_auc")


@with_settings
def command(
    pruned: Annotated[str, typer.Argument(help="A pruned store, or a pool to keep every model of.")],
    settings: FitSettings,
    runtime: Runtime,
    display: Display,
    output: Output = None,
) -> None:
    """Fit the learners on the retained models, and cross-fit them."""
    from corestack_cli.stages import fit

    show(fit.run(pruned, output, settings, runtime), display, render_fit, "corestack blend {}")
