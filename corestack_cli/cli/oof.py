"""`corestack oof`."""

from typing import Annotated

import typer

from corestack_cli.cli.options import examples, output_option, switch, with_settings
from corestack_cli.cli.output import Display, show
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.runtime import Runtime

EXAMPLES = examples(
    "corestack oof oof/ --labels train.csv -o preds.zarr",
    "corestack oof 'runs/*/val_logits.npy' --labels y.npy --dry-run",
    "corestack oof oof/ --dry-run -o sources.yaml",
)


@with_settings
def command(
    sources: Annotated[list[str], typer.Argument(help="Files, folders or globs, or one sources YAML.")],
    settings: OofSettings,
    runtime: Runtime,
    display: Display,
    output: Annotated[str | None, output_option("STORE", "Where to write. Default: preds.zarr.")] = None,
    dry_run: Annotated[
        bool,
        switch("--dry-run", "Only say what was understood. With -o NAME.yaml, write it out for editing."),
    ] = False,
) -> None:
    """Gather the models' out-of-fold predictions into a pool."""
    from corestack_cli.render.oof import render_oof
    from corestack_cli.stages import oof

    result = oof.run(sources, output, settings, runtime, dry_run)
    show(result, display, render_oof, "corestack prune {}" if result.sections.oof.scores else None)
