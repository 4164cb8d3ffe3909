"""The ensembler of every task whose models predict the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from corestack_cli.core.pool import Pool
from corestack_cli.core.records import unpack
from corestack_cli.core.settings.ensemble import BlendSettings, FitSettings, PruneSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.tasks.rows import blending, fitting, pruning
from corestack_cli.tasks.rows.layout import Layout
from corestack_cli.tasks.rows.predictor import RowPredictor
from corestack_cli.tasks.rows.state import Blended
from corestack_cli.tasks.task import Outcome


@dataclass(frozen=True)
class RowEnsembler:
    layout: Layout

    def spans(self, pool: Pool) -> list[slice]:
        return pool.spans()

    def prune(self, pool: Pool, settings: PruneSettings, runtime: Runtime) -> Outcome:
        return pruning.prune(self.layout, pool, settings, runtime)

    def fit(
        self,
        pool: Pool,
        retained: Sequence[str],
        settings: FitSettings,
        runtime: Runtime,
        pruned: bytes | None = None,
    ) -> Outcome:
        return fitting.fit(self.layout, pool, retained, settings, runtime, pruned)

    def blend(self, fitted: bytes, settings: BlendSettings) -> Outcome:
        return blending.blend(fitted, settings)

    def predictor(self, blended: bytes) -> RowPredictor:
        return RowPredictor(self.layout, unpack(blended, Blended))
