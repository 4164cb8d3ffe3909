"""`corestack folds`."""

from typing import Annotated

import typer

from corestack_cli.cli.options import examples, output_option, with_settings
from corestack_cli.cli.output import Display, show
from corestack_cli.core.settings.folds import FoldsSettings
from corestack_cli.render.folds import render_folds

EXAMPLES = examples(
    "corestack folds train.csv --label-col target -o folds.csv",
    "corestack folds train.csv --group-col patient --n-folds 10 -o folds.csv",
    "corestack folds train.csv --time-col date -o folds.csv",
)


@with_settings
def command(
    table: Annotated[str, typer.Argument(help="The training table, or an array of labels.")],
    settings: FoldsSettings,
    display: Display,
    output: Annotated[str | None, output_option("FILE", "The CSV to write. Default: folds.csv.")] = None,
) -> None:
    """Write a stratified, grouped or time-ordered fold file for training scripts to share."""
    from corestack_cli.stages import folds

    next_command = "train each model on these folds, then corestack oof OOF_FILES --folds {}"
    show(folds.run(table, output, settings), display, render_folds, next_command)
