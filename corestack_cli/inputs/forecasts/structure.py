"""The rounds of a pool of forecasts or, where its rows are not forecasts in time, its folds and groups."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Pool
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.wording import listing
from corestack_cli.formats.cells import ArrayCells, Coded, ColumnCells
from corestack_cli.inputs import names
from corestack_cli.inputs.columns import find_columns
from corestack_cli.inputs.dependence import find_dependence, groups_of
from corestack_cli.inputs.forecasts import roles
from corestack_cli.inputs.forecasts.checks import middle_level
from corestack_cli.inputs.forecasts.keys import numbered
from corestack_cli.inputs.load.facts import fold_numbers, row_weights
from corestack_cli.inputs.times import times_of
from corestack_cli.methods.folds import BLENDER_FOLDS, follows_time, time_folds
from corestack_cli.methods.quantiles.rounds import Rounds, horizons_of

Columns = Mapping[str, Callable[[], Coded]]
"""Those that say something of each row, read only when they are called."""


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
    pool = _weighted(pool, None if weight is None else row_weights(_cells(columns[weight]), slice(None)))
    folds = None if fold is None else fold_numbers(_cells(columns[fold]))
    pool = replace(pool, folds=folds if folds is not None and 0 <= folds.min() < folds.max() else None)
    due = next((name for name in (*pool.ids, *columns) if roles.is_due(name)), None)
    time = time or next(
        (name for name in pool.ids if roles.is_origin(name)), due if due in pool.ids else None
    )
    reasons: Mapping[str, str] = {}
    if seeks and time is None and not settings.time_ordered:
        others = {name: partial(_cells, read) for name, read in columns.items() if name not in (weight, fold)}
        seeks_time = settings.time_ordered is None and group is None
        found = find_dependence(
            middle_level(pool), others, groups=settings.group_col is None, time=seeks_time
        )
        group, time, reasons = group or found.group, found.time, found.reasons

    horizons = _horizons(columns, time, due)
    pool = replace(pool, extras={} if horizons is None else {"horizons": horizons})
    if settings.time_ordered is not False and (
        timed := _with_rounds(pool, columns, time, due, horizons, settings)
    ):
        if settings.named_group_col:
            raise InputError(
                "--group-col does not apply to rounds of forecasts, whose series go on from one round to the "
                "next. To hold out whole groups instead, add --no-time-ordered."
            )
        return Structured(
            timed, {"time": time, "weight": weight}, tuple(reasons.get("time", "").splitlines())
        )
    groups = groups_of(_cells(columns[group])) if group else None
    if groups is None and settings.group_col is None and time is not None:
        groups = _series(pool, columns)
    named = {"fold": None if pool.folds is None else fold, "group": group, "weight": weight}
    note = "The rows are not blended round by round, so those of one series stay in one fold."
    return Structured(
        replace(pool, groups=groups), named, (*reasons.values(), *[note] * (groups is not None and not group))
    )


def _stated(columns: Columns, name: str | None, flag: str) -> str | None:
    found = find_columns(columns, [name])
    if name is not None and not found:
        raise InputError(
            f"{flag} {name}: the files do not all have that column. "
            f"They have {listing(columns, 12) or 'none to spare'}."
        )
    return next(iter(found), None)


def _cells(read: Callable[[], Coded]) -> ColumnCells:
    coded = read()
    return ArrayCells(np.array([*coded.values, ""])[coded.codes])


def _weighted(pool: Pool, weights: Floats | None) -> Pool:
    pool = replace(pool, weights=weights)
    if pool.labels is None or (labelled := ~np.isnan(pool.labels[0 : pool.n_rows])).all():
        return pool
    return pool.fitting_only(labelled)


def _times(columns: Columns, name: str) -> Array:
    coded = columns[name]()
    if (coded.codes < 0).any():
        raise InputError(f"The column {name!r} is empty for some forecasts, so they have no place in time.")
    return np.asarray(times_of(ArrayCells(np.array(coded.values)), f"The column {name!r}")[coded.codes])


def _horizons(columns: Columns, origin: str | None, due: str | None) -> Floats | None:
    if name := next(filter(roles.is_horizon, columns), None):
        return _cells(columns[name]).numbers()
    return (
        horizons_of(_times(columns, origin), _times(columns, due))
        if origin and due and origin != due
        else None
    )


def _with_rounds(
    pool: Pool,
    columns: Columns,
    time: str | None,
    due: str | None,
    horizons: Floats | None,
    settings: OofSettings,
) -> Pool | None:
    """`None` if the rows are not forecasts in time. One round counts, as its rows share one surprise."""
    if time is None and not settings.time_ordered:
        return None
    if time is None:
        origins: Array = (
            time_folds(np.arange(pool.n_rows), BLENDER_FOLDS) if pool.folds is None else pool.folds
        )
    else:
        origins = _times(columns, time)
    if time == due and not np.ptp(origins):
        return None
    if time == due and pool.folds is not None and follows_time(pool.folds, origins):
        origins = pool.folds  # The windows of a backtest.
    is_dated = due is not None and time is not None and (time != due or horizons is None)
    rounds = Rounds.of(origins, _times(columns, str(due)) if is_dated else None, horizons)
    blocks = rounds.blocks(pool.counted)
    return replace(pool, time_ordered=True, folds=rounds.of_row, known_from=rounds.known_from, times=blocks)


def _series(pool: Pool, columns: Columns) -> Ints | None:
    keys = [n for n in pool.ids if not (roles.is_origin(n) or roles.is_due(n) or roles.is_horizon(n))]
    series = numbered((columns[name]() for name in keys), pool.n_rows)
    return series if BLENDER_FOLDS <= series.max() + 1 < pool.n_rows else None
