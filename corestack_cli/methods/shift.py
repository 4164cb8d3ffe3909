"""Telling, without labels, that new rows are unlike those the blend was fitted on.

Models that agree on rows like those part ways on others, and there a fitted blend loses to their mean.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.numerics.probabilities import FLOOR, entropy, inverse_temperature, softmax
from corestack_cli.methods.table import Sample, Table

TOLERATED_RATIO = 1.1
FEWEST_ROWS = 5
"""A smaller batch or reference says too little about its own variance to be judged."""

ROWS_AN_ITEM_IS_WORTH = 20
"""At most: the pixels of one image rise and fall together."""

_NEAR_THE_BEST = 1.5
_STANDARD_ERRORS = 3
_ROUNDING = 1e-5
"""Nats by which identical float32 models can seem to disagree."""


def disagreement(table: Table) -> Floats:
    """`(n,)`: the entropy of the models' mean less their mean entropy, or for values their deviation."""
    predictions = table.predictions
    if table.is_regression:
        return np.asarray((predictions[..., 0] - predictions[0, :, 0]).std(axis=0), dtype=np.float64)
    gap = entropy(predictions.mean(axis=0)) - np.mean([entropy(model) for model in predictions], axis=0)
    return np.where(gap > _ROUNDING, gap, 0.0)


@dataclass(frozen=True)
class Spread:
    """The count, mean and variance of some numbers. Those of separate blocks add up with `+`."""

    count: int = 0
    mean: float = 0.0
    variance: float = 0.0

    @classmethod
    def of(cls, values: Floats) -> Self:
        return cls(len(values), float(values.mean()), float(values.var())) if len(values) else cls()

    def scaled(self, factor: float) -> "Spread":
        return Spread(self.count, self.mean * factor, self.variance * factor**2)

    def __add__(self, other: "Spread") -> "Spread":
        count = self.count + other.count
        share, step = other.count / max(count, 1), other.mean - self.mean
        within = (1 - share) * self.variance + share * other.variance
        return Spread(count, self.mean + share * step, within + share * (1 - share) * step**2)


@dataclass(frozen=True)
class Rebalanced:
    """A batch with another balance of classes, or of levels, than the out-of-fold rows."""

    factor: float
    """How much more the models would have disagreed on those rows, had they had this balance."""
    worth: float
    """The share of their number that those rows are worth once they are weighted to it."""
    column: int | None = None
    """The class whose share moved furthest, from `before` to `now`."""
    before: float = 0.0
    now: float = 0.0
    shares: Floats | None = None
    """`(L, C)` of every class now."""

    @classmethod
    def of(cls, before: Floats, now: Floats, disagreement: Floats) -> Self:
        """From the `(L, C)` shares of each kind of row, and the mean disagreement on each."""
        usual = float((before * disagreement).sum())
        factor = float((now * disagreement).sum()) / usual if usual else 1.0
        return cls(factor, float(len(now) / (now**2 / before).sum()))

    def applied_to(self, reference: Spread) -> Spread:
        count = max(round(reference.count * self.worth), min(reference.count, FEWEST_ROWS))
        return replace(reference.scaled(self.factor), count=count)


@dataclass(frozen=True)
class Shift:
    ratio: float
    """The batch's mean disagreement over the reference's; 1 if the models never disagreed there."""
    standard_error: float
    shifted: bool
    """Whether the ratio is three standard errors above 1.1."""
    hedge: float
    """The weight to give the fallback: `clip(ratio − 1.1, 0, 1)` when shifted, else 0."""


def judge(batch: Spread, reference: Spread, rebalanced: Rebalanced | None = None) -> Shift:
    """Compare the disagreement of the same models on new rows and on the reference's."""
    as_it_was = _compare(batch, reference)
    if rebalanced is None:
        return as_it_was
    weighted = _compare(batch, rebalanced.applied_to(reference))
    # Strange rows look like another balance too. Where none accounts for them, the estimate means nothing.
    return as_it_was if as_it_was.shifted and weighted.shifted else weighted


def _compare(batch: Spread, reference: Spread) -> Shift:
    if not batch.count or reference.mean <= 0:
        return Shift(ratio=1.0, standard_error=0.0, shifted=False, hedge=0.0)
    ratio = batch.mean / reference.mean
    # A few rows of a skewed quantity understate its variance, so the reference's is the least assumed.
    of_batch = max(batch.variance, reference.variance) / batch.count
    of_reference = ratio**2 * reference.variance / reference.count
    standard_error = float(np.sqrt(of_batch + of_reference)) / reference.mean
    excess = ratio - TOLERATED_RATIO
    shifted = min(batch.count, reference.count) >= FEWEST_ROWS and excess > _STANDARD_ERRORS * standard_error
    return Shift(ratio, standard_error, shifted, hedge=min(excess, 1.0) if shifted else 0.0)


@dataclass(frozen=True)
class Fallback:
    """What a hedge moves towards: the models' mean, for classes after one temperature."""

    inverse_temperature: float = 1.0
    models: tuple[int, ...] | None = None
    """For regression, those near the best. One that is far off would drag the mean with it."""
    by_target: tuple[tuple[int, ...], ...] = ()
    """The same for each of several targets."""

    @classmethod
    def fit(cls, sample: Sample) -> Self:
        if sample.table.n_targets > 1:
            return cls(by_target=tuple(_near_the_best(own) for _, own in sample.by_target()))
        if sample.table.is_regression:
            return cls(models=_near_the_best(sample))
        logs = np.log(sample.table.predictions.mean(axis=0, dtype=np.float64) + FLOOR)
        logs -= sample.at_labels(logs)[:, None]
        return cls(inverse_temperature(logs, sample.weights))

    def predict(self, table: Table) -> Floats:
        """`(n, m)`."""
        if self.by_target:
            means = np.empty(table.predictions.shape[1:])
            for models, (rows, own) in zip(self.by_target, table.by_target(), strict=True):
                means[rows] = own.select(models).predictions.mean(axis=0)
            return means
        mean: Floats = (table if self.models is None else table.select(self.models)).predictions.mean(axis=0)
        return mean if table.is_regression else self.tempered(mean)

    def tempered(self, probabilities: Floats) -> Floats:
        return softmax(self.inverse_temperature * np.log(probabilities + FLOOR), axis=1)


def _near_the_best(sample: Sample) -> tuple[int, ...]:
    errors = np.sqrt((sample.table.predictions[..., 0] - sample.labels) ** 2 @ sample.weights)
    return tuple(np.flatnonzero(errors <= _NEAR_THE_BEST * errors.min()).tolist())
