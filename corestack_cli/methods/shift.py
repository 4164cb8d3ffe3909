"""Telling, without labels, that new rows are unlike those the blend was fitted on.

Models that agree on familiar rows part ways on strange ones, and there a fitted blend loses to their mean.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.numerics.probabilities import FLOOR, entropy, softmax
from corestack_cli.methods.table import Sample

TOLERATED_RATIO = 1.1
FEWEST_ROWS = 5
"""A smaller batch or reference says too little about its own variance to be judged."""

_STANDARD_ERRORS = 3
_ROUNDING = 1e-5
"""Nats by which identical float32 models can seem to disagree."""
_PRIOR_ROWS = 4
_NEWTON_STEPS = 30


def disagreement(predictions: Floats) -> Floats:
    """`(K, n, C)` to `(n,)`: the entropy of the mean less the mean entropy, or for values their deviation."""
    if predictions.shape[2] == 1:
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

    def __add__(self, other: "Spread") -> "Spread":
        count = self.count + other.count
        share, step = other.count / max(count, 1), other.mean - self.mean
        within = (1 - share) * self.variance + share * other.variance
        return Spread(count, self.mean + share * step, within + share * (1 - share) * step**2)


@dataclass(frozen=True)
class Shift:
    ratio: float
    """The batch's mean disagreement over the reference's; 1 if the models never disagreed there."""
    standard_error: float
    shifted: bool
    """Whether the ratio is three standard errors above 1.1."""
    hedge: float
    """The weight to give the fallback: `clip(ratio − 1.1, 0, 1)` when shifted, else 0."""


def judge(batch: Spread, reference: Spread) -> Shift:
    """Compare the disagreement of the same models on new rows and on familiar ones."""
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

    @classmethod
    def fit(cls, sample: Sample) -> Self:
        """Maximise the log likelihood of `softmax(b log mean)` plus `4 (log b − b)`, by Newton in `log b`."""
        if sample.table.is_regression:
            return cls()
        logs = np.log(sample.table.predictions.mean(axis=0, dtype=np.float64) + FLOOR)
        logs -= logs[np.arange(len(sample)), sample.labels][:, None]
        power = 1.0
        for _ in range(_NEWTON_STEPS):
            tempered = softmax(power * logs, axis=1)
            first, second = (tempered * logs).sum(axis=1), (tempered * logs**2).sum(axis=1)
            slope = power * (sample.weights @ first + _PRIOR_ROWS) - _PRIOR_ROWS
            curvature = power**2 * (sample.weights @ (second - first**2)) + _PRIOR_ROWS + max(slope, 0)
            power *= np.exp(-np.clip(slope / curvature, -0.5, 0.5))
            if abs(slope) < 1e-6 * curvature:
                break
        return cls(float(power))

    def predict(self, predictions: Floats) -> Floats:
        """`(K, n, C)` to `(n, C)`."""
        mean: Floats = predictions.mean(axis=0)
        return (
            mean if mean.shape[1] == 1 else softmax(self.inverse_temperature * np.log(mean + FLOOR), axis=1)
        )
