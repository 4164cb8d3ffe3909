"""Reads and checks past forecasts, to fit on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from corestack_cli.core.errors import InputError
from corestack_cli.core.manifest import ForecastLayout
from corestack_cli.core.pool import Pool
from corestack_cli.core.records import to_plain
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.option import options_given
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.targets import Quantiles
from corestack_cli.core.wording import listing, rows_text
from corestack_cli.guards import guard_oof
from corestack_cli.inputs.auxiliary.costs import read_costs
from corestack_cli.inputs.forecasts.checks import middle_level
from corestack_cli.inputs.forecasts.forecast_file import ForecastFile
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
from corestack_cli.inputs.reader import Reading, refuse_inapplicable, without_dropped

_MOST_LISTED = 50


def oof_reading(sources: Sources, settings: OofSettings, runtime: Runtime) -> Reading:
    refuse_inapplicable(settings, "quantile", INAPPLICABLE)
    every = sorted(sources.models)
    files = with_models(sources, without_dropped(every, settings) if every else ())
    files, targets, other_targets = with_targets(files, settings.hub_target)
    joined = join(files, settings.levels)
    pool, label, columns = pool_of(joined, files, sources, settings)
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
    roles = {
        "ids": joined.keys,
        "labels": [label] if label else [],
        "slices": list(structured.pool.slices),
        **structured.columns,
    }
    unused = dict.fromkeys(name for file in files for name in file.unused if name not in roles.values())
    understood = {
        "columns": {role: own for role, own in roles.items() if own},
        "joined_by": "id" if joined.keys else "position",
        "layout": _layout(files, joined.target, targets),
        "rounds": 0 if pool.known_from is None or pool.folds is None else int(pool.folds.max()) + 1,
        "sources": files_by_model(sources, joined.models),
        "unused_columns": list(unused)[:_MOST_LISTED],
        "notes": [
            *skipping_notes(files, targets, other_targets),
            *joined.notes,
            *_label_notes(pool),
            *structured.notes,
        ],
        "gauge": guarded.summary,
    }
    advice = (
        f"Name one of {listing(spare, 12)} with --label-col, or give" if (spare := list(unused)) else "Give"
    )
    unlabelled = (
        f"No labels were found, so this pool serves only `predict`. {advice} their file with --labels."
    )
    warnings = (*joined.warnings, *([unlabelled] if pool.labels is None else []), *guarded.warnings)
    return Reading(
        pool,
        to_plain({key: value for key, value in understood.items() if value or key == "layout"}),
        warnings,
    )


def _layout(files: Sequence[ForecastFile], target: Quantiles, targets: tuple[str, ...]) -> ForecastLayout:
    """That of the first file to have every level. Arrays get headers such as `q0.05`."""
    for layout in (file.layout for file in files):
        headers = {header: level for header, level in layout.headers.items() if level in target.names}
        if layout.level or len(headers) == len(target.names):
            return structs.replace(layout, headers=headers, targets=targets)
    return ForecastLayout({f"q{level}": level for level in target.names}, targets=targets)


def _label_notes(pool: Pool) -> list[str]:
    count = 0 if pool.labels is None else int(np.isnan(pool.labels[0 : pool.n_rows]).sum())
    note = f"There is no label yet for {rows_text(count)}, which are blended but not scored."
    return [note] if count else []
