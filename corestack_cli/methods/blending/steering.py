"""How `--metric` bears on the choice of models and on the weights of the blend."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.blending.losses import loss_function, loss_of
from corestack_cli.methods.folds import independent_weights
from corestack_cli.methods.metrics import metric_named
from corestack_cli.methods.table import Sample

_RESAMPLES = 32
_STEPS = (0.5, 1.0)
_MOVES = 3
_STANDARD_ERRORS = 2.0


def aimed_at(metric_name: str, sample: Sample) -> Sample:
    """With the row weights under which the metric is nearly the error that its learners minimise."""
    emphasis = metric_named(metric_name, type(sample.table.target)).emphasis
    if emphasis is None:
        return sample
    weights = np.empty(len(sample))
    for rows, own in sample.by_target():
        emphasised = own.weights * emphasis(np.median(own.table.predictions[..., 0], axis=0), own.labels)
        # Below 1 where the rows depend on each other.
        worth = own.weights.sum() / independent_weights(own.weights).sum()
        weights[rows] = worth * independent_weights(emphasised)
    return replace(sample, weights=weights)


def steer(weights: Floats, cross_fitted: Floats, sample: Sample, metric_name: str, seed: int) -> Floats:
    """Move the `(L,)` stacking weights towards the learners that clearly do better by the metric.

    Ranks and hard labels are far noisier guides than the likelihood that chose `weights`. So a move must
    gain more than two standard errors, by a paired Bayesian bootstrap over the groups.
    """
    if not metric_named(metric_name, type(sample.table.target)).steers or len(weights) == 1:
        return weights
    loss_at = partial(loss_function, metric_name, sample=sample)
    here = loss_at(np.tensordot(weights, cross_fitted, 1))
    for _ in range(_MOVES):
        moves = [weights + step * (learner - weights) for step in _STEPS for learner in np.eye(len(weights))]
        best = min(moves, key=lambda move: loss_of(metric_name, np.tensordot(move, cross_fitted, 1), sample))
        there = loss_at(np.tensordot(best, cross_fitted, 1))
        gains = [here(resampled) - there(resampled) for resampled in resampled_weights(sample, seed)]
        if here(sample.weights) - there(sample.weights) <= _STANDARD_ERRORS * np.std(gains, ddof=1):
            break
        weights, here = best, there
    return weights


def resampled_weights(sample: Sample, seed: int) -> Iterator[Floats]:
    """Row weights that are never 0, so that no resample loses a rare class."""
    groups, group_of_row = np.unique(sample.groups, return_inverse=True)
    rng = np.random.default_rng(seed)
    for _ in range(_RESAMPLES):
        yield sample.weights * rng.standard_exponential(len(groups))[group_of_row]
