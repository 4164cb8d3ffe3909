"""What may be overwritten: never an input, and never a folder or store that corestack did not write."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from corestack_cli.core.errors import InputError
from corestack_cli.storage.address import (
    RUN_POOL,
    contains,
    expand,
    folders_above,
    is_remote,
    manifest_address,
    store_address,
)
from corestack_cli.storage.backend import backend_of
from corestack_cli.storage.errors import DamagedError
from corestack_cli.storage.layout import MARK, METADATA
from corestack_cli.storage.store import is_store, open_store
from corestack_cli.storage.workspace import is_unfinished
from corestack_cli.storage.yaml_files import HEADER

_RUN_FILES = ("predictions", "report")
DESKTOP_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini")


def refuse_inputs(address: str, inputs: Sequence[str], flag: str = "-o") -> None:
    """Refuse an output that is an input, holds one, is the current folder, or lies inside a Zarr store."""
    for source in inputs:
        named = store_address(source) if source.endswith(".yaml") else source
        manifests = [manifest_address(named)] if named.rstrip("/").endswith(".zarr") else []
        if any(contains(address, name) or _same_file(address, name) for name in (source, named, *manifests)):
            raise InputError(f"Writing {address} would destroy the input {source}. Give {flag} another name.")
    if _same_file(address, "."):
        raise InputError(
            f"{address} is the current folder, which cannot be replaced. Give {flag} a name in it."
        )
    for folder in folders_above(address):
        if folder.endswith(".zarr") and backend_of(folder).is_file(f"{folder}/{METADATA}"):
            raise InputError(f"{address} is inside the store {folder}. Give {flag} a place outside it.")


def refuse_among_inputs(address: str, inputs: Sequence[str]) -> None:
    """Refuse an existing file that an input's folder holds or its glob matches."""
    for source in inputs:
        if any(contains(place, address) for place in ([source] if is_remote(source) else expand(source))):
            raise InputError(f"{address} is among the inputs in {source}. Give -o another name.")


def refuse_foreign_store(address: str, kind: str) -> None:
    """Refuse to replace anything at a store's address, or at its manifest's, but our store of this kind."""
    backend = backend_of(address)
    if backend.is_file(address):
        raise foreign(address)
    names = set(backend.children(address)).difference(DESKTOP_LITTER)
    committed = is_store(address)
    listed: set[str] = set()
    if committed:
        with suppress(DamagedError):
            old = open_store(address)
            listed = set(old.record.arrays)
            if old.kind != kind:
                raise InputError(
                    f"{address} is a {old.kind} store, which a {kind} store does not replace. "
                    "Give -o another name."
                )
    # When the record is lost, the arrays still show who wrote them.
    not_ours = [name for name in names - listed - {METADATA} if not _is_our_array(f"{address}/{name}")]
    if not_ours and committed:
        raise InputError(
            f"{address} holds {min(not_ours)}, which corestack did not write. "
            "Move that away, or give -o another name."
        )
    if not_ours or (names == {METADATA} and not committed):
        raise foreign(address)
    manifest = manifest_address(address)
    if backend.children(manifest) or not (committed or is_our_manifest(manifest)):
        raise foreign(manifest)


def is_our_manifest(address: str) -> bool:
    """An absent or empty file counts, as nothing is lost with it."""
    start = backend_of(address).read(address, len(HEADER) - 1)
    return not start or start == HEADER.encode()[:-1]


def is_our_output(path: Path) -> bool:
    """Whether it is a store, a manifest or the folder of a `run`: no input, in whichever folder it lies."""
    if not path.is_dir():
        return path.suffix == ".yaml" and path.is_file() and is_our_manifest(str(path))
    if is_store(str(path)):
        return True
    # A first run that failed leaves its report, and a pool that is still a draft.
    if not (is_store(pool := str(path / RUN_POOL)) or is_unfinished(pool)):
        return False
    names = (name for name in backend_of(str(path)).children(str(path)) if not name.startswith("."))
    return all(Path(name).stem in _RUN_FILES or is_our_output(path / name) for name in names)


def foreign(address: str) -> InputError:
    return InputError(
        f"{address} exists and corestack did not write it, so not even --force replaces it. "
        "Give -o another name, or remove it yourself."
    )


def _is_our_array(address: str) -> bool:
    return msgspec.json.encode(MARK) in (backend_of(address).read(f"{address}/{METADATA}") or b"")


def _same_file(first: str, second: str) -> bool:
    """Catches the spellings that a file system blind to case takes for one."""
    with suppress(OSError):
        return Path(first).samefile(second)
    return False
