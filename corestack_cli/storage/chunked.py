"""A picklable handle on one stored array, which never takes a wrong chunk for a right one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.storage.backend import backend_of
from corestack_cli.storage.errors import DamagedError, damaged
from corestack_cli.storage.layout import CHECKSUM_BYTES, ArrayLayout, checksum, chunk_key


@dataclass(frozen=True)
class ChunkedArray:
    """Sliced along its first axis. Chunks may split one axis, after any axes that they take one at a time."""

    root: str
    """The store's resolved address."""
    store: str
    """The store as the user named it."""
    name: str
    layout: ArrayLayout
    checksums: bytes | None = None
    """Of every chunk as committed, in C order. `None` in a draft."""
    fixed: tuple[int, ...] = ()
    """The leading indices chosen by `at`."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layout.shape[len(self.fixed) :]

    def __len__(self) -> int:
        return self.shape[0]

    def at(self, index: int) -> "ChunkedArray":
        """The array `self[index]`, such as one model's predictions."""
        if self._chunks[0] != 1 or not 0 <= index < len(self):
            raise IndexError(f"{self.name} has no chunks of its own at index {index}")
        return replace(self, fixed=(*self.fixed, int(index)))

    def __getitem__(self, rows: slice, /) -> Array:
        out = np.empty((len(self._range(rows)), *self.shape[1:]), self.layout.dtype)
        self.read_into(out, rows)
        return out

    def read_into(self, out: Array, rows: slice) -> None:
        """Read `self[rows]` into the C-contiguous array `out`."""
        wanted = self._range(rows)
        if out.size == 0:
            return
        if self._splits_later_axis:
            for part, index in zip(out, wanted, strict=True):
                self.at(index).read_into(part, slice(None))
            return
        for cell, inside, outside in self._pieces(wanted):
            if self.layout.is_raw and inside == slice(0, self._chunks[0]):
                self._read_raw(cell, out[outside].reshape(-1).view(np.uint8))
            else:
                out[outside] = self.layout.decode(self.read_chunk(cell)).reshape(self._chunks)[inside]

    def __setitem__(self, rows: slice, values: Array, /) -> None:
        """Write whole chunks. Two tasks that shared a chunk would lose each other's writes."""
        wanted = self._range(rows)
        if self.checksums is not None:
            raise TypeError("a committed array cannot be changed")
        if values.shape != (len(wanted), *self.shape[1:]):
            raise ValueError(f"{values.shape} does not fit rows {rows} of {self.name} {self.shape}")
        if values.size == 0:
            return
        if self._splits_later_axis:
            for part, index in zip(values, wanted, strict=True):
                self.at(index)[:] = part
            return
        length = self._chunks[0]
        if wanted.start % length or (wanted.stop % length and wanted.stop != len(self)):
            raise ValueError(f"rows {rows} of {self.name} are not whole chunks of {length}")
        for cell, inside, outside in self._pieces(wanted):
            chunk = values[outside]
            if len(chunk) < length:
                chunk = np.full(self._chunks, self.layout.fill, self.layout.dtype)
                chunk[inside] = values[outside]
            payload = self.layout.encode(chunk)
            backend_of(self.root).write(self.address_of(cell), payload.data, checksum(payload))

    def address_of(self, cell: tuple[int, ...]) -> str:
        return f"{self.root}/{self.name}/{chunk_key(cell)}"

    def read_chunk(self, cell: tuple[int, ...]) -> Array:
        """The checked bytes of one chunk, less the checksum."""
        if self.layout.is_raw:
            payload = np.empty(self.layout.chunk_bytes, np.uint8)
            self._read_raw(cell, payload)
            return payload
        stored = backend_of(self.root).read(self.address_of(cell))
        payload = np.frombuffer(stored or b"", np.uint8)[:-CHECKSUM_BYTES]
        self._check(cell, payload, None if stored is None else stored[-CHECKSUM_BYTES:])
        return payload

    def fault(self, cell: tuple[int, ...], what: str) -> DamagedError:
        return damaged(self.store, f"the chunk {self.name}/{chunk_key(cell)} {what}")

    def _read_raw(self, cell: tuple[int, ...], payload: Array) -> None:
        self._check(cell, payload, backend_of(self.root).read_into(self.address_of(cell), payload.data))

    def _check(self, cell: tuple[int, ...], payload: Array, trailer: bytes | None) -> None:
        if trailer is None:
            raise self.fault(cell, "is missing")
        if len(trailer) < CHECKSUM_BYTES:
            raise self.fault(cell, "is cut short")
        if trailer != checksum(payload):
            raise self.fault(cell, "fails its checksum")
        start = int(np.ravel_multi_index(cell, self.layout.grid)) * CHECKSUM_BYTES
        if self.checksums is not None and trailer != self.checksums[start : start + CHECKSUM_BYTES]:
            raise self.fault(cell, "was changed after the store was written")

    @property
    def _chunks(self) -> tuple[int, ...]:
        return self.layout.chunks[len(self.fixed) :]

    @property
    def _splits_later_axis(self) -> bool:
        return self._chunks[1:] != self.shape[1:]

    def _range(self, rows: slice) -> range:
        wanted = range(len(self))[rows]
        if not isinstance(wanted, range) or wanted.step != 1:
            raise IndexError("a stored array is read by slices of consecutive rows")
        return wanted

    def _pieces(self, wanted: range) -> Iterator[tuple[tuple[int, ...], slice, slice]]:
        """Each chunk that `wanted` touches: its cell, the rows in it, and their place in `wanted`."""
        length = self._chunks[0]
        for index in range(wanted.start // length, math.ceil(wanted.stop / length)):
            first = index * length
            start, stop = max(first, wanted.start), min(first + length, wanted.stop)
            cell = (*self.fixed, index, *[0] * (len(self.shape) - 1))
            yield cell, slice(start - first, stop - first), slice(start - wanted.start, stop - wanted.start)
