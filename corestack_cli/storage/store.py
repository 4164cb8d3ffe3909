"""Reading a committed store."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.core.manifest import Sections
from corestack_cli.storage.address import follow_link, resolve, store_address
from corestack_cli.storage.backend import backend_of
from corestack_cli.storage.chunked import ChunkedArray
from corestack_cli.storage.errors import damaged
from corestack_cli.storage.layout import METADATA
from corestack_cli.storage.record import Record, decode_record, is_record
from corestack_cli.storage.transaction import draft_in_transaction
from corestack_cli.storage.workspace import draft_being_moved, is_unfinished

_MADE_BY = {
    "pool": "oof",
    "pruned": "prune",
    "fit": "fit",
    "blend": "blend",
    "cascade": "cascade",
    "report": "report",
    "predictions": "predict",
}


@dataclass(frozen=True)
class Store:
    address: str
    """As the user named it."""
    root: str
    """Where its bytes are."""
    record: Record

    @property
    def kind(self) -> str:
        return self.record.kind

    @cached_property
    def fingerprint(self) -> str:
        return self.record.fingerprint

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return msgspec.msgpack.decode(self.record.manifest, type=dict[str, Any])

    @cached_property
    def sections(self) -> Sections:
        return Sections(self.manifest, f"The manifest in {self.address}")

    def __contains__(self, name: str) -> bool:
        return name in self.record.arrays

    def handle(self, name: str) -> ChunkedArray:
        stored = self.record.arrays[name]
        metadata = backend_of(self.root).read(f"{self.root}/{name}/{METADATA}")
        if metadata is None:
            raise damaged(self.address, f"{name}/{METADATA} is missing")
        if metadata != msgspec.json.encode(stored.layout.metadata()):
            raise damaged(self.address, f"{name}/{METADATA} was changed after the store was written")
        return ChunkedArray(self.root, self.address, name, stored.layout, stored.checksums)

    def read(self, name: str) -> Array:
        return self.handle(name)[:]

    def read_bytes(self, name: str) -> bytes:
        return self.read(name).tobytes()

    def link_address(self, name: str) -> str:
        return follow_link(self.address, self.record.links[name].address)

    def link_fingerprint(self, name: str) -> str:
        return self.record.links[name].fingerprint

    def follow(self, name: str, moved_to: str | None = None) -> "Store":
        """Open a store that this one was made from, and make sure that it has not changed since."""
        address = moved_to or self.link_address(name)
        if moved_to is None and not is_store(address):
            raise InputError(
                f"{self.address} was made from {address}, which is no longer there. "
                "Put it back, or run the stages again from where it is now."
            )
        linked = open_store(address)
        if linked.fingerprint != self.link_fingerprint(name):
            raise InputError(
                f"{linked.address} has changed since {self.address} was made from it. "
                "Run the stages after it again."
            )
        return linked


def open_store(address: str, kinds: Collection[str] | None = None) -> Store:
    """Open `X.zarr`, or the store whose manifest is `X.yaml`."""
    named = store_address(address)
    found = _find_record(named)
    # A store need not be named `.zarr`, and its manifest then has the same name as if it were.
    if found is None and address.endswith(".yaml") and is_store(bare := address.removesuffix(".yaml")):
        return open_store(bare, kinds)
    if found is None:
        raise InputError(_why_not_a_store(address, named))
    store = Store(named, found[0], decode_record(found[1], named))
    if kinds is not None and store.kind not in kinds:
        wanted = " or ".join(f"`corestack {_MADE_BY.get(kind, kind)}`" for kind in kinds)
        raise InputError(f"{named} is a {store.kind} store. This needs the output of {wanted}.")
    return store


def is_store(address: str) -> bool:
    """Whether corestack committed a store here, even if it has been damaged since."""
    return _find_record(store_address(address)) is not None


def draft_store(address: str, draft: str) -> Store | None:
    """The draft of the store at `address`, if it was finished."""
    data = backend_of(draft).read(f"{draft}/{METADATA}")
    return None if data is None else Store(address, draft, decode_record(data, address))


def _find_record(address: str) -> tuple[str, bytes] | None:
    for root in _roots(resolve(address)):
        if (data := backend_of(root).read(f"{root}/{METADATA}")) is not None:
            return (root, data) if is_record(data) else None
    return None


def _roots(target: str) -> Iterator[str]:
    """Where a store's bytes may be, the newest first."""
    if (draft := draft_in_transaction(target)) is not None:
        yield draft
    yield target
    if (draft := draft_being_moved(target)) is not None:
        yield draft


def _why_not_a_store(address: str, named: str) -> str:
    backend = backend_of(named)
    if backend.children(named) or backend.is_file(named):
        return f"{named} is not a finished corestack store. `corestack oof` makes a pool from predictions."
    if is_unfinished(resolve(named)):
        return f"{named} is unfinished. If the command that writes it has stopped or failed, run it again."
    if address.endswith(".yaml") and backend.is_file(address):
        return f"{address} is only a manifest: its store {named} is not there."
    return f"{named}: there is no such store."
