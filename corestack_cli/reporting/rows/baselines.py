"""The baselines of a row task, fitted on all the drawn rows and once more without each fold."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from corestack_cli.core.arrays import Bools, Floats
from corestack_cli.core.report import BEST_SINGLE, BLEND, MEAN
from corestack_cli.methods.assessment.baselines import (
    Errors,
    Stack,
    greedy_weights,
    least_squares,
    performance_weights,
    ridge,
)
from corestack_cli.methods.blending.thresholds import fit_thresholds
from corestack_cli.methods.folds import training_mask
from corestack_cli.methods.forward.thresholds import Thresholds
from corestack_cli.methods.metrics import metric_named
from corestack_cli.methods.numerics.least_squares import NormalEquations
from corestack_cli.methods.sampling import pick_rows
from corestack_cli.methods.shift import Fallback
from corestack_cli.methods.standardising import standardised
from corestack_cli.methods.table import Sample
from corestack_cli.reporting.evaluator import BaselineData
from corestack_cli.storage.blocks import map_ordered
from corestack_cli.tasks.rows.fit_sample import FitSample

_BASELINES = {
    BEST_SINGLE: "best single model",
    MEAN: "plain mean",
    "weighted_mean": "weighted mean",
    "ridge": "ridge stacking",
    "greedy": "greedy selection",
    "greedy_temperature": "greedy + temperature",
}
LABELS = {BLEND: BLEND, **_BASELINES}

_MOST_GREEDY_VALUES = 1_500_000
_FEWEST_GREEDY_ROWS = 4000


@dataclass(frozen=True)
class FittedBaseline:
    stack: Stack
    thresholds: Thresholds | None = None
    """Fitted when the blend has its own, so that it does not win by them alone."""


@dataclass(frozen=True)
class FittedBaselines:
    final: Mapping[str, FittedBaseline]
    by_fold: tuple[Mapping[str, FittedBaseline], ...]


def fold_equations(data: BaselineData, whole: FitSample) -> list[NormalEquations | None]:
    """The least-squares problem of each fold's training rows, and last that of all the rows."""
    folds = data.folds[whole.items]
    present = np.unique(folds)
    parts = [least_squares(whole.sample.take(folds == fold)) for fold in present]
    equations = []
    for fold in range(int(data.folds.max()) + 2):
        used = [
            parts[index] for index in np.flatnonzero(training_mask(present, fold, data.pool.time_ordered))
        ]
        equations.append(sum(used[1:], used[0]) if used else None)
    return equations


def fit_baselines(
    data: BaselineData,
    drawn: FitSample,
    whole: FitSample,
    equations: list[NormalEquations | None],
    best_single: int,
) -> FittedBaselines:
    """`drawn` has the most rows, perhaps as shortlists, and `whole` has every class of its rows."""
    *by_fold, final = map_ordered(
        partial(_fit_without, data, drawn, whole, equations, best_single),
        range(len(equations)),
        replace(data.runtime, scheduler=None),
        "Fitting the baselines",
        job_bytes=4 * 8 * (_MOST_GREEDY_VALUES + whole.sample.table.predictions[0].size),
    )
    return FittedBaselines(final, tuple(by_fold))


def _fit_without(
    data: BaselineData,
    drawn: FitSample,
    whole: FitSample,
    equations: list[NormalEquations | None],
    best_single: int,
    fold: int,
) -> dict[str, FittedBaseline]:
    rows, whole_rows = (
        training_mask(data.folds[of.items], fold, data.pool.time_ordered) for of in (drawn, whole)
    )
    table, n_models = whole.sample.table, len(data.pool.models)
    mean = Stack(np.full(n_models, 1 / n_models))
    # One intercept cannot serve targets in different units.
    unsuited = {"greedy_temperature": table.is_regression, "ridge": table.n_targets > 1}
    names = [name for name in _BASELINES if not unsuited.get(name)]
    stacks = dict.fromkeys(names, mean) | {BEST_SINGLE: Stack(1.0 * (np.arange(n_models) == best_single))}
    training = equations[fold]
    if training is None or not rows.any():
        return {name: FittedBaseline(stack) for name, stack in stacks.items()}

    def outputs(stack: Stack) -> tuple[Floats, Sample]:
        values = stack.predict(table.predictions)
        alone = replace(whole.sample, table=replace(table, predictions=values[None]))
        return values[whole_rows], alone.take(whole_rows)

    errors = _errors(drawn, rows, data.seed)
    greedy = Stack(greedy_weights(errors))
    stacks |= {"weighted_mean": Stack(performance_weights(errors)), "greedy": greedy}
    if "ridge" in names:
        stacks["ridge"] = ridge(training)
    if "greedy_temperature" in names:
        stacks["greedy_temperature"] = replace(greedy, temperature=Fallback.fit(outputs(greedy)[1]))
    if not metric_named(data.metric).needs_decisions:
        return {name: FittedBaseline(stack) for name, stack in stacks.items()}
    return {
        name: FittedBaseline(stack, fit_thresholds(*outputs(stack), data.metric))
        for name, stack in stacks.items()
    }


def _errors(drawn: FitSample, training: Bools, seed: int) -> Errors:
    sample, rows = standardised(drawn.sample), np.flatnonzero(training)
    predictions = sample.table.predictions
    wanted = max(_FEWEST_GREEDY_ROWS, _MOST_GREEDY_VALUES // len(predictions))
    rows = rows[pick_rows(slice(0, len(rows)), wanted / len(rows), seed)]
    if sample.table.is_regression:
        values = predictions[:, rows, 0] - sample.labels[rows]
    elif drawn.true_probabilities is None:
        values = predictions[:, rows, sample.labels[rows]]
    else:
        values = drawn.true_probabilities[:, rows]
    return Errors(np.ascontiguousarray(values), sample.weights[rows], sample.table.is_regression)
