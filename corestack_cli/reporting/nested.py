"""Nesting: a whole blend made without each fold, so that pruning cannot flatter its score."""

import numpy as np

from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import track
from corestack_cli.core.pool import Pool
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.assessment.bootstrap import FEWEST_UNITS
from corestack_cli.methods.folds import training_items
from corestack_cli.pipeline.steps import Pipeline
from corestack_cli.pipeline.stores import OpenBlend
from corestack_cli.reporting.evaluation_sets import cross_fitted_set, units_of
from corestack_cli.reporting.evaluator import BlendPart, EvaluationSet

_ROWS_A_DROPPED_MODEL = 100
"""With fewer for each dropped model, pruning's luck is a large part of a gain, and refits are cheap."""


def needs_nesting(blend: OpenBlend, pool: Pool) -> bool:
    """Few independent rows for the models that pruning dropped, yet enough for an interval to decide."""
    counted = pool.counted
    if pool.known_from is not None:
        # Of rounds, labels choose the models only under a limit.
        is_limited = not {"max_models", "budget"}.isdisjoint(blend.sections.prune.settings)
        if not (
            is_limited
            and training_items(pool, blend.predictor.folds, blend.predictor.folds[counted].max()).any()
        ):
            return False
    ties = [own for own in (pool.groups, pool.times) if own is not None]
    # The items of one group, or of one time, count as one.
    items = min((len(np.unique(own[counted])) for own in ties), default=counted.sum())
    rows = items * pool.n_rows / pool.n_items
    dropped = len(pool.models) - len(blend.retained)
    return bool(rows < _ROWS_A_DROPPED_MODEL * dropped) and units_of(pool, seed=0).count >= FEWEST_UNITS


def out_of_fold_set(blend: OpenBlend, pool: Pool, nested: bool, seed: int, runtime: Runtime) -> EvaluationSet:
    return _nested_set(blend, pool, seed, runtime) if nested else cross_fitted_set(blend, pool, seed)


def _nested_set(blend: OpenBlend, pool: Pool, seed: int, runtime: Runtime) -> EvaluationSet:
    """A fold with too little to fit on, such as the first span of time, is left out."""
    folds, pipeline = blend.predictor.folds, Pipeline.repeating(blend.store, runtime)
    present = np.unique(folds[pool.counted]).tolist()
    parts, answered = [], np.zeros(pool.n_items, bool)
    for fold in track(present, "Refitting without each fold", len(present)):
        training = pool.fitting_only(training_items(pool, folds, fold))
        if units_of(training, seed).count > 1:
            refitted = pipeline.run(training)
            parts.append(BlendPart(refitted.retained, refitted.predictor().predict, fold))
            answered |= folds == fold
    if not parts:
        raise InputError(f"{blend.store.address}: its folds are too small to refit on. Give --no-nested.")
    scored = pool if answered.all() else pool.fitting_only(answered)
    return EvaluationSet(scored, tuple(parts), units_of(scored, seed), folds)
