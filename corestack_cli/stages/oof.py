"""The `oof` stage: users' files of out-of-fold predictions in, a pool out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import Any

from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.core.records import to_plain
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.readers.discover import find_files
from corestack_cli.readers.meaning.sources import PATH_SETTINGS, draft_sources, read_sources
from corestack_cli.readers.naming import model_names
from corestack_cli.readers.reader import Reader, Reading
from corestack_cli.stages.result import Result
from corestack_cli.storage.blocks import map_pool
from corestack_cli.storage.commit import Draft, produce
from corestack_cli.storage.files import replace_file
from corestack_cli.storage.fingerprint import fingerprint_sources
from corestack_cli.storage.manifest import dump_yaml
from corestack_cli.storage.pools import write_pool
from corestack_cli.tasks import READERS, task_named
from corestack_cli.tasks.survey import Tally

DEFAULT_OUTPUT = "preds.zarr"


def run(
    sources: Sequence[str], output: str | None, settings: OofSettings, runtime: Runtime, dry_run: bool = False
) -> Result:
    """With `dry_run` no pool is written, and an `output` that ends in `.yaml` gets a sources file."""
    if not sources:
        raise InputError("Give the files, folders or globs that hold the out-of-fold predictions.")
    listed = read_sources(sources)
    settings = settings if listed is None else listed.applied_to(settings)
    settings = replace(settings, seed=settings.seed or 0)
    paths = list(sources) if listed is None else [*sources, *listed.files]
    aids = [path for name in PATH_SETTINGS if (path := getattr(settings, name)) is not None]
    if dry_run:
        with _reader_for(sources, settings).read_oof(sources, settings, runtime) as reading:
            manifest = {"format": 1, "oof": summarise(reading, settings, runtime)}
        if output is not None and PurePath(output).suffix in (".yaml", ".yml"):
            _write_sources(
                output,
                manifest["oof"],
                sources if listed is None else listed.files,
                settings,
                [*paths, *aids],
            )
        return _finish(Result(None, manifest))

    def build(draft: Draft) -> Mapping[str, Any]:
        with _reader_for(sources, settings).read_oof(sources, settings, runtime) as reading:
            pool = reading.pool
            survey = partial(task_named(pool.task).surveyor.tally, weights=pool.weights)
            tallies = write_pool(draft, pool, runtime, survey, Tally, settings.compress)
            return {"oof": _section(reading, tallies, settings)}

    # A lone file may be named for a folder above those that the fingerprint sees.
    names = model_names(find_files(paths))
    identity = [
        [fingerprint_sources(group) for group in (paths, *([aid] for aid in aids))],
        names,
        _recorded(settings),
    ]
    store, up_to_date = produce(
        output or DEFAULT_OUTPUT, "pool", identity, build, runtime.force, [*paths, *aids]
    )
    return _finish(Result(store.address, store.manifest, up_to_date))


def _reader_for(sources: Sequence[str], settings: OofSettings) -> Reader:
    if settings.task is not None:
        return task_named(settings.task).reader()
    return next(reader for load in READERS if (reader := load()).recognises(sources, settings))


def summarise(reading: Reading, settings: OofSettings, runtime: Runtime) -> dict[str, Any]:
    """The manifest's `oof` section for a pool that is not written."""
    pool = reading.pool
    survey = partial(task_named(pool.task).surveyor.tally, weights=pool.weights)
    return _section(reading, list(map_pool(survey, pool, runtime, "Scoring the models")), settings)


def _section(reading: Reading, tallies: Sequence[Tally], settings: OofSettings) -> dict[str, Any]:
    pool = reading.pool
    findings = task_named(pool.task).surveyor.findings(pool, tallies)
    section = {
        "task": pool.task,
        "models": pool.models,
        "rows": pool.n_rows,
        "classes": pool.classes,
        "folds": 0 if pool.folds is None else len(set(pool.folds.tolist())),
        "time_ordered": pool.time_ordered,
        "metric": findings.metric,
        "scores": findings.scores,
        "remarks": findings.remarks,
        **reading.understood,
        "warnings": [*reading.warnings, *findings.warnings],
        "settings": _recorded(settings),
    }
    return dict(to_plain(section))


def _recorded(settings: OofSettings) -> OofSettings:
    """A file's content counts, not where it lies."""
    names: dict[str, Any] = {
        name: PurePath(path).name for name in PATH_SETTINGS if (path := getattr(settings, name))
    }
    return replace(settings, **names)


def _write_sources(
    output: str, oof: Any, sources: Sequence[str], settings: OofSettings, inputs: Sequence[str]
) -> None:
    if "columns" not in oof:
        raise InputError(
            f"A sources file describes tables and arrays, and cannot be written for {oof['task']}."
        )
    paths = {file.shown: file.path for file in find_files(sources)}
    replace_file(output, dump_yaml(draft_sources(oof, paths, settings, output)).encode(), inputs)
    log.info(f"Wrote {output}. Edit it, then run: corestack oof {output}")


def _finish(result: Result) -> Result:
    for warning in result.manifest["oof"]["warnings"]:
        log.warning(warning)
    return result
