"""`corestack cascade`."""

from typing import Annotated

import typer

from corestack_cli.cli.options import Output, examples, with_settings
from corestack_cli.cli.output import Display, show
from corestack_cli.core.settings.cascade import CascadeSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.render.cascade import render_cascade

EXAMPLES = examples(
    "corestack cascade preds.blend.zarr", "corestack cascade preds.blend.zarr --tolerance 0.01"
)


@with_settings
def command(
    blend: Annotated[str, typer.Argument(help="The store that blend wrote.")],
    settings: CascadeSettings,
    runtime: Runtime,
    display: Display,
    output: Output = None,
) -> None:
    """Order the models, so that easy rows need only the first few."""
    from corestack_cli.stages import cascade

    next_command = "corestack predict {} TEST_FILES -o predictions.csv --pending pending.csv"
    show(cascade.run(blend, output, settings, runtime), display, render_cascade, next_command)
