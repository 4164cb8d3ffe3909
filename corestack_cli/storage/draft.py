"""A store while it is being built."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import DTypeLike

from corestack_cli.core.arrays import Array
from corestack_cli.core.records import to_plain
from corestack_cli.storage.address import link_from
from corestack_cli.storage.backend import backend_of
from corestack_cli.storage.chunked import ChunkedArray
from corestack_cli.storage.layout import CHECKSUM_BYTES, METADATA, TEXT, ArrayLayout, data_type_of
from corestack_cli.storage.record import FORMAT, Link, Record, StoredArray, encode_record
from corestack_cli.storage.verify import chunk_sizes
from corestack_cli.storage.workspace import Workspace

_CHUNK_BYTES = 4 * 2**20
_TEXT_BYTES = 64


class Draft:
    """Chunks that an interrupted run of the same identity wrote are still here."""

    def __init__(self, address: str, work: Workspace) -> None:
        self.journal = work.journal
        self.attributes: dict[str, Any] = {}
        """Small JSON data for the commit record."""
        self.inputs: Sequence[str] = ()
        """The fingerprints of the users' files that it is read from."""
        self._address = address
        self._work = work
        self._arrays: dict[str, ChunkedArray] = {}
        self._links: dict[str, Link] = {}

    def create(
        self,
        name: str,
        shape: Sequence[int],
        chunks: Sequence[int] | None,
        dtype: DTypeLike,
        dims: Sequence[str],
        compress: bool = False,
    ) -> ChunkedArray:
        """An array that tasks fill, a whole number of chunks each. Every chunk must be written."""
        data_type = data_type_of(dtype)
        if chunks is None:
            chunks = _even_chunks(shape, _TEXT_BYTES if data_type == TEXT else np.dtype(dtype).itemsize)
        compress = compress and data_type != TEXT
        layout = ArrayLayout(
            tuple(map(int, shape)), tuple(map(int, chunks)), data_type, tuple(dims), compress
        )
        root = self._work.draft
        backend_of(root).write(f"{root}/{name}/{METADATA}", msgspec.json.encode(layout.metadata()))
        self._arrays[name] = ChunkedArray(root, self._address, name, layout)
        return self._arrays[name]

    def write(self, name: str, array: Array, dims: Sequence[str]) -> None:
        self.create(name, array.shape, None, array.dtype, dims)[:] = array

    def write_bytes(self, name: str, data: bytes) -> None:
        self.write(name, np.frombuffer(data, np.uint8), [f"{name}_byte"])

    def link(self, name: str, target: str, fingerprint: str) -> None:
        """Refer to a store instead of copying it."""
        self._links[name] = Link(link_from(self._address, target), fingerprint)

    def seal(self, kind: str, manifest: Mapping[str, Any]) -> Record:
        """Write the commit record, which makes the draft a store."""
        arrays = {name: _as_stored(array) for name, array in sorted(self._arrays.items())}
        # `format` comes first, and is this release's even if the manifest is copied from an older store.
        packed = msgspec.msgpack.encode(to_plain({"format": FORMAT, **manifest} | {"format": FORMAT}))
        identity, inputs = self._work.identity, tuple(self.inputs)
        record = Record(FORMAT, kind, identity, self._links, self.attributes, arrays, packed, inputs)
        backend_of(self._work.draft).write(f"{self._work.draft}/{METADATA}", encode_record(record))
        return record


def _even_chunks(shape: Sequence[int], item_bytes: int) -> list[int]:
    """Chunks of equal length, as Zarr pads the last one to the full size."""
    rest = [max(1, size) for size in shape[1:]]
    count = max(1, math.ceil(math.prod(shape) * item_bytes / _CHUNK_BYTES))
    return [max(1, math.ceil(size / count)) for size in shape[:1]] + rest


def _as_stored(array: ChunkedArray) -> StoredArray:
    stored_bytes, cells = sum(chunk_sizes(array)), list(array.layout.cells())
    checksums = backend_of(array.root).tails(map(array.address_of, cells), CHECKSUM_BYTES)
    if None in checksums:
        raise array.fault(cells[checksums.index(None)], "is missing")
    return StoredArray(array.layout, stored_bytes, b"".join(filter(None, checksums)))
