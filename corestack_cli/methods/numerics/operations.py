"""Array operations that NumPy lacks, or whose NumPy function costs many times the arithmetic of one row.

Those that are `singledispatch` functions have a translation of their own to ONNX.
"""

from collections.abc import Sequence
from functools import singledispatch

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats, Ints

_TIE = 4e-6


@singledispatch
def look_up(positions: Ints, table: Array) -> Array:
    """The table's entries at these positions of its last axis."""
    return table.take(positions, axis=-1)


@singledispatch
def highest(values: Floats, count: int) -> Ints:
    """As `first_highest`, but it sorts only the rows that have a tie at the edge."""
    positions = np.argpartition(values, -count, axis=1)[:, -count:]
    edges = np.take_along_axis(values, positions[:, :1], axis=1)
    tied = np.count_nonzero(values >= (1 - _TIE) * edges, axis=1) > count
    if tied.any():
        positions[tied] = first_highest(values[tied], count)
    return np.sort(positions, axis=1)


def first_highest(values: Floats, count: int) -> Ints:
    """The rising positions of the `count` highest in each row of values that are not negative.

    Of those that are equal but for rounding it takes the first, so that every processor and runtime agrees.
    """
    edges = np.sort(values, axis=1)[:, -count, None]
    keys = np.where(np.abs(values - edges) <= _TIE * edges, edges, values)
    return np.sort(np.argsort(-keys, axis=1, kind="stable")[:, :count], axis=1)


@singledispatch
def replaced(values: Floats, positions: Ints, new: Floats | float) -> Floats:
    """The values, with `new` ones at these positions of each row. The argument may be overwritten."""
    np.put_along_axis(values, positions, new, axis=1)
    return values


@singledispatch
def positions_of_each(numbers: Ints, count: int) -> list[Ints]:
    """Where each number from 0 to `count - 1` stands."""
    return np.split(np.argsort(numbers, kind="stable"), np.bincount(numbers, minlength=count).cumsum()[:-1])


@singledispatch
def checked(values: Floats, are_sound: Bools, faults: Sequence[str]) -> Floats:
    """The values, unless some `are_sound[k]` is not all true: that is a `ValueError` of `faults[k]`."""
    if not are_sound.all():
        raise ValueError(faults[np.nonzero(~are_sound)[0][0]])
    return values


def mean_of(values: Floats) -> Floats:
    """Over the first axis, as are the next two."""
    mean: Floats = values.sum(axis=0) / len(values)
    return mean


def deviation_of(values: Floats) -> Floats:
    gaps = values - mean_of(values)
    gaps *= gaps
    return np.sqrt(mean_of(gaps))


def median_of(values: Floats) -> Floats:
    ordered = np.sort(values, axis=0)
    median: Floats = (ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2
    return median


def stacked(arrays: Sequence[Floats]) -> Floats:
    return np.concatenate([array[None] for array in arrays])


def pieces(n_rows: int, most: int) -> list[slice]:
    """The rows in ranges of `most`."""
    if n_rows <= most:
        return [slice(None)]
    return [slice(start, start + most) for start in range(0, n_rows, most)]


def joined(parts: Sequence[Floats], axis: int = 0) -> Floats:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=axis)
