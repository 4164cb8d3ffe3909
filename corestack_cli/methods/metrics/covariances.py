"""Metrics of how a regression's values, or their ranks, vary with the labels.

They are worked out from all the rows at once: ranks need that, and running sums of squares would lose a small
variance beside a large mean.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from corestack_cli.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Estimate:
    """A number, and its `(n,)` derivatives by each row's weight. With those, a resample needs no sorting."""

    value: float
    slopes: Floats

    def __mul__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value * other.value, self.slopes * other.value + other.slopes * self.value)

    def __pow__(self, power: float) -> "Estimate":
        """NaN unless the number is positive, as the variance of a constant is not."""
        value = self.value if self.value > 0 else np.nan
        return Estimate(value**power, power * value**power * (self.slopes / value))

    def __truediv__(self, other: "Estimate") -> "Estimate":
        return self * other**-1

    def __rsub__(self, number: float) -> "Estimate":
        return Estimate(number - self.value, -self.slopes)


@dataclass(frozen=True)
class Variable:
    """A number for each row, or its weighted rank from 0 to 1. Ties share their middle rank."""

    values: Floats
    is_rank: bool = False

    @cached_property
    def ranks(self) -> "Variable":
        return Variable(self.values, is_rank=True)

    @cached_property
    def _levels(self) -> Ints:
        return np.unique(self.values, return_inverse=True)[1]

    def above(self, masses: Floats) -> Floats:
        """For each row, the sum of `masses` over the rows above it, and half of that over its ties."""
        by_level = np.bincount(self._levels, masses)
        return np.asarray((np.cumsum(by_level[::-1])[::-1] - by_level / 2)[self._levels])

    def centred(self, shares: Floats) -> Floats:
        values = -self.above(shares) if self.is_rank else self.values
        # Shifting by the first row leaves a constant exactly 0.
        shifted: Floats = values - values[0]
        return shifted - shares @ shifted


def mean(values: Floats, weights: Floats) -> Estimate:
    value = float(np.average(values, weights=weights))
    return Estimate(value, (values - value) / weights.sum())


def covariance(first: Variable, second: Variable, weights: Floats) -> Estimate:
    shares = weights / weights.sum()
    ours, theirs = first.centred(shares), second.centred(shares)
    effects = ours * theirs
    # A row's weight also lifts the ranks of the rows above it.
    effects += first.above(shares * theirs) if first.is_rank else 0
    effects += second.above(shares * ours) if second.is_rank else 0
    return Estimate(float(shares @ (ours * theirs)), mean(effects, weights).slopes)


def correlation(first: Variable, second: Variable, weights: Floats) -> Estimate:
    spreads = covariance(first, first, weights) ** 0.5 * covariance(second, second, weights) ** 0.5
    return covariance(first, second, weights) / spreads


@dataclass(frozen=True)
class Covariances:
    of_target: Callable[[Variable, Variable, Floats], Estimate]
    """From one target's values, its labels and the row weights. The score is the mean over the targets."""

    def linearised(self, values: Floats, labels: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The `(T,)` scores of `(n, T)` values, and the `(n,)` slope of their mean by row weight."""
        pairs = zip(values.T, labels.reshape(values.shape).T, strict=True)
        found = [self.of_target(Variable(own), Variable(truth), weights) for own, truth in pairs]
        return np.array([one.value for one in found]), np.mean([one.slopes for one in found], axis=0)
