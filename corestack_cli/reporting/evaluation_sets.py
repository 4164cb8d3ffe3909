"""The rows that a blend is scored on, and the units that they are resampled in."""

from collections.abc import Sequence

from corestack_cli.core.pool import Pool
from corestack_cli.methods.assessment.bootstrap import Units
from corestack_cli.methods.folds import independent_units
from corestack_cli.pipeline.stores import OpenBlend
from corestack_cli.reporting.evaluator import BlendPart, EvaluationSet


def relative_cost(pool: Pool, models: Sequence[str]) -> float:
    """The share of the pool's cost, or of its models where it has no costs."""
    if pool.costs is None or not pool.costs.any():
        return len(models) / len(pool.models)
    return float(pool.costs[pool.indices_of(models)].sum() / pool.costs.sum())


def units_of(pool: Pool, seed: int) -> Units:
    return Units.deal(independent_units(pool), pool.counted, seed)


def cross_fitted_set(blend: OpenBlend, pool: Pool, seed: int) -> EvaluationSet:
    """On the rows that the blend was fitted on, less a first span of time, which nothing came before.

    A first round of forecasts counts: its equal weights are what the blend would have used.
    """
    folds = blend.predictor.folds
    if pool.time_ordered and pool.known_from is None:
        pool = pool.fitting_only(folds > folds[pool.counted].min())
    return EvaluationSet(
        pool, (BlendPart(blend.retained, blend.predictor.cross_fitted),), units_of(pool, seed), folds
    )


def held_out_set(blend: OpenBlend, pool: Pool, seed: int) -> EvaluationSet:
    return EvaluationSet(pool, (BlendPart(blend.retained, blend.predictor.predict),), units_of(pool, seed))
