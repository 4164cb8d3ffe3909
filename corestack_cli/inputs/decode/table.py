"""What every format is decoded to: named columns, of which only the first rows have been read."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.formats.lazy import LazyArray, RowBuffer, Scratch, as_matrix, spans_of
from corestack_cli.inputs.decode.cells import ArrayCells, ColumnCells

HEAD_ROWS = 1000
_HEAD_VALUES = 2**17
_FEWEST_HEAD_ROWS = 8


class NoRowsError(InputError):
    """A table is empty, as one of the parts of a larger one may be."""


@dataclass(frozen=True, eq=False)
class Column:
    """A table's column or a named array. A cell may itself be an array."""

    name: str
    head: Array
    """The first rows: floats with NaN for an empty cell, or text.

    Where they show nothing, as at the start of a time split, up to as many of the last rows follow.
    """
    rows: int | None = None
    """Unknown until a text file has been read."""

    @property
    def numeric(self) -> bool:
        return self.head.dtype.kind == "f"

    @property
    def width(self) -> int:
        return math.prod(self.head.shape[1:])

    @cached_property
    def filled(self) -> Array:
        """The head's values that are not empty, flattened."""
        values: Array = self.head[np.isfinite(self.head) if self.numeric else self.head != ""]
        return values

    @cached_property
    def discrete(self) -> bool:
        """Whether it holds only text or whole numbers."""
        return not self.numeric or bool((self.filled == np.round(self.filled)).all())

    @cached_property
    def flags(self) -> bool:
        """Whether it holds only zeros and ones, or true and false."""
        values = self.filled if self.numeric else np.strings.lower(self.filled)
        return bool(np.isin(values, (0, 1) if self.numeric else ("false", "true")).all())

    @property
    def blank(self) -> bool:
        return self.numeric and not self.filled.any()

    @cached_property
    def distinct(self) -> int:
        return len(set(self.filled.tolist()))


@dataclass(frozen=True)
class Loaded:
    numbers: Sequence[LazyArray]
    """A `(rows, columns)` matrix for each group of columns asked for."""
    cells: Mapping[str, ColumnCells]


class FileTable(Protocol):
    @property
    def path(self) -> str: ...

    @property
    def columns(self) -> Mapping[str, Column]: ...

    @property
    def named(self) -> bool:
        """Whether the file names its columns. If not they are `#1`, `#2` and so on."""
        ...

    def load(self, numbers: Sequence[Sequence[str]], cells: Sequence[str], scratch: Scratch) -> Loaded:
        """Read, in one pass, groups of columns as numbers and single columns as they are."""
        ...


def unnamed(position: int) -> str:
    return f"#{position + 1}"


def head_rows(width: int) -> int:
    return min(HEAD_ROWS, max(_FEWEST_HEAD_ROWS, _HEAD_VALUES // max(1, width)))


@dataclass(frozen=True, eq=False)
class Arrays:
    """The arrays of one file, which may differ in length."""

    path: str
    arrays: Mapping[str, LazyArray]
    named: bool = True
    axes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The names of an array's dimensions, where the format keeps them."""

    @cached_property
    def columns(self) -> Mapping[str, Column]:
        rows = head_rows(max((math.prod(array.shape[1:]) for array in self.arrays.values()), default=1))
        columns = {name: _column_of(name, array, rows, 0) for name, array in self.arrays.items()}
        if any(column.blank and (column.rows or 0) > rows for column in columns.values()):
            return {name: _column_of(name, array, rows, rows) for name, array in self.arrays.items()}
        return columns

    def load(self, numbers: Sequence[Sequence[str]], cells: Sequence[str], scratch: Scratch) -> Loaded:
        matrices = [_side_by_side([as_matrix(self.arrays[n]) for n in group], scratch) for group in numbers]
        return Loaded(matrices, {name: ArrayCells.of(self.arrays[name][:]) for name in cells})


def _column_of(name: str, array: LazyArray, first_rows: int, last_rows: int) -> Column:
    head = array[:first_rows]
    if last_rows:
        head = np.concatenate([head, array[max(first_rows, array.shape[0] - last_rows) :]])
    with np.errstate(invalid="ignore", over="ignore"):
        head = head.astype(np.float64) if head.dtype.kind in "biuf" else ArrayCells.of(head).values
    return Column(name, head.reshape(len(head)) if math.prod(head.shape[1:]) == 1 else head, array.shape[0])


def _side_by_side(matrices: Sequence[LazyArray], scratch: Scratch) -> LazyArray:
    if len(matrices) == 1:
        return matrices[0]
    buffer = RowBuffer(scratch, (sum(matrix.shape[1] for matrix in matrices),), np.float64)
    for rows in spans_of(matrices[0], 2**23 // len(matrices)):
        buffer.append(np.hstack([matrix[rows] for matrix in matrices]))
    return buffer.finish()
