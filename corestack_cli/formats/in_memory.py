"""What Python callers pass: arrays, lists, tensors, and the frames and series of pandas and polars."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.formats.objects import array_of
from corestack_cli.formats.table import FileTable, table_of_arrays, unnamed

_EMPTY = np.array(None)


def table_in_memory(values: object, where: str) -> FileTable:
    """A frame gives its named columns, and anything else the one column `#1`."""
    try:
        array = _as_numpy(values)
        if array.ndim not in (1, 2) or not array.size:
            raise InputError(f"The shape of {where} is {array.shape}, not (rows,) or (rows, classes).")
        names = [str(name) for name in getattr(values, "column_names", getattr(values, "columns", ()))]
        if array.ndim == 2 and len(set(names)) == array.shape[1]:
            return table_of_arrays(where, {name: _typed(array[:, at]) for at, name in enumerate(names)})
        return table_of_arrays(where, {unnamed(0): _typed(array)}, named=False)
    except (ValueError, TypeError, OverflowError, RuntimeError) as error:
        raise InputError(f"Cannot make an array of {where}: {error}") from None


def with_columns(labels: FileTable, others: Mapping[str, Any]) -> FileTable:
    rows, columns = next(iter(labels.columns.values())).shape[0], dict(labels.columns)
    for name, values in others.items():
        column = next(iter(table_in_memory(values, f"the {name}").columns.values()))
        if column.shape[0] != rows:
            raise InputError(f"There are {column.shape[0]:,} {name} for {rows:,} labels.")
        columns[name] = replace(column, name=name)
    return replace(labels, columns=columns, of_arrays=False)


def _as_numpy(values: Any) -> Array:
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if str(values.dtype) == "torch.bfloat16" else values
    if isinstance(values, np.ma.MaskedArray):
        values = np.where(values.mask, _EMPTY, values.data)
    array = np.asarray(values)
    if array.dtype.hasobject and hasattr(values, "isna"):
        return np.where(values.isna(), _EMPTY, array)  # pandas has several kinds of empty cell.
    return array


def _typed(array: Array) -> Array:
    """Objects as the numbers, the text or the rows of numbers that they are, and JAX's bfloat16 widened."""
    if array.dtype.kind != "O":
        return array.astype(np.float32) if array.dtype.kind == "V" and not array.dtype.names else array
    if array.ndim == 1 and isinstance(array[0], list | tuple | np.ndarray):
        array = np.array(array.tolist())
    plain = array_of(array.ravel().tolist()) if array.dtype.kind == "O" else None
    return array if plain is None else plain.reshape(array.shape)
