"""Reads and checks new forecasts, as the past ones were read."""

from dataclasses import replace

import numpy as np

from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.feedback import log
from corestack_cli.core.manifest import ForecastLayout
from corestack_cli.core.pool import Pool
from corestack_cli.core.records import to_plain
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.targets import Quantiles
from corestack_cli.core.wording import listing, rows_text
from corestack_cli.inputs.forecasts.checks import guard_forecasts
from corestack_cli.inputs.forecasts.joining import join, with_targets
from corestack_cli.inputs.forecasts.pools import (
    INAPPLICABLE,
    Sources,
    files_by_model,
    pool_of,
    skipping_notes,
    with_models,
)
from corestack_cli.inputs.forecasts.structure import with_structure
from corestack_cli.inputs.raw_labels import are_placeholders
from corestack_cli.inputs.reader import MissingModelError, Reading
from corestack_cli.methods.forward.quantiles import is_present

_MOST_NAMED = 6


def new_reading(sources: Sources, settings: OofSettings, expected: Expected, runtime: Runtime) -> Reading:
    """`settings` are those by which the out-of-fold files were read."""
    oof, found = expected.oof, sources.models
    if unknown := sorted(found - set(oof.models_in_files)):
        log.warning(f"Skipped {listing(unknown, 12)}, as the blend has no such model. Fit again to add one.")
    if found.isdisjoint(expected.required):
        raise MissingModelError(
            f"The blend needs some of {listing(expected.required, 12)}, but got {listing(sorted(found), 12)}."
        )
    files = with_models(sources, oof.models)
    targets = (oof.layout or ForecastLayout()).targets
    files, _, other_targets = with_targets(files, targets)
    joined = join(files, Quantiles(oof.classes).levels.tolist(), averages_folds=True)
    for note in (*skipping_notes(files, targets, other_targets), *joined.notes):
        log.info(note)
    fault = None
    try:
        pool, _, columns = pool_of(joined, files, sources, settings)
    except InputError as error:
        (pool, _, columns), fault = pool_of(joined, files, Sources({}), settings), str(error)
    if pool.labels is not None and are_placeholders(pool.labels[0 : pool.n_rows]):
        pool = replace(pool, labels=None)
    weight, time = (name if name in columns else None for name in (oof.columns.weight, oof.columns.time))
    as_before = (
        OofSettings(weight_col=weight, time_col=time)
        if oof.rounds
        else OofSettings(weight_col=weight, time_ordered=False)
    )
    as_before = replace(as_before, slice_col=tuple(name for name in oof.columns.slices if name in columns))
    reading = checked_new(with_structure(pool, columns, as_before, seeks=False).pool, expected, runtime)
    understood = {**reading.understood, "sources": files_by_model(sources, joined.models)}
    return Reading(reading.pool, understood, (*joined.warnings, *reading.warnings), fault)


def checked_new(pool: Pool, expected: Expected, runtime: Runtime) -> Reading:
    """With all the blend's models, those that have no file forecasting no row."""
    if expected.align:
        raise InputError(f"--align does not apply to quantile: {INAPPLICABLE['align']}.")
    guarded = guard_forecasts(pool, expected, runtime)
    absent = [name for name in expected.required if name not in pool.models]
    pool = pool.with_absent(expected.oof.models)
    retained = pool.indices_of(expected.required)
    present = np.hstack([is_present(pool.predictions.read(retained, rows)) for rows in pool.spans()])
    if lacking := int((~present.any(axis=0)).sum()):
        raise InputError(
            f"None of the retained models, {listing(expected.required, 12)}, forecasts "
            f"{rows_text(lacking)}. Give their forecasts, or fit again with --keep MODEL."
        )
    gaps = zip(expected.required, np.count_nonzero(~present, axis=1), strict=True)
    if partly := [f"{name!r} lacks {count:,}" for name, count in gaps if count and name not in absent]:
        some = ", ".join(partly[:_MOST_NAMED])
        log.info(f"Of {rows_text(pool.n_rows)}, {some}. The other models share that weight.")
    warning = f"No forecasts of {listing(absent, 12)} were given, so the other models share their weight."
    warnings = (warning, *guarded.warnings) if absent else guarded.warnings
    return Reading(pool, to_plain({"gauge": guarded.summary}), warnings)
