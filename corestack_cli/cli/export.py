"""`corestack export`."""

from typing import Annotated

import typer

from corestack_cli.cli.options import examples, output_option, switch, with_settings
from corestack_cli.cli.output import Display, show
from corestack_cli.render.export import render_export

EXAMPLES = examples(
    "corestack export preds.blend.zarr -o blend.py", "corestack export preds.blend.zarr -o blend.onnx"
)


@with_settings
def command(
    blend: Annotated[str, typer.Argument(help="The store that blend wrote.")],
    display: Display,
    output: Annotated[str, output_option("FILE", "A .py that needs only NumPy, or an .onnx.")] = "blend.py",
    force: Annotated[bool, switch("--force", "Write it again, even if it is up to date.")] = False,
) -> None:
    """Write a blend as one file that runs without corestack."""
    from corestack_cli.stages import export

    show(export.run(blend, output, force), display, render_export)
