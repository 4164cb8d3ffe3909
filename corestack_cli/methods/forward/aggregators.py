"""The twelve summaries of the models' predictions that the gate attends to (equation 3)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from corestack_cli.core.arrays import Floats

_TINY = 1e-12


@dataclass(frozen=True)
class _Statistics:
    """What several aggregators share, each computed at most once."""

    predictions: Floats
    best: int

    @cached_property
    def mean(self) -> Floats:
        return np.asarray(self.predictions.mean(axis=0))

    @cached_property
    def variance(self) -> Floats:
        return np.asarray(sum((model - self.mean) ** 2 for model in self.predictions) / len(self.predictions))

    @cached_property
    def std(self) -> Floats:
        return np.asarray(np.sqrt(self.variance))

    @cached_property
    def range(self) -> Floats:
        return np.asarray(np.ptp(self.predictions, axis=0))

    @cached_property
    def ordered(self) -> Floats:
        return np.sort(self.predictions, axis=0)

    @cached_property
    def log_mean(self) -> Floats:
        return np.asarray(np.log(self.mean + _TINY))

    def quantile(self, share: float) -> Floats:
        """As `np.quantile`, from one sort for all the quantiles."""
        position = share * (len(self.ordered) - 1)
        below, above = self.ordered[int(position)], self.ordered[int(np.ceil(position))]
        return np.asarray(below + (position % 1) * (above - below))

    def entropy(self) -> Floats:
        return np.asarray(-(self.mean * self.log_mean).sum(axis=1, keepdims=True))

    def divergence(self) -> Floats:
        best = self.predictions[self.best]
        return np.asarray((best * (np.log(best + _TINY) - self.log_mean)).sum(axis=1, keepdims=True))


_FORMULAS: dict[str, Callable[[_Statistics], Floats]] = {
    "mean": lambda of: of.mean,
    "std": lambda of: of.std,
    "median": lambda of: of.quantile(0.5),
    "range": lambda of: of.range,
    "q25": lambda of: of.quantile(0.25),
    "q75": lambda of: of.quantile(0.75),
    "entropy": _Statistics.entropy,
    "mean_std": lambda of: of.mean * of.std,
    "mean_squared": lambda of: of.mean**2,
    "range_std": lambda of: of.range * of.std,
    "variance": lambda of: of.variance,
    "kl": _Statistics.divergence,
}

CLASS_AGGREGATORS = tuple(_FORMULAS)
REGRESSION_AGGREGATORS = tuple(name for name in _FORMULAS if name not in ("entropy", "kl"))
"""Also the ones that differ between the classes of a row."""
PROTOTYPE_AGGREGATORS = ("mean", "std", "median", "range", "mean_std", "range_std")


def aggregate(predictions: Floats, names: Sequence[str], best: int = 0) -> Floats:
    """The `(len(names), n, m)` aggregators of `(K, n, m)` predictions, over the models and in their dtype.

    `entropy` is that of the mean, and `kl` is KL(model `best` ‖ mean). Both have one value a row, repeated
    for its m candidates. Standardise regression predictions first: the products depend on the origin.
    """
    statistics = _Statistics(predictions, best)
    aggregated = np.empty((len(names), *predictions.shape[1:]), predictions.dtype)
    for index, name in enumerate(names):
        aggregated[index] = _FORMULAS[name](statistics)
    return aggregated
