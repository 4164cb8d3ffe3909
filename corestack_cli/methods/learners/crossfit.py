"""Fitting a family once for each fold, so that every row gets predictions from fits that never saw it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.folds import training_mask
from corestack_cli.methods.learners.family import Family, FittedFamily
from corestack_cli.methods.table import Sample, Table

_FEWEST_TRAINING_ROWS = 2
_CANDIDATES_AT_ONCE = 2**16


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
    return FoldFit(fitted, predict_in_pieces(fitted, sample.table.take(folds == fold), fitted.learners))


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


def predict_in_pieces(fitted: FittedFamily, table: Table, learners: Iterable[str]) -> dict[str, Floats]:
    """Features are many times the size of their table, so they are made for a few rows at a time."""
    _, n_rows, width = table.predictions.shape
    outputs: dict[str, Floats] = {name: np.empty((n_rows, width)) for name in learners}
    step = max(1, _CANDIDATES_AT_ONCE // width)
    for start in range(0, n_rows, step):
        piece = slice(start, start + step)
        for name, values in fitted.predict(table.take(piece), outputs).items():
            outputs[name][piece] = values
    return outputs
