"""`corestack prune`."""

from typing import Annotated

import typer

from corestack_cli.cli.options import Output, examples, with_settings
from corestack_cli.cli.output import Display, show
from corestack_cli.core.settings.ensemble import PruneSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.render.prune import render_prune

EXAMPLES = examples(
    "corestack prune preds.zarr",
    "corestack prune preds.zarr --max-models 5 --keep vit",
    "corestack prune preds.zarr --recipe paper --tau 0.85",
)


@with_settings
def command(
    pool: Annotated[str, typer.Argument(help="A pool, or any Zarr array of shape (model, row, class).")],
    settings: PruneSettings,
    runtime: Runtime,
    display: Display,
    output: Output = None,
    labels: Annotated[
        str | None, typer.Option(metavar="FILE", help="The true labels of a Zarr array that is not a pool.")
    ] = None,
) -> None:
    """Choose the models that are worth keeping."""
    from corestack_cli.stages import prune

    show(prune.run(pool, output, settings, runtime, labels), display, render_prune, "corestack fit {}")
