"""What an out-of-fold interval must allow for, beyond the luck of the rows that it resamples."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.assessment.bootstrap import (
    NO_ALLOWANCE,
    Allowance,
    Bootstrap,
    Units,
)
from corestack_cli.stages.report.case import Case
from corestack_cli.tasks.assessor import Part, Trial

_RESAMPLES = 100
"""An allowance is a mean or a variance, which needs far fewer than the tails of an interval."""
_MOST_CONTENDERS = 64
"""Only the best models have a chance to be picked as the best single one."""
_MOST_REFITTED_VALUES = 50_000
_FEWEST_REFITTED_UNITS = 50
"""Every fold's fit is applied to the same units: enough for this many predictions, and at least so many."""


def fitting_allowance(case: Case, trial: Trial, runtime: Runtime) -> Allowance:
    """For the folds' fits standing in for the final one."""
    if trial.folds is None:
        return NO_ALLOWANCE
    folds = np.unique(trial.folds[trial.pool.counted]).tolist()
    kept = round(fmean(len(part.models) for part in trial.blend))
    # Nested, the choice among all the models was made without the rows that are scored.
    offered = kept if trial.basis == "nested" else len(trial.pool.models)
    return Allowance.for_fitting(_refit_variance(case, trial, folds, runtime), len(folds), kept, offered)


def best_single_optimism(case: Case, trial: Trial, singles: Mapping[str, float], runtime: Runtime) -> float:
    """How much the best single model is flattered by having been picked on these rows."""
    if trial.folds is None:
        return 0.0
    alone = [Part((name,), case.assessor.alone) for name in case.best_first(singles)[:_MOST_CONTENDERS]]
    contenders = [
        case.assessor.score_blend(replace(trial, blend=(part,), folds=None), case.metric, runtime)
        for part in alone
    ]
    bootstrap = Bootstrap(trial.units.count, case.seed, _RESAMPLES)
    return bootstrap.optimism(contenders, case.assessor.measures[case.metric].higher_is_better)


def _refit_variance(case: Case, trial: Trial, folds: Sequence[int], runtime: Runtime) -> float:
    """From the fits that the trial already has: each fold's is applied to the other folds' items too."""
    some, refits = _thinned(trial), []
    for fold in folds:
        parts = tuple(part for part in trial.blend if part.fold in (None, fold))
        as_that_fold = replace(some, blend=parts, folds=np.full(trial.pool.n_items, fold, np.int32))
        refits.append(case.assessor.score_blend(as_that_fold, case.metric, runtime))
    # The variance of a mean falls with the number of units.
    share = some.units.count / trial.units.count
    return share * Bootstrap(some.units.count, case.seed, _RESAMPLES).refit_variance(refits)


def _thinned(trial: Trial) -> Trial:
    """Units are dealt at random, so the first are a fair sample."""
    pool, units = trial.pool, trial.units
    affordable = math.ceil(units.count * _MOST_REFITTED_VALUES / (pool.n_rows * len(pool.classes)))
    count = min(units.count, max(affordable, _FEWEST_REFITTED_UNITS))
    kept = units.of_item < count
    return replace(trial, pool=pool.fitting_only(kept), units=Units(units.of_item * kept, count))
