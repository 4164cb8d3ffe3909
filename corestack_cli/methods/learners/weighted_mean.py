"""Fitting a plain weighted mean of the models for any metric."""

from functools import partial

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.blending.losses import loss_of
from corestack_cli.methods.blending.stacking import likeliest_shares
from corestack_cli.methods.blending.steering import steer
from corestack_cli.methods.forward.weighted_mean import WeightedMean, Weights
from corestack_cli.methods.learners.family import Family
from corestack_cli.methods.learners.regression.solvers import simplex_least_squares
from corestack_cli.methods.metrics import metric_named
from corestack_cli.methods.metrics.accumulators import Means, TargetMeans
from corestack_cli.methods.standardising import standardised
from corestack_cli.methods.table import Sample

_STEPS = (1.0, 0.5, 0.25, 0.12, 0.06, 0.03)
_MOST_MOVES = 10
_LEAST_GAIN = 1e-5


def family_for(metric: str) -> Family:
    return Family(
        (Weights, partial(_fit, metric)), {"weighted_mean": (WeightedMean, lambda *_: WeightedMean())}
    )


def _fit(metric: str, sample: Sample, seed: int) -> Weights:
    """The likeliest weights, moved freely by a mean of rows' losses, and warily by ranks or hard labels."""
    predictions = sample.table.predictions
    if sample.table.is_regression:
        scaled = standardised(sample)
        errors = scaled.table.predictions[..., 0] - scaled.labels
        weights = simplex_least_squares(errors, sample.weights).coefficients
    else:
        weights = likeliest_shares(predictions, sample)
    if metric in ("log_loss", "rmse"):
        return Weights(weights)
    aim = metric_named(metric, type(sample.table.target))
    if isinstance(aim.accumulator, Means | TargetMeans) and not (aim.needs_decisions or aim.names_classes):
        return Weights(_descended(weights, sample, metric))
    return Weights(steer(weights, predictions, sample, metric, seed))


def _descended(weights: Floats, sample: Sample, metric: str) -> Floats:
    """Shift weight towards one model or away from it, in ever smaller steps."""

    def loss(trial: Floats) -> float:
        return loss_of(metric, np.tensordot(trial, sample.table.predictions, 1), sample)

    for step in _STEPS:
        for _ in range(_MOST_MOVES):
            moves = np.maximum(weights + step * np.vstack([np.eye(len(weights)), -np.eye(len(weights))]), 0)
            best = min((move / move.sum() for move in moves if move.any()), key=loss)
            if loss(best) >= (1 - _LEAST_GAIN) * loss(weights):
                break
            weights = best
    return weights
