"""A pool: K models' predictions for the same rows, wherever they are kept.

Stores, users' files and arrays in memory all appear as this one type, read a block at a time.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Protocol

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats, Ints

UNLABELLED = -1
"""The label of a row that has no class, such as a void pixel."""

_CHUNK_BYTES = 4 * 2**20
_BLOCK_BYTES = 32 * 2**20


class Sliceable(Protocol):
    """An array, or a picklable handle that reads a slice of its first axis on demand."""

    def __getitem__(self, rows: slice, /) -> Array: ...


class PredictionSource(Protocol):
    """Reads blocks from any thread, and pickles small so that a worker can do the same."""

    def read(self, models: Sequence[int], rows: slice) -> Floats:
        """The `(len(models), rows, C)` predictions."""
        ...


@dataclass(frozen=True)
class Pool:
    """Predictions and what is known about their rows.

    Classes are float32 probabilities, with two columns for binary (negative, positive). Regression is one
    float64 column. An *item* is what has an id, a fold, a group and a weight: a row, or where `offsets` is
    given an image, whose rows are `offsets[i]:offsets[i + 1]`.
    """

    task: str
    models: tuple[str, ...]
    classes: tuple[str, ...]
    n_rows: int
    predictions: PredictionSource
    labels: Sliceable | None = None
    """`(N,)` class indices or regression targets; `(N, C)` zeros and ones for multilabel."""
    ids: Mapping[str, Sliceable] = field(default_factory=dict)
    """Text for each item, by the name of its column."""
    folds: Ints | None = None
    time_ordered: bool = False
    groups: Ints | None = None
    weights: Floats | None = None
    """An item of weight 0 takes no part in any fit."""
    costs: Floats | None = None
    """`(K,)` cost of running each model."""
    offsets: Ints | None = None
    extras: Mapping[str, Array] = field(default_factory=dict)
    """Small arrays that only the task understands, such as image sizes."""

    @property
    def n_items(self) -> int:
        return self.n_rows if self.offsets is None else len(self.offsets) - 1

    @property
    def counted(self) -> Bools:
        """The items that take part in fits and scores."""
        return np.ones(self.n_items, bool) if self.weights is None else self.weights > 0

    @property
    def dtype(self) -> np.dtype[np.floating]:
        return np.dtype(np.float64 if self.task in ("regression", "detection") else np.float32)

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
        indices = np.arange(rows.start, rows.stop)
        return indices if self.offsets is None else np.searchsorted(self.offsets, indices, side="right") - 1

    def indices_of(self, models: Sequence[str]) -> list[int]:
        position = {name: index for index, name in enumerate(self.models)}
        return [position[name] for name in models]

    def fitting_only(self, items: Array) -> "Pool":
        """The same pool with zero weight outside the mask `items`, so that no fit sees those labels."""
        return replace(self, weights=items * (1.0 if self.weights is None else self.weights))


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
