"""`corestack predict`."""

import sys
from typing import Annotated

import typer

from corestack_cli.cli.options import examples, output_option, switch, with_settings
from corestack_cli.cli.output import Display, show
from corestack_cli.cli.streams import stdout_is_closed
from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.core.settings.predict import PredictSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.render.predict import render_predict

EXAMPLES = examples(
    "corestack predict preds.blend.zarr test/ -o submission.csv --template sample_submission.csv",
    "corestack predict preds.blend.zarr new.zarr -o new.parquet --on-shift fail",
    "corestack predict preds.blend.zarr --oof -o level2/oof_blend.csv",
    "corestack predict preds.cascade.zarr new/ -o new.csv --pending pending.csv",
)


@with_settings
def command(
    blend: Annotated[str, typer.Argument(help="The store that blend or cascade wrote.")],
    settings: PredictSettings,
    runtime: Runtime,
    display: Display,
    sources: Annotated[
        list[str] | None,
        typer.Argument(help="The retained models' predictions: files, folders, globs or a pool."),
    ] = None,
    output: Annotated[
        str | None,
        output_option(
            "FILE", "A .csv, .parquet, .npy, .npz, .zarr or .json, or a folder of masks. Default: stdout."
        ),
    ] = None,
    oof: Annotated[bool, switch("--oof", "Write the cross-fitted predictions of the pool.")] = False,
    pending: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="For a cascade: list here the model to run next, and its rows."),
    ] = None,
) -> None:
    """Apply a blend to new predictions."""
    from corestack_cli.stages import predict

    if output not in (None, "-"):
        result = predict.run(
            blend, sources or (), output, settings, runtime, oof, overwrite=True, pending=pending
        )
        show(result, display, render_predict)
    elif display.json:
        raise InputError("The predictions and --json cannot share stdout. Give -o FILE.")
    elif stdout_is_closed():
        raise InputError("stdout is closed, so the predictions would be lost. Give -o FILE.")
    else:
        result = predict.run(blend, sources or (), sys.stdout.buffer, settings, runtime, oof, pending=pending)
        if result.output is not None:
            log.info(f"Wrote {result.output}.")
