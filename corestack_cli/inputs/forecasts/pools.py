"""From files of forecasts, once read, to a checked pool."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from msgspec import structs

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.feedback import log
from corestack_cli.core.manifest import ForecastLayout
from corestack_cli.core.pool import Pool, PredictionSource
from corestack_cli.core.records import to_plain
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.option import options_given
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.targets import Quantiles
from corestack_cli.core.wording import listing, rows_text
from corestack_cli.formats.table import FileTable
from corestack_cli.guards import guard_oof
from corestack_cli.inputs.auxiliary.costs import read_costs
from corestack_cli.inputs.forecasts.checks import guard_forecasts, middle_level
from corestack_cli.inputs.forecasts.joining import JoinedForecasts, join, with_targets
from corestack_cli.inputs.forecasts.one_file import ForecastFile
from corestack_cli.inputs.forecasts.row_files import RowFile
from corestack_cli.inputs.forecasts.structure import Columns, with_structure
from corestack_cli.inputs.reader import MissingModelError, Reading, refuse_inapplicable, without_dropped
from corestack_cli.methods.forward.quantiles import is_present

_INAPPLICABLE = {
    "positive": "it has no classes",
    "align": "a forecast that is upside down cannot be told from one that crosses",
    "on_missing": "any model may lack any row",
}
_MOST_LISTED = 50


@dataclass(frozen=True)
class Sources:
    """Files by the names that the manifest gives them."""

    forecasts: Mapping[str, ForecastFile]
    labels: FileTable | None = None
    folds: FileTable | None = None


def oof_reading(sources: Sources, settings: OofSettings, runtime: Runtime) -> Reading:
    refuse_inapplicable(settings, "quantile", _INAPPLICABLE)
    every = sorted({model.name for file in sources.forecasts.values() for model in file.models})
    files = _with_models(sources, without_dropped(every, settings) if every else ())
    files, targets, other_targets = with_targets(files, settings.hub_target)
    joined = join(files, settings.levels)
    pool, label, columns = _pool_of(joined, files, sources, settings)
    if settings.label_col is not None and label is None:
        raise InputError(f"--label-col {settings.label_col}: no file has that column of numbers.")
    structured = with_structure(pool, columns, settings)
    pool = replace(
        structured.pool, costs=None if settings.costs is None else read_costs(settings.costs, pool.models)
    )
    guarded = guard_oof(
        middle_level(pool),
        align=False,
        joined_by_id=bool(joined.keys) or len(files) == 1,
        trusted=[name for name in settings.trust if name not in settings.drop],
        runtime=runtime,
        given=options_given(settings),
    )
    roles = {"ids": joined.keys, "labels": [label] if label else [], **structured.columns}
    unused = dict.fromkeys(name for file in files for name in file.unused if name not in roles.values())
    understood = {
        "columns": {role: own for role, own in roles.items() if own},
        "joined_by": "id" if joined.keys else "position",
        "layout": _layout(files, joined.target, targets),
        "rounds": 0 if pool.known_from is None or pool.folds is None else int(pool.folds.max()) + 1,
        "sources": _files_by_model(sources, joined.models),
        "unused_columns": list(unused)[:_MOST_LISTED],
        "notes": [
            *_skipping_notes(files, targets, other_targets),
            *joined.notes,
            *_label_notes(pool),
            *structured.notes,
        ],
        "gauge": guarded.summary,
    }
    unlabelled = "No labels were found, so this pool serves only `predict`. Give their file with --labels."
    warnings = (*joined.warnings, *[unlabelled] * (pool.labels is None), *guarded.warnings)
    return Reading(
        pool,
        to_plain({key: value for key, value in understood.items() if value or key == "layout"}),
        warnings,
    )


def new_reading(sources: Sources, settings: OofSettings, expected: Expected, runtime: Runtime) -> Reading:
    """`settings` are those by which the out-of-fold files were read."""
    oof, found = expected.oof, {model.name for file in sources.forecasts.values() for model in file.models}
    if unknown := sorted(found - set(oof.models_in_files)):
        log.warning(f"Skipped {listing(unknown, 12)}, as the blend has no such model. Fit again to add one.")
    if found.isdisjoint(expected.required):
        raise MissingModelError(
            f"The blend needs some of {listing(expected.required, 12)}, but got {listing(sorted(found), 12)}."
        )
    files = _with_models(sources, oof.models)
    targets = (oof.layout or ForecastLayout()).targets
    files, _, other_targets = with_targets(files, targets)
    joined = join(files, Quantiles(oof.classes).levels.tolist(), averages_folds=True)
    for note in (*_skipping_notes(files, targets, other_targets), *joined.notes):
        log.info(note)
    fault = None
    try:
        pool, _, columns = _pool_of(joined, files, sources, settings)
    except InputError as error:
        (pool, _, columns), fault = _pool_of(joined, files, Sources({}), settings), str(error)
    weight, time = (name if name in columns else None for name in (oof.columns.weight, oof.columns.time))
    as_before = (
        OofSettings(weight_col=weight, time_col=time)
        if oof.rounds
        else OofSettings(weight_col=weight, time_ordered=False)
    )
    reading = checked_new(with_structure(pool, columns, as_before, seeks=False).pool, expected, runtime)
    understood = {**reading.understood, "sources": _files_by_model(sources, joined.models)}
    return Reading(reading.pool, understood, (*joined.warnings, *reading.warnings), fault)


def checked_new(pool: Pool, expected: Expected, runtime: Runtime) -> Reading:
    """With all the blend's models, those that have no file forecasting no row."""
    if expected.align:
        raise InputError(f"--align does not apply to quantile: {_INAPPLICABLE['align']}.")
    guarded = guard_forecasts(pool, expected, runtime)
    models = expected.oof.models
    absent = [name for name in expected.required if name not in pool.models]
    source = _WithAbsent(
        pool.predictions,
        [pool.models.index(n) if n in pool.models else None for n in models],
        len(pool.classes),
    )
    pool = replace(pool, models=models, predictions=source, costs=None)
    retained = pool.indices_of(expected.required)
    if lacking := sum(
        int((~is_present(source.read(retained, rows)).any(axis=0)).sum()) for rows in pool.spans()
    ):
        raise InputError(
            f"None of the retained models, {listing(expected.required, 12)}, forecasts "
            f"{rows_text(lacking)}. Give their forecasts, or fit again with --keep MODEL."
        )
    warning = f"No forecasts of {listing(absent, 12)} were given, so the other models share their weight."
    return Reading(pool, to_plain({"gauge": guarded.summary}), (*[warning] * bool(absent), *guarded.warnings))


@dataclass(frozen=True)
class _WithAbsent:
    source: PredictionSource
    indices: Sequence[int | None]
    n_levels: int

    def read(self, models: Sequence[int], rows: slice) -> Floats:
        there = {at: index for at, model in enumerate(models) if (index := self.indices[model]) is not None}
        block = np.full((len(models), rows.stop - rows.start, self.n_levels), np.nan)
        block[list(there)] = self.source.read(list(there.values()), rows)
        return block


def _with_models(sources: Sources, models: Sequence[str]) -> list[ForecastFile]:
    wanted = set(models)
    files = [
        replace(file, models=[m for m in file.models if m.name in wanted])
        for file in sources.forecasts.values()
    ]
    return [file for file in files if file.models] or files


def _pool_of(
    joined: JoinedForecasts, files: Sequence[ForecastFile], sources: Sources, settings: OofSettings
) -> tuple[Pool, str | None, Columns]:
    """With the name of its label, and every column that says something of its rows."""
    labels, label = joined.labels, next((file.label for file in files if file.label), None)
    columns: dict[str, Any] = {name: partial(joined.columns.__getitem__, name) for name in joined.columns}
    for table in filter(None, (sources.folds, sources.labels)):
        matched = RowFile.matched(table, joined)
        if table is sources.labels:
            labels = matched.labels(label := matched.label_column(settings.label_col))
        others = [
            n for n, own in table.columns.items() if n not in (label, *matched.keys) and len(own.shape) == 1
        ]
        if table is sources.folds and len(others) == 1:
            columns[settings.fold_col or "fold"] = partial(matched.column, others[0])
        columns = {name: partial(matched.column, name) for name in others} | columns
    if labels is not None:
        labels = np.where(labels == settings.ignore_label, np.nan, labels)
    ids = {name: np.array([*own.values, ""], object)[own.codes] for name, own in joined.ids.items()}
    has_labels = labels is not None and not np.isnan(labels).all()
    pool = Pool(
        "quantile",
        joined.models,
        joined.target.names,
        joined.n_rows,
        joined.forecasts,
        labels if has_labels else None,
        ids,
    )
    return pool, label, columns


def _layout(files: Sequence[ForecastFile], target: Quantiles, targets: tuple[str, ...]) -> ForecastLayout:
    """That of the first file to have every level. Arrays get headers such as `q0.05`."""
    for layout in (file.layout for file in files):
        headers = {header: level for header, level in layout.headers.items() if level in target.names}
        if layout.level or len(headers) == len(target.names):
            return structs.replace(layout, headers=headers, targets=targets)
    return ForecastLayout({f"q{level}": level for level in target.names}, targets=targets)


def _files_by_model(sources: Sources, models: Sequence[str]) -> dict[str, dict[str, list[str]]]:
    by_model: dict[str, list[str]] = {name: [] for name in models}
    for shown, file in sources.forecasts.items():
        for model in file.models:
            by_model.get(model.name, []).append(shown)
    return {name: {"files": files} for name, files in by_model.items()}


def _skipping_notes(
    files: Sequence[ForecastFile], targets: Sequence[str], others: Sequence[str]
) -> list[str]:
    types = dict.fromkeys(name for file in files for name in file.other_types)
    notes = [f"Skipped the output types that are not quantiles: {listing(types)}."] * bool(types)
    return notes + [
        f"Read the target {listing(targets)}, and skipped {listing(others)}. --hub-target chooses."
    ] * bool(others)


def _label_notes(pool: Pool) -> list[str]:
    count = 0 if pool.labels is None else int(np.isnan(pool.labels[0 : pool.n_rows]).sum())
    return [f"There is no label yet for {rows_text(count)}, which are blended but not scored."] * bool(count)
