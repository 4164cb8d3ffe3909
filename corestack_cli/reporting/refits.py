"""Fitting the blend again: without a fold, or at other values of τ."""

from dataclasses import dataclass

from corestack_cli.core.arrays import Bools
from corestack_cli.core.feedback import track
from corestack_cli.core.pool import Pool
from corestack_cli.core.records import from_plain
from corestack_cli.core.report import FurtherTable, Measure
from corestack_cli.core.settings.ensemble import PruneSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.pipeline.steps import Pipeline
from corestack_cli.pipeline.stores import OpenBlend
from corestack_cli.reporting.evaluation_sets import relative_cost
from corestack_cli.reporting.evaluator import BlendPart

_SWEPT = ("0.7", "0.8", "0.85", "0.9", "0.95", "0.99", "auto")


def pruning_of(blend: OpenBlend) -> PruneSettings:
    return from_plain(blend.sections.prune.settings, PruneSettings, blend.store.address)


@dataclass(frozen=True)
class Refits:
    """Repeats a blend's own settings, in memory."""

    blend: OpenBlend
    runtime: Runtime

    def without(self, pool: Pool, fold: int, training: Bools) -> BlendPart:
        """The blend that the `training` items alone give, to answer for `fold`."""
        blended = self._pipeline.run(pool.fitting_only(training))
        return BlendPart(blended.retained, blended.predictor().predict, fold)

    def tau_sweep(self, pool: Pool, metric: str, measure: Measure) -> FurtherTable:
        rows: dict[str, dict[str, float | int | None]] = {}
        scores: dict[tuple[str, ...], float] = {}
        for tau in track(_SWEPT, "Sweeping τ", len(_SWEPT)):
            pruned = self._pipeline.with_tau(tau).prune(pool)
            retained = pruned.retained
            if retained not in scores:
                scores[retained] = self._pipeline.finish(pool, pruned).sections.blend.score
            rows[tau] = {
                metric: scores[retained],
                "models": len(retained),
                "cost": relative_cost(pool, retained),
            }
        note = "The blend's own settings with only --tau changed. Scores are cross-fitted."
        columns = {metric: measure.label, "models": "models", "cost": "relative cost"}
        return FurtherTable("Sweep of τ", note, "τ", columns, rows, asked_for=True)

    @property
    def _pipeline(self) -> Pipeline:
        return Pipeline.repeating(self.blend.store, self.runtime)
