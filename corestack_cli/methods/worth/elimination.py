"""Backward elimination of models, and where it stops."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Bools, Floats, Ints
from corestack_cli.methods.table import Sample
from corestack_cli.methods.worth.probes import JointFit, Probe, probe_of

Loss = Callable[[Floats], float]
"""Of `(n, m)` predictions for the sample's rows; lower is better."""

_FEWEST_ROWS = 200
_SHARE_OF_GAIN = 0.05
_ONE_AT_A_TIME = 40


@dataclass(frozen=True)
class Worth:
    retained: tuple[int, ...]
    steps: tuple[tuple[int, float], ...]
    """Each removed model and the loss after it went. Goes on past `retained`, to show the whole curve."""
    full_loss: float


@dataclass(frozen=True)
class _Stop:
    """One set of models on the way down."""

    removed: tuple[int, ...]
    """Those that went since the last set."""
    models: Ints
    loss: float
    expected_loss: float
    """The likelihood's loss, as expected on new rows."""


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
    """Remove models until the limits hold and, if `stop`, on while that costs next to nothing."""
    probe = probe_of(sample)
    n_models = len(probe.single_losses)
    kept = np.isin(np.arange(n_models), keep)
    prices = np.ones(n_models) if costs is None else np.maximum(costs, 1e-9 * costs.max() or 1.0)
    path = list(_descend(probe, kept, prices, loss))
    allowed = [
        index
        for index, step in enumerate(path)
        if len(step.models) <= (max_models or n_models)
        and (budget is None or costs is None or costs[step.models].sum() <= budget)
    ] or [len(path) - 1]
    chosen = allowed[0]
    if stop and sample.weights.sum() >= _FEWEST_ROWS:
        best = min(path[index].expected_loss for index in allowed)
        bearable = best + _SHARE_OF_GAIN * max(0.0, probe.single_losses.min() - best)
        chosen = max(index for index in allowed if path[index].expected_loss <= bearable)
    steps = tuple((model, step.loss) for step in path for model in step.removed)
    return Worth(tuple(path[chosen].models.tolist()), steps, path[0].loss)


def subset_loss(sample: Sample, models: Sequence[int], loss: Loss | None = None) -> float:
    """The loss of a joint fit of `models`, on the scale of `Worth.steps`."""
    fit = probe_of(sample.select(models)).fit(np.arange(len(models)))
    return fit.loss if loss is None else loss(fit.predictions)


def _descend(probe: Probe, kept: Bools, prices: Floats, loss: Loss | None) -> Iterator[_Stop]:
    models = np.arange(len(kept))
    removed: tuple[int, ...] = ()
    fit = probe.fit(models)
    while True:
        yield _Stop(removed, models, loss(fit.predictions) if loss else fit.loss, fit.loss + fit.optimism)
        spare = len(models) - max(1, int(kept.sum()))
        if not spare:
            return
        count = min(spare, len(models) // 4 if len(models) > _ONE_AT_A_TIME else 1)
        going, coefficients = _least_missed(fit, count, kept[models], prices[models])
        removed, models = tuple(models[going].tolist()), np.delete(models, going)
        fit = probe.fit(models, (np.delete(coefficients, going, axis=0), fit.shared))


def _least_missed(fit: JointFit, count: int, kept: Bools, prices: Floats) -> tuple[list[int], Floats]:
    """The `count` models of least Wald statistic per cost, and the coefficients once they are gone.

    Each choice conditions the posterior on that model's coefficients being zero, so of two twins only one goes.
    """
    n_models, width = fit.coefficients.shape
    coefficients, closed = fit.coefficients.copy(), kept.copy()
    blocks = np.einsum("kikj->kij", fit.covariance.reshape(n_models, width, n_models, width)).copy()
    factors = np.zeros((count * width, n_models * width))
    going: list[int] = []
    for done in range(0, count * width, width):
        blocks[closed] = np.eye(width)
        solved = np.linalg.solve(blocks, coefficients[..., None])[..., 0]
        model = int(np.argmin(np.where(closed, np.inf, (coefficients * solved).sum(axis=1) / prices)))
        own = slice(model * width, (model + 1) * width)
        rows = fit.covariance[own] - factors[:done, own].T @ factors[:done]
        factor = factors[done : done + width] = np.linalg.solve(np.linalg.cholesky(blocks[model]), rows)
        coefficients -= (solved[model] @ rows).reshape(n_models, width)
        by_model = factor.reshape(width, n_models, width)
        blocks -= np.einsum("aki,akj->kij", by_model, by_model)
        closed[model] = True
        going.append(model)
    return going, coefficients
