"""The one way a store gets written: a lock, the work in a draft, and the commit record last."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from corestack_cli.core.feedback import REPLACED, log
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.storage.address import is_remote, manifest_address, resolve, split, store_address
from corestack_cli.storage.backend import backend_of
from corestack_cli.storage.draft import Draft
from corestack_cli.storage.errors import DamagedError
from corestack_cli.storage.fingerprint import identify, watch_files
from corestack_cli.storage.ownership import is_our_manifest, refuse_foreign_store, refuse_inputs
from corestack_cli.storage.store import Store, draft_store, is_store, open_store
from corestack_cli.storage.transaction import on_commit
from corestack_cli.storage.verify import verify_chunks, verify_sizes
from corestack_cli.storage.workspace import Workspace, workspace
from corestack_cli.storage.yaml_files import HEADER, dump_yaml

_WORTH_DOWNLOADING = 256 * 2**20


class Committed(NamedTuple):
    store: Store
    up_to_date: bool


def produce(
    address: str,
    kind: str,
    identity: object,
    build: Callable[[Draft], Mapping[str, Any]],
    force: bool,
    inputs: Sequence[str] = (),
    publish: bool = True,
) -> Committed:
    """Make sure that the store at `address` is the one that `build` makes, and write its manifest.

    `identity` is plain data that covers everything the result depends on: the fingerprints of the inputs
    and the settings. `build` fills the draft and returns the manifest. `inputs` are never overwritten,
    and include every store that the draft links to.
    Without `publish` the manifest is left for the caller to publish or withdraw.
    Inside a transaction, the store and its manifest are put in place when that is committed.
    """
    address = store_address(address)
    refuse_inputs(address, inputs)
    refuse_inputs(manifest_address(address), inputs)
    confirm_inputs = watch_files(inputs)
    with workspace(address, identify(kind, identity)) as work:
        previous = _previous(address)
        if previous and not force and _is_current(previous, work.identity, inputs):
            work.finish(partial(_announce, previous, previous, publish))
            return Committed(previous, up_to_date=True)

        refuse_foreign_store(address, kind)
        kept = _kept_draft(work, force, inputs)
        store = kept or _built(work, kind, build)
        confirm_inputs()
        # The build may have taken hours, in which someone may have put their own files there.
        check = partial(refuse_foreign_store, address, kind)
        announce = partial(_announce, store, previous, publish)
        if work.transaction is not None:
            work.finish(announce, check)
            work.transaction.stores[work.target] = work.draft
            work.transaction.outputs.add(work.target)
            return Committed(store, up_to_date=kept is not None)
        check()
        work.commit_folder()
        work.finish(announce)
        return Committed(replace(store, root=work.target), up_to_date=False)


def publish_manifest(store: Store) -> None:
    """Write or touch the YAML file beside a store, so that Make sees it as fresh."""
    on_commit(partial(_write_manifest, store))


def withdraw_manifest(store: str) -> None:
    """Remove the YAML file beside a store, so that Make runs its stage again."""
    address = manifest_address(store)
    if backend_of(address).is_file(address) and is_our_manifest(address):
        backend_of(address).remove(address)


def remove_store(address: str, kind: str) -> None:
    refuse_foreign_store(address, kind)
    withdraw_manifest(address)
    backend_of(address).remove(resolve(address))


def _built(work: Workspace, kind: str, build: Callable[[Draft], Mapping[str, Any]]) -> Store:
    draft = Draft(work.address, work)
    return Store(work.address, work.draft, draft.seal(kind, build(draft)))


def _kept_draft(work: Workspace, force: bool, inputs: Sequence[str]) -> Store | None:
    """What a failed transaction had finished, if it serves this one."""
    with suppress(DamagedError):
        if (store := draft_store(work.address, work.draft)) is None:
            return None
        if work.transaction is not None and not force and _is_current(store, work.identity, inputs):
            return store
    work.clear()
    return None


def _announce(store: Store, previous: Store | None, publish: bool, work: Workspace) -> None:
    if publish:
        _write_manifest(store, work.scratch)
    if previous and previous.fingerprint != store.fingerprint:
        log.info(REPLACED, store.address)


def _write_manifest(store: Store, scratch_folder: str | None = None) -> None:
    address, text = manifest_address(store.address), (HEADER + dump_yaml(store.manifest)).encode()
    backend = backend_of(address)
    if backend.read(address, len(text) + 1) == text:
        backend.touch(address)
    else:
        # Through a symbolic link the store's scratch folder may be on another disk than the manifest.
        same_folder = split(resolve(address))[0] == split(resolve(store.address))[0]
        backend.replace(address, text, scratch_folder if same_folder else None)


def _previous(address: str) -> Store | None:
    try:
        return open_store(address) if is_store(address) else None
    except DamagedError:
        log.warning("%s is damaged, so it is being made again.", address)
        return None


def _is_current(store: Store, identity: str, inputs: Sequence[str]) -> bool:
    # The identity leaves out where the inputs are, so after a rename only the links show the difference.
    linked = {resolve(store.link_address(name)) for name in store.record.links}
    if store.record.identity != identity or not linked <= set(map(resolve, inputs)):
        return False
    size = sum(array.stored_bytes for array in store.record.arrays.values())
    try:
        if is_remote(store.root) and size > _WORTH_DOWNLOADING:
            verify_sizes(store)
        else:
            verify_chunks(store, Runtime(jobs=min(4, Runtime().threads)))
    except DamagedError:
        log.warning("%s is damaged, so it is being made again.", store.address)
        return False
    return True
