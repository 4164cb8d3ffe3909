"""`corestack blend`."""

from typing import Annotated

import typer

from corestack_cli.cli.options import Output, examples, with_settings
from corestack_cli.cli.output import Display, show
from corestack_cli.core.settings.ensemble import BlendSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.render.blend import render_blend

EXAMPLES = examples("corestack blend preds.fit.zarr", "corestack blend preds.fit.zarr --method laplace")


@with_settings
def command(
    fitted: Annotated[str, typer.Argument(help="The store that fit wrote.")],
    settings: BlendSettings,
    runtime: Runtime,
    display: Display,
    output: Output = None,
) -> None:
    """Weight the learners, and write the blend and its run manifest."""
    from corestack_cli.stages import blend
    from corestack_cli.stages.run_folder import usual_output

    result = blend.run(fitted, output, settings, runtime)
    predict = f"corestack predict {{}} TEST_FILES -o {usual_output(result.sections.oof)}"
    show(result, display, render_blend, predict + ", or corestack report {}")
