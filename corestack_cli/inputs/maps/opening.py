"""Opening a file of maps or masks."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.formats.files import open_file
from corestack_cli.formats.images import open_image
from corestack_cli.formats.lazy import LazyArray, plane
from corestack_cli.formats.npy import shapes_in_npz
from corestack_cli.formats.scratch import Scratch
from corestack_cli.formats.table import FileTable
from corestack_cli.inputs.discover import suffix_of

IMAGE_SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".gif")
ARRAY_SUFFIXES = (".npy", ".npz", ".pt", ".pth", ".safetensors", ".zarr")
SUFFIXES = IMAGE_SUFFIXES + ARRAY_SUFFIXES


@dataclass(frozen=True)
class Plane:
    """`array[index]`, taken only when it is read."""

    array: LazyArray
    index: int

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape[1:]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.array.dtype

    def __getitem__(self, rows: slice, /) -> Array:
        return plane(self.array, self.index)[rows]

    def plane(self, index: int) -> LazyArray:
        return plane(plane(self.array, self.index), index)


def open_arrays(path: str, scratch: Scratch) -> FileTable:
    table = (open_image if suffix_of(path) in IMAGE_SUFFIXES else open_file)(path, scratch)
    if not table.of_arrays:
        raise InputError(f"{path} is a table. Maps and masks must be arrays, or images such as PNG files.")
    return table


def numeric_arrays(table: FileTable) -> dict[str, LazyArray]:
    """Those that may be maps or masks, by key."""
    columns = table.columns.values()
    return {each.name: each.numbers for each in columns if each.numbers is not None and len(each.shape) > 1}


def dimensions_in(path: str) -> dict[str, int]:
    """Of each array in a file, from their headers where that is possible. Nothing if it cannot be told."""
    suffix = suffix_of(path)
    if suffix not in ARRAY_SUFFIXES:
        return {"": 2} if suffix in IMAGE_SUFFIXES else {}
    # Whoever goes on to read the file says what is wrong with it.
    with Scratch() as scratch, suppress(Exception):
        if suffix == ".npz":
            return {key: len(shape) for key, shape in shapes_in_npz(path).items()}
        return {key: len(column.shape) for key, column in open_arrays(path, scratch).columns.items()}
    return {}
