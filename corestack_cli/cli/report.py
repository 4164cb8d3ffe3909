"""`corestack report`."""

from typing import TYPE_CHECKING, Annotated

import typer

from corestack_cli.cli.options import Output, examples, with_settings
from corestack_cli.cli.output import Display, print_json, show
from corestack_cli.core.feedback import log
from corestack_cli.core.settings.report import ReportSettings
from corestack_cli.core.settings.runtime import Runtime

if TYPE_CHECKING:
    from corestack_cli.stages.report import ReportResult

EXAMPLES = examples(
    "corestack report preds.blend.zarr --html report.html",
    "corestack report preds.blend.zarr --test test.zarr --require 'log_loss<=0.2'",
    "corestack report new/preds.blend.zarr --against old/preds.blend.zarr --markdown report.md",
)


@with_settings
def command(
    blend: Annotated[str, typer.Argument(help="The store that blend wrote.")],
    settings: ReportSettings,
    runtime: Runtime,
    display: Display,
    output: Output = None,
) -> None:
    """Say whether the blend beats the best model, by how much, and how surely."""
    from corestack_cli.stages import report

    try:
        _show_report(report.run(blend, output, settings, runtime), settings, display)
    except report.FailedGateError as failure:
        _show_report(failure.result, settings, display)
        raise


def _show_report(result: "ReportResult", settings: ReportSettings, display: Display) -> None:
    from corestack_cli.core.records import to_plain
    from corestack_cli.render.report.terminal import render_terminal

    for warning in result.report.warnings:
        log.warning(warning)
    if display.json:
        print_json({"output": result.output, "up_to_date": result.up_to_date, **to_plain(result.report)})
    else:
        show(result, display, lambda _: render_terminal(result.report))
    for address in filter(None, (settings.html, settings.markdown)):
        log.info(f"Wrote {address}.")
