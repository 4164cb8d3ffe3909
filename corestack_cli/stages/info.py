"""`info`: what a store holds, and whether it is whole."""

import math
from typing import Any

from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.storage.errors import UnavailableError
from corestack_cli.storage.record import StoredArray
from corestack_cli.storage.store import Store, is_store, open_store
from corestack_cli.storage.verify import verify_chunks, verify_sizes


def run(address: str, verify: bool, runtime: Runtime) -> dict[str, Any]:
    """Describe a store. A missing or cut chunk is always refused; `verify` also reads every chunk.

    With `verify`, the stores that this one was made from must be unchanged and whole too, if they are there:
    a blend is often deployed without its pool.
    """
    store = open_store(address)
    verify_sizes(store)
    if verify:
        verify_chunks(store, runtime)
    return {
        "store": store.address,
        "kind": store.kind,
        "fingerprint": store.fingerprint,
        "verified": verify,
        "arrays": {name: _describe(array) for name, array in store.record.arrays.items()},
        "links": {
            name: {"address": store.link_address(name), "state": _link_state(store, name, verify, runtime)}
            for name in store.record.links
        },
        "manifest": store.manifest,
    }


def _describe(array: StoredArray) -> dict[str, Any]:
    layout = array.layout
    return {
        "shape": dict(zip(layout.dims, layout.shape, strict=True)),
        "type": layout.data_type,
        "chunks": math.prod(layout.grid),
        "bytes": array.stored_bytes,
        "compressed": layout.compressed,
    }


def _link_state(store: Store, name: str, verify: bool, runtime: Runtime) -> str:
    if not is_store(store.link_address(name)):
        return "missing"
    try:
        linked = store.follow(name)
    except InputError as error:
        if verify or isinstance(error, UnavailableError):
            raise
        return "changed"
    if verify:
        verify_chunks(linked, runtime)
    return "verified" if verify else "unchanged"
