"""What Python callers pass: arrays, lists, tensors, and the frames and series of pandas and polars."""

from typing import Any

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.formats.table import FileTable, table_of_arrays, unnamed


def table_in_memory(values: object, where: str) -> FileTable:
    """A frame gives its named columns, and anything else the one column `#1`."""
    array = _array(values, where)
    names = [str(name) for name in getattr(values, "columns", ())]
    if array.ndim == 2 and len(set(names)) == array.shape[1]:
        return table_of_arrays(where, {name: array[:, at] for at, name in enumerate(names)})
    return table_of_arrays(where, {unnamed(0): array}, named=False)


def _array(values: Any, where: str) -> Array:
    try:
        array = np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
    except (ValueError, TypeError) as error:
        raise InputError(f"Cannot make an array of {where}: {error}") from None
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(f"The shape of {where} is {array.shape}, not (rows,) or (rows, classes).")
    if array.dtype.hasobject and all(isinstance(value, float) for value in array.flat):
        return array.astype(np.float64)
    return array
