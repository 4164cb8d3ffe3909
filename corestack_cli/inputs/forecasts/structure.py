"""The rounds of a pool of forecasts or, where its rows are not forecasts in time, its folds and groups."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Pool
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.wording import listing
from corestack_cli.inputs import names
from corestack_cli.inputs.columns import first_column
from corestack_cli.inputs.dependence import find_dependence
from corestack_cli.inputs.forecasts import roles
from corestack_cli.inputs.forecasts.checks import middle_level
from corestack_cli.inputs.forecasts.keys import numbered
from corestack_cli.inputs.forecasts.timing import Columns, Timing, cells_of
from corestack_cli.inputs.load.facts import fold_numbers, groups_of, row_weights, slices_of, usable_folds
from corestack_cli.methods.folds import BLENDER_FOLDS, time_folds
from corestack_cli.methods.quantiles.rounds import Rounds


@dataclass(frozen=True)
class Structured:
    pool: Pool
    columns: dict[str, str | None]
    """The one that gave each of `fold`, `group`, `weight` and `time`."""
    notes: tuple[str, ...] = ()


def with_structure(pool: Pool, columns: Columns, settings: OofSettings, seeks: bool = True) -> Structured:
    """A row with no label gets no weight. It `seeks` groups and time in the errors, or only in names."""
    weight, group, time, fold = (
        _stated(columns, name, flag)
        for name, flag in (
            (settings.weight_col, "--weight-col"),
            (settings.named_group_col, "--group-col"),
            (settings.time_col, "--time-col"),
            (settings.fold_col, "--fold-col"),
        )
    )
    fold = fold or next(filter(names.is_fold, columns), None)
    pool = _weighted(pool, None if weight is None else row_weights(cells_of(columns[weight])))
    sliced = filter(None, (_stated(columns, name, "--slice-col") for name in settings.slice_col))
    pool = replace(pool, slices={name: slices_of(cells_of(columns[name]), name) for name in sliced})
    pool = replace(pool, folds=None if fold is None else usable_folds(fold_numbers(cells_of(columns[fold]))))
    timing = Timing.of(columns, pool.ids, time)
    reasons: Mapping[str, str] = {}
    if seeks and timing.column is None and not settings.time_ordered:
        others = {
            name: partial(cells_of, read) for name, read in columns.items() if name not in (weight, fold)
        }
        seeks_time = settings.time_ordered is None and group is None
        found = find_dependence(
            middle_level(pool), others, groups=settings.group_col is None, time=seeks_time
        )
        group, reasons = group or found.group, found.reasons
        timing = Timing.of(columns, pool.ids, found.time)

    time, horizons = timing.column, timing.horizons
    pool = replace(pool, extras={} if horizons is None else {"horizons": horizons})
    if settings.time_ordered is not False and (
        timed := _with_rounds(pool, timing, fold in pool.ids, settings)
    ):
        if settings.named_group_col:
            raise InputError(
                "--group-col does not apply to rounds of forecasts, whose series go on from one round to the "
                "next. To hold out whole groups instead, add --no-time-ordered."
            )
        return Structured(
            timed, {"time": time, "weight": weight}, tuple(reasons.get("time", "").splitlines())
        )
    groups = groups_of(cells_of(columns[group])) if group else None
    if groups is None and settings.group_col is None and time is not None:
        groups = _series(pool, columns)
    named = {"fold": None if pool.folds is None else fold, "group": group, "weight": weight}
    note = "The rows are not blended round by round, so those of one series stay in one fold."
    return Structured(
        replace(pool, groups=groups),
        named,
        (*reasons.values(), *([note] if groups is not None and not group else [])),
    )


def _stated(columns: Columns, name: str | None, flag: str) -> str | None:
    found = first_column(columns, name)
    if name is not None and found is None:
        raise InputError(
            f"{flag} {name}: the files do not all have that column. "
            f"They have {listing(columns, 12) or 'none to spare'}."
        )
    return found


def _weighted(pool: Pool, weights: Floats | None) -> Pool:
    pool = replace(pool, weights=weights)
    if pool.labels is None or (labelled := ~np.isnan(pool.labels[0 : pool.n_rows])).all():
        return pool
    return pool.fitting_only(labelled)


def _with_rounds(pool: Pool, timing: Timing, folds_overlap: bool, settings: OofSettings) -> Pool | None:
    """`None` if the rows are not forecasts in time. One round counts, as its rows share one surprise."""
    rounds = timing.rounds(pool.folds, folds_overlap)
    if timing.column is None and settings.time_ordered:
        spans = time_folds(np.arange(pool.n_rows), BLENDER_FOLDS) if pool.folds is None else pool.folds
        rounds = Rounds.of(spans, None, timing.horizons)
    if rounds is None:
        return None
    blocks = rounds.blocks(pool.counted)
    return replace(pool, time_ordered=True, folds=rounds.of_row, known_from=rounds.known_from, times=blocks)


def _series(pool: Pool, columns: Columns) -> Ints | None:
    keys = [n for n in pool.ids if not (roles.is_time(n) or roles.is_horizon(n))]
    series = numbered((columns[name]() for name in keys), pool.n_rows)
    return series if BLENDER_FOLDS <= series.max() + 1 < pool.n_rows else None
