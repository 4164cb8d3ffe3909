"""Fitting a family once for each fold, so that every row gets predictions from fits that never saw it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.folds import training_mask
from corestack_cli.methods.forward.learners import FittedFamily
from corestack_cli.methods.learners.family import Family
from corestack_cli.methods.table import Sample, Table

_FEWEST_TRAINING_ROWS = 2


@dataclass(frozen=True)
class FoldFit:
    fitted: FittedFamily | None
    """`None` when there was nothing to fit on, as for the first span of time."""
    held_out: dict[str, Floats]
    """Each learner's `(n, m)` predictions for the fold's rows."""


def fit_fold(
    family: Family, sample: Sample, folds: Ints, time_ordered: bool, seed: int, fold: int
) -> FoldFit:
    training = training_mask(folds, fold, time_ordered)
    if training.sum() < _FEWEST_TRAINING_ROWS:
        return FoldFit(None, {})
    fitted = family.fit(sample.take(training), seed)
    return FoldFit(fitted, fitted.predict(sample.table.take(folds == fold)))


def cross_fitted(fits: Iterable[FoldFit], table: Table, folds: Ints, learners: Iterable[str]) -> Floats:
    """`(L, n, m)` held-out predictions. Where a fold had no fit, they are the models' mean."""
    names = list(learners)
    mean = table.predictions.mean(axis=0)
    stacked = np.repeat(mean[None], len(names), axis=0)
    for fold, fit in enumerate(fits):
        for index, name in enumerate(names):
            if name in fit.held_out:
                stacked[index, folds == fold] = fit.held_out[name]
    return stacked
