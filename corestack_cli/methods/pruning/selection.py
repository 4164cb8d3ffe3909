"""Choosing the fewest models that reproduce a blend, or those that do so best within the user's limits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Bools, Floats
from corestack_cli.methods.simple_stacker.subsets import Subsets

_FEWEST_MODELS = 2
"""The learners also read from the models' disagreement, which a linear fit cannot see."""
_NEGLIGIBLE = 0.02
"""Of the tolerance."""
_MOST_EXCHANGED = 32
_ONE_IN = 16
"""Beyond twice this many models, they are added and removed in batches of this part of them."""
_COST_POWERS = (0.0, 0.5, 1.0)


@dataclass(frozen=True)
class Selection:
    subsets: Subsets
    enough: Floats
    """`(G,)` the residuals at which no further model is needed."""
    least_gain: float
    keep: Sequence[int]
    candidates: Bools
    costs: Floats
    max_models: float = np.inf
    budget: float = np.inf

    @classmethod
    def of(
        cls, subsets: Subsets, tolerances: Floats, keep: Sequence[int], models: Sequence[int]
    ) -> "Selection":
        """Of `models`, without limits. The `(G,)` tolerances are above the residuals of them all."""
        candidates, least_gain = np.isin(np.arange(subsets.n_models), models), _NEGLIGIBLE * tolerances.min()
        enough = subsets.residuals(models) + tolerances
        return cls(subsets, enough, float(least_gain), keep, candidates, np.ones(subsets.n_models))

    def allows(self, models: Sequence[int]) -> bool:
        return len(models) <= self.max_models and self._left(models) >= 0

    def fewest(self) -> list[int]:
        models = list(self.keep)
        while wider := self._wider(models, 0.0):
            models = self._exchanged(wider)
        return models

    def within_limits(self, first: int) -> list[list[int]]:
        """Sets that use the limits up: the best by the residual, and the best that has the model `first`.

        By gain alone one dear model may use up a budget, and by gain for its cost many poor ones.
        """
        powers = _COST_POWERS if np.isfinite(self.budget) else _COST_POWERS[:1]
        searches = [self]
        if first not in self.keep and self.allows([*self.keep, first]):
            searches.append(replace(self, keep=[*self.keep, first]))
        return [min((own._improved(power) for power in powers), key=self._residual) for own in searches]

    def filled(self, models: Sequence[int], cost_power: float = 0.0) -> list[int]:
        while wider := self._wider(models, cost_power):
            models = wider
        return list(models)

    def order(self, retained: Sequence[int]) -> Iterator[list[int]]:
        """Ever smaller sets, from all the candidates through the `retained` to one, or to those kept."""
        sets = [list(retained)]
        while len(rest := np.setdiff1d(np.flatnonzero(self.candidates), sets[-1])):
            ranked = rest[np.argsort(-self.subsets.gains(sets[-1])[rest], kind="stable")]
            sets.append([*sets[-1], *ranked[: _batch(sets[-1])].tolist()])
        yield from reversed(sets)
        models = sets[0]
        while spare := len(models) - max(len(self.keep), 1):
            going = self._least_missed(models)[: min(spare, _batch(models))]
            yield (models := [model for model in models if model not in going])

    def _wider(self, models: Sequence[int], cost_power: float) -> list[int] | None:
        """With the best further model that fits, unless these are enough or none gains."""
        if len(models) >= self.max_models or (
            len(models) >= _FEWEST_MODELS and (self.subsets.residuals(models) <= self.enough).all()
        ):
            return None
        gains = self.subsets.gains(models)
        gains[list(models)] = -np.inf
        fits = self.candidates & (self.costs <= self._left(models))
        useful = np.flatnonzero(fits & (gains > (self.least_gain if models else -np.inf)))
        merits = gains[useful] / np.maximum(self.costs[useful], 1e-6 * self.costs.max() or 1.0) ** cost_power
        count = _batch(models) if np.isinf(self.budget) and np.isinf(self.max_models) else 1
        best = useful[np.argsort(-merits, kind="stable")[:count]]
        return [*models, *best.tolist()] if len(best) else None

    def _exchanged(self, models: list[int]) -> list[int]:
        """An early choice may no longer be needed beside later ones."""
        while len(self.keep) < len(models) <= _MOST_EXCHANGED:
            spare = self._least_missed(models)[0]
            other = self._wider([model for model in models if model != spare], 0.0)
            if other is None or self._residual(other) >= self._residual(models) - self.least_gain:
                break
            models = other
        return models

    def _improved(self, cost_power: float) -> list[int]:
        """Fill the limits. Then, while that gains, leave a model out and fill them again without it."""
        models = self.filled(self.keep, cost_power)
        while len(models) <= _MOST_EXCHANGED:
            trials = [
                replace(self, candidates=self.candidates & (np.arange(len(self.costs)) != out)).filled(
                    [model for model in models if model != out], cost_power
                )
                for out in models[len(self.keep) :]
            ]
            best = min(filter(None, trials), key=self._residual, default=models)
            if self._residual(best) >= self._residual(models) - self.least_gain:
                break
            models = best
        return models

    def _least_missed(self, models: Sequence[int]) -> list[int]:
        ranked = np.array(models)[np.argsort(self.subsets.losses(models), kind="stable")]
        return [model for model in ranked.tolist() if model not in self.keep]

    def _residual(self, models: Sequence[int]) -> float:
        return float(self.subsets.residuals(models).sum())

    def _left(self, models: Sequence[int]) -> float:
        return float(self.budget * (1 + 1e-9) - self.costs[list(models)].sum())


def _batch(models: Sequence[int]) -> int:
    return max(1, len(models) // _ONE_IN)
