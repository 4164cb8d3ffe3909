"""Fitting the blend again: without a fold, or at other values of τ."""

from dataclasses import dataclass, replace
from functools import partial

from corestack_cli.core.arrays import Bools
from corestack_cli.core.feedback import track
from corestack_cli.core.pool import Pool
from corestack_cli.core.records import from_plain
from corestack_cli.core.report import FurtherTable, Measure
from corestack_cli.core.settings.ensemble import BlendSettings, FitSettings, PruneSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.reporting.evaluation_sets import relative_cost
from corestack_cli.reporting.evaluator import BlendPart
from corestack_cli.stages import steps
from corestack_cli.stages.inputs import OpenBlend

_SWEPT = ("0.7", "0.8", "0.85", "0.9", "0.95", "0.99", "auto")


def pruning_of(blend: OpenBlend) -> PruneSettings:
    return from_plain(blend.manifest["prune"]["settings"], PruneSettings, blend.store.address)


@dataclass(frozen=True)
class Refits:
    """Repeats a blend's own settings, in memory."""

    blend: OpenBlend
    runtime: Runtime

    def without(self, pool: Pool, fold: int, training: Bools) -> BlendPart:
        """The blend that the `training` items alone give, to answer for `fold`."""
        rest = pool.fitting_only(training)
        blended = self._finished(rest, self._pruned(rest))
        predictor = self.blend.task.ensembler.predictor(blended.state)
        return BlendPart(tuple(blended.manifest["prune"]["retained"]), predictor.predict, fold)

    def tau_sweep(self, pool: Pool, metric: str, measure: Measure) -> FurtherTable:
        rows: dict[str, dict[str, float | int | None]] = {}
        scores: dict[tuple[str, ...], float] = {}
        for tau in track(_SWEPT, "Sweeping τ", len(_SWEPT)):
            pruned = self._pruned(pool, tau)
            retained = tuple(pruned.manifest["prune"]["retained"])
            if retained not in scores:
                scores[retained] = self._finished(pool, pruned).manifest["blend"]["score"]
            rows[tau] = {
                metric: scores[retained],
                "models": len(retained),
                "cost": relative_cost(pool, retained),
            }
        note = "The blend's own settings with only --tau changed. Scores are cross-fitted."
        columns = {metric: measure.label, "models": "models", "cost": "relative cost"}
        return FurtherTable("Sweep of τ", note, "τ", columns, rows, asked_for=True)

    def _pruned(self, pool: Pool, tau: str | None = None) -> steps.Step:
        manifest = self.blend.manifest
        settings = pruning_of(self.blend)
        if tau is None and manifest["prune"]["rule"] == "none":
            return steps.keep_all(pool, manifest, settings, self.runtime)
        return steps.prune(pool, manifest, replace(settings, tau=tau or settings.tau), self.runtime)

    def _finished(self, pool: Pool, pruned: steps.Step) -> steps.Step:
        manifest, read = self.blend.manifest, partial(from_plain, where=self.blend.store.address)
        fitted = steps.fit(pool, pruned, read(manifest["fit"]["settings"], FitSettings), self.runtime)
        return steps.blend(fitted, read(manifest["blend"]["settings"], BlendSettings))
