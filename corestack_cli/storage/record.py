"""The commit record: a store's root `zarr.json`, written last, which says what every chunk must be."""

import hashlib
import re
from dataclasses import dataclass
from typing import Any

import msgspec

from corestack_cli.core.errors import InputError
from corestack_cli.core.records import to_plain
from corestack_cli.storage.errors import damaged
from corestack_cli.storage.layout import METADATA, ArrayLayout

FORMAT = 2

_KEY = "corestack"
_SIGNS = re.compile(rb'"corestack":\s*\{\s*"format":|"seal":\s*"[0-9a-f]{32}"')


@dataclass(frozen=True)
class StoredArray:
    layout: ArrayLayout
    stored_bytes: int
    checksums: bytes


@dataclass(frozen=True)
class Link:
    address: str
    fingerprint: str


@dataclass(frozen=True)
class Record:
    format: int
    kind: str
    identity: str
    """The digest of the inputs and settings that the store was made from."""
    links: dict[str, Link]
    attributes: dict[str, Any]
    arrays: dict[str, StoredArray]
    manifest: bytes
    """MessagePack: YAML is slow to parse for a wide pool, and JSON has no NaN."""
    inputs: tuple[str, ...] = ()
    """The fingerprints of the users' files that it was read from, by which they are known anywhere."""

    @property
    def fingerprint(self) -> str:
        """The digest of what the store holds, wherever it and the stores that it links to are."""
        linked = {name: link.fingerprint for name, link in self.links.items()}
        return digest([self.kind, linked, self.attributes, self.arrays, self.manifest])


def digest(value: object) -> str:
    """128 bits of the SHA-256 of plain data, whatever the order of its mappings."""
    return hashlib.sha256(msgspec.msgpack.encode(to_plain(value), order="deterministic")).hexdigest()[:32]


def encode_record(record: Record) -> bytes:
    # Our key comes first, so that even a cut file shows whose it is.
    sealed = {**to_plain(record), "seal": digest(record)}
    group = {"attributes": {_KEY: sealed}, "zarr_format": 3, "node_type": "group"}
    return msgspec.json.encode(group)


def is_record(data: bytes) -> bool:
    """Whether these bytes of a root `zarr.json` are, or were, a commit record."""
    return _SIGNS.search(data) is not None


def decode_record(data: bytes, store: str) -> Record:
    try:
        sealed = msgspec.json.decode(data)["attributes"][_KEY]
        if sealed["format"] > FORMAT:
            raise InputError(
                f"{store} has format {sealed['format']}, and this corestack reads up to {FORMAT}. "
                "Upgrade corestack to open it."
            )
        record = msgspec.convert(sealed, Record)
        # A field that came with a later release is not under the seal.
        if sealed["seal"] == digest({key: value for key, value in vars(record).items() if key in sealed}):
            return record
    except (msgspec.MsgspecError, LookupError, TypeError, ValueError):
        pass
    raise damaged(store, f"its {METADATA} is not as it was written")
