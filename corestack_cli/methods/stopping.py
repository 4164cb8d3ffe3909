"""A cascade's order of the models, and how sure a row must be to stop after each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.simple_stacker.subsets import Subsets

_SWEEPS = 3
_HALVINGS = 16
_PRICES = (1e-3, 1e7)
"""The range of what one nat of divergence may be worth, where all the models cost 1."""


def running_order(subsets: Subsets, costs: Floats) -> list[int]:
    """Last is the model whose removal costs the imitation least for what it saves, and so on backwards."""
    models, order = list(range(subsets.n_models)), []
    prices = np.maximum(costs, 1e-9 * costs.max() or 1.0)
    while models:
        order.append(models.pop(int(np.argmin(subsets.losses(models) / prices[models]))))
    return order[::-1]


def doubt_of(probabilities: Floats) -> Floats:
    """`(n,)` from `(n, C)`. A row stops where this is below the stage's threshold."""
    return np.asarray(1 - probabilities.max(axis=1).astype(np.float64))


@dataclass(frozen=True)
class StageOutputs:
    """What S stages made of n rows. The last stage is the full blend."""

    doubts: Floats
    """`(S, n)`."""
    divergences: Floats
    """`(S, n)` what stopping there would lose if the full blend were right, in nats."""
    weights: Floats
    costs: Floats
    """`(S,)` of all the models up to each stage, as a share of the last's."""

    def take(self, rows: Ints) -> "StageOutputs":
        return StageOutputs(self.doubts[:, rows], self.divergences[:, rows], self.weights[rows], self.costs)

    def stops(self, thresholds: Floats, first: int = 0) -> Ints:
        """`(n,)` the stage at which each row stops, of those from `first` on."""
        return np.asarray(first + (self.doubts[first:] < thresholds[first:, None]).argmax(axis=0))

    def thresholds(self, most_divergence: float) -> Floats:
        """`(S,)` the cheapest that keep the mean divergence within this. The last is infinite."""
        low, high = np.log(_PRICES)
        best = self._never_stopping()
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            trial = self._at_price(float(np.exp(middle)))
            reached = self.divergences[self.stops(trial), np.arange(len(self.weights))]
            if np.average(reached, weights=self.weights) <= most_divergence:
                best, high = trial, middle
            else:
                low = middle
        return best

    def _never_stopping(self) -> Floats:
        return np.append(np.zeros(len(self.costs) - 1), np.inf)

    def _at_price(self, price: float) -> Floats:
        """Each threshold in turn minimises the mean of `cost + price × divergence`."""
        charges = self.weights * (self.costs[:, None] + price * self.divergences)
        thresholds, stages = self._never_stopping(), [*reversed(range(len(self.costs) - 1))]
        for stage in stages * _SWEEPS:
            rows = self._surest_first[stage]
            rows = rows[self.stops(thresholds)[rows] >= stage]
            savings = charges[self.stops(thresholds, stage + 1)[rows], rows] - charges[stage, rows]
            thresholds[stage] = _best_cut(self.doubts[stage, rows], savings)
        return thresholds

    @cached_property
    def _surest_first(self) -> Sequence[Ints]:
        return list(np.argsort(self.doubts, axis=1, kind="stable"))


def _best_cut(doubts: Floats, savings: Floats) -> float:
    """Below which the rising `doubts` have the largest sum of `savings`. Equal ones stop together."""
    ends = np.append(doubts[1:], 1.0)[: len(doubts)]
    totals = np.where(ends > doubts, savings.cumsum(), 0)
    return float((doubts + ends)[totals.argmax()] / 2) if totals.max(initial=0) > 0 else 0.0
