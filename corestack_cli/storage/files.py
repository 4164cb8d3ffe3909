"""Outputs that are not stores: one file, or a folder of files, replaced whole or not at all."""

import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import REPLACED, log
from corestack_cli.storage.address import is_remote, resolve, split
from corestack_cli.storage.backend import backend_of
from corestack_cli.storage.devices import is_device, open_device
from corestack_cli.storage.disk import Disk
from corestack_cli.storage.errors import explaining
from corestack_cli.storage.fingerprint import fingerprint_bytes, identify, watch_files
from corestack_cli.storage.journal import Journal
from corestack_cli.storage.ownership import foreign, refuse_among_inputs, refuse_inputs
from corestack_cli.storage.receipts import Existing, Receipt, receipt_address, write_receipt
from corestack_cli.storage.workspace import Workspace, workspace
from corestack_cli.storage.yaml_files import dump_yaml

Build = Callable[[Path, Journal], Mapping[str, Any]]


def produce_file(
    address: str,
    identity: object,
    build: Build,
    force: bool,
    inputs: Sequence[str] = (),
    overwrite: bool = False,
    kind: str = "predictions",
) -> tuple[dict[str, Any], bool]:
    """Make sure that `address` is what `build` writes. Returns its summary, and whether it was found made.

    `build` gets a local path of the same name, at which to make a file or a folder, and a journal.
    Only with `overwrite` is a file replaced that is of another `kind`, or that the user made or edited.
    A folder of theirs never is.
    """
    refuse_inputs(address, inputs)
    if is_device(address):
        return _write_through(address, build), False
    confirm_inputs = watch_files(inputs)
    with workspace(address, identify("file", identity)) as work:
        old = Existing(address)
        if not force and _is_made_by(work, kind, old):
            work.finish(lambda _: backend_of(address).touch(address))
            return old.summary, True

        _refuse_protected(old, inputs)
        kept = Existing(work.draft)
        is_kept = work.transaction is not None and not force and _is_made_by(work, kind, kept)
        new = kept if is_kept else _build(work, kind, build)
        confirm_inputs()
        summary = new.summary

        def check() -> None:
            now = Existing(address)
            _refuse_protected(now, inputs)
            _refuse_other_kind(now, new)
            if not overwrite and now.is_file:
                refuse_users_file(now, kind, new.content)

        if work.transaction is not None:
            work.transaction.outputs.add(work.target)
            # The transaction may remove the old file before the new one takes its place.
            if old.is_file and not is_remote(address):
                shutil.copymode(address, new.address)
        work.finish(partial(_commit, new), check)
        return summary, is_kept


def replace_file(
    address: str, data: bytes, inputs: Sequence[str] = (), overwrite: bool = False, kind: str = "report"
) -> None:
    """Write a small file at once, even inside a transaction. The options are as for `produce_file`."""
    refuse_inputs(address, inputs)
    backend = backend_of(address)
    if is_device(address):
        with open_device(address) as device:
            device.write(data)
        return
    if backend.children(address):
        raise InputError(f"{address} is a folder. Name a file to write.")
    old, content = Existing(address), fingerprint_bytes(data)
    if not overwrite:
        refuse_users_file(old, kind, content)
    receipt = Receipt.of(kind, "", content, "")
    if old.is_ours:
        write_receipt(address, replace(receipt, replacing=old.content))
    backend.replace(address, data)
    write_receipt(address, receipt)


def remove_file(address: str) -> None:
    """Remove an output of ours, and its receipt. A symbolic link to it is the user's, and stays."""
    for each in (resolve(address), receipt_address(address)):
        backend_of(address).remove(each)


def refuse_users_file(old: Existing, kind: str, new_content: str | None = None) -> None:
    """Refuse to lose what the user made or edited. Nothing is lost with the very content to be written."""
    if old.is_empty or old.is_our(kind) or old.content == new_content:
        return
    cause = "exists and corestack did not write it"
    if old.receipt is not None:
        cause = "is an output of another kind" if old.is_ours else "was changed after corestack wrote it"
    raise InputError(f"{old.address} {cause}, so it is not replaced. Move it away, or give -o another name.")


def _is_made_by(work: Workspace, kind: str, output: Existing) -> bool:
    receipt = output.receipt
    if receipt is None or receipt.identity != work.identity:
        return False
    return receipt == Receipt.of(kind, work.identity, output.content, receipt.summary, output.names)


def _refuse_protected(old: Existing, inputs: Sequence[str]) -> None:
    """What not even `overwrite` replaces."""
    if old.is_file and not old.is_ours:
        refuse_among_inputs(old.address, inputs)
    if not set(old.names) <= set(old.receipt.names if old.receipt else ()):
        raise foreign(old.address)


def _refuse_other_kind(old: Existing, new: Existing) -> None:
    if (new.is_file and old.names) or (old.is_file and not new.is_file):
        was, wanted = ("file", "folder") if old.is_file else ("folder", "file")
        raise InputError(f"{old.address} is a {was}, and this output is a {wanted}. Give -o another name.")


def _build(work: Workspace, kind: str, build: Build) -> Existing:
    """The finished output on a local disk, with its receipt."""
    if is_remote(work.target):
        folder = Path(work.resources.enter_context(tempfile.TemporaryDirectory(prefix="corestack-")))
        scratch, draft = folder / "output", folder / "draft"
    else:
        scratch, draft = Path(work.scratch, "output"), Path(work.draft)
    for leftover in (scratch, draft):
        Disk().remove(str(leftover))
    with explaining("write", work.address):
        scratch.mkdir(parents=True)
    path = scratch / split(work.address)[1]
    summary = dump_yaml(build(path, work.journal))
    with explaining("write", work.address):
        path.rename(draft)
    new = Existing(str(draft))
    write_receipt(new.address, Receipt.of(kind, work.identity, new.content, summary, new.names))
    return new


def _commit(new: Existing, work: Workspace) -> None:
    backend, old, receipt = backend_of(work.target), Existing(work.target), new.receipt
    assert receipt is not None
    if is_remote(work.target) and not new.is_file:
        backend.remove(work.draft)
        for name in new.names:
            backend.adopt(Path(new.address, name), f"{work.draft}/{name}")
    work.confirm_lock()
    # Until the swap is over, the old output and the new are both claimed.
    both = replace(receipt, names=old.names + new.names, replacing=old.content)
    write_receipt(work.target, both, work.scratch)
    if new.is_file:
        backend.adopt(Path(new.address), work.target)
    else:
        work.commit_folder()
    write_receipt(work.target, receipt, work.scratch)
    if old.content not in (None, new.content):
        log.info(REPLACED, work.address)


def _write_through(address: str, build: Build) -> dict[str, Any]:
    with Journal.temporary() as journal:
        scratch = Path(journal.folder, Path(address).name)
        summary = dict(build(scratch, journal))
        with open_device(address) as device, scratch.open("rb") as source:
            shutil.copyfileobj(source, device)
    return summary
