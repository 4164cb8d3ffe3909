"""A pool as a store."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.pool import Block, Pool, Sliceable, Slices
from corestack_cli.core.records import from_plain, to_plain
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.storage.address import is_remote
from corestack_cli.storage.blocks import map_pool
from corestack_cli.storage.chunked import ChunkedArray
from corestack_cli.storage.draft import Draft
from corestack_cli.storage.errors import DamagedError
from corestack_cli.storage.store import Store

T = TypeVar("T")


@dataclass(frozen=True)
class _Description:
    """Kept in the commit record, so that opening a pool decodes no text arrays."""

    task: str
    models: tuple[str, ...]
    classes: tuple[str, ...]
    id_columns: tuple[str, ...]
    time_ordered: bool
    extras: tuple[str, ...]
    slices: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Each column's name and values."""


@dataclass(frozen=True)
class StoredPredictions:
    array: ChunkedArray

    def read(self, models: Sequence[int], rows: slice) -> Floats:
        _, n_rows, n_classes = self.array.shape
        block = np.empty((len(models), len(range(n_rows)[rows]), n_classes), self.array.layout.dtype)
        for out, model in zip(block, models, strict=True):
            self.array.at(model).read_into(out, rows)
        return block


def write_pool(
    draft: Draft,
    pool: Pool,
    runtime: Runtime,
    score_block: Callable[[Block], T],
    result: type[T],
    compress: bool = False,
) -> list[T]:
    """Copy a pool into a draft, resuming if it can. Returns what `score_block` found in each block."""
    n_models, n_classes = len(pool.models), len(pool.classes)
    predictions = draft.create(
        "predictions",
        (n_models, pool.n_rows, n_classes),
        (1, pool.block_rows, n_classes),
        pool.dtype,
        ("model", "row", "class"),
        compress,
    )
    labels = None if pool.labels is None else _create_labels(draft, pool, pool.labels)
    found = list(
        map_pool(
            partial(_copy_block, predictions, labels, score_block),
            pool,
            runtime,
            "Writing the pool",
            journal=draft.journal,
            result=result,
            # An upload is whole or absent, but a disk that lost power may have kept only the journal.
            is_intact=None if is_remote(predictions.root) else partial(_is_intact, predictions, labels),
        )
    )
    _write_description(draft, pool)
    return found


def load_pool(store: Store) -> Pool:
    """Per-item arrays are read now; predictions, labels and ids when a block asks for them."""
    about = from_plain(store.record.attributes, _Description, store.address)
    predictions = store.handle("predictions")
    folds, times, known_from, groups, weights, costs, offsets = (
        store.read(name) if name in store else None
        for name in ("folds", "times", "known_from", "groups", "weights", "costs", "offsets")
    )
    return Pool(
        task=about.task,
        models=about.models,
        classes=about.classes,
        n_rows=predictions.shape[1],
        predictions=StoredPredictions(predictions),
        labels=store.handle("labels") if "labels" in store else None,
        ids={column: store.handle(_id_array(index)) for index, column in enumerate(about.id_columns)},
        folds=folds,
        time_ordered=about.time_ordered,
        times=times,
        known_from=known_from,
        groups=groups,
        weights=weights,
        slices={
            column: Slices(names, store.read(f"slices_{at}"))
            for at, (column, names) in enumerate(about.slices, 1)
        },
        costs=costs,
        offsets=offsets,
        extras={name: store.read(f"extra_{name}") for name in about.extras},
        known_ranks=store.handle("id_ranks") if "id_ranks" in store else None,
    )


def write_row_names(draft: Draft, pool: Pool) -> None:
    """What tells the rows apart: ids, offsets and the task's extras."""
    for index, ids in enumerate(pool.ids.values()):
        stored = draft.create(_id_array(index), [pool.n_items], None, object, [_item_dim(pool)])
        for start in range(0, pool.n_items, length := stored.layout.chunks[0]):
            rows = slice(start, min(start + length, pool.n_items))
            stored[rows] = ids[rows]
    if pool.offsets is not None:
        draft.write("offsets", pool.offsets, ["item_edge"])
    for name, values in pool.extras.items():
        draft.write(f"extra_{name}", values, [f"{name}_{axis}" for axis in range(values.ndim)])


def _create_labels(draft: Draft, pool: Pool, labels: Sliceable) -> ChunkedArray:
    first = labels[0:1]
    rest = first.shape[1:]
    dims = ["class"] if rest == (len(pool.classes),) else [f"label_{axis}" for axis in range(len(rest))]
    return draft.create("labels", (pool.n_rows, *rest), (pool.block_rows, *rest), first.dtype, ["row", *dims])


def _copy_block(
    predictions: ChunkedArray, labels: ChunkedArray | None, score_block: Callable[[Block], T], block: Block
) -> T:
    found = score_block(block)
    for model, values in enumerate(block.predictions):
        predictions.at(model)[block.rows] = values
    if labels is not None and block.labels is not None:
        labels[block.rows] = block.labels
    return found


def _is_intact(predictions: ChunkedArray, labels: ChunkedArray | None, block: int) -> bool:
    try:
        for model in range(len(predictions)):
            predictions.read_chunk((model, block, 0))
        if labels is not None:
            labels.read_chunk((block, *[0] * (len(labels.shape) - 1)))
    except DamagedError:
        return False
    return True


def _write_description(draft: Draft, pool: Pool) -> None:
    extras = tuple(sorted(pool.extras))
    slices = tuple((column, own.names) for column, own in pool.slices.items())
    about = _Description(
        pool.task, pool.models, pool.classes, tuple(pool.ids), pool.time_ordered, extras, slices
    )
    draft.attributes.update(to_plain(about))
    write_row_names(draft, pool)
    item = _item_dim(pool)
    for name, values, dim in (
        ("model", np.array(pool.models, object), "model"),
        ("class", np.array(pool.classes, object), "class"),
        ("id_ranks", pool.id_ranks if pool.is_ranked_by_id else None, item),
        ("folds", pool.folds, item),
        ("times", pool.times, item),
        ("known_from", pool.known_from, item),
        ("groups", pool.groups, item),
        ("weights", pool.weights, item),
        *((f"slices_{at}", own.of_item, item) for at, own in enumerate(pool.slices.values(), 1)),
        ("costs", pool.costs, "model"),
    ):
        if values is not None:
            draft.write(name, values, [dim])


def _item_dim(pool: Pool) -> str:
    return "row" if pool.offsets is None else "item"


def _id_array(index: int) -> str:
    """A user's column name may be anything, so it is never a path."""
    return "ids" if index == 0 else f"ids_{index + 1}"
