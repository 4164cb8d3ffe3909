"""Arrays that are read a slice at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import methodcaller
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from corestack_cli.core.arrays import Array, Ints
from corestack_cli.core.errors import InputError

PIECE_BYTES = 8 * 2**20


class LazyArray(Protocol):
    """A NumPy array, or a picklable handle that reads consecutive rows on demand."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, rows: slice, /) -> Array: ...


@dataclass(frozen=True)
class FileArray:
    """Raw values in a file. Read, not mapped, because mapped pages count as memory."""

    path: str
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fortran_order: bool = False

    def __getitem__(self, rows: slice, /) -> Array:
        start, stop, _ = rows.indices(self.shape[0])
        count, width = max(0, stop - start), math.prod(self.shape[1:])
        if self.fortran_order and count < self.shape[0]:
            runs = [(column * self.shape[0] + start, count) for column in range(width)]
        else:
            runs = [(start * width, count * width)]
        values = np.empty(count * width, self.dtype)
        unfilled = values.view(np.uint8).data
        with Path(self.path).open("rb") as file:
            for first, length in runs:
                size = length * self.dtype.itemsize
                file.seek(self.offset + first * self.dtype.itemsize)
                if file.readinto(unfilled[:size]) != size:
                    raise InputError(f"{self.path} is cut short, or changed while it was being read.")
                unfilled = unfilled[size:]
        return values.reshape((count, *self.shape[1:]), order="F" if self.fortran_order else "C")

    def is_followed_by(self, other: "FileArray") -> bool:
        """Whether the columns of another matrix carry on in the file where those of this one end."""
        end = self.offset + math.prod(self.shape) * self.dtype.itemsize
        by_column = all(matrix.fortran_order or matrix.shape[1] == 1 for matrix in (self, other))
        return by_column and (other.path, other.offset, other.dtype) == (self.path, end, self.dtype)


@dataclass(frozen=True)
class Mapped:
    """The same rows, each changed as it is read by a function that can be pickled."""

    array: LazyArray
    function: Callable[[Array], Array]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, rows: slice, /) -> Array:
        return self.function(self.array[rows])


def mapped(array: LazyArray, function: Callable[[Array], Array]) -> LazyArray:
    empty = function(np.empty((0, *array.shape[1:]), array.dtype))
    return Mapped(array, function, (array.shape[0], *empty.shape[1:]), empty.dtype)


def reshaped(array: LazyArray, row_shape: tuple[int, ...]) -> LazyArray:
    return Mapped(array, methodcaller("reshape", (-1, *row_shape)), (array.shape[0], *row_shape), array.dtype)


def brain_floats(bits: Array) -> Array:
    """bfloat16 is the upper half of a float32."""
    return (bits.astype(np.uint32) << 16).view(np.float32)


@dataclass(frozen=True)
class Joined:
    """Arrays end to end."""

    arrays: Sequence[LazyArray]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return (sum(array.shape[0] for array in self.arrays), *self.arrays[0].shape[1:])

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(*{array.dtype for array in self.arrays})

    def __getitem__(self, rows: slice, /) -> Array:
        start, stop, _ = rows.indices(self.shape[0])
        parts = [np.empty((0, *self.shape[1:]), self.dtype)]
        for array in self.arrays:
            if start < array.shape[0] and stop > 0:
                parts.append(array[max(start, 0) : stop])
            start, stop = start - array.shape[0], stop - array.shape[0]
        return np.concatenate(parts)

    def take_rows(self, rows: Ints) -> Array:
        taken, start = np.empty((len(rows), *self.shape[1:]), self.dtype), 0
        for array in self.arrays:
            inside = np.flatnonzero((rows >= start) & (rows < start + array.shape[0]))
            if len(inside):
                taken[inside] = take(array, rows[inside] - start)
            start += array.shape[0]
        return taken


@dataclass(frozen=True)
class SideBySide:
    """Matrices of the same rows as one."""

    matrices: Sequence[LazyArray]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return (self.matrices[0].shape[0], sum(matrix.shape[1] for matrix in self.matrices))

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(*{matrix.dtype for matrix in self.matrices})

    def __getitem__(self, rows: slice, /) -> Array:
        return np.hstack([matrix[rows] for matrix in self.matrices])


def side_by_side(matrices: Sequence[LazyArray]) -> LazyArray:
    """Matrices of the same rows as one. Columns that follow each other in a file are read together."""
    merged = [matrices[0]]
    for matrix in matrices[1:]:
        last = merged[-1]
        if isinstance(last, FileArray) and isinstance(matrix, FileArray) and last.is_followed_by(matrix):
            shape = (last.shape[0], last.shape[1] + matrix.shape[1])
            merged[-1] = FileArray(last.path, last.offset, shape, last.dtype, fortran_order=True)
        else:
            merged.append(matrix)
    return merged[0] if len(merged) == 1 else SideBySide(merged)


def part_of(flat: LazyArray, start: int, shape: tuple[int, ...]) -> LazyArray:
    """The array of this shape that begins at `start` in a vector, still unread if that is in a file."""
    if isinstance(flat, FileArray):
        return FileArray(flat.path, flat.offset + start * flat.dtype.itemsize, shape, flat.dtype)
    return flat[start : start + math.prod(shape)].reshape(shape)


def take(array: LazyArray, rows: Ints) -> Array:
    """`array[rows]`, in any order, reading only the spans that hold some of them."""
    if hasattr(array, "take_rows"):
        own: Array = array.take_rows(rows)
        return own
    taken = np.empty((len(rows), *array.shape[1:]), array.dtype)
    order = np.argsort(rows, kind="stable")
    step = spans_of(array)[0].stop if len(rows) else 1
    for run in np.split(order, np.flatnonzero(np.diff(rows[order] // step)) + 1) if len(rows) else ():
        first, last = int(rows[run[0]]), int(rows[run[-1]])
        taken[run] = array[first : last + 1][rows[run] - first]
    return taken


def as_matrix(array: LazyArray) -> LazyArray:
    """The array as `(rows, columns)`."""
    if isinstance(array, FileArray) and len(array.shape) == 1:
        return FileArray(array.path, array.offset, (*array.shape, 1), array.dtype)
    return array if len(array.shape) == 2 else reshaped(array, (math.prod(array.shape[1:]),))


def plane(array: LazyArray, index: int) -> LazyArray:
    """`array[index]`, still unread where the format allows."""
    if isinstance(array, FileArray) and not array.fortran_order:
        size = math.prod(array.shape[1:]) * array.dtype.itemsize
        return replace(array, offset=array.offset + index * size, shape=array.shape[1:])
    if isinstance(array, Mapped) and array.function is brain_floats:
        return mapped(plane(array.array, index), brain_floats)
    own: LazyArray = array.plane(index) if hasattr(array, "plane") else array[index : index + 1][0]
    return own


def spans_of(array: LazyArray, size: int = PIECE_BYTES) -> list[slice]:
    """Row ranges of about `size` bytes, counted as float64."""
    step = max(1, size // max(8, 8 * math.prod(array.shape[1:])))
    return [slice(start, min(start + step, array.shape[0])) for start in range(0, array.shape[0], step)]


def pieces_of(array: LazyArray) -> Iterator[Array]:
    return (array[rows] for rows in spans_of(array))
