"""Class orders: matching a model's columns to those of a reference."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import lgamma, log

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.gauge.agreement import centred, t_statistic

ROWS_A_CLASS = 4
"""With fewer rows for each class, any order can be made to fit."""

_LEAST_GAIN = 0.1
_TOSS_UP = 0.02


@dataclass(frozen=True)
class Match:
    order: Ints
    """The column that holds each class."""
    gain: float
    """The largest rise in the mean correlation of one cycle's columns."""


def match_classes(values: Floats, reference: Floats, critical: float) -> Match | None:
    """The order of the `(n, C)` values that fits the reference, if it is surely not the one they have.

    The best assignment is judged cycle by cycle, since an honest model may trade two look-alike classes
    for a hair's gain. Once most columns are known to be astray, all of it is taken.
    """
    rows, classes = values.shape
    if rows < ROWS_A_CLASS * classes:
        return None
    correlations = _unit_columns(reference).T @ _unit_columns(values)
    if not _could_gain(correlations, max(_LEAST_GAIN / 2, 2.5 / rows**0.5)):
        return None

    best = best_order(correlations)
    in_place, matched = correlations.diagonal(), correlations[np.arange(classes), best]
    typical = np.median(matched)
    order, gain = np.arange(classes), 0.0
    for cycle in _cycles(best):
        rise = float((matched - in_place)[cycle].mean())
        if rise < _LEAST_GAIN or matched[cycle].mean() < typical / 3:
            continue
        if _evidence(values, reference, cycle, best[cycle]) ** 2 >= critical**2 + 2 * _log_count(
            cycle, classes
        ):
            order[cycle], gain = best[cycle], max(gain, rise)
    if not gain:
        return None
    return Match(best if np.mean(order != np.arange(classes)) > 0.5 else order, gain)


def best_order(correlations: Floats) -> Ints:
    """The Hungarian assignment of a column to each class, given `(class, column)` correlations."""
    from scipy.optimize import linear_sum_assignment

    # Among equally good orders, such as those of two empty columns, prefer to leave a column alone.
    return linear_sum_assignment(correlations + 1e-6 * np.eye(len(correlations)), maximize=True)[1]


def toss_ups(values: Floats, reference: Floats, classes: Ints) -> Ints:
    """Those of `classes` whose column differs from another's yet would fit about as well in its place."""
    ours = values[:, classes]
    correlations = _unit_columns(reference[:, classes]).T @ _unit_columns(ours)
    gains = _gains(correlations)
    totals = ours.sum(axis=0)
    return classes[((gains + gains.T > -2 * _TOSS_UP) & (totals != totals[:, None])).any(axis=1)]


def _unit_columns(values: Floats) -> Floats:
    columns = centred(values)
    columns /= np.sqrt(np.einsum("nc,nc->c", columns, columns)) + 1e-20
    return columns


def _gains(correlations: Floats) -> Floats:
    """What each move gains. Around a cycle these sum to the cycle's gain."""
    in_place = correlations.diagonal()
    return correlations - (in_place + in_place[:, None]) / 2


def _could_gain(correlations: Floats, least: float) -> bool:
    """Whether several moves gain much, or moves that gain `least` close a cycle. Spares the solver's import."""
    gains = _gains(correlations)
    if np.count_nonzero(gains.max(axis=1) >= 0.4 + least) > 2:
        return True
    moves = gains >= least
    while not (passable := moves.any(axis=0) & moves.any(axis=1)).all():
        moves = moves[np.ix_(passable, passable)]
    return bool(len(moves))


def _cycles(order: Ints) -> Iterator[Ints]:
    seen = order == np.arange(len(order))
    for start in np.flatnonzero(~seen):
        cycle, member = [], start
        while not seen[member]:
            seen[member] = True
            cycle.append(member)
            member = order[member]
        if cycle:
            yield np.array(cycle)


def _evidence(values: Floats, reference: Floats, classes: Ints, columns: Ints) -> float:
    """The t-statistic of a cycle's gain.

    Fourth roots let the small probabilities testify too, which is all that a rare class has.
    """
    found = 0.0
    for power in (1, 0.25):
        new, old, target = (
            _unit_columns(np.maximum(part, 0) ** power)
            for part in (values[:, columns], values[:, classes], reference[:, classes])
        )
        found = max(found, t_statistic(np.einsum("nc,nc->n", new - old, target)))
    return found


def _log_count(cycle: Ints, classes: int) -> float:
    """The log of the number of cycles of this length, of which the solver picked the best."""
    return lgamma(classes + 1) - lgamma(classes - len(cycle) + 1) - log(len(cycle))
