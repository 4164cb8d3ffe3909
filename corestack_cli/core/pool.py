"""A pool: K models' predictions for the same rows, wherever they are kept.

Stores, users' files and arrays in memory all appear as this one type, read a block at a time.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Protocol

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats, Ints
from corestack_cli.core.targets import Target, target_of

UNLABELLED = -1
"""The label of a row that has no class, such as a void pixel."""

_CHUNK_BYTES = 4 * 2**20
_BLOCK_BYTES = 32 * 2**20
_IDS_AT_ONCE = 2**18


class Sliceable(Protocol):
    """An array, or a picklable handle that reads a slice of its first axis on demand."""

    def __getitem__(self, rows: slice, /) -> Array: ...


class PredictionSource(Protocol):
    """Reads blocks from any thread, and pickles small so that a worker can do the same."""

    def read(self, models: Sequence[int], rows: slice) -> Floats:
        """The `(len(models), rows, C)` predictions."""
        ...


@dataclass(frozen=True)
class Slices:
    """The values of a column by which the report parts the items."""

    names: tuple[str, ...]
    of_item: Ints


@dataclass(frozen=True)
class Pool:
    """Predictions and what is known about their rows.

    Classes are float32 probabilities, with two columns for binary (negative, positive). Regression has a
    float64 column for each target, and quantiles one for each level, with NaN where a model has no forecast.
    An *item* is what has an id, a fold, a group and a weight: a row, or where `offsets` is given an image,
    whose rows are `offsets[i]:offsets[i + 1]`.
    """

    task: str
    models: tuple[str, ...]
    classes: tuple[str, ...]
    n_rows: int
    predictions: PredictionSource
    labels: Sliceable | None = None
    """`(N,)` class indices or regression targets; `(N, C)` for multilabel and for several targets."""
    ids: Mapping[str, Sliceable] = field(default_factory=dict)
    """Text for each item, by the name of its column."""
    folds: Ints | None = None
    time_ordered: bool = False
    times: Ints | None = None
    """The rank of each item's time, where a column gave it. The folds then follow these."""
    known_from: Ints | None = None
    """Where the folds are rounds of forecasts: the first round by which each item's label was known."""
    groups: Ints | None = None
    weights: Floats | None = None
    """An item of weight 0 takes no part in any fit."""
    slices: Mapping[str, Slices] = field(default_factory=dict)
    """By the name of their column. No fit sees them."""
    costs: Floats | None = None
    """`(K,)` cost of running each model."""
    offsets: Ints | None = None
    extras: Mapping[str, Array] = field(default_factory=dict)
    """Small arrays that only the task understands, such as image sizes."""
    known_ranks: Sliceable | None = None
    """`rank_ids` of the ids, where a store has kept it or a reader has a quicker way to it."""

    @property
    def target(self) -> Target:
        return target_of(self.task, self.classes)

    @property
    def n_items(self) -> int:
        return self.n_rows if self.offsets is None else len(self.offsets) - 1

    @property
    def counted(self) -> Bools:
        """The items that take part in fits and scores."""
        return np.ones(self.n_items, bool) if self.weights is None else self.weights > 0

    @property
    def is_ranked_by_id(self) -> bool:
        """Whether the items' positions mean nothing. Without folds, time order is the order of the items."""
        position_is_time = self.time_ordered and (self.folds is None or not np.ptp(self.folds))
        return bool(self.ids) and not position_is_time

    @cached_property
    def id_ranks(self) -> Ints:
        """Each item's place in the order of the ids, or else its position.

        Whatever is random or depends on order follows it, so that shuffling a file changes no result.
        """
        if not self.is_ranked_by_id:
            return np.arange(self.n_items)
        if self.known_ranks is not None:
            return self.known_ranks[0 : self.n_items]
        return rank_ids(list(self.ids.values()), self.n_items)

    @cached_property
    def group_ranks(self) -> Ints:
        """Each item's group, numbered by their first ids. Without groups, an item is a group of its own."""
        if self.groups is None:
            return self.id_ranks
        if not self.is_ranked_by_id:
            return self.groups
        first_ranks = np.full(self.groups.max() + 1, self.n_items)
        np.minimum.at(first_ranks, self.groups, self.id_ranks)
        return inverse_order(np.argsort(first_ranks))[self.groups]

    @property
    def dtype(self) -> np.dtype[np.floating]:
        return np.dtype(self.target.dtype)

    @property
    def block_rows(self) -> int:
        """Rows in a block and in a stored chunk. Set by the shape alone, so that every run agrees."""
        row_bytes = len(self.classes) * self.dtype.itemsize
        fitting = min(_CHUNK_BYTES // row_bytes, _BLOCK_BYTES // (row_bytes * len(self.models)))
        return max(1, min(fitting, self.n_rows))

    def spans(self) -> list[slice]:
        """The row ranges of the blocks, in order."""
        return [slice(*ends) for ends in pairwise([*range(0, self.n_rows, self.block_rows), self.n_rows])]

    def items_of(self, rows: slice) -> Ints:
        """The item that each of `rows` belongs to."""
        return items_at(self.offsets, rows)

    def indices_of(self, models: Sequence[str]) -> list[int]:
        position = {name: index for index, name in enumerate(self.models)}
        return [position[name] for name in models]

    def with_models(self, models: Sequence[str]) -> "Pool":
        indices = self.indices_of(models)
        costs = None if self.costs is None else self.costs[indices]
        return replace(
            self, models=tuple(models), predictions=_SomeModels(self.predictions, indices), costs=costs
        )

    def with_absent(self, models: Sequence[str]) -> "Pool":
        """A pool of these models, in which those that it lacks are NaN."""
        indices = [self.models.index(name) if name in self.models else None for name in models]
        source = _WithAbsent(self.predictions, indices, len(self.classes), self.dtype)
        return replace(self, models=tuple(models), predictions=source, costs=None)

    def fitting_only(self, items: Array) -> "Pool":
        """The same pool with zero weight outside the mask `items`, so that no fit sees those labels."""
        return replace(self, weights=items * (1.0 if self.weights is None else self.weights))


@dataclass(frozen=True)
class _SomeModels:
    source: PredictionSource
    indices: Sequence[int]

    def read(self, models: Sequence[int], rows: slice) -> Floats:
        return self.source.read([self.indices[model] for model in models], rows)


@dataclass(frozen=True)
class _WithAbsent:
    source: PredictionSource
    indices: Sequence[int | None]
    width: int
    dtype: np.dtype[np.floating]

    def read(self, models: Sequence[int], rows: slice) -> Floats:
        there = {at: index for at, model in enumerate(models) if (index := self.indices[model]) is not None}
        block = np.full((len(models), rows.stop - rows.start, self.width), np.nan, self.dtype)
        block[list(there)] = self.source.read(list(there.values()), rows)
        return block


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a pool, in memory."""

    rows: slice
    predictions: Floats
    """`(k, n, C)`, for the models asked for and in that order."""
    labels: Array | None
    items: Ints
    """`(n,)` index of each row's item."""
    per_item: Mapping[str, Array]
    """The caller's per-item arrays, such as folds or weights, spread over the `n` rows."""


def items_at(offsets: Ints | None, rows: slice) -> Ints:
    indices = np.arange(rows.start, rows.stop)
    return indices if offsets is None else np.searchsorted(offsets, indices, side="right") - 1


def rank_ids(columns: Sequence[Sliceable], count: int) -> Ints:
    """Each item's place when sorted by its id columns. Items that share an id keep their order."""
    order = np.arange(count)
    for column in reversed(columns):
        order = order[np.argsort(_sort_key(column, count)[order], kind="stable")]
    return inverse_order(order)


def inverse_order(order: Ints) -> Ints:
    """From the item at each place to the place of each item, or back."""
    inverse = np.empty_like(order)
    inverse[order] = np.arange(len(order))
    return inverse


def _sort_key(ids: Sliceable, count: int) -> Array:
    """Their values if all are whole numbers, else their text. Few are Python strings at any time."""
    pieces = [slice(start, min(start + _IDS_AT_ONCE, count)) for start in range(0, count, _IDS_AT_ONCE)]
    try:
        return np.concatenate([ids[rows].astype(np.int64) for rows in pieces])
    except (ValueError, OverflowError):
        return np.concatenate([ids[rows].astype(np.dtypes.StringDType()) for rows in pieces])
