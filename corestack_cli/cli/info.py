"""`corestack info`."""

from typing import Annotated

import typer

from corestack_cli.cli.options import examples, switch, with_settings, without
from corestack_cli.cli.output import Display, print_json
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.render.info import render_info
from corestack_cli.render.terminal import console

EXAMPLES = examples("corestack info preds.blend.zarr", "corestack info s3://bucket/preds.zarr --verify")


@without("force")
@with_settings
def command(
    store: Annotated[str, typer.Argument(help="Any store, or its manifest.")],
    runtime: Runtime,
    display: Display,
    verify: Annotated[
        bool, switch("--verify", "Check every chunk, here and in the stores it was made from.")
    ] = False,
) -> None:
    """Describe a store, and check that it is whole."""
    from corestack_cli.stages import info

    description = info.run(store, verify, runtime)
    if display.json:
        print_json(description)
    elif not display.quiet:
        console().print(render_info(description))
