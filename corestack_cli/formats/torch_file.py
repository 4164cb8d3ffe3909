"""PyTorch's `.pt`, without torch: a zip of raw tensors, and a pickle of the containers that hold them."""

import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from corestack_cli.core import limits
from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.formats import pickles
from corestack_cli.formats.array_files import Unread, pickled, table_of_keys
from corestack_cli.formats.lazy import Joined, LazyArray
from corestack_cli.formats.objects import array_of
from corestack_cli.formats.scratch import Scratch
from corestack_cli.formats.table import FileTable, unnamed
from corestack_cli.formats.torch_tensors import Tensors
from corestack_cli.formats.zip_members import member_bytes

_DEEPEST = 3
_MOST_ITEMS = 2**23
_UNEVEN = Unread("holds a list whose items differ in kind or shape. Save one array or tensor.")
_NAMED_TUPLES = {
    "transformers.trainer_utils.PredictionOutput": ("predictions", "label_ids", "metrics"),
    "transformers.trainer_utils.EvalLoopOutput": ("predictions", "label_ids", "metrics", "num_samples"),
}
"""A pickle does not keep the names of their fields."""


def open_torch(path: str, shown: str, archive: zipfile.ZipFile, scratch: Scratch) -> FileTable:
    member = next(member for member in archive.infolist() if member.filename.rpartition("/")[2] == "data.pkl")
    limits.at_most(member.file_size, limits.WHOLE_FILE_BYTES, "bytes of values that are not tensors", shown)
    folder, file_size = member.filename.removesuffix("data.pkl"), Path(path).stat().st_size

    @cache  # The batches of a list are often views of one storage.
    def storage(key: str) -> LazyArray:
        return member_bytes(path, archive, archive.getinfo(f"{folder}data/{key}"), scratch)

    try:
        content = pickles.interpret(member_bytes(path, archive, member, scratch)[:].tobytes(), shown)
        walk = _Walk(shown, Tensors(shown, file_size, storage))
        return table_of_keys(shown, dict(walk.arrays(walk.resolved(content), ())))
    except pickles.DAMAGE as error:
        raise InputError(f"{shown} is a damaged PyTorch file: {error}.") from None


@dataclass
class _Walk:
    """Finds the arrays in nested containers. It keeps count, as a pickle can repeat a part at no cost."""

    shown: str
    tensors: Tensors
    items: int = 0

    def resolved(self, value: Any) -> Any:
        """A described object as the array or the dict that it stands for, or else `Unread`."""
        if not isinstance(value, pickles.Described):
            return value
        if (tensor := self.tensors.values(value)) is not None:
            return tensor
        if value.name in _NAMED_TUPLES:
            return dict(zip(_NAMED_TUPLES[value.name], value.arguments, strict=False))
        return value.items or pickled(value.name)

    def arrays(
        self, value: Any, keys: tuple[str, ...], by_row: bool = False
    ) -> Iterator[tuple[str, LazyArray | Unread]]:
        """`by_row` says that each item of a list is one row, and not a batch of rows."""
        name = "/".join(keys) or unnamed(0)
        if _is_array(value) or isinstance(value, Unread):
            yield name, value
        elif isinstance(value, dict):
            yield from self._arrays_by_key(value, keys)
        elif isinstance(value, list | tuple) and value:
            items = self._items(value)
            if (fields := self._fields(items)) is None:
                yield name, self._joined(items, by_row)
            else:
                yield from self._arrays_by_key(fields, keys)

    def _arrays_by_key(
        self, fields: dict[Any, Any], keys: tuple[str, ...]
    ) -> Iterator[tuple[str, LazyArray | Unread]]:
        if len(keys) > _DEEPEST:
            return
        values = self._items(list(fields.values()))
        n_rows = {len(value) for value in values if self._holds_single_values(value)}
        for key, value in zip(fields, values, strict=True):
            by_row = isinstance(value, list) and len(value) in n_rows
            yield from self.arrays(value, (*keys, str(key)), by_row)

    def _items(self, container: list[Any] | tuple[Any, ...]) -> list[Any] | tuple[Any, ...]:
        self._count(len(container))
        return type(container)(map(self.resolved, container))

    def _count(self, items: int) -> None:
        self.items += items
        limits.at_most(self.items, _MOST_ITEMS, "items in lists", self.shown)

    def _holds_single_values(self, field: Any) -> bool:
        """As a list of labels or ids does."""
        return isinstance(field, list) and bool(field) and isinstance(self.resolved(field[0]), int | str)

    def _fields(self, items: Sequence[Any]) -> dict[Any, Any] | None:
        """The parts of a `(logits, labels)` pair, or of a list with a pair or a dict for each batch."""
        first = items[0]
        if any(map(_is_array, items)):
            is_pair = isinstance(items, tuple) and len(items) == 2
            if (
                all(map(_is_array, items))
                and not is_pair
                and len({(a.shape[1:], a.dtype) for a in items}) == 1
            ):
                return None
            return {unnamed(at): item for at, item in enumerate(items)}
        if all(isinstance(item, dict) for item in items):
            self._count(len(items) * len(first))
            return {key: [item.get(key) for item in items] for key in first}
        if _are_even_lists(items) and _is_array(self.resolved(first[0])):
            self._count(len(items) * len(first))
            return {unnamed(at): [item[at] for item in items] for at in range(len(first))}
        return None

    def _joined(self, items: Sequence[Any], by_row: bool) -> LazyArray | Unread:
        if _is_array(items[0]):
            if by_row:
                return _Stacked(items) if len({item.shape for item in items}) == 1 else _UNEVEN
            return items[0] if len(items) == 1 else Joined(items)
        if _are_even_lists(items):
            self._count(len(items) * len(items[0]))
            cells = array_of([self.resolved(cell) for row in items for cell in row])
            return _UNEVEN if cells is None else cells.reshape(len(items), -1)
        if (cells := array_of(items)) is not None:
            return cells
        return next((item for item in items if isinstance(item, Unread)), _UNEVEN)


@dataclass(frozen=True)
class _Stacked:
    """Arrays of one shape, each a row."""

    rows: Sequence[LazyArray]

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.rows), *self.rows[0].shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.rows[0].dtype

    def __getitem__(self, rows: slice, /) -> Array:
        return np.array([row[:] for row in self.rows[rows]], self.dtype).reshape(-1, *self.shape[1:])


def _is_array(value: Any) -> bool:
    return bool(getattr(value, "shape", ()))


def _are_even_lists(items: Sequence[Any]) -> bool:
    return all(isinstance(item, list | tuple) and len(item) == len(items[0]) > 0 for item in items)
