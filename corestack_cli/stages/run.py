"""`run`: every stage in turn, into one folder."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath
from typing import Any

from corestack_cli.core.errors import InputError, UnknownModelError
from corestack_cli.core.feedback import log
from corestack_cli.core.manifest import OofSection, PredictSection, Sections
from corestack_cli.core.records import to_plain
from corestack_cli.core.settings.ensemble import BlendSettings, FitSettings, PruneSettings
from corestack_cli.core.settings.keywords import settings_from
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.predict import PredictSettings
from corestack_cli.core.settings.report import ReportSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.wording import listing
from corestack_cli.inputs.naming import respelt
from corestack_cli.inputs.reader import absent_by_name, lone_store
from corestack_cli.inputs.sources_file import PATH_SETTINGS, with_listed_files
from corestack_cli.pipeline.inheritance import with_recipe
from corestack_cli.pipeline.stores import OpenBlend
from corestack_cli.reporting import evaluator_for
from corestack_cli.reporting.gates import Condition
from corestack_cli.stages import blend, fit, oof, predict, prune, refusals, report
from corestack_cli.stages.blend_inputs import refuse_blend_inputs
from corestack_cli.stages.like import for_models, refuse_unlike_pool, settings_like
from corestack_cli.stages.renderings import refuse_data_files
from corestack_cli.stages.result import Result
from corestack_cli.stages.run_folder import (
    earlier_predictions,
    refuse_unknown_predictions,
    refuse_users_predictions,
    refuse_users_report,
    remove_earlier_predictions,
    usual_output,
)
from corestack_cli.storage.address import (
    RUN_BLEND,
    RUN_POOL,
    default_output,
    join,
    manifest_address,
    resolve,
    store_address,
)
from corestack_cli.storage.ownership import refuse_inputs
from corestack_cli.storage.record import FORMAT
from corestack_cli.storage.store import open_store
from corestack_cli.storage.transaction import Transaction, transaction
from corestack_cli.storage.workspace import discard_work
from corestack_cli.tasks import task_named
from corestack_cli.tasks.task import Task

_FILE_SUFFIXES = (".csv", ".parquet", ".npy", ".npz", ".json", ".html", ".zarr", ".yaml")
_AS_ONE = "give --test one folder, quoted pattern or pool"
STAGE_SETTINGS: Mapping[str, type] = {
    "oof": OofSettings,
    "prune": PruneSettings,
    "fit": FitSettings,
    "blend": BlendSettings,
    "predict": PredictSettings,
    "report": ReportSettings,
}


@dataclass(frozen=True)
class RunSettings:
    oof: OofSettings
    prune: PruneSettings
    fit: FitSettings
    blend: BlendSettings
    predict: PredictSettings
    report: ReportSettings
    """Its `test` is what `predict` blends."""
    like: str | None
    typed: frozenset[str]
    """The options that were given, and not taken from `like`."""

    @classmethod
    def of(cls, options: Mapping[str, Any], sources: Sequence[str], like: str | None) -> "RunSettings":
        """An option goes to every stage that has it, and overrides the manifest `like`."""
        # A generator serves only once, and some options go to several stages.
        options = {
            name: list(value) if isinstance(value, Iterator) else value
            for name, value in options.items()
            if value is not None
        }
        earlier = {} if like is None else settings_like(like, sources, options)
        settings: dict[str, Any] = {
            stage: settings_from({**earlier.get(stage, {}), **options}, kind)
            for stage, kind in STAGE_SETTINGS.items()
        }
        return cls(**settings, like=like, typed=frozenset(options))

    def html_in(self, folder: str) -> str:
        return self.report.html or join(folder, "report.html")


def run(
    sources: Sequence[str],
    folder: str,
    settings: RunSettings,
    runtime: Runtime,
    finished: Callable[[str, Result], None] = lambda _stage, _result: None,
) -> Result:
    """Calls `finished` after each stage. The result is the blend's, with every stage's section.

    The folder's stores and predictions are replaced only once every stage and gate has passed.
    """
    _refuse_slips(sources, folder, settings)
    results: list[Result] = []
    with transaction(folder) as pending:
        for stage, result in _stages(sources, folder, settings, runtime, pending):
            results.append(result)
            finished(stage, result)
    whole = combined(results, join(folder, RUN_BLEND))
    return replace(whole, up_to_date=whole.up_to_date and not pending.outputs)


def _stages(
    sources: Sequence[str], folder: str, settings: RunSettings, runtime: Runtime, pending: Transaction
) -> Iterator[tuple[str, Result]]:
    _refuse_users_page(folder, settings)
    yield "oof", (pool := _gather_like(sources, join(folder, RUN_POOL), settings, runtime))
    gathered = pool.sections.oof
    predictions = join(folder, usual_output(gathered, settings.predict))
    if settings.like is not None:
        refuse_unlike_pool(settings.like, open_store(str(pool.output)), settings.typed)
    _refuse_for_task(task_named(gathered.task), settings)
    _refuse_for_metric(pool.sections, settings)
    _refuse_clashes(sources, folder, predictions, settings)
    pruning = for_models(settings.prune, settings.typed, gathered.models_in_files)
    pruning = _without_untested(pruning, gathered, settings.report.test)
    yield "prune", (pruned := prune.run(str(pool.output), None, pruning, runtime))
    yield "fit", (fitted := fit.run(str(pruned.output), None, settings.fit, runtime))
    yield "blend", (blended := blend.run(str(fitted.output), None, settings.blend, runtime))
    address, align = str(blended.output), settings.predict.align or settings.oof.align
    made, inputs = OpenBlend.at(address), _inputs(sources, settings)
    for earlier in earlier_predictions(folder, made.store.fingerprint, inputs):
        refuse_blend_inputs(made, earlier)
    scored: tuple[str, ...] = ()
    if tests := settings.report.test:
        predicting = replace(settings.predict, align=align)
        yield "predict", (predicted := predict.run(address, tests, predictions, predicting, runtime))
        scored = _to_score(settings.report, predicted.sections.predict)
    else:
        discard_work(predictions)
        pending.before.append(partial(refuse_unknown_predictions, folder, predictions, pending.outputs))
    reporting = replace(settings.report, test=scored, align=align, html=settings.html_in(folder))
    if not reporting.test:
        reporting = replace(reporting, on_shift=None, reference=None)
    if not (reporting.test or reporting.ood):
        reporting = replace(reporting, align=False, trust=())
    _refuse_users_page(folder, settings)
    yield "report", report.run(address, None, reporting, runtime)
    # Last, so that every other check has passed before anything is removed.
    pending.before.append(
        partial(remove_earlier_predictions, folder, made.store.fingerprint, inputs, pending.outputs)
    )


def combined(results: Sequence[Result], output: str | None) -> Result:
    """Every stage's section in one manifest, with the whole report in place of its summary."""
    sections = {key: section for result in results for key, section in result.manifest.items()}
    if isinstance(last := results[-1], report.ReportResult):
        sections["report"] = to_plain(last.report)
    return Result(output, sections, all(result.up_to_date for result in results))


def _without_untested(settings: PruneSettings, gathered: OofSection, tests: Sequence[str]) -> PruneSettings:
    """A model with no test predictions could not be part of the blend that predicts them."""
    if not tests:
        return settings
    if address := lone_store(tests):
        found = respelt(open_store(address, ["pool"]).sections.oof.models, gathered.models_in_files)
        absent = absent_by_name(found, gathered)
    else:
        absent = task_named(gathered.task).reader().absent_models(tests, gathered)
    candidates = [model for model in gathered.models if model not in settings.drop]
    left_out = [model for model in candidates if model in absent and model not in settings.keep]
    if len(left_out) in (0, len(candidates)):
        return settings
    log.warning(f"Left out, for lack of test predictions: {listing(left_out, 20)}.")
    return replace(settings, drop=(*settings.drop, *left_out))


def _refuse_slips(sources: Sequence[str], folder: str, settings: RunSettings) -> None:
    """All that can be told before a file is read."""
    if PurePath(folder).suffix.lower() in _FILE_SUFFIXES:
        raise InputError(f"-o {folder}: run writes a folder of results. Give one, such as -o out/.")
    if not settings.report.test:
        own = vars(settings.predict).keys() - vars(settings.oof).keys()
        refusals.refuse_given(settings.predict, own, "applies to test predictions. Give them with --test.")
    refusals.refuse_missing_files(settings.predict)
    refusals.refuse_missing_files(settings.report)
    refusals.refuse_spilt_glob(sources, settings.report.test)
    for text in settings.report.require:
        Condition.parse(text)
    if settings.report.against is not None:
        _refuse_own_baseline(OpenBlend.at(settings.report.against), folder)
    if settings.oof.task is not None:
        _refuse_for_task(task_named(settings.oof.task), settings)


def _inputs(sources: Sequence[str], settings: RunSettings) -> list[str]:
    option_files = [getattr(settings.oof, name) for name in PATH_SETTINGS]
    option_files += [*settings.predict.files, settings.like]
    option_files += [settings.report.ood, settings.report.class_counts]
    return [
        *with_listed_files(sources),
        *with_listed_files(settings.report.test),
        *filter(None, option_files),
    ]


def _refuse_clashes(sources: Sequence[str], folder: str, predictions: str, settings: RunSettings) -> None:
    """No stage knows the other stages' inputs and outputs."""
    pool, inputs = join(folder, RUN_POOL), _inputs(sources, settings)
    stores = [pool, *(default_output(pool, stage) for stage in ("pruned", "fit", "blend", "report"))]
    reporting = replace(settings.report, html=settings.html_in(folder))
    refusals.refuse_clashes(reporting, inputs, [*stores, *map(manifest_address, stores), predictions])
    refuse_data_files(reporting)
    if settings.report.test:
        refuse_inputs(predictions, inputs)
        refuse_users_predictions(folder, predictions)


def _refuse_users_page(folder: str, settings: RunSettings) -> None:
    if settings.report.html is None:
        refuse_users_report(settings.html_in(folder))


def _refuse_own_baseline(earlier: OpenBlend, folder: str) -> None:
    if resolve(earlier.store.address) == resolve(join(folder, RUN_BLEND)):
        raise InputError(
            f"--against {earlier.store.address}: this run would replace that blend, and compare the new one "
            f"with itself. Give -o another folder, or copy {folder} and name the copy."
        )


def _refuse_for_task(task: Task, settings: RunSettings) -> None:
    refusals.refuse_lacking(task, settings.predict)
    refusals.refuse_lacking(task, settings.report)


def _refuse_for_metric(pool: Sections, settings: RunSettings) -> None:
    metric = str(with_recipe(settings.fit, pool).metric)
    refusals.refuse_unwritable(pool.oof, metric, settings.predict)
    for text in settings.report.require:
        Condition.parse(text, evaluator_for(pool.oof.task).measured(len(pool.oof.classes), metric))


def _to_score(settings: ReportSettings, predicted: PredictSection) -> tuple[str, ...]:
    """The report's `test`. A gate is never quietly judged on other rows than those it was given."""
    is_gated, labelled = bool(settings.require or settings.against), predicted.labelled
    gaps = "Some models' test predictions were filled in." if predicted.filled and labelled else None
    if (fault := predicted.label_fault or gaps) is not None:
        if is_gated:
            raise InputError(f"--require and --against cannot be judged on the test labels. {fault}")
        log.warning(f"The test labels cannot be used, so the report is out of fold. {fault}")
        return ()
    if labelled and is_gated and len(settings.test) > 1:
        raise InputError(f"For --require or --against to be judged on the test labels, {_AS_ONE}.")
    if labelled and len(settings.test) == 1:
        return settings.test
    if labelled:
        log.info(f"To score the test predictions on their labels, {_AS_ONE}.")
    elif settings.require:
        log.info("--test has no labels, so --require is judged out of fold.")
    return ()


def _gather_like(sources: Sequence[str], output: str, settings: RunSettings, runtime: Runtime) -> Result:
    """Models come and go, so a `--drop` or `--trust` from `--like` yields to the files and the user."""
    gathering = settings.oof
    if "drop" not in settings.typed:
        gathering = replace(gathering, drop=tuple(m for m in gathering.drop if m not in settings.prune.keep))
    try:
        return _gather(sources, output, gathering, runtime)
    except UnknownModelError as error:
        inherited = getattr(gathering, error.option)
        if error.option in settings.typed or not set(error.unknown) <= set(inherited):
            raise
        present: dict[str, Any] = {error.option: tuple(m for m in inherited if m not in error.unknown)}
        return _gather_like(sources, output, replace(settings, oof=replace(gathering, **present)), runtime)


def _gather(sources: Sequence[str], output: str, settings: OofSettings, runtime: Runtime) -> Result:
    """A pool that is already at `output` is used as it is, if nothing would change it."""
    lone = lone_store(sources)
    already_there = lone is not None and resolve(store_address(lone)) == resolve(output)
    if already_there and replace(settings, seed=None, align=False, trust=(), drop=()) == OofSettings():
        pool = open_store(output, ["pool"])
        if pool.record.format == FORMAT:
            return Result.of(pool, up_to_date=True)
        checked = oof.run(sources, None, settings, runtime, dry_run=True).sections.oof
        if checked.gauge.get("repairs") == pool.sections.oof.gauge.get("repairs"):
            log.warning(
                f"{output} is from an earlier release, and has no profile to check test files against. "
                "To add one, give -o another folder."
            )
            return Result.of(pool, up_to_date=False)
    return oof.run(sources, output, settings, runtime)
