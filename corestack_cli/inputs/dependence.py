"""Finding the columns that tie rows together: groups such as patients, and an order in time."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import UNLABELLED, Pool
from corestack_cli.core.targets import Values
from corestack_cli.formats.cells import ColumnCells
from corestack_cli.inputs.load.facts import groups_of
from corestack_cli.inputs.naming import words_of
from corestack_cli.inputs.times import dates_of, times_of
from corestack_cli.methods.dependence import (
    Candidate,
    Errors,
    clustering,
    counted_drift,
    dated_drift,
    groups_outlast,
    least_z,
)
from corestack_cli.methods.folds import (
    consecutive,
    follows_time,
    latest_in_group,
    splits_groups,
)

Columns = Mapping[str, Callable[[], ColumnCells]]

_MOST_ROWS = 2**15
_MOST_VALUES = 2**24
_WINDOWS = 32
_MOST_MODELS = 8
_FEWEST_ROWS = 20
_FEWEST_CUTOFFS = 3
_AS_GOOD = 0.8
_GROUP_WORDS = frozenset({"id", "group", "patient", "subject", "user", "customer", "session"})
_TIME_WORDS = frozenset({"ds", "date", "time", "timestamp", "datetime"})
_CUTOFF_WORDS = frozenset({"cutoff", "origin"})
_NUMBERS_AS_DATES = ((19_000_101, 21_001_231), (6e8, 2.2e9), (6e11, 2.2e12), (6e17, 2.2e18))
"""20240131, and the seconds, milliseconds and nanoseconds since 1970."""


@dataclass(frozen=True)
class Dependence:
    group: str | None = None
    """The column whose rows must stay together."""
    time: str | None = None
    """The column that gives the order in time."""
    reasons: Mapping[str, str] = field(default_factory=dict)
    """For "group" and "time", a sentence for the user."""


@dataclass(frozen=True)
class _Evidence:
    """A bounded part of the rows, and their errors."""

    rows: Ints
    errors: Errors
    share: float
    """Of all the rows."""


def find_dependence(pool: Pool, columns: Columns, *, groups: bool, time: bool) -> Dependence:
    """Look for `groups` and for `time` among `columns`, which have a cell for each row of the pool."""
    evidence = _evidence_of(pool) if columns and (groups or time) else None
    if evidence is None:
        return Dependence()
    known_times = None
    if pool.time_ordered:
        known_times = next(one for one in (pool.times, pool.folds, np.arange(pool.n_rows)) if one is not None)
    found = _find(evidence, columns, tuple(pool.ids), pool.groups, known_times, groups=groups, time=time)
    reasons = dict(found.reasons)
    if pool.folds is not None:
        if found.time and not follows_time(pool.folds, times_of(columns[found.time](), found.time)):
            reasons["time"] += " The given folds do not, so they are set aside."
        if found.group and splits_groups(pool.folds, groups_of(columns[found.group]())):
            reasons["group"] += " The given folds split them, so the models' own scores may be too good."
    return replace(found, reasons=reasons)


def find_dependence_of_labels(
    labels: Array,
    columns: Columns,
    ids: tuple[str, ...],
    known_groups: Ints | None,
    *,
    groups: bool,
    time: bool,
) -> Dependence:
    """The same before any model is trained. The `labels` are numbers, or classes numbered from 0 or 1."""
    if len(labels) < _FEWEST_ROWS or not (groups or time):
        return Dependence()
    rows, distinct = np.r_[tuple(_windows(len(labels)))], np.unique(labels)
    if np.array_equal(distinct, np.arange(len(distinct)) + (distinct[0] == 1)):
        errors = Errors.of_classes(consecutive(labels[rows]), None)
    else:
        errors = Errors.of_values(labels[rows], None)
    evidence = _Evidence(rows, errors, len(rows) / len(labels))
    return _find(evidence, columns, ids, known_groups, None, groups=groups, time=time)


def _find(
    evidence: _Evidence,
    columns: Columns,
    ids: tuple[str, ...],
    known_groups: Ints | None,
    known_times: Array | None,
    *,
    groups: bool,
    time: bool,
) -> Dependence:
    """What is found never conflicts with what is known. Of groups that outlast time, and time, time wins."""
    rows, z = evidence.rows, least_z(len(columns))
    candidates = [_candidate(name, read().take(rows)) for name, read in columns.items()]
    subject = "The models' errors" if evidence.errors.has_models else "The labels"
    group = _best_group(evidence, candidates, z) if groups else None
    known_codes = None if known_groups is None else known_groups[rows]
    group_codes = group.codes if group else known_codes
    clock = _backtest_time(columns) if time else None
    why = "The rows come from a backtest"
    if time and clock is None:
        clock = _best_time(evidence.errors, candidates, ids, group_codes, z)
        why = f"{subject} are alike at nearby values of {clock}"
    times = _times_or_none(columns[clock]()) if clock else None
    if times is None or (known_groups is not None and groups_outlast(times, known_groups)):
        clock, times = None, known_times
    if group and times is not None and (group.name == clock or groups_outlast(times[rows], group.codes)):
        group = None

    reasons = {}
    if group:
        reasons["group"] = f"{subject} cluster by {group.name}, so the rows that share one stay in one fold."
    if clock:
        reasons["time"] = f"{why}, so the folds follow {clock} in time."
    return Dependence(group.name if group else None, clock, reasons)


def _windows(n_rows: int, most: int = _MOST_ROWS) -> list[slice]:
    """All the rows, or runs of them from end to end. A run keeps neighbours together and reads fast."""
    if n_rows <= most:
        return [slice(0, n_rows)]
    length = most // _WINDOWS
    starts = np.linspace(0, n_rows - length, _WINDOWS).astype(int).tolist()
    return [slice(start, start + length) for start in starts]


def _evidence_of(pool: Pool) -> _Evidence | None:
    if pool.labels is None:
        return None
    models = np.unique(np.linspace(0, len(pool.models) - 1, _MOST_MODELS).astype(int)).tolist()
    fitting = _MOST_VALUES // (len(models) * len(pool.classes))
    spans = _windows(pool.n_rows, int(np.clip(fitting, _MOST_ROWS // 32, _MOST_ROWS)))
    is_regression = isinstance(pool.target, Values)
    # One model's freak values must not pass for the errors of all.
    centre: Callable[..., Floats] = np.median if is_regression else np.mean
    predicted = np.concatenate([centre(pool.predictions.read(models, span), axis=0) for span in spans])
    labels = np.concatenate([pool.labels[span] for span in spans])
    rows = np.r_[tuple(spans)]
    usable = pool.counted[rows] & np.isfinite(predicted).all(axis=1)
    if labels.ndim == 1:
        usable &= np.isfinite(labels) if is_regression else labels != UNLABELLED
    if usable.sum() < _FEWEST_ROWS:
        return None
    if is_regression:
        # Of several targets, the first stands for all.
        errors = Errors.of_values(labels.reshape(len(labels), -1)[usable, 0], predicted[usable, 0])
    else:
        errors = Errors.of_classes(labels[usable], predicted[usable])
    return _Evidence(rows[usable], errors, len(rows) / pool.n_rows)


def _candidate(name: str, cells: ColumnCells) -> Candidate:
    numbers = cells.numbers()
    if numbers is None:
        with suppress(InputError):
            return Candidate(name, "date", consecutive(dates_of(cells, name)))
        return Candidate(name, "text", groups_of(cells))
    distinct, codes = np.unique(numbers, return_inverse=True, equal_nan=False)
    if any(low <= distinct[0] and distinct[-1] <= high for low, high in _NUMBERS_AS_DATES):
        return Candidate(name, "date", codes)
    if not np.array_equal(distinct, distinct.round(), equal_nan=True):
        return Candidate(name, "real", codes)
    steps = np.diff(distinct) if np.isfinite(distinct).all() else np.zeros(0)
    return Candidate(name, "count" if len(steps) and np.median(steps) == steps.min() else "whole", codes)


def _best_group(evidence: _Evidence, candidates: list[Candidate], z: float) -> Candidate | None:
    strengths = [clustering(evidence.errors, one, z, evidence.share) for one in candidates]
    return _strongest(candidates, strengths, _GROUP_WORDS)


def _best_time(
    errors: Errors, candidates: list[Candidate], ids: tuple[str, ...], groups: Ints | None, z: float
) -> str | None:
    """Any date comes before any count."""

    def of_count(codes: Ints) -> float:
        if groups is None:
            return counted_drift(errors, codes, z)
        if not groups_outlast(codes, groups):
            # A count that runs through one group after another must show a drift from group to group.
            return counted_drift(errors, consecutive(latest_in_group(codes, groups)), z)
        # The groups would have to yield, and a mere row number is too weak a reason.
        return 0.0 if codes.max() == len(codes) - 1 else counted_drift(errors, codes, z)

    dates, counts = ([one for one in candidates if one.kind == kind] for kind in ("date", "count"))
    best = _strongest(dates, [dated_drift(errors, one, one.name in ids, z) for one in dates], _TIME_WORDS)
    best = best or _strongest(counts, [of_count(one.codes) for one in counts], _TIME_WORDS)
    return best.name if best else None


def _strongest(
    candidates: list[Candidate], strengths: list[float], words: frozenset[str]
) -> Candidate | None:
    """Names choose only among equals, such as a patient's id and their birth date."""
    best = max(strengths, default=0.0)
    equals = [one for one, own in zip(candidates, strengths, strict=True) if own > _AS_GOOD * best]
    return min(
        equals,
        key=lambda one: (words.isdisjoint(words_of(one.name)), -one.codes.max(), one.name),
        default=None,
    )


def _backtest_time(columns: Columns) -> str | None:
    """A backtest's cutoff. If the cutoffs are few or their windows overlap, the time that is forecast."""
    time_names = sorted(name for name in columns if _TIME_WORDS.intersection(words_of(name)))
    for name in sorted(name for name in columns if _CUTOFF_WORDS.intersection(words_of(name))):
        cutoffs = _times_or_none(columns[name]())
        if cutoffs is None:
            continue
        is_enough = len(np.unique(cutoffs)) >= _FEWEST_CUTOFFS
        for other in time_names:
            times = None if other == name else _times_or_none(columns[other]())
            if times is not None and np.ptp(times) and _just_after(times, cutoffs):
                return name if is_enough and not splits_groups(cutoffs, consecutive(times)) else other
        # Alone, a number under such a name may be a threshold or a country.
        if is_enough and columns[name]().numbers() is None:
            return name
    return None


def _just_after(times: Array, cutoffs: Array) -> bool:
    """Whether no time is before its cutoff, and every later cutoff begins its forecasts later."""
    windows = consecutive(cutoffs)
    firsts = np.full(windows.max() + 1, np.inf)
    np.minimum.at(firsts, windows, times)
    return bool((times >= cutoffs).all() and (np.diff(firsts) > 0).all())


def _times_or_none(cells: ColumnCells) -> Array | None:
    with suppress(InputError):
        return times_of(cells, "")
    return None
