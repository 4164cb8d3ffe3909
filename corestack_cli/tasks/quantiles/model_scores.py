"""Each quantile model's own loss, and the share of the rows that it forecasts."""

from collections.abc import Sequence

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.pool import Block, Pool
from corestack_cli.core.targets import Quantiles, Target
from corestack_cli.methods.forward.quantiles import is_present
from corestack_cli.methods.quantiles.scores import PINBALL, model_losses
from corestack_cli.tasks.model_scorer import BlockScores, ModelScores, copies_in, first_copies


class QuantileScorer:
    def score_block(self, block: Block, target: Target, weights: Floats | None) -> BlockScores:
        """Its `losses` are each model's summed loss, and then its number of forecasts."""
        models, never = block.predictions, np.zeros(0, bool)
        row_weights = np.ones(models.shape[1]) if weights is None else weights[block.items]
        losses = np.zeros(len(models))
        if block.labels is not None:
            by_row = model_losses(models, block.labels, Quantiles(target.names).levels)
            losses = np.nan_to_num(by_row) @ row_weights
        sums = np.column_stack([losses, is_present(models).sum(axis=1)])
        return BlockScores(float(row_weights.sum()), sums, np.zeros(0), never, never, first_copies(models))

    def score_models(self, pool: Pool, blocks: Sequence[BlockScores]) -> ModelScores:
        losses, counts = np.sum([block.losses for block in blocks], axis=0).T
        remarks = {
            name: f"forecasts {int(count):,} of the rows"
            for name, count in zip(pool.models, counts, strict=True)
            if count < pool.n_rows
        }
        weight = 0 if pool.labels is None else sum(block.weight for block in blocks)
        scores = dict(zip(pool.models, (losses / weight).tolist(), strict=True)) if weight else {}
        return ModelScores(PINBALL, scores, remarks | copies_in(pool, blocks), ())
