"""An S3 bucket as a backend."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from contextvars import copy_context
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from corestack_cli.core.errors import InputError
from corestack_cli.storage.errors import explaining
from corestack_cli.storage.lease import confirm_leases, leased, staging_for

try:
    import obstore
    from obstore import exceptions
    from obstore.store import ObjectStore
except ImportError:
    raise InputError("s3:// addresses need obstore: pip install 'corestack-cli[s3]'") from None

from corestack_cli.storage.s3_requests import key_of, send, store_for_library

if TYPE_CHECKING:
    from obstore import GetOptions, ObjectMeta, PutMode

T = TypeVar("T")

_PIECE_BYTES = 8 * 2**20
_REQUESTS_AT_ONCE = 16

# S3's limits.
_MOST_PARTS = 10_000
_MOST_DELETIONS = 1000
_LARGEST_COPY = 5 * 2**30

# The server's own work is given time as if it were an upload.
_COPY_SPEEDUP = 256
_BYTES_PER_DELETION = 4096

_ABSENT = (FileNotFoundError, exceptions.NotFoundError)


@dataclass(frozen=True)
class Bucket:
    address: str
    """Any address in it."""

    @property
    def store(self) -> ObjectStore:
        return store_for_library(self.address)

    def read(self, address: str, limit: int | None = None) -> bytes | None:
        if limit is None:
            return None if (found := _get(address)) is None else bytes(found)
        if (head := _head(address)) is None or not head["size"]:
            return None if head is None else b""
        return None if (found := _get(address, {"range": (0, limit)})) is None else bytes(found)

    def read_into(self, address: str, buffer: memoryview) -> bytes | None:
        if (found := _get(address)) is None:
            return None
        buffer[: len(found)] = found[: len(buffer)]
        return bytes(found[len(buffer) :])

    def tails(self, addresses: Iterable[str], count: int) -> list[bytes | None]:
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
            found = threads.map(lambda address: _get(address, {"range": {"suffix": count}}), addresses)
            return [None if tail is None else bytes(tail) for tail in found]

    def stream(self, address: str) -> Iterator[memoryview]:
        """The pieces of one version of an object."""
        if (head := _head(address)) is None:
            raise InputError(f"Cannot read {address}: there is no such file.")
        for start in range(0, head["size"], _PIECE_BYTES):
            piece = _get(address, {"range": (start, start + _PIECE_BYTES), "if_match": head["e_tag"]})
            if piece is None:
                raise InputError(f"{address} changed while it was being read. Run again once it is complete.")
            yield piece

    def is_file(self, address: str) -> bool:
        return _head(address) is not None

    def children(self, folder: str) -> list[str]:
        def request(store: ObjectStore) -> list[str]:
            listing = obstore.list_with_delimiter(store, key_of(folder))
            # Servers that are built on real folders go on listing those that have been emptied.
            folders = [key for key in listing["common_prefixes"] if next(_objects(store, key), None)]
            return [*folders, *(item["path"] for item in listing["objects"])]

        keys = send("list", folder, request)
        return sorted(key.rpartition("/")[2] for key in keys if key != key_of(folder))

    def sizes(self, folder: str) -> dict[str, int]:
        return send("list", folder, lambda store: dict(_objects(store, key_of(folder))))

    def write(self, address: str, *parts: bytes | memoryview) -> None:
        data, key = b"".join(parts), key_of(address)
        _change("write", address, lambda store: obstore.put(store, key, data, use_multipart=False), len(data))

    def replace(self, address: str, data: bytes, scratch_folder: str | None = None) -> None:
        self.write(address, data)

    def adopt(self, scratch: Path, address: str) -> None:
        """An upload can outlast the lock, so it goes to one side, and a copy on the server commits it."""
        with explaining("write", address):
            size = scratch.stat().st_size
            if size > _LARGEST_COPY or (staged := staging_for(address)) is None:
                self._upload(scratch, address, size)
                return
            self._upload(scratch, staged, size)
        _copy(staged, address, size)
        _delete(staged, [key_of(staged)])

    def touch(self, address: str) -> None:
        """Make never looks at a bucket."""

    def remove(self, address: str) -> None:
        keys = [f"{key_of(address)}/{name}" for name in self.sizes(address)]
        _delete(address, keys or [key_of(address)])

    def move_folder(self, source: str, target: str, last: str) -> None:
        """Copies on the server, as S3 has no rename. The caller removes `source` afterwards."""
        sizes = self.sizes(source)
        if not sizes:
            return
        leases = copy_context()

        def copy(name: str) -> None:
            leases.copy().run(_copy, f"{source}/{name}", f"{target}/{name}", sizes[name])

        _delete(target, [f"{key_of(target)}/{last}"])
        _delete(target, [f"{key_of(target)}/{name}" for name in self.sizes(target).keys() - sizes.keys()])
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
            list(threads.map(copy, sorted(sizes.keys() - {last})))
        if last in sizes:
            copy(last)

    def lock(self, address: str, output: str) -> AbstractContextManager[Callable[[], None]]:
        return leased(self, address, output)

    def read_tagged(self, address: str) -> tuple[bytes, str] | None:
        """A small object and its e-tag."""

        def request(store: ObjectStore) -> tuple[bytes, str]:
            response = obstore.get(store, key_of(address))
            tag = response.meta["e_tag"] or ""
            return bytes(response.bytes()), tag

        return _read(address, request)

    def write_if(self, address: str, data: bytes, tag: str | None) -> bool:
        """Write only if the object has this e-tag, or for `None` if there is none."""
        mode: PutMode = "create" if tag is None else {"e_tag": tag}

        def request(store: ObjectStore) -> bool:
            with suppress(exceptions.AlreadyExistsError, exceptions.PreconditionError):
                obstore.put(store, key_of(address), data, mode=mode)
                return True
            return False

        return send("write", address, request)

    def _upload(self, file: Path, address: str, size: int) -> None:
        part_bytes = max(_PIECE_BYTES, math.ceil(size / _MOST_PARTS))
        if size <= part_bytes:
            self.write(address, file.read_bytes())
            return

        def parts() -> Iterator[bytes]:
            with file.open("rb") as source, ThreadPoolExecutor(1) as thread:
                while part := source.read(part_bytes):
                    yield part
                    # obstore can make no request from a thread that is inside another.
                    thread.submit(copy_context().run, confirm_leases).result()

        def request(store: ObjectStore) -> None:
            obstore.put(store, key_of(address), parts(), chunk_size=part_bytes, max_concurrency=4)

        send("write", address, request, part_bytes, in_parts=True)


def _read(address: str, request: Callable[[ObjectStore], T]) -> T | None:
    """`None` if the object, or the version that was asked for, is not there."""

    def if_present(store: ObjectStore) -> T | None:
        with suppress(*_ABSENT, exceptions.PreconditionError):
            return request(store)
        return None

    return send("read", address, if_present)


def _get(address: str, options: "GetOptions | None" = None) -> memoryview | None:
    key = key_of(address)
    return _read(address, lambda store: memoryview(obstore.get(store, key, options=options).bytes()))


def _head(address: str) -> "ObjectMeta | None":
    return _read(address, lambda store: obstore.head(store, key_of(address)))


def _objects(store: ObjectStore, prefix: str) -> Iterator[tuple[str, int]]:
    for page in obstore.list(store, prefix):
        yield from (
            (item["path"][len(prefix) + 1 :], item["size"]) for item in page if item["path"] != prefix
        )


def _change(action: str, address: str, request: Callable[[ObjectStore], object], size: int) -> None:
    """Every try asks after the locks afresh, as the last one may have outlasted them."""

    def while_locked(store: ObjectStore) -> None:
        confirm_leases()
        request(store)

    send(action, address, while_locked, size)


def _copy(source: str, target: str, size: int) -> None:
    keys = key_of(source), key_of(target)
    _change("write", target, lambda store: obstore.copy(store, *keys), size // _COPY_SPEEDUP)


def _delete(address: str, keys: list[str]) -> None:
    def delete(batch: list[str]) -> None:
        def request(store: ObjectStore) -> None:
            with suppress(*_ABSENT):
                obstore.delete(store, batch)

        _change("remove", address, request, len(batch) * _BYTES_PER_DELETION)

    for start in range(0, len(keys), _MOST_DELETIONS):
        delete(keys[start : start + _MOST_DELETIONS])
