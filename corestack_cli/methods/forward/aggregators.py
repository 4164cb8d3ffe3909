"""The twelve summaries of the models' predictions that the gate attends to (equation 3)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.caching import cached
from corestack_cli.methods.numerics.operations import mean_of, stacked

_LOG_FLOOR = 1e-12


@dataclass(frozen=True)
class _Statistics:
    """What several aggregators share, each computed at most once."""

    predictions: Floats
    best: int

    @cached
    def mean(self) -> Floats:
        return mean_of(self.predictions)

    @cached
    def variance(self) -> Floats:
        return mean_of((self.predictions - self.mean) ** 2)

    @cached
    def std(self) -> Floats:
        return np.sqrt(self.variance)

    @cached
    def range(self) -> Floats:
        ranges: Floats = self.predictions.max(axis=0) - self.predictions.min(axis=0)
        return ranges

    @cached
    def ordered(self) -> Floats:
        return np.sort(self.predictions, axis=0)

    @cached
    def log_mean(self) -> Floats:
        logs: Floats = np.log(self.mean + _LOG_FLOOR)
        return logs

    def quantile(self, share: float) -> Floats:
        """As `np.quantile`, from one sort for all the quantiles."""
        position = share * (len(self.ordered) - 1)
        below, above = self.ordered[int(position)], self.ordered[int(np.ceil(position))]
        quantiles: Floats = below + (position % 1) * (above - below)
        return quantiles

    def entropy(self) -> Floats:
        entropies: Floats = -(self.mean * self.log_mean).sum(axis=1, keepdims=True)
        return entropies

    def divergence(self) -> Floats:
        best = self.predictions[self.best]
        divergences: Floats = (best * (np.log(best + _LOG_FLOOR) - self.log_mean)).sum(axis=1, keepdims=True)
        return divergences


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
    statistics, zeros = _Statistics(predictions, best), np.zeros_like(predictions[0])
    return stacked([_FORMULAS[name](statistics) + zeros for name in names])
