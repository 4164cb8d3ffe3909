"""Class orders: matching a model's columns to those of a reference."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import lgamma, log, sqrt

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.alignment import limits
from corestack_cli.methods.alignment.agreement import centred, t_statistic


@dataclass(frozen=True)
class Match:
    order: Ints
    """The column that holds each class."""
    gain: float
    """The largest rise in the mean correlation of one cycle's columns."""


def match_classes(values: Floats, reference: Floats, critical: float, least: float) -> Match | None:
    """The order of the `(n, C)` values that fits the reference, if it is surely not the one they have.

    The best assignment is judged cycle by cycle, since an honest model may trade two look-alike classes
    for a tiny gain. Once most columns are known to be misplaced, all of it is taken.
    """
    rows, classes = values.shape
    if rows < limits.ROWS_A_CLASS * classes:
        return None
    correlations = _unit_columns(reference).T @ _unit_columns(values)
    if not _could_gain(correlations, max(least / 2, limits.GAIN_ERRORS / rows**0.5)):
        return None

    best = best_order(correlations)
    in_place, matched = correlations.diagonal(), correlations[np.arange(classes), best]
    typical = np.median(matched)
    order, gain = np.arange(classes), 0.0
    for cycle in _cycles(best):
        rise = float((matched - in_place)[cycle].mean())
        if rise < least or matched[cycle].mean() < limits.MATCHED_SHARE * typical:
            continue
        # Roots let the small probabilities count too, which is all that a rare class has. They also
        # magnify a model's quirks, so the highest is tried only on a plain gain.
        powers = (1, 1 / 4, 1 / 16) if rise >= limits.PLAIN_GAIN else (1, 1 / 4)
        evidence = max(_evidence(values, reference, cycle, best[cycle], power) for power in powers)
        if evidence >= _needed(critical, len(cycle), classes):
            order[cycle], gain = best[cycle], max(gain, rise)
    if not gain:
        return None
    return Match(best if np.mean(order != np.arange(classes)) > limits.REORDERED_SHARE else order, gain)


def least_gain(independent_rows: int) -> float:
    """What a cycle must gain. In a few images, look-alike classes can honestly trade places."""
    return limits.LEAST_GAIN + 1 / independent_rows


def best_order(correlations: Floats) -> Ints:
    """The Hungarian assignment of a column to each class, given `(class, column)` correlations."""
    from scipy.optimize import linear_sum_assignment

    # Among equally good orders, such as those of two empty columns, prefer to leave a column alone.
    order: Ints = linear_sum_assignment(correlations + 1e-6 * np.eye(len(correlations)), maximize=True)[1]
    return order


def ambiguous_classes(values: Floats, reference: Floats, classes: Ints) -> Ints:
    """Those of `classes` whose column differs from another's yet would fit about as well in its place."""
    ours = values[:, classes]
    correlations = _unit_columns(reference[:, classes]).T @ _unit_columns(ours)
    gains = _gains(correlations)
    totals = ours.sum(axis=0)
    close = (gains + gains.T > -2 * limits.AMBIGUOUS_GAIN) & (totals != totals[:, None])
    return np.compress(close.any(axis=1), classes)


def misplaced_classes(tops: Ints, reference: Ints, classes: int) -> Ints:
    """The classes that a model's `(n,)` top classes suggest it has moved; all, if it is hardly ever right."""
    right = tops == reference
    if right.mean() < limits.HARDLY_RIGHT:
        # Even so, a model in another order is wrong consistently, and one with shuffled rows is not.
        order = np.argsort(reference, kind="stable")
        alike = np.diff(reference[order]) == 0
        repeated = np.count_nonzero(alike & (np.diff(tops[order]) == 0))
        consistent = repeated > limits.CONSISTENT_SHARE * np.count_nonzero(alike)
        return np.arange(classes if consistent and len(np.unique(tops)) > 2 else 0)
    pairs, counts = np.unique(reference[~right].astype(np.int64) * classes + tops[~right], return_counts=True)
    meant, said = np.divmod(pairs, classes)
    hits = np.bincount(reference[right], minlength=classes)
    is_common = counts > limits.CONFUSIONS_A_HIT * (hits[meant] + hits[said])
    is_pattern = is_common & (counts >= limits.FEWEST_CONFUSIONS)
    meant, said = meant[is_pattern], said[is_pattern]
    if len(meant) > limits.MISPLACED_SHARE * classes:
        return np.arange(classes)
    # A class that lost its column must have given it to another.
    return np.union1d(meant, said) if np.isin(meant, said).any() else np.arange(0)


class CrossMoments:
    """Running sums from which come the correlations of a reference's columns with a model's."""

    def __init__(self, columns: int) -> None:
        self.rows = 0
        self.sums, self.squares = np.zeros((2, columns)), np.zeros((2, columns))
        self.products = np.zeros((columns, columns), dtype=np.float32)

    def add(self, values: Floats, reference: Floats) -> None:
        self.rows += len(values)
        for side, part in enumerate((reference, values)):
            self.sums[side] += part.sum(axis=0)
            self.squares[side] += np.einsum("nc,nc->c", part, part)
        self.products += reference.T @ values

    def correlations(self) -> Floats:
        """`(class, column)`."""
        means = self.sums / max(self.rows, 1)
        norms = np.sqrt(np.maximum(self.squares - self.sums * means, 1e-20))
        correlations: Floats = self.products - np.outer(self.sums[0], means[1])
        correlations /= norms[0][:, None]
        correlations /= norms[1]
        return correlations


def plain_order(moments: CrossMoments) -> Ints:
    """The column of each class, moving only the cycles whose gain leaves no doubt, unless most do."""
    correlations = moments.correlations()
    best, order = best_order(correlations), np.arange(len(correlations))
    rises = correlations[order, best] - correlations.diagonal()
    for cycle in _cycles(best):
        has_enough_rows = moments.sums[1, cycle].sum() >= limits.ROWS_A_CLASS * len(cycle)
        if has_enough_rows and rises[cycle].mean() >= limits.PLAIN_GAIN:
            order[cycle] = best[cycle]
    return best if np.mean(order != np.arange(len(order))) > limits.REORDERED_SHARE_IF_WIDE else order


def _unit_columns(values: Floats) -> Floats:
    columns = centred(values)
    columns /= np.sqrt(np.einsum("nc,nc->c", columns, columns)) + 1e-20
    return columns


def _gains(correlations: Floats) -> Floats:
    """What each move gains. Around a cycle these sum to the cycle's gain."""
    in_place = correlations.diagonal()
    return correlations - (in_place + in_place[:, None]) / 2


def _could_gain(correlations: Floats, least: float) -> bool:
    """Whether some moves gain much, or a cycle of them `least` each. Spares the import of the solver."""
    gains = _gains(correlations)
    if np.count_nonzero(gains.max(axis=1) >= limits.LARGE_MOVE_GAIN + least) > 2:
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


def _evidence(values: Floats, reference: Floats, classes: Ints, columns: Ints, power: float) -> float:
    """The t-statistic of a cycle's gain, with the probabilities raised to `power`."""
    new, old, target = (
        _unit_columns(np.maximum(part, 0) ** power)
        for part in (values[:, columns], values[:, classes], reference[:, classes])
    )
    return t_statistic(np.einsum("nc,nc->n", new - old, target))


def _needed(critical: float, length: int, classes: int) -> float:
    """The solver picks the best of very many long cycles, so a long one needs more evidence."""
    log_count = lgamma(classes + 1) - lgamma(classes - length + 1) - log(length)
    return sqrt(critical**2 + 2 * log_count * (length - 2) / length)
