"""PyTorch's `.pt`, without torch: a zip of raw tensors and a pickle that describes them."""

import math
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from corestack_cli.core import limits
from corestack_cli.core.errors import InputError
from corestack_cli.formats.lazy import FileArray, Joined, LazyArray, Scratch, brain_floats, mapped
from corestack_cli.formats.npy import Header, member_array
from corestack_cli.formats.table import FileTable, table_of_arrays, unnamed
from corestack_cli.formats.torch_pickle import STORAGES, NotATensorError, Tensor, interpret

_DEEPEST = 3
_MOST_ITEMS = 2**23
_MOST_LETTERS = 2**26


def open_torch(path: str, shown: str, archive: zipfile.ZipFile, scratch: Scratch) -> FileTable:
    member = next(member for member in archive.infolist() if member.filename.rpartition("/")[2] == "data.pkl")
    limits.at_most(member.file_size, limits.HEADER_BYTES, "bytes of header", shown)
    folder = member.filename.removesuffix("data.pkl")

    @cache  # The batches of a list are often views of one storage.
    def storage(key: str, dtype: np.dtype[Any]) -> LazyArray:
        stored = archive.getinfo(f"{folder}data/{key}")
        header = Header((stored.file_size // dtype.itemsize,), fortran_order=False, dtype=dtype, size=0)
        return member_array(path, archive, stored, header, scratch)

    try:
        content = interpret(archive.read(member))
        arrays = dict(_Walk(shown, storage, Path(path).stat().st_size).arrays(content, ()))
    except NotATensorError as error:
        raise InputError(
            f"{shown} holds a pickled {error}, which is never loaded. Save plain tensors: "
            "`torch.save({'logits': logits, 'labels': labels}, path)`."
        ) from None
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise InputError(f"{shown} is a damaged PyTorch file: {error}.") from None
    return table_of_arrays(shown, arrays, named=not all(name.startswith("#") for name in arrays))


@dataclass
class _Walk:
    """Finds the arrays in nested containers. It keeps count, as a pickle can repeat a part at no cost."""

    shown: str
    storage: Callable[[str, np.dtype[Any]], LazyArray]
    file_size: int
    items: int = 0
    unpacked_bytes: int = 0

    def arrays(
        self, value: Any, keys: tuple[str, ...], by_row: bool = False
    ) -> Iterator[tuple[str, LazyArray]]:
        """`by_row` says that each item of a list is one row, and not a batch of rows."""
        name = "/".join(keys) or unnamed(0)
        if isinstance(value, Tensor):
            yield name, self._values(value)
        elif isinstance(value, dict | list | tuple) and value and len(keys) <= _DEEPEST:
            self._count(len(value))
            if (fields := self._fields(value)) is not None:
                singles = {len(field) for field in fields.values() if _holds_single_values(field)}
                for key, field in fields.items():
                    by_row = isinstance(field, list) and len(field) in singles
                    yield from self.arrays(field, (*keys, str(key)), by_row)
            elif (joined := self._joined(list(value), by_row)) is not None:
                yield name, joined

    def _count(self, items: int) -> None:
        self.items += items
        limits.at_most(self.items, _MOST_ITEMS, "items in lists", self.shown)

    def _fields(self, value: Any) -> dict[Any, Any] | None:
        """The parts of a dict, of a `(logits, labels)` pair, or of a list with one of those a batch."""
        if isinstance(value, dict):
            return value
        first = value[0]
        if all(isinstance(item, Tensor) for item in value):
            alike = len({(item.shape[1:], item.kind) for item in value}) == 1
            is_pair = isinstance(value, tuple) and len(value) == 2
            return None if alike and not is_pair else {unnamed(at): item for at, item in enumerate(value)}
        if isinstance(first, dict):
            self._count(len(value) * len(first))
            return {key: [item.get(key) for item in value] for key in first}
        if isinstance(first, list | tuple) and first and isinstance(first[0], Tensor):
            self._count(len(value) * len(first))
            return {unnamed(at): [item[at] for item in value] for at in range(len(first))}
        return None

    def _joined(self, items: Sequence[Any], by_row: bool) -> LazyArray | None:
        kinds = {type(item) for item in items}
        if kinds == {Tensor}:
            if by_row:
                items = [replace(item, shape=(1, *item.shape), strides=(0, *item.strides)) for item in items]
            return self._values(items[0]) if len(items) == 1 else Joined(list(map(self._values, items)))
        if kinds == {list} and len({len(row) for row in items}) == 1:
            self._count(len(items) * len(items[0]))
            return np.array(items) if {type(cell) for row in items for cell in row} == {float} else None
        if len(items) > 1 and kinds in ({int}, {float}, {str}, {bool}):
            longest = max(len(str(item)) for item in set(items))
            limits.at_most(len(items) * longest, _MOST_LETTERS, "letters", self.shown)
            return np.array(items)
        return None

    def _values(self, tensor: Tensor) -> LazyArray:
        dtype, shape, strides = np.dtype(STORAGES[tensor.kind]), tensor.shape or (1,), tensor.strides or (1,)
        if not all(shape):
            return np.empty(0, np.float32)
        self.unpacked_bytes += math.prod(shape) * dtype.itemsize
        limits.check_unpacked(self.unpacked_bytes, self.file_size, self.shown)
        storage = self.storage(tensor.key, dtype)
        extent = 1 + sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
        if tensor.offset + extent > storage.shape[0]:
            raise ValueError("a tensor does not fit in its storage")
        gapless = all(shape[at] == 1 or strides[at] == math.prod(shape[at + 1 :]) for at in range(len(shape)))
        values: LazyArray
        if gapless and isinstance(storage, FileArray):
            values = replace(storage, offset=storage.offset + tensor.offset * dtype.itemsize, shape=shape)
        else:
            steps = [stride * dtype.itemsize for stride in strides]
            values = as_strided(storage[tensor.offset : tensor.offset + extent], shape, steps).copy()
        return mapped(values, brain_floats) if tensor.kind == "BFloat16" else values


def _holds_single_values(field: Any) -> bool:
    first = field[0] if isinstance(field, list) and field else None
    return isinstance(first, int | str) or (isinstance(first, Tensor) and not first.shape)
