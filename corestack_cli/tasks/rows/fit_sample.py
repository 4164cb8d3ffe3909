"""One pass over a pool that draws the rows to fit on, as many as a fixed budget of memory allows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import UNLABELLED, Block, Pool
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.targets import Classes
from corestack_cli.methods.dependence import design_effect
from corestack_cli.methods.folds import independent_units, independent_weights
from corestack_cli.methods.layout import Layout, layout_of
from corestack_cli.methods.metrics.confusion import sum_by
from corestack_cli.methods.sampling import class_boosts, rows_within, sample_rows, unboosted
from corestack_cli.methods.standardising import standardised
from corestack_cli.methods.table import Sample, Table
from corestack_cli.storage.blocks import map_pool

FEWEST_ITEMS = 2
ROWS_AN_IMAGE = 100
"""How many independent rows the pixels of one image are worth, however many they are."""

_MOST_VALUES = 12_000_000
"""In the table of all the models."""
_MOST_CANDIDATES = 500_000
"""In the table of one model."""
_MOST_ROWS = 100_000
_MOST_WHOLE_ROWS = 4096
_MOST_WHOLE_VALUES = 16_000_000
_FEWEST_ROWS = 64


@dataclass(frozen=True)
class FitSample:
    """Its rows are in order of the items' ids."""

    sample: Sample
    items: Ints
    """`(n,)` the item that each row of the sample came from."""
    true_probabilities: Floats | None
    """`(K, n)`, when the sample is a shortlist: each model's probability of the true class itself."""
    rows: Ints
    """The pool's rows that were drawn."""


@dataclass(frozen=True)
class _Part:
    table: Table
    labels: Array
    items: Ints
    true_probabilities: Floats | None
    rows: Ints
    classes: Array
    whole: Floats
    whole_items: Ints


def draw(
    pool: Pool,
    models: Sequence[int],
    width: int | None,
    seed: int,
    runtime: Runtime,
    work_on: Callable[[int], int] = lambda values: 0,
) -> tuple[FitSample, Floats]:
    """The sample of `models`, and a few thousand of its rows whole, as `(K, n, C)`.

    `work_on` gives the bytes that the caller will need, from the values in one model's table.
    """
    weights = np.ones(pool.n_items, np.float32) if pool.weights is None else pool.weights
    sizes = np.ones(1) if pool.offsets is None else np.diff(pool.offsets)
    eligible = max(1, int(((weights > 0) * sizes).sum()))
    layout, n_classes = layout_of(pool.target), len(pool.classes)
    candidates = layout.table(np.ones((1, 1, n_classes), pool.dtype), width).predictions.size
    rows = min(_MOST_CANDIDATES, _MOST_VALUES // len(models)) // candidates
    rows = max(_FEWEST_ROWS, min(_MOST_ROWS, rows))
    whole_rows = max(_FEWEST_ROWS, min(_MOST_WHOLE_ROWS, _MOST_WHOLE_VALUES // (len(models) * n_classes)))
    values = len(models) * (min(rows, eligible) * candidates + min(whole_rows, eligible) * n_classes)
    rates, boosts = _rates(pool, rows / eligible)
    picked = sample_rows(pool, rates, seed), sample_rows(pool, whole_rows / eligible, seed)
    parts = list(
        map_pool(
            partial(_draw_block, layout, width, *picked),
            pool,
            runtime,
            "Reading the pool",
            models=models,
            held_bytes=2 * values * pool.dtype.itemsize,
            later_bytes=work_on(min(rows, eligible) * candidates),
        )
    )
    part = _joined(parts, pool.id_ranks)
    groups = independent_units(pool)[part.items]
    if len(np.unique(groups)) < FEWEST_ITEMS:
        raise InputError(
            f"A blend needs at least {FEWEST_ITEMS} labelled rows, images or groups with a weight above 0."
        )
    table, classes = part.table, part.classes
    given = weights[part.items].astype(np.float64)
    if pool.offsets is None:
        row_weights = independent_weights(given)
    else:
        row_weights = pixel_weights(given, pool.id_ranks[part.items])
    if boosts is not None:
        row_weights = unboosted(row_weights, classes, boosts)
    sample = Sample(
        table, part.labels, row_weights, groups, classes if table.is_shortlist else None, pool.time_ordered
    )
    if pool.time_ordered and pool.offsets is None:
        # Priors must be set against independent rows, or the learners memorise a few slow swings.
        sample = replace(sample, weights=sample.weights / design_effect(standardised(sample)))
    return FitSample(sample, part.items, part.true_probabilities, part.rows), part.whole


def pixel_weights(weights: Floats, images: Ints) -> Floats:
    """Scaled to sum to the number of independent rows that the pixels are worth."""
    n_images = independent_weights(sum_by(images, weights, 0)).sum()
    pixels = independent_weights(weights)
    return np.asarray(pixels * min(ROWS_AN_IMAGE * n_images / pixels.sum(), 1))


def _rates(pool: Pool, rate: float) -> tuple[float | Floats, Floats | None]:
    """Each row's chance to be drawn, and each class's factor on it if some rare class needs one."""
    if rate >= 1 or not isinstance(pool.target, Classes) or pool.offsets is not None:
        return rate, None
    assert pool.labels is not None
    labels = pool.labels[0 : pool.n_rows]
    counts = np.bincount(labels[(labels != UNLABELLED) & pool.counted], minlength=len(pool.classes))
    boosts = class_boosts(counts.astype(np.float64), rate)
    return ((rate * boosts)[labels], boosts) if (boosts[counts > 0] > 1).any() else (rate, None)


def _draw_block(layout: Layout, width: int | None, rows: Ints, whole_rows: Ints, block: Block) -> _Part:
    assert block.labels is not None
    labelled = layout.labelled(block.labels)

    def within_block(picked: Ints) -> Ints:
        own = rows_within(picked, block.rows)
        return own[labelled[own]]

    chosen, whole = within_block(rows), within_block(whole_rows)
    predictions = block.predictions if len(chosen) == len(labelled) else block.predictions[:, chosen]
    labels = block.labels[chosen]
    table = layout.table(predictions, width)
    return _Part(
        table,
        layout.truth(table, labels),
        np.repeat(block.items[chosen], table.predictions.shape[1] // max(len(chosen), 1)),
        predictions[:, np.arange(len(labels)), labels] if table.is_shortlist else None,
        block.rows.start + chosen,
        labels,
        block.predictions[:, whole],
        block.items[whole],
    )


def _joined(parts: Sequence[_Part], ranks: Ints) -> _Part:
    """All the parts as one, in order of the `ranks` of their items."""
    items = np.concatenate([part.items for part in parts])
    whole_items = np.concatenate([part.whole_items for part in parts])
    rows = np.concatenate([part.rows for part in parts])
    # A pool row may be several table rows, as many for each.
    row_items = items[:: max(len(items) // max(len(rows), 1), 1)]
    order, row_order, whole_order = (
        np.argsort(ranks[each], kind="stable") for each in (items, row_items, whole_items)
    )
    tables, first = [part.table for part in parts], parts[0].table
    truths = [part.true_probabilities for part in parts if part.true_probabilities is not None]
    return _Part(
        Table(
            _joined_by_model([table.predictions for table in tables], order),
            first.target,
            None if first.class_ids is None else np.concatenate([table.class_ids for table in tables])[order],
        ),
        np.concatenate([part.labels for part in parts])[order],
        items[order],
        _joined_by_model(truths, order) if truths else None,
        rows[row_order],
        np.concatenate([part.classes for part in parts])[row_order],
        _joined_by_model([part.whole for part in parts], whole_order),
        whole_items[whole_order],
    )


def _joined_by_model(parts: Sequence[Floats], order: Ints) -> Floats:
    """Reordered a model at a time, which needs no third copy of the sample."""
    joined = np.concatenate(parts, axis=1)
    for model in joined:
        model[:] = model[order]
    return joined
