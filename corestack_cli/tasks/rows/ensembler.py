"""The ensembler of every task whose models predict the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from corestack_cli.core.arrays import Floats
from corestack_cli.core.pool import Block, Pool
from corestack_cli.core.records import unpack
from corestack_cli.core.targets import Target
from corestack_cli.methods.layout import layout_of
from corestack_cli.tasks.model_scorer import BlockScores, ModelScorer, ModelScores
from corestack_cli.tasks.rows import blending, fitting, pruning
from corestack_cli.tasks.rows.predictor import RowPredictor
from corestack_cli.tasks.rows.state import Blended


@dataclass(frozen=True)
class RowEnsembler:
    scorer: ModelScorer

    prune = staticmethod(pruning.prune)
    fit = staticmethod(fitting.fit)
    blend = staticmethod(blending.blend)

    def spans(self, pool: Pool) -> list[slice]:
        return pool.spans()

    def score_block(self, block: Block, weights: Floats | None) -> BlockScores:
        return self.scorer.score_block(block, weights)

    def score_models(self, pool: Pool, blocks: Sequence[BlockScores]) -> ModelScores:
        return self.scorer.score_models(pool, blocks)

    def predictor(self, blended: bytes, target: Target) -> RowPredictor:
        return RowPredictor(layout_of(target), unpack(blended, Blended))
