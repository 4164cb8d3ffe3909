"""The ensembler of every task whose models predict the same rows."""

from corestack_cli.core.pool import Pool
from corestack_cli.core.records import unpack
from corestack_cli.core.targets import Target
from corestack_cli.methods.layout import layout_of
from corestack_cli.tasks.rows import blending, fitting, pruning
from corestack_cli.tasks.rows.predictor import RowPredictor
from corestack_cli.tasks.rows.state import Blended


class RowEnsembler:
    prune = staticmethod(pruning.prune)
    fit = staticmethod(fitting.fit)
    blend = staticmethod(blending.blend)

    def spans(self, pool: Pool) -> list[slice]:
        return pool.spans()

    def predictor(self, blended: bytes, target: Target) -> RowPredictor:
        return RowPredictor(layout_of(target), unpack(blended, Blended))
