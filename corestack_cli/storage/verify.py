"""Checking a store against its commit record."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.storage.backend import backend_of
from corestack_cli.storage.blocks import map_ordered
from corestack_cli.storage.chunked import ChunkedArray
from corestack_cli.storage.errors import DamagedError, damaged
from corestack_cli.storage.layout import CHECKSUM_BYTES, chunk_key
from corestack_cli.storage.store import Store

_CHUNKS_IN_A_JOB = 16

_Job = tuple[str, list[tuple[int, ...]]]


def verify_chunks(store: Store, runtime: Runtime) -> None:
    """Read every chunk, and raise for the first that is not as it was committed."""
    arrays = {name: store.handle(name) for name in store.record.arrays}
    job_bytes = 2 * max((array.layout.chunk_bytes for array in arrays.values()), default=0)
    found = map_ordered(partial(_faults, arrays), list(_jobs(arrays)), runtime, "Checking chunks", job_bytes)
    if faults := list(chain.from_iterable(found)):
        others = f" Damaged chunks in all: {len(faults)}." if len(faults) > 1 else ""
        raise DamagedError(faults[0] + others)


def verify_sizes(store: Store) -> None:
    """Find missing and cut chunks from a listing alone."""
    for name, stored in store.record.arrays.items():
        if sum(chunk_sizes(store.handle(name))) != stored.stored_bytes:
            raise damaged(store.address, f"a chunk of {name} has changed its size")


def chunk_sizes(array: ChunkedArray) -> Iterator[int]:
    """The stored size of each chunk in C order. Raises for one that is missing or plainly cut."""
    sizes = backend_of(array.root).sizes(f"{array.root}/{array.name}")
    least = CHECKSUM_BYTES + (array.layout.chunk_bytes if array.layout.is_raw else 0)
    for cell in array.layout.cells():
        size = sizes.get(chunk_key(cell))
        if size is None or size < least:
            raise array.fault(cell, "is missing" if size is None else "is cut short")
        yield size


def _jobs(arrays: dict[str, ChunkedArray]) -> Iterator[_Job]:
    for name, array in arrays.items():
        cells = array.layout.cells()
        while batch := list(islice(cells, _CHUNKS_IN_A_JOB)):
            yield name, batch


def _faults(arrays: dict[str, ChunkedArray], job: _Job) -> list[str]:
    name, cells = job
    faults = []
    for cell in cells:
        try:
            arrays[name].read_chunk(cell)
        except DamagedError as error:
            faults.append(str(error))
    return faults
