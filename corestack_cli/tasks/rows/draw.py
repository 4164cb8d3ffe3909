"""One pass over a pool that draws the rows to fit on, as many as a fixed budget of memory allows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import UNLABELLED, Block, Pool
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.sampling import class_boosts, pick_rows, unboosted
from corestack_cli.methods.table import Sample, Table
from corestack_cli.storage.blocks import map_pool
from corestack_cli.tasks.rows.layout import Layout

FEWEST_ITEMS = 2

_MOST_VALUES = 12_000_000
"""In the table of all the models."""
_MOST_CANDIDATES = 500_000
"""In the table of one model."""
_MOST_ROWS = 100_000
_MOST_WHOLE_ROWS = 4096
_MOST_WHOLE_VALUES = 16_000_000
_FEWEST_ROWS = 64
_LABELS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Drawn:
    sample: Sample
    items: Ints
    """`(n,)` the item that each row of the sample came from."""
    true_probabilities: Floats | None
    """`(K, n)`, when the sample is a shortlist: each model's probability of the true class itself."""
    rows: Ints
    """The pool's rows that were drawn, in order."""


@dataclass(frozen=True)
class _Part:
    table: Table
    labels: Ints | Floats
    items: Ints
    true_probabilities: Floats | None
    rows: Ints
    classes: Array
    whole: Floats


def draw(
    pool: Pool,
    layout: Layout,
    models: Sequence[int],
    width: int | None,
    seed: int,
    runtime: Runtime,
    work_on: Callable[[int], int] = lambda values: 0,
) -> tuple[Drawn, Floats]:
    """The sample of `models`, and a few thousand of its rows whole, as `(K, n, C)`.

    `work_on` gives the bytes that the caller will need, from the values in one model's table.
    """
    weights = np.ones(pool.n_items, np.float32) if pool.weights is None else pool.weights
    sizes = np.ones(1) if pool.offsets is None else np.diff(pool.offsets)
    eligible = max(1, int(((weights > 0) * sizes).sum()))
    n_classes = len(pool.classes)
    candidates = layout.table(np.ones((1, 1, n_classes), pool.dtype), width).predictions.size
    rows = min(_MOST_CANDIDATES, _MOST_VALUES // len(models)) // candidates
    rows = max(_FEWEST_ROWS, min(_MOST_ROWS, rows))
    boosts = _boosts(pool, weights, rows / eligible)
    whole_rows = max(_FEWEST_ROWS, min(_MOST_WHOLE_ROWS, _MOST_WHOLE_VALUES // (len(models) * n_classes)))
    values = len(models) * (min(rows, eligible) * candidates + min(whole_rows, eligible) * n_classes)
    parts = list(
        map_pool(
            partial(_draw_block, layout, width, rows / eligible, boosts, whole_rows / eligible, seed),
            pool,
            runtime,
            "Reading the pool",
            models=models,
            per_item={"weights": weights},
            held_bytes=2 * values * pool.dtype.itemsize,
            later_bytes=work_on(min(rows, eligible) * candidates),
        )
    )
    items = np.concatenate([part.items for part in parts])
    groups = items if pool.groups is None else pool.groups[items]
    if len(np.unique(groups)) < FEWEST_ITEMS:
        raise InputError(
            f"A blend needs at least {FEWEST_ITEMS} labelled rows, images or groups with a weight above 0."
        )
    first = parts[0]
    table = Table(
        np.concatenate([part.table.predictions for part in parts], axis=1),
        first.table.n_classes,
        None if first.table.class_ids is None else np.concatenate([part.table.class_ids for part in parts]),
    )
    labels = np.concatenate([part.labels for part in parts])
    row_weights = layout.fitting_weights(weights[items].astype(np.float64), items)
    classes = np.concatenate([part.classes for part in parts])
    if boosts is not None:
        row_weights = unboosted(row_weights, classes, boosts)
    sample = Sample(table, labels, row_weights, groups, classes if table.is_shortlist else None)
    truths = [part.true_probabilities for part in parts if part.true_probabilities is not None]
    drawn = Drawn(
        sample,
        items,
        np.concatenate(truths, axis=1) if truths else None,
        np.concatenate([part.rows for part in parts]),
    )
    return drawn, np.concatenate([part.whole for part in parts], axis=1)


def _boosts(pool: Pool, weights: Floats, rate: float) -> Floats | None:
    """How much more often to draw each class, if the pool must be sampled and some class is rare."""
    if rate >= 1 or pool.task not in ("binary", "multiclass"):
        return None
    assert pool.labels is not None
    counts = np.zeros(len(pool.classes))
    for start in range(0, pool.n_rows, _LABELS_AT_ONCE):
        rows = slice(start, min(start + _LABELS_AT_ONCE, pool.n_rows))
        labels = pool.labels[rows]
        counts += np.bincount(labels[(labels != UNLABELLED) & (weights[rows] > 0)], minlength=len(counts))
    boosts = class_boosts(counts, rate)
    return boosts if (boosts[counts > 0] > 1).any() else None


def _draw_block(
    layout: Layout,
    width: int | None,
    rate: float,
    boosts: Floats | None,
    whole_rate: float,
    seed: int,
    block: Block,
) -> _Part:
    assert block.labels is not None
    usable = (block.per_item["weights"] > 0) & layout.labelled(block.labels)
    rates = rate if boosts is None else rate * boosts[block.labels]
    chosen = np.flatnonzero(usable & pick_rows(block.rows, rates, seed))
    predictions = block.predictions if len(chosen) == len(usable) else block.predictions[:, chosen]
    labels = block.labels[chosen]
    table = layout.table(predictions, width)
    return _Part(
        table,
        layout.truth(table, labels),
        np.repeat(block.items[chosen], table.predictions.shape[1] // max(len(chosen), 1)),
        layout.true_probabilities(table, predictions, labels),
        block.rows.start + chosen,
        labels,
        block.predictions[:, usable & pick_rows(block.rows, whole_rate, seed)],
    )
