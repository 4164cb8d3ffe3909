"""What an out-of-fold interval must allow for, beyond the luck of the rows that it resamples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.pool import UNLABELLED, Pool, Sliceable
from corestack_cli.core.targets import Classes
from corestack_cli.methods.assessment.bootstrap import NO_ADJUSTMENT, Adjustment, Bootstrap, Units
from corestack_cli.reporting.evaluator import Baselines, EvaluationSet
from corestack_cli.reporting.inputs import ReportInputs

_RESAMPLES = 100
"""An adjustment is a mean or a variance, which needs far fewer than the tails of an interval."""
_MOST_CANDIDATES = 64
"""Only the best models have a chance to be picked as the best single one."""
_MOST_REFITTED_VALUES = 50_000
_PIXELS_AN_IMAGE = 4096
_FEWEST_REFITTED_UNITS = 50
"""Every fold's fit is applied to the same units: enough for this many predictions, and at least so many."""


def fitting_adjustment(inputs: ReportInputs, evaluation: EvaluationSet) -> Adjustment:
    """For the folds' fits standing in for the final one. Rounds of forecasts are scored as they were made."""
    if evaluation.folds is None or evaluation.pool.known_from is not None:
        return NO_ADJUSTMENT
    folds = np.unique(evaluation.folds[evaluation.pool.counted]).tolist()
    kept = round(fmean(len(part.models) for part in evaluation.blend))
    # Nested, the choice among all the models was made without the rows that are scored.
    offered = kept if evaluation.basis == "nested" else len(evaluation.pool.models)
    return Adjustment.for_fitting(_refit_variance(inputs, evaluation, folds), len(folds), kept, offered)


def best_single_optimism(inputs: ReportInputs, evaluation: EvaluationSet, baselines: Baselines) -> float:
    """How much the best single model is flattered by having been picked on these rows."""
    if evaluation.folds is None:
        return 0.0
    models = inputs.best_first(baselines.singles)[:_MOST_CANDIDATES]
    candidates = baselines.score_singles(
        replace(evaluation, folds=None, pool=_few_pixels(evaluation.pool)), models
    )
    bootstrap = Bootstrap(evaluation.units.count, inputs.seed, _RESAMPLES)
    return bootstrap.optimism(candidates, inputs.measure.higher_is_better)


def _refit_variance(inputs: ReportInputs, evaluation: EvaluationSet, folds: Sequence[int]) -> float:
    """From the fits that the set already has: each fold's is applied to the other folds' items too."""
    some, refits = _thinned(evaluation), []
    for fold in folds:
        parts = tuple(part for part in evaluation.blend if part.fold in (None, fold))
        as_that_fold = replace(some, blend=parts, folds=np.full(evaluation.pool.n_items, fold, np.int32))
        refits.append(inputs.evaluator.score_blend(as_that_fold, inputs.metric, inputs.runtime))
    # The variance of a mean falls with the number of units.
    share = some.units.count / evaluation.units.count
    return share * Bootstrap(some.units.count, inputs.seed, _RESAMPLES).refit_variance(refits)


def _thinned(evaluation: EvaluationSet) -> EvaluationSet:
    """Units are dealt at random, so the first are a fair sample."""
    pool, units = evaluation.pool, evaluation.units
    affordable = math.ceil(units.count * _MOST_REFITTED_VALUES / (pool.n_rows * len(pool.classes)))
    count = min(units.count, max(affordable, _FEWEST_REFITTED_UNITS))
    kept = units.of_item < count
    return replace(
        evaluation, pool=_few_pixels(pool).fitting_only(kept), units=Units(units.of_item * kept, count)
    )


def _few_pixels(pool: Pool) -> Pool:
    """An image's score is known well enough from some of its pixels."""
    if pool.labels is None or pool.offsets is None or not isinstance(pool.target, Classes):
        return pool
    # Odd, so that it does not keep to a few columns of the image.
    return replace(pool, labels=_EveryNth(pool.labels, pool.n_rows // (pool.n_items * _PIXELS_AN_IMAGE) | 1))


@dataclass(frozen=True)
class _EveryNth:
    labels: Sliceable
    step: int

    def __getitem__(self, rows: slice, /) -> Array:
        own, first = self.labels[rows], -rows.start % self.step
        thinned = np.full_like(own, UNLABELLED)
        thinned[first :: self.step] = own[first :: self.step]
        return thinned
