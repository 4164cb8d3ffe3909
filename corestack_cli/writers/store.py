"""Blended predictions as a Zarr store: `predictions (row, class)`, with what names its rows and classes."""

from itertools import chain

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.storage.draft import Draft
from corestack_cli.storage.pools import write_row_names
from corestack_cli.writers.writer import Export, Predicted


def write_store(export: Export, draft: Draft) -> None:
    pool, blocks = export.pool, iter(export.blocks)
    first = next(blocks)
    arrays = {
        name: draft.create(
            name,
            (pool.n_rows, *values.shape[1:]),
            (pool.block_rows, *values.shape[1:]),
            values.dtype,
            ("row", "class")[: values.ndim],
        )
        for name, values in _columns(first).items()
    }
    for rows, block in zip(pool.spans(), chain([first], blocks), strict=True):
        for name, values in _columns(block).items():
            arrays[name][rows] = values
    draft.write("class", np.array(pool.classes, object), ["class"])
    write_row_names(draft, pool)


def _columns(block: Predicted) -> dict[str, Array]:
    decisions = {} if block.decisions is None else {"decisions": block.decisions}
    return {"predictions": block.values, **decisions, **block.columns}
