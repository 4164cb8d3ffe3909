"""Metrics of how well scores put the positive rows first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats, Ints


@dataclass(frozen=True)
class Ranking:
    """Rows sorted once by falling score, to be scored under any number of weightings."""

    order: Ints
    is_positive: Bools
    """In that order."""
    tie_starts: Ints
    """Where each run of equal scores begins."""

    @classmethod
    def of(cls, scores: Floats, is_positive: Bools) -> Self:
        order = np.argsort(-scores, kind="stable")
        ranked = scores[order]
        return cls(order, is_positive[order], np.flatnonzero(np.r_[True, ranked[1:] != ranked[:-1]]))

    def levels(self, weights: Array | None = None) -> tuple[Floats, Floats]:
        """The weight of the positives and of the negatives at each score, for `(..., n)` row weights."""
        ranked = np.ones(len(self.order)) if weights is None else weights[..., self.order].astype(np.float64)
        positives, negatives = ranked * self.is_positive, ranked * ~self.is_positive
        if len(self.tie_starts) == len(self.order):
            return positives, negatives
        return (
            np.add.reduceat(positives, self.tie_starts, axis=-1),
            np.add.reduceat(negatives, self.tie_starts, axis=-1),
        )

    def by_row(self, if_positive: Floats, if_negative: Floats) -> Floats:
        """From a value for each level's positives and negatives to one for each ranked row."""
        ties = np.diff(self.tie_starts, append=len(self.order))
        return np.where(self.is_positive, if_positive.repeat(ties), if_negative.repeat(ties))


@dataclass(frozen=True)
class Ranks:
    """A function of the order of all the rows: the mean over classes of each against the rest."""

    of_levels: Callable[[Floats, Floats], Floats]
    """From the `(..., L)` weights of the positives and negatives at each score, falling. NaN if undefined."""
    slopes: Callable[[float, Floats, Floats], tuple[Floats, Floats]]
    """From that value and the `(L,)` weights to its derivatives by each of them."""


def one_against_rest(probabilities: Floats, labels: Array) -> tuple[Floats, Bools]:
    """The `(n, c)` columns to rank the rows by, and where they are positive. Of two classes, the second."""
    first = 1 if probabilities.shape[1] == 2 else 0
    return probabilities[:, first:], labels[:, None] == np.arange(first, probabilities.shape[1])


def linearised(
    metrics: Sequence[Ranks], scores: Floats, is_positive: Bools, weights: Floats
) -> list[tuple[float, Floats]]:
    """Each metric's mean over the `(n, c)` columns that define it, and its `(n,)` slope by row weight.

    With the slopes, a resample needs no sorting. For ROC AUC the variance that follows is DeLong's.
    """
    found: list[tuple[list[float], Floats]] = [([], np.zeros(len(scores))) for _ in metrics]
    for column, positive in zip(scores.T, is_positive.T, strict=True):
        if not positive.any():
            continue
        ranking = Ranking.of(column, positive)
        levels = ranking.levels(weights)
        for metric, (values, slopes) in zip(metrics, found, strict=True):
            if not np.isnan(value := float(metric.of_levels(*levels))):
                values.append(value)
                slopes[ranking.order] += ranking.by_row(*metric.slopes(value, *levels))
    return [
        (float(np.mean(values)), slopes / len(values)) if values else (np.nan, slopes)
        for values, slopes in found
    ]
