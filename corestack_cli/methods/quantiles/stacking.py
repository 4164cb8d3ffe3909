"""Fitting the stacker of independent rows: first what the levels share, and then each by itself."""

from dataclasses import replace

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.folds import independent_weights
from corestack_cli.methods.forward.quantiles import (
    QuantileLearners,
    Stacker,
    level_terms,
    shared_terms,
    trimmed_mean,
    width_of,
)
from corestack_cli.methods.numerics.newton import Evaluation, Prior, minimise
from corestack_cli.methods.quantiles.record import Forecasts
from corestack_cli.methods.sampling import random_rows

_MOST_VALUES = 4_000_000
_FEWEST_ROWS = 500
_MODEL_PRECISION = 20.0
_COMMON_PRECISION = 3.0
_LEVEL_PRECISION = 300.0
_SMOOTHING = 0.1
"""Of a row's usual error. Much more would widen the intervals."""


def with_stacker(learners: QuantileLearners, rows: Forecasts, seed: int) -> QuantileLearners:
    n_models, n_rows, n_levels = rows.values.shape
    most = max(_FEWEST_ROWS, _MOST_VALUES // (2 * n_models * n_levels))
    rows = rows.take(random_rows(n_rows, most, seed))
    shares, unit, levels = learners.weights(rows.values), learners.unit, rows.levels
    forecasts = np.where(shares[..., None] > 0, rows.values, np.nan)
    start = trimmed_mean(forecasts, shares)

    # Each row's errors count in units of its own size, and the large rows for more, as they do in the loss.
    errors, sizes = rows.labels[:, None] - start, width_of(start) + (unit or 1) / 10
    weights = independent_weights(rows.weights * np.sqrt(sizes))
    sizes *= np.average(np.abs(errors).mean(axis=1) / sizes, weights=weights) or 1
    errors /= sizes[:, None]

    terms = (shared_terms(forecasts, start, levels, unit) / sizes[:, None]).reshape(-1, errors.size)
    precisions = [_MODEL_PRECISION] * 2 * n_models + [_COMMON_PRECISION] * 2
    shared = _fit(
        terms, errors.ravel(), np.tile(levels, len(errors)), weights.repeat(n_levels) / n_levels, precisions
    )
    errors -= (shared @ terms).reshape(errors.shape)
    own_terms = level_terms(start, unit).T / sizes
    by_level = [
        _fit(own_terms, own, np.full(len(own), level), weights, [_LEVEL_PRECISION] * 2)
        for own, level in zip(errors.T, levels, strict=True)
    ]
    non_negative = bool(rows.labels.min() >= 0 and start.min() >= 0)
    return replace(learners, stacker=Stacker(shared, np.array(by_level), non_negative))


def _fit(terms: Floats, errors: Floats, levels: Floats, weights: Floats, precisions: list[float]) -> Floats:
    """Ridge quantile regression on `(P, m)` terms, by the smooth loss `τ e + h log(1 + exp(−e / h))`."""
    # The pinball loss is about a quarter of the absolute error, which is the scale of its likelihood.
    weights = 4 * weights

    def objective(point: Floats) -> Evaluation:
        left = errors - point @ terms

        def derivatives() -> tuple[Floats, Floats]:
            below = (1 - np.tanh(left / (2 * _SMOOTHING))) / 2
            curvature = weights * below * (1 - below) / _SMOOTHING
            return terms @ (weights * (below - levels)), (terms * curvature) @ terms.T

        loss = levels * left + _SMOOTHING * np.logaddexp(0, -left / _SMOOTHING)
        return Evaluation(float(weights @ loss), derivatives)

    return minimise(objective, Prior.gaussian(precisions)).mode
