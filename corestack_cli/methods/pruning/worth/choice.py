"""Which models to retain: the fewest that keep nearly all the gain, or the best within the user's limits."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.pruning.worth.elimination import descend
from corestack_cli.methods.pruning.worth.probes import JointFit, Probe, TargetsProbe, probe_of
from corestack_cli.methods.table import Sample

Loss = Callable[[Floats], float]
"""Of `(n, m)` predictions for the sample's rows; lower is better."""

_FEWEST_ROWS = 200
_SHARE_OF_GAIN = 0.04
_LEAST_CHARGE = 0.75
"""Of a fit's optimism. The learners shrink harder than a probe does, so a needless model costs them less."""
_CHARGE_BESIDE_LEADERS = 1.5
"""The leaders already make a sound blend, so a further model must show its worth more clearly."""
_LEADER_PRICE = 1e-12
_MOST_AVERAGED = 30
_PRICE_POWERS = (0.5, 1.0)
_MOST_TRIALS = 24
_MOST_ADDITIONS = 4


@dataclass(frozen=True)
class Worth:
    retained: tuple[int, ...]
    steps: tuple[tuple[int, float], ...]
    """Each removed model and the loss after it went. Goes on past `retained`, to show the whole curve."""
    full_loss: float


def prune_by_worth(
    sample: Sample,
    *,
    keep: Sequence[int] = (),
    costs: Floats | None = None,
    max_models: int | None = None,
    budget: float | None = None,
    loss: Loss | None = None,
    stop: bool = True,
) -> Worth:
    """Remove models until the limits hold and, if `stop`, while that costs next to nothing.

    Costs matter only under a budget. The limits must allow `keep`, and each model beside it.
    """
    probe = probe_of(sample)
    n_models = len(probe.single_losses)
    prices = np.ones(n_models) if costs is None or budget is None else costs
    search = _Search(sample, probe, loss, tuple(keep), prices, max_models or n_models, budget or np.inf)
    path = search.path(np.arange(n_models), keep)
    enough = stop and sample.weights.sum() >= _FEWEST_ROWS
    chosen = _smallest_acceptable(path, probe) if enough else path[0]
    if enough and isinstance(probe, TargetsProbe):
        chosen = max(chosen, _as_good_as_apart(path, search, probe), key=lambda subset: len(subset.models))
    if not search.allows(chosen.models):
        chosen = search.best_allowed(path)
        path = search.path(path[0].models, chosen.models.tolist()) + search.path(chosen.models, keep)
    steps = tuple(
        (model, after.loss)
        for before, after in pairwise(path)
        for model in np.setdiff1d(before.models, after.models).tolist()
    )
    return Worth(tuple(chosen.models.tolist()), steps, path[0].loss)


def subset_loss(sample: Sample, models: Sequence[int], loss: Loss | None = None) -> float:
    """The loss of a joint fit of `models`, on the scale of `Worth.steps`."""
    fit = probe_of(sample.select(models)).fit(np.arange(len(models)))
    return fit.loss if loss is None else loss(fit.predictions)


@dataclass(frozen=True)
class _Subset:
    models: Ints
    loss: float
    """By the user's metric, on the rows fitted."""
    expected_loss: float
    """By that metric, on new rows."""
    expected_fit: float
    """By the likelihood, on new rows."""


def _expected_loss(subset: _Subset) -> float:
    return subset.expected_loss


def _smallest_acceptable(path: Sequence[_Subset], probe: Probe) -> _Subset:
    """The smallest set that gives up little of the gain over one model, by the likelihood and by the metric.

    A metric of ranks or hard labels is too noisy to decide alone, so it chooses among the likelihood's sets.
    """
    least, leaders = probe.fewest, set(probe.leaders)
    eligible = [subset for subset in path if len(subset.models) >= least and leaders.issubset(subset.models)]
    alone = min(path[-1].expected_fit, probe.single_losses.min())
    cutoff = _cutoff([subset.expected_fit for subset in eligible], alone)
    likely = [subset for subset in eligible if subset.expected_fit <= cutoff]
    cutoff = _cutoff([subset.expected_loss for subset in likely], path[-1].expected_loss)
    fewest = [subset for subset in likely if subset.expected_loss <= cutoff][-1]
    return max(fewest, _worth_averaging(path), key=lambda subset: len(subset.models))


def _as_good_as_apart(path: Sequence[_Subset], search: "_Search", probe: TargetsProbe) -> _Subset:
    """The smallest set that serves several targets as well as the sets that each would keep by itself."""
    paths = (replace(search, probe=own, loss=None).path(path[0].models, search.keep) for own in probe.probes)
    apart = fmean(_smallest_acceptable(*own).expected_fit for own in zip(paths, probe.probes, strict=True))
    cutoff = max(apart, min(subset.expected_fit for subset in path))
    return [subset for subset in path if subset.expected_fit <= cutoff][-1]


def _worth_averaging(path: Sequence[_Subset]) -> _Subset:
    """What a wide pool keeps in any case: up to a third of its models, and 30, while each still gains.

    A probe pays for fitting every weight, so it undervalues like models that need only be averaged.
    """
    most = max(min(len(path[0].models) // 3, _MOST_AVERAGED), len(path[-1].models))
    few = [subset for subset in path if len(subset.models) <= most]
    cutoff = _cutoff([few[0].loss], few[-1].loss, _SHARE_OF_GAIN / 8)
    return [subset for subset in few if subset.loss <= cutoff][-1]


def _cutoff(losses: Iterable[float], alone: float, share: float = _SHARE_OF_GAIN) -> float:
    best = min(losses)
    return best + share * max(0.0, alone - best)


@dataclass(frozen=True)
class _Search:
    sample: Sample
    probe: Probe
    loss: Loss | None
    keep: tuple[int, ...]
    costs: Floats
    max_models: int
    budget: float

    def allows(self, models: Ints) -> bool:
        return len(models) <= self.max_models and bool(self.costs[models].sum() <= self.budget * (1 + 1e-9))

    def path(self, models: Ints, keep: Sequence[int], price_power: float | None = None) -> list[_Subset]:
        """By worth over cost to the `price_power`. Without one, by worth with the leaders last."""
        kept = np.isin(np.arange(len(self.costs)), keep)
        prices = np.maximum(self.costs, 1e-6 * self.costs.max() or 1.0) ** (price_power or 0.0)
        if price_power is None:
            prices[self.probe.leaders] = _LEADER_PRICE
        return [self._judged(*step) for step in descend(self.probe, models, kept, prices)]

    def best_allowed(self, path: list[_Subset]) -> _Subset:
        """Elimination alone can strand cheap and useless models, or overshoot a budget. So start from several
        eliminations and from the best single model, and add to each whatever still fits and helps.
        """
        if len(self.probe.leaders):  # They are good together; a few of them need not be.
            path = self.path(path[0].models, self.keep, price_power=0.0)
        powers = _PRICE_POWERS if np.isfinite(self.budget) else ()
        paths = [path, *(self.path(path[0].models, self.keep, power) for power in powers)]
        merit = self.probe.single_losses
        if self.loss is not None:
            merit = np.array([self.loss(values) for values in self.sample.table.predictions])
        by_merit = np.argsort(merit, kind="stable")
        lifetimes = np.bincount(np.concatenate([subset.models for path in paths for subset in path]))
        promising = np.column_stack([by_merit, np.argsort(-lifetimes, kind="stable")]).ravel().tolist()
        trials = list(dict.fromkeys(promising))[:_MOST_TRIALS]
        ends = [[subset for subset in path if self.allows(subset.models)] for path in paths]
        starts = [min(end, key=_expected_loss) for end in ends if end]
        starts.append(self._fitted(np.array(self.keep) if self.keep else by_merit[:1]))
        return min((self._filled(start, trials) for start in starts), key=_expected_loss)

    def _filled(self, subset: _Subset, trials: Sequence[int]) -> _Subset:
        for _ in range(_MOST_ADDITIONS):
            wider = (np.append(subset.models, model) for model in trials if model not in subset.models)
            best = min([subset, *map(self._fitted, filter(self.allows, wider))], key=_expected_loss)
            if best is subset:
                break
            subset = best
        return subset

    def _fitted(self, models: Ints) -> _Subset:
        models = np.sort(models)
        return self._judged(models, self.probe.fit(models))

    def _judged(self, models: Ints, fit: JointFit) -> _Subset:
        # The luckiest of K useless models gains about log K times what one of them does.
        least = _CHARGE_BESIDE_LEADERS if len(self.probe.leaders) else _LEAST_CHARGE
        charge = max(least, math.log(len(self.costs)) / 4)
        inflation = 1 + charge * fit.optimism / (fit.loss or 1.0)
        loss = fit.loss if self.loss is None else self.loss(fit.predictions)
        return _Subset(models, loss, loss * inflation, fit.loss * inflation)
