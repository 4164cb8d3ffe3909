"""One pass over a pool of quantile forecasts, which draws the labelled rows to fit on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Bools, Floats, Ints
from corestack_cli.core.pool import Block, Pool
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.targets import Quantiles
from corestack_cli.methods.forward.quantiles import is_present
from corestack_cli.methods.quantiles.record import Forecasts
from corestack_cli.methods.quantiles.scores import model_losses
from corestack_cli.methods.sampling import rows_within, sample_rows
from corestack_cli.storage.blocks import map_pool

_MOST_VALUES = 12_000_000
_MOST_ROWS = 200_000
_COPIES = 4


@dataclass(frozen=True)
class Drawn:
    rows: Forecasts
    """In order of their ids."""
    items: Ints
    present: Bools
    """`(K, N)` whether each model forecasts each row of the whole pool."""

    def baselines(self, names: Sequence[str]) -> dict[str, Any]:
        """What a blend has to beat, for the manifest."""
        rows = self.rows
        losses = np.average(model_losses(rows.values, rows.labels, rows.levels), axis=1, weights=rows.weights)
        return {
            "rows": len(self.items),
            "best_single": names[int(losses.argmin())],
            "scores": dict(zip(names, losses.tolist(), strict=True)),
            "mean_score": rows.loss(np.nanmean(rows.values, axis=0)),
        }


def draw(pool: Pool, models: Sequence[int], seed: int, runtime: Runtime) -> Drawn:
    """Rows that none of the `models` forecasts are passed over."""
    assert pool.labels is not None
    row_values, eligible = len(models) * len(pool.classes), int(pool.counted.sum())
    wanted = min(_MOST_ROWS, _MOST_VALUES // row_values, eligible)
    picked, size = sample_rows(pool, wanted / max(eligible, 1), seed), 8 * wanted * row_values
    read = partial(_draw_block, picked)
    parts = map_pool(
        read,
        pool,
        runtime,
        "Reading the pool",
        models=models,
        labels=False,
        held_bytes=2 * size,
        later_bytes=_COPIES * size,
    )
    values, present = (np.concatenate(each, axis=1) for each in zip(*parts, strict=True))
    order = np.argsort(pool.id_ranks[picked])
    order = order[present[:, picked[order]].any(axis=0)]
    items = picked[order]
    weights = np.ones(len(items)) if pool.weights is None else pool.weights[items].astype(np.float64)
    rounds = None if pool.known_from is None or pool.folds is None else pool.folds[items]
    levels, labels = Quantiles(pool.classes).levels, pool.labels[0 : pool.n_rows][items]
    return Drawn(Forecasts(values[:, order], levels, labels, weights, rounds), items, present)


def _draw_block(picked: Ints, block: Block) -> tuple[Floats, Bools]:
    return block.predictions[:, rows_within(picked, block.rows)], is_present(block.predictions)
