"""Backward elimination of models by their Wald statistics."""

from collections.abc import Iterator

import numpy as np

from corestack_cli.core.arrays import Bools, Floats, Ints
from corestack_cli.methods.pruning.worth.probes import JointFit, Probe

_ONE_AT_A_TIME = 40
"""Above this many models, a fifth of them go between refits."""


def descend(probe: Probe, models: Ints, kept: Bools, prices: Floats) -> Iterator[tuple[Ints, JointFit]]:
    """Ever smaller subsets of `models` and their fits, down to one model or those `kept`.

    `kept` and `prices` are `(K,)`.
    """
    fit = probe.fit(models)
    yield models, fit
    while spare := len(models) - max(1, int(kept[models].sum())):
        count = min(spare, len(models) // 5 if len(models) > _ONE_AT_A_TIME else 1)
        going, coefficients = _least_missed(fit, count, kept[models], prices[models])
        models = np.delete(models, going)
        fit = probe.fit(models, (np.delete(coefficients, going, axis=0), fit.shared))
        yield models, fit


def _least_missed(fit: JointFit, count: int, kept: Bools, prices: Floats) -> tuple[list[int], Floats]:
    """The `count` models of least Wald statistic per cost, and the coefficients once they are gone.

    Each choice conditions the posterior on that model's coefficients being zero, so only one of twins goes.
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
