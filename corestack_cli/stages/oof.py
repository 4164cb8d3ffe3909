"""The `oof` stage: users' files of out-of-fold predictions in, a pool out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import Any

from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log, working
from corestack_cli.core.manifest import Sections
from corestack_cli.core.pool import Block, Pool
from corestack_cli.core.records import to_plain
from corestack_cli.core.settings.keywords import settings_from
from corestack_cli.core.settings.oof import FILE_SETTINGS, OofSettings, as_given
from corestack_cli.core.settings.option import options_given
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.inputs.auxiliary.costs import read_costs
from corestack_cli.inputs.discover import find_files
from corestack_cli.inputs.naming import model_names
from corestack_cli.inputs.reader import Reader, Reading, lone_store, without_dropped
from corestack_cli.inputs.sources_file import PATH_SETTINGS, read_sources, written_out
from corestack_cli.pipeline.inheritance import with_file_names, with_seed
from corestack_cli.stages.blend_inputs import inputs_read
from corestack_cli.stages.refusals import refuse_given
from corestack_cli.stages.result import Result
from corestack_cli.storage.address import store_address
from corestack_cli.storage.blocks import map_pool
from corestack_cli.storage.commit import produce
from corestack_cli.storage.draft import Draft
from corestack_cli.storage.files import replace_file
from corestack_cli.storage.fingerprint import Contents
from corestack_cli.storage.pools import load_pool, write_pool
from corestack_cli.storage.record import FORMAT
from corestack_cli.storage.store import Store, is_store, open_store
from corestack_cli.storage.yaml_files import dump_yaml
from corestack_cli.tasks import READERS, task_named
from corestack_cli.tasks.model_scorer import BlockScores

DEFAULT_OUTPUT = "preds.zarr"
_MEASURED = ("models", "scores", "remarks", "time_ordered", "warnings")


def run(
    sources: Sequence[str], output: str | None, settings: OofSettings, runtime: Runtime, dry_run: bool = False
) -> Result:
    """With `dry_run` no pool is written, and an `output` that ends in `.yaml` gets a sources file."""
    if not sources:
        raise InputError("Give the files, folders or globs that hold the out-of-fold predictions.")
    sources = [store_address(source) if is_store(source) else source for source in sources]
    listed = read_sources(sources)
    settings = settings if listed is None else listed.applied_to(settings)
    lone = lone_store(sources)
    settings = with_seed(settings, open_store(lone, ["pool"]).sections.oof if lone else None)
    paths = list(sources) if listed is None else [*sources, *listed.files]
    option_files = [path for name in PATH_SETTINGS if (path := getattr(settings, name)) is not None]
    inputs = [*paths, *option_files]
    if dry_run:
        with working("Gathering"), _read(sources, settings, runtime) as reading:
            manifest = {"format": FORMAT, "oof": summarise(reading, settings, runtime)}
        if output is not None and PurePath(output).suffix in (".yaml", ".yml"):
            _write_sources(output, reading, settings, inputs)
        return _finish(Result(None, manifest))

    def build(draft: Draft) -> Mapping[str, Any]:
        with working("Gathering"), _read(sources, settings, runtime) as reading:
            pool, score_block = reading.pool, _block_scorer(reading.pool)
            block_scores = write_pool(draft, pool, runtime, score_block, BlockScores, settings.compress)
            section = _section(reading, block_scores, settings)
        draft.inputs = inputs_read(Sections({"oof": section}).oof, *contents)
        return {"oof": section}

    # A lone file may be named for a folder above those that the fingerprint sees.
    names = model_names(find_files(paths))
    with working("Looking for changes"):
        contents = [Contents.of(group) for group in (paths, *([file] for file in option_files))]
    identity = [[group.fingerprint for group in contents], names, with_file_names(settings, PATH_SETTINGS)]
    committed = produce(output or DEFAULT_OUTPUT, "pool", identity, build, runtime.force, inputs)
    return _finish(Result.of(*committed))


@contextmanager
def _read(sources: Sequence[str], settings: OofSettings, runtime: Runtime) -> Iterator[Reading]:
    stores = [open_store(source, ["pool"]) for source in sources if is_store(source)]
    changes_rows = (
        settings.labels or settings.folds or settings.group_col or settings.weight_col or settings.slice_col
    )
    if len(stores) == len(sources) == 1 and not changes_rows:
        yield _as_it_was_read(stores[0], settings, runtime)
        return
    with _reader_of(sources, settings).read_oof(sources, settings, runtime) as reading:
        for store in stores:
            _refuse_lost_structure(store, reading.pool)
        yield reading


def _reader_of(sources: Sequence[str], settings: OofSettings) -> Reader:
    if settings.task is not None:
        return task_named(settings.task).reader()
    readers: Iterator[Reader] = (load() for load in READERS)
    return next(reader for reader in readers if reader.recognises(sources, settings))


def _refuse_lost_structure(store: Store, gathered: Pool) -> None:
    """Only predictions and labels follow an old pool into a new one."""
    old, name = load_pool(store), PurePath(store.address).name
    for what, had, has, flag in (
        ("groups", old.groups is not None, gathered.groups is not None, "--group-col"),
        ("weights", old.weights is not None, gathered.weights is not None, "--weight-col"),
        ("time order", old.time_ordered, gathered.time_ordered, "--time-ordered"),
    ):
        if had and not has:
            raise InputError(f"The new pool would lose the {what} of {name}. Give {flag} again.")
    if old.slices and not gathered.slices:
        log.info(f"The slices of {name} are not carried over. Give them with --slice-col.")
    for field in ("folds", "costs"):
        if getattr(old, field) is not None and getattr(gathered, field) is None:
            log.info(f"The {field} of {name} are not carried over. Give them with --{field}.")


def _as_it_was_read(store: Store, settings: OofSettings, runtime: Runtime) -> Reading:
    """A pool with all that was understood of its files, so that test files are still read alike."""
    refuse_given(
        settings,
        FILE_SETTINGS,
        f"cannot change the pool {store.address}. Give the files that it was made from.",
    )
    pool, oof = load_pool(store), store.sections.oof
    if settings.task not in (None, pool.task):
        raise InputError(
            f"{store.address} is a {pool.task} pool, which --task {settings.task} cannot change."
        )
    settings = replace(settings, drop=tuple(name for name in settings.drop if name not in oof.dropped))
    pool = pool.with_models(without_dropped(pool.models, settings))
    costs = pool.costs if settings.costs is None else read_costs(settings.costs, pool.models)
    pool = replace(pool, costs=costs, time_ordered=pool.time_ordered or bool(settings.time_ordered))
    understood = {key: value for key, value in store.manifest["oof"].items() if key not in _MEASURED}
    reading = Reading(pool, understood, oof.warnings)
    guard = task_named(pool.task).old_pool_guard
    if store.record.format == FORMAT or guard is None:
        return reading
    trusted = settings.trust or oof.settings.get("trust", ())
    settings = replace(settings, trust=tuple(name for name in trusted if name not in settings.drop))
    return guard()(reading, store, settings, runtime)


def summarise(reading: Reading, settings: OofSettings, runtime: Runtime) -> dict[str, Any]:
    """The manifest's `oof` section for a pool that is not written."""
    block_scores = map_pool(_block_scorer(reading.pool), reading.pool, runtime, "Scoring the models")
    return _section(reading, list(block_scores), settings)


def _block_scorer(pool: Pool) -> Callable[[Block], BlockScores]:
    return partial(task_named(pool.task).scorer.score_block, target=pool.target, weights=pool.weights)


def _section(reading: Reading, block_scores: Sequence[BlockScores], settings: OofSettings) -> dict[str, Any]:
    pool = reading.pool
    findings = task_named(pool.task).scorer.score_models(pool, block_scores)
    understood = dict(reading.understood)
    # A copied pool keeps the settings that its files were read with, for `--like` to repeat.
    original = settings_from(as_given(understood.pop("settings", {})), OofSettings)
    given = {name: getattr(settings, name) for name in (*options_given(settings), "compress")}
    dropped = sorted({*understood.pop("dropped", ()), *settings.drop})
    section = {
        "task": pool.task,
        "models": pool.models,
        **({"dropped": dropped} if dropped else {}),
        "rows": pool.n_rows,
        "classes": pool.classes,
        "folds": 0 if pool.folds is None else len(set(pool.folds.tolist())),
        "time_ordered": pool.time_ordered,
        "metric": findings.metric,
        "scores": findings.scores,
        "remarks": findings.remarks,
        **understood,
        "warnings": list(dict.fromkeys([*reading.warnings, *findings.warnings])),
        "settings": with_file_names(replace(original, **given), PATH_SETTINGS),
    }
    return dict(to_plain(section))


def _write_sources(output: str, reading: Reading, settings: OofSettings, inputs: Sequence[str]) -> None:
    if reading.plan is None:
        raise InputError(
            f"A sources file describes tables and arrays, and cannot be written for {reading.pool.task}."
        )
    if is_store(output):
        raise InputError(f"{output} is the manifest of a store. Give -o another name, such as sources.yaml.")
    text = dump_yaml(written_out(reading.plan, settings, output))
    replace_file(output, text.encode(), inputs, kind="sources")
    log.info(f"Wrote {output}. Edit it, then run: corestack oof {output}")


def _finish(result: Result) -> Result:
    for warning in result.sections.oof.warnings:
        log.warning(warning)
    return result
