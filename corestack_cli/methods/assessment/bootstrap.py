"""A paired bootstrap whose cost does not grow with the rows.

Independent groups of items are dealt at random into at most `MOST_UNITS` *units*. Sums over units are as
independent as sums over groups, so resampling the units estimates the same variance.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from statistics import NormalDist

import numpy as np

from corestack_cli.core.arrays import Bools, Floats, Ints

MOST_UNITS = 1000
FEWEST_UNITS = 10
"""An interval from fewer proves nothing: they cannot show how skewed the losses are."""
RESAMPLES = 5000
LEVEL = 0.95

_BATCH = 50
_ANGLES = np.linspace(0, np.pi / 2, 8001)


@dataclass(frozen=True)
class Units:
    of_item: Ints
    """`(items,)`. An item that takes no part is in unit 0, and must be given no weight."""
    count: int

    @classmethod
    def deal(cls, groups: Ints | None, counted: Bools, seed: int) -> "Units":
        """Deal the `counted` items into units, never splitting a group."""
        if groups is None:
            group_of = np.arange(np.count_nonzero(counted))
        else:
            group_of = np.unique(groups[counted], return_inverse=True)[1]
        n_groups = int(group_of.max(initial=-1)) + 1
        of_item = np.zeros(len(counted), dtype=np.int32)
        of_item[counted] = (np.random.default_rng(seed).permutation(n_groups) % MOST_UNITS)[group_of]
        return cls(of_item, min(n_groups, MOST_UNITS))


@dataclass(frozen=True, eq=False)
class Statistic:
    """One method's score on one metric."""

    value: float
    resample: Callable[[Floats], Floats]
    """From `(R, units)`, how often each unit was drawn in each resample, to the `(R,)` scores."""
    resamples: int = RESAMPLES
    """How many it can afford."""

    @classmethod
    def of_sums(
        cls, sums: Floats, finish: Callable[[Floats], Floats], resamples: int = RESAMPLES
    ) -> "Statistic":
        """A score that `finish` works out from `(..., d)` totals, given each unit's `(units, d)` sums."""
        return cls(float(finish(sums.sum(axis=0))), lambda counts: finish(counts @ sums), resamples)

    @classmethod
    def to_first_order(cls, value: float, slopes: Floats) -> "Statistic":
        """A score known by its `(units,)` derivatives with respect to how often each unit is drawn."""
        return cls(value, lambda counts: value + counts @ slopes - slopes.sum())

    @classmethod
    def replayed(cls, value: float, draws: Floats) -> "Statistic":
        """A score known by what it was in the first resamples of some bootstrap."""
        return cls(value, lambda counts: draws[: len(counts)], len(draws))


@dataclass(frozen=True)
class Adjustment:
    """What an interval must allow for beyond the luck of the rows."""

    variance: float = 0.0
    shortfall: float = 0.0
    """How much too low the estimate may be. Only the upper end moves, so no gain is claimed by it."""
    excess: float = 0.0
    """How much too high it may be. Only the lower end moves."""

    @classmethod
    def for_fitting(cls, refit_variance: float, folds: int, kept: int, offered: int) -> "Adjustment":
        """For a cross-validated score of `kept` models, which were chosen among `offered` on the same rows.

        Fitting k parameters to the noise costs a score about `√(k · refit_variance)`. Each fold's fit lacks
        a fold's share of the rows, and so pays that share more than the final fit. The k of K models that
        best follow the noise flatter the score by about `log(K / k)` times that cost.
        """
        cost = math.sqrt(kept * refit_variance)
        return cls(refit_variance, cost / folds, cost * math.log(offered / kept))


NO_ADJUSTMENT = Adjustment()


@dataclass(frozen=True)
class Difference:
    estimate: float
    low: float
    high: float
    p_value: float
    resamples: int


@dataclass(frozen=True)
class Bootstrap:
    """One set of resamples, shared by every comparison so that all are paired."""

    n_units: int
    seed: int
    resamples: int = RESAMPLES
    """With fewer, they are the first of the same ones."""
    _drawn: dict[tuple[Statistic, int], Floats] = field(default_factory=dict, init=False, compare=False)
    """The blend's score is in every comparison, and is resampled once."""

    @cached_property
    def counts(self) -> Floats:
        """`(resamples, units)` multinomial counts."""
        rng, n = np.random.default_rng(self.seed), self.n_units
        counts = np.empty((self.resamples, n))
        for batch in np.split(counts, range(_BATCH, self.resamples, _BATCH)):
            cells = rng.integers(n, size=batch.shape, dtype=np.int32) + n * np.arange(len(batch))[:, None]
            batch[:] = np.bincount(cells.ravel(), minlength=batch.size).reshape(batch.shape)
        return counts

    def difference(
        self, first: Statistic, second: Statistic, adjustment: Adjustment = NO_ADJUSTMENT
    ) -> Difference | None:
        """`first − second` with its percentile interval, or `None` where the rows leave it undefined.

        The percentile interval is too narrow for few units, so it is widened about the estimate by
        `√(n / (n − 1)) · t / z`. The p-value is that of a t-test with the bootstrap's standard error.
        """
        estimate, n = first.value - second.value, self.n_units
        if n < 2 or not math.isfinite(estimate):
            return None
        draws = np.subtract(*self._defined_draws([first, second]))
        if len(draws) < 2:
            return None
        tail, unbiased, beyond = (1 - LEVEL) / 2, math.sqrt(n / (n - 1)), _student_tails(n - 1)
        z = NormalDist().inv_cdf(1 - tail)
        t = math.sqrt(n - 1) * math.tan(np.interp(LEVEL - 1, -beyond, _ANGLES))
        reaches = np.maximum((np.quantile(draws, [tail, 1 - tail]) - estimate) * [-1, 1], 0)
        below, above = unbiased * t * np.sqrt((reaches / z) ** 2 + adjustment.variance)
        error = unbiased * math.sqrt(draws.var() + adjustment.variance)
        from_zero = max(estimate - adjustment.excess, -estimate - adjustment.shortfall, 0)
        p_value = float(np.interp(math.atan2(from_zero, error * math.sqrt(n - 1)), _ANGLES, beyond))
        low, high = estimate - adjustment.excess - below, estimate + adjustment.shortfall + above
        return Difference(estimate, float(low), float(high), p_value, min(first.resamples, second.resamples))

    def refit_variance(self, refits: Sequence[Statistic]) -> float:
        """The variance that a cross-validated score has beyond what resampling its rows shows.

        Noise in the fit adds to the variance of a row's loss, and adds as much again to the covariance
        between folds, as each is fitted on the others. It is found by a jackknife over the F `refits`, each
        made without one fold and scored on all the rows: `(F − 1) / F · Σ_f Var(score_f − mean score)`.
        """
        draws = self._defined_draws(refits)
        if not draws.size:
            return 0.0
        return float((len(refits) - 1) * (draws - draws.mean(axis=0)).var(axis=1).mean())

    def optimism(self, candidates: Sequence[Statistic], higher_is_better: bool) -> float:
        """How much the best of `candidates` is flattered by being picked on the rows it is scored on.

        This is Efron's optimism: pick again in each resample, and see how much worse the pick is on all rows.
        Among equals a resample's pick follows the rows' luck as much as its own, and so shows only `1 / √2`
        of the flattery. It is scaled to be right in that case, which is the worst.
        """
        sign = -1 if higher_is_better else 1
        losses = sign * np.array([one.value for one in candidates])
        draws = sign * self._defined_draws(candidates)
        if not draws.size:
            return 0.0
        # The luck that all the candidates share is no optimism, and would swamp it in a few resamples.
        luck = draws - losses[:, None]
        luck -= luck.mean(axis=0)
        return math.sqrt(2) * max(float(-luck[draws.argmin(axis=0), np.arange(draws.shape[1])].mean()), 0)

    def draws(self, statistic: Statistic, most: int) -> Floats:
        """Its value in each of the first `most` resamples, or in as many as it can afford."""
        count = min(most, statistic.resamples)
        if (statistic, count) not in self._drawn:
            self._drawn[statistic, count] = statistic.resample(self.counts[:count])
        return self._drawn[statistic, count]

    def _defined_draws(self, statistics: Sequence[Statistic]) -> Floats:
        """`(len(statistics), R)`, on the resamples that all can afford and that leave none undefined."""
        most = min(statistic.resamples for statistic in statistics)
        draws = np.array([self.draws(statistic, most) for statistic in statistics])
        return draws[:, np.isfinite(draws).all(axis=0)]


@lru_cache(maxsize=8)
def _student_tails(freedom: int) -> Floats:
    """`P(|T| > √ν tan θ)` at each θ of `_ANGLES`, where the density is `cos^(ν − 1) θ`.

    SciPy has Student's t, but takes longer to import than a small report takes to bootstrap.
    """
    density = np.cos((_ANGLES[1:] + _ANGLES[:-1]) / 2) ** (freedom - 1)
    return np.append(np.cumsum(density[::-1])[::-1] / density.sum(), 0)
