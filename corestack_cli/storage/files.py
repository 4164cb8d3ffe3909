"""Outputs that are not stores: one file, or a folder of files, replaced whole or not at all."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.storage.address import hidden_beside, is_remote, split
from corestack_cli.storage.devices import is_device, open_device
from corestack_cli.storage.disk import Disk
from corestack_cli.storage.errors import explaining
from corestack_cli.storage.fingerprint import fingerprint_file, identify, watch_files
from corestack_cli.storage.journal import Journal
from corestack_cli.storage.manifest import dump_yaml, parse_yaml
from corestack_cli.storage.medium import medium_of
from corestack_cli.storage.ownership import DESKTOP_LITTER, foreign, refuse_among_inputs, refuse_inputs
from corestack_cli.storage.record import digest
from corestack_cli.storage.workspace import Workspace, workspace

Build = Callable[[Path, Journal], Mapping[str, Any]]


@dataclass(frozen=True)
class _Receipt:
    """Lies hidden beside the output, and is believed only while the output has this content."""

    identity: str
    content: str
    summary: str
    names: list[str]
    """The files of a folder that corestack wrote."""


def produce_file(
    address: str, identity: object, build: Build, force: bool, inputs: Sequence[str] = ()
) -> tuple[dict[str, Any], bool]:
    """Make sure that `address` is what `build` writes. Returns its summary, and whether it already was.

    `build` gets a local path of the same name, at which to make a file or a folder, and a journal.
    """
    refuse_inputs(address, inputs)
    if is_device(address):
        return _write_through(address, build), False
    confirm_inputs = watch_files(inputs)
    with workspace(address, identify("file", identity)) as work:
        old = _read_receipt(work)
        names = _refuse_foreign(address, old, inputs)
        content = _content(work.target, names)
        if (
            old
            and not force
            and old == _Receipt(work.identity, _seal(content, old.summary), old.summary, names)
        ):
            medium_of(work.target).touch(work.target)
            return parse_yaml(old.summary, address), True

        with _scratch(work, split(address)[1]) as scratch:
            summary = dump_yaml(build(scratch, work.journal))
            confirm_inputs()
            names = _refuse_foreign(address, old, inputs)
            written = sorted(Disk().sizes(str(scratch)))
            new_content = _content(str(scratch), written)
            new = _Receipt(work.identity, _seal(new_content, summary), summary, written)
            _commit(scratch, new, names, work, address)
        if content not in (None, new_content):
            log.info("Replaced %s, which held a different result.", address)
        return parse_yaml(summary, address), False


def replace_file(address: str, data: bytes, inputs: Sequence[str] = ()) -> None:
    refuse_inputs(address, inputs)
    medium = medium_of(address)
    if is_device(address):
        with open_device(address) as device:
            device.write(data)
    elif medium.children(address):
        raise InputError(f"{address} is a folder. Name a file to write.")
    else:
        medium.replace(address, data)


def _seal(content: str | None, summary: str) -> str:
    return digest([content, summary])


def _read_receipt(work: Workspace) -> _Receipt | None:
    try:
        data = medium_of(work.target).read(hidden_beside(work.target, "receipt"))
        return msgspec.json.decode(data or b"", type=_Receipt)
    except (msgspec.MsgspecError, ValueError):
        return None


def _write_receipt(receipt: _Receipt, work: Workspace) -> None:
    medium = medium_of(work.target)
    medium.replace(hidden_beside(work.target, "receipt"), msgspec.json.encode(receipt), work.scratch)


def _refuse_foreign(address: str, receipt: _Receipt | None, inputs: Sequence[str]) -> list[str]:
    """Returns the files in the output, if it is a folder."""
    medium = medium_of(address)
    if receipt is None and medium.is_file(address):
        refuse_among_inputs(address, inputs)
    names = sorted(set(medium.sizes(address)).difference(DESKTOP_LITTER))
    if not set(names) <= set(receipt.names if receipt else ()):
        raise foreign(address)
    return names


def _content(address: str, names: Sequence[str]) -> str | None:
    if names:
        return digest({name: fingerprint_file(f"{address}/{name}") for name in names})
    return fingerprint_file(address) if medium_of(address).is_file(address) else None


@contextmanager
def _scratch(work: Workspace, name: str) -> Iterator[Path]:
    if is_remote(work.target):
        with tempfile.TemporaryDirectory(prefix="corestack-") as temporary:
            yield Path(temporary, name)
        return
    folder = Path(work.scratch, "output")
    Disk().remove(str(folder))
    with explaining("write", work.target):
        folder.mkdir(parents=True)
    yield folder / name


def _commit(scratch: Path, receipt: _Receipt, old_names: list[str], work: Workspace, address: str) -> None:
    medium = medium_of(work.target)
    if old_names if scratch.is_file() else medium.is_file(work.target):
        kinds = ("folder", "file") if old_names else ("file", "folder")
        raise InputError(f"{address} is a {kinds[0]}, and this output is a {kinds[1]}. Give -o another name.")
    work.confirm_lock()
    if scratch.is_file():
        _write_receipt(receipt, work)
        medium.adopt(scratch, work.target)
        return
    medium.remove(work.draft)
    if is_remote(work.target):
        for name in receipt.names:
            medium.adopt(scratch / name, f"{work.draft}/{name}")
    else:
        with explaining("write", address):
            scratch.rename(work.draft)
    # Until the swap is over both sets of files are claimed, so that a kill leaves none without an owner.
    _write_receipt(replace(receipt, names=old_names + receipt.names), work)
    work.commit_folder()
    _write_receipt(receipt, work)


def _write_through(address: str, build: Build) -> dict[str, Any]:
    with Journal.temporary() as journal:
        scratch = Path(journal.folder, Path(address).name)
        summary = dict(build(scratch, journal))
        with open_device(address) as device, scratch.open("rb") as source:
            shutil.copyfileobj(source, device)
    return summary
