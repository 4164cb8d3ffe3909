"""When each forecast was made, and which time it is for."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.formats.cells import ArrayCells, Coded
from corestack_cli.inputs.forecasts import roles
from corestack_cli.inputs.times import times_of
from corestack_cli.methods.folds import consecutive, follows_time
from corestack_cli.methods.quantiles.rounds import Rounds, horizons_of

Columns = Mapping[str, Callable[[], Coded]]
"""Those that say something of each row, read only when they are called."""

_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([ T]\d.*)?)?")


@dataclass(frozen=True)
class Timing:
    columns: Columns
    origin: str | None
    """The column that says when each was made."""
    due: str | None
    """The one that gives the time forecast."""

    @classmethod
    def of(cls, columns: Columns, keys: Collection[str], stated: str | None) -> Self:
        """By their names. Failing that, of two columns of dates the earlier is the origin."""
        origins = [
            name for name in (*keys, *columns) if roles.is_origin(name) and _has_times(columns[name]())
        ]
        origin = stated if stated and not roles.is_due(stated) else next(iter(origins), None)
        dated = [name for name in keys if name != origin and _has_dates(columns[name]())]
        named = [name for name in (*keys, *columns) if roles.is_due(name) and name != origin]
        if origin is None and len(dated) > 1:
            origin, *_, due = sorted(dated, key=lambda name: _times(columns, name).mean())
            return cls(columns, origin, due)
        found = stated if stated in named else next((n for n in named if n in keys), None)
        return cls(columns, origin, found or next(iter([*dated, *named] if origin else dated), None))

    @property
    def column(self) -> str | None:
        """The one that orders the rows."""
        return self.origin or self.due

    @property
    def horizons(self) -> Floats | None:
        if name := next(filter(roles.is_horizon, self.columns), None):
            return cells_of(self.columns[name]).numbers()
        if self.origin and self.due:
            return horizons_of(_times(self.columns, self.origin), _times(self.columns, self.due))
        return None

    def rounds(self, folds: Ints | None, may_overlap: bool) -> Rounds | None:
        """`None` without two times to forecast or an origin. The `folds` may be a backtest's windows."""
        due = None if self.due is None else _times(self.columns, self.due)
        if self.origin is not None:
            return Rounds.of(_times(self.columns, self.origin), due, self.horizons)
        if due is None or not np.ptp(due):
            return None
        steps, horizons = consecutive(due), self.horizons
        if horizons is not None and np.isfinite(horizons).all():
            return Rounds.of(steps - horizons, steps, None)
        if folds is not None and (may_overlap or follows_time(folds, steps)):
            starts = np.full(folds.max() + 1, steps.max())
            np.minimum.at(starts, folds, steps)
            return Rounds.of(starts[folds] - 1, steps, None)
        return Rounds.of(steps, steps, None)


def cells_of(read: Callable[[], Coded]) -> ArrayCells:
    coded = read()
    return ArrayCells(coded.by_row(coded.values, ""))


def times_in(coded: Coded, name: str) -> Array:
    """Of its distinct values."""
    return times_of(ArrayCells(np.array(coded.values)), f"The column {name!r}")


def _times(columns: Columns, name: str) -> Array:
    coded = columns[name]()
    if (coded.codes < 0).any():
        raise InputError(f"The column {name!r} is empty for some forecasts, so they have no place in time.")
    return np.asarray(times_in(coded, name)[coded.codes])


def _has_dates(coded: Coded) -> bool:
    return bool(coded.values) and all(map(_ISO_DATE.fullmatch, coded.values))


def _has_times(coded: Coded) -> bool:
    """An `origin` may also be an airport."""
    return all(re.search(r"\d", value) for value in coded.values)
