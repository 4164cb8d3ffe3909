"""`corestack run`."""

from typing import Annotated

import typer
from rich.console import Group

from corestack_cli.cli.options import examples, output_option, with_settings, without
from corestack_cli.cli.output import Display, print_json, replacements_as_one
from corestack_cli.core.feedback import log
from corestack_cli.core.manifest import Sections
from corestack_cli.core.settings.ensemble import BlendSettings, PruneSettings
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.predict import PredictSettings
from corestack_cli.core.settings.report import ReportSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.render.terminal import console
from corestack_cli.stages.result import Result

EXAMPLES = examples(
    "corestack run oof/ --labels train.csv --test test/ -o out/",
    "corestack run . --test . --template sample_submission.csv --metric roc_auc",
    "corestack run new.zarr --like old/preds.blend.yaml --against old/preds.blend.zarr -o out/",
)


@without("pool")
@with_settings
def command(
    context: typer.Context,
    sources: Annotated[
        list[str], typer.Argument(help="Out-of-fold predictions: files, folders, globs or a pool.")
    ],
    # These declare the options. Only those that were typed are passed on, to override `--like`.
    _oof: OofSettings,
    _prune: PruneSettings,
    _blend: BlendSettings,
    _predict: PredictSettings,
    _report: ReportSettings,
    runtime: Runtime,
    display: Display,
    output: Annotated[str, output_option("FOLDER", "Where to write. Default: out.")] = "out",
    test: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILES",
            help="A folder, quoted glob or pool of test predictions. Any labels in it are scored.",
        ),
    ] = None,
    like: Annotated[
        str | None, typer.Option(metavar="MANIFEST", help="Repeat this run's settings, unless given here.")
    ] = None,
) -> None:
    """Do it all: gather, prune, fit, blend, predict and report."""
    from corestack_cli.render.run import render_stage
    from corestack_cli.stages import report, run
    from corestack_cli.stages.run_folder import earlier_blend

    typed = {name: value for name, value in context.params.items() if _was_typed(context, name)}
    settings = run.RunSettings.of(typed, sources, like)
    results: dict[str, Result] = {}
    earlier = earlier_blend(output)

    def finished(stage: str, result: Result) -> None:
        results[stage] = result
        if not (display.json or display.quiet):
            screen = console()
            screen.print(
                render_stage(stage, result.manifest, result.up_to_date, screen.width), soft_wrap=True
            )

    try:
        with replacements_as_one(output):
            whole = run.run(sources, output, settings, runtime, finished)
    except report.FailedGateError as failure:
        finished("report", failure.result)
        _conclude(results, run.combined(list(results.values()), None), earlier, display)
        log.info(f"Report: {settings.html_in(output)}")
        log.info(f"No blend or predictions in {output} were written or replaced.")
        raise
    _conclude(results, whole, earlier, display)
    if "predict" in results:
        log.info(f"Predictions: {results['predict'].output}")
    log.info(f"Report: {settings.html_in(output)}")
    if not test and results["oof"].sections.oof.skipped:
        log.info("If test predictions are among the skipped files, give their folder to --test as well.")


def _was_typed(context: typer.Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name != "DEFAULT"


def _conclude(results: dict[str, Result], whole: Result, earlier: Sections | None, display: Display) -> None:
    from corestack_cli.render.report.terminal import render_models, render_terminal
    from corestack_cli.render.run import render_new_models
    from corestack_cli.stages.report import ReportResult

    last = results["report"]
    assert isinstance(last, ReportResult)
    for warning in last.report.warnings:
        log.warning(warning)
    if display.json:
        outputs = {stage: result.output for stage, result in results.items()}
        print_json({"outputs": outputs, "up_to_date": whole.up_to_date, **whole.manifest})
    elif not display.quiet:
        console().print(Group("", render_models(last.report), "", render_terminal(last.report)))
        if earlier and (news := list(render_new_models(earlier, last.sections, last.report))):
            console().print(Group("", *news))
