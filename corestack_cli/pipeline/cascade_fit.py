"""Fitting a cascade: a blend of the first few models for each stage, and when a row may stop."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.blas import one_blas_thread
from corestack_cli.core.feedback import track
from corestack_cli.core.manifest import CascadeScores, CascadeStage
from corestack_cli.core.pool import Block, Pool
from corestack_cli.core.settings.cascade import CascadeSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.folds import training_mask
from corestack_cli.methods.metrics.rows import surprise
from corestack_cli.methods.pruning.imitation import Imitation
from corestack_cli.methods.recipes import RECIPES
from corestack_cli.methods.sampling import rows_within, sample_rows
from corestack_cli.methods.simple_stacker.metric_sample import MetricSample
from corestack_cli.methods.stopping import StageOutputs, doubt_of, running_order
from corestack_cli.pipeline.cascade import StageBlend, packed_stages
from corestack_cli.pipeline.steps import Pipeline, Step
from corestack_cli.pipeline.stores import OpenBlend
from corestack_cli.storage.blocks import map_pool
from corestack_cli.tasks.rows.fit_sample import draw
from corestack_cli.tasks.task import Outcome, Predictor

_MOST_ROWS = 50_000
_SHARES_OF_TOLERANCE = (1, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 64, 0)
_ERRORS_TO_LOSS = 30
"""A further error in one row of a thousand is charged as much as 3% of the log loss."""


def fit_cascade(blend: OpenBlend, whole: Pool, settings: CascadeSettings, runtime: Runtime) -> Outcome:
    pool, seed = whole.with_models(blend.retained), settings.seed or 0
    costs = np.ones(len(pool.models)) if pool.costs is None or not pool.costs.any() else pool.costs
    order = _order(pool, costs, seed, runtime)
    names, costs = [pool.models[model] for model in order], costs[order]
    pipeline = replace(Pipeline.repeating(blend.store, runtime), keeps_all=True)
    prefixes = [pool.with_models(names[:count]) for count in range(1, len(names))]
    steps = [
        *map(pipeline.run, track(prefixes, "Fitting the stages", len(prefixes))),
        Step.stored_in(blend.store),
    ]

    rows = sample_rows(pool, _MOST_ROWS / pool.counted.sum(), seed)
    judge = _Judge([step.predictor() for step in steps], [pool.indices_of(s.retained) for s in steps], rows)
    per_item = {"folds": blend.predictor.folds}
    parts = map_pool(judge, pool, runtime, "Scoring the stages", per_item=per_item, work=5)
    doubts, divergences, regrets, losses, hits = np.concatenate(list(parts), axis=2)
    weights = np.ones(len(rows)) if pool.weights is None else pool.weights[rows].astype(np.float64)
    full_loss = float(np.average(losses[-1], weights=weights))
    # The log loss hardly notices a near tie that goes the other way, so the errors to expect are charged too.
    charges = divergences + _ERRORS_TO_LOSS * full_loss * regrets
    outputs = StageOutputs(doubts, charges, weights, costs.cumsum() / costs.sum())

    def scores(at: Ints) -> CascadeScores:
        reached = (costs.cumsum()[at], losses[at, np.arange(len(at))], hits[at, np.arange(len(at))])
        return CascadeScores(*np.average(reached, axis=1, weights=weights).tolist())

    # The charges are what the full blend expects. Where the labels show a larger loss, less is allowed.
    for share in _SHARES_OF_TOLERANCE:
        allowed = share * settings.tolerance * full_loss
        stops = _cross_fitted_stops(outputs, blend.predictor.folds[rows], pool.time_ordered, allowed)
        if scores(stops).log_loss <= (1 + settings.tolerance) * full_loss:
            break
    thresholds = outputs.thresholds(allowed)
    needs = np.average(outputs.stops(thresholds) >= np.arange(len(names))[:, None], axis=1, weights=weights)
    summary = {
        "stages": list(
            map(CascadeStage, names, np.minimum(thresholds, 1).tolist(), needs.tolist(), costs.tolist())
        ),
        "has_costs": pool.costs is not None,
        "cascade": scores(stops),
        "blend": scores(np.full(len(rows), len(names) - 1)),
    }
    used = [StageBlend(step.retained, step.state) for step, own in zip(steps, thresholds, strict=True) if own]
    return Outcome(summary, packed_stages(used))


def _order(pool: Pool, costs: Floats, seed: int, runtime: Runtime) -> list[int]:
    models = range(len(pool.models))
    sample = draw(pool, models, RECIPES["auto"].shortlist, seed, runtime)[0].sample
    with one_blas_thread():
        return running_order(
            Imitation.of(MetricSample.of(sample, "log_loss", seed), models, seed).subsets, costs
        )


def _cross_fitted_stops(outputs: StageOutputs, folds: Ints, time_ordered: bool, allowed: float) -> Ints:
    """Each fold's rows stop by thresholds that were set without them."""
    stops = np.full(len(folds), len(outputs.costs) - 1)
    for fold in np.unique(folds).tolist():
        if len(training := np.flatnonzero(training_mask(folds, fold, time_ordered))):
            stops[folds == fold] = outputs.stops(outputs.take(training).thresholds(allowed))[folds == fold]
    return stops


@dataclass(frozen=True)
class _Judge:
    """Picklable, so that workers can do it."""

    predictors: Sequence[Predictor]
    models: Sequence[Sequence[int]]
    rows: Ints

    def __call__(self, block: Block) -> Floats:
        """`(5, S, n)` each stage's doubt, divergence, further chance of an error, log loss and hit."""
        assert block.labels is not None
        rows = rows_within(self.rows, block.rows)
        if not len(rows):
            return np.zeros((5, len(self.predictors), 0))
        own = replace(block, per_item={"folds": block.per_item["folds"][rows]})
        labels, given = block.labels[rows], block.predictions[:, rows]
        stages = [
            predictor.cross_fitted(replace(own, predictions=given[list(models)]))
            for predictor, models in zip(self.predictors, self.models, strict=True)
        ]
        full, found = stages[-1].values, []
        for stage in stages:
            surprises = surprise(stage.values)
            divergences = (full * (surprises - surprise(full))).sum(axis=1)
            regrets = full.max(axis=1) - full[np.arange(len(rows)), stage.values.argmax(axis=1)]
            losses = surprises[np.arange(len(rows)), labels]
            found.append([doubt_of(stage.values), divergences, regrets, losses, stage.decisions == labels])
        return np.array(found, np.float64).swapaxes(0, 1)
