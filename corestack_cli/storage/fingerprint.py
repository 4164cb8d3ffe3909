"""Fingerprints of content. A name, a size or a time never stands in for a file's bytes."""

import os
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import xxhash

from corestack_cli.core.errors import InputError
from corestack_cli.core.version import VERSION
from corestack_cli.storage.address import as_text, expand, is_remote, resolve
from corestack_cli.storage.backend import backend_of
from corestack_cli.storage.errors import explaining
from corestack_cli.storage.ownership import is_our_output
from corestack_cli.storage.record import digest
from corestack_cli.storage.store import Store, is_store, open_store

_PIECE_BYTES = 2**18
_FILES_AT_ONCE = 4
_READ_IN_BLOCKS = (".npy", ".npz", ".pt", ".pth", ".safetensors", ".parquet")
"""Saved again in mid-run, such a file would give its first rows from one save and the rest from another."""


def identify(kind: str, identity: object) -> str:
    """The name of one piece of work. Another release may compute another result, so it counts too."""
    return digest([VERSION, kind, identity])


@dataclass(frozen=True)
class Contents:
    """What files, folders, globs and stores hold. Hidden files and our outputs in a folder do not count."""

    stores: Sequence[Store]
    files: Mapping[str, str]
    """The fingerprint of each, in the order of their addresses."""

    @classmethod
    def of(cls, paths: Sequence[str]) -> "Contents":
        stores = [open_store(path) for path in paths if is_store(path)]
        files = sorted({file for path in paths if not is_store(path) for file in _files_of(path)})
        with ThreadPoolExecutor(_FILES_AT_ONCE) as threads:
            return cls(stores, dict(zip(files, threads.map(fingerprint_file, files), strict=True)))

    @property
    def fingerprint(self) -> str:
        """Names below the files' common folder count, because models are named after them."""
        files = list(self.files)
        shared = os.path.commonprefix(files).rfind("/") + 1  # noqa: RUF071 (cut back to a whole folder)
        stores = sorted(store.fingerprint for store in self.stores)
        return digest([stores, [as_text(file[shared:]) for file in files], list(self.files.values())])


def fingerprint_sources(paths: Sequence[str]) -> str:
    """The digest of files, folders, globs and stores, in any order and wherever they have been moved."""
    return Contents.of(paths).fingerprint


def watch_files(sources: Sequence[str]) -> Callable[[], None]:
    """Returns a check that none of the local files of `sources` has been written to in the meantime."""

    def stamp(path: Path) -> tuple[int, int] | None:
        with suppress(OSError):
            if stat.S_ISREG((status := path.stat()).st_mode):
                return status.st_size, status.st_mtime_ns
        return None

    before = {path: stamp(path) for source in sources for path in _watched(source)}

    def check() -> None:
        for path, was in before.items():
            if was is not None and stamp(path) != was:
                raise InputError(f"{path} changed while it was being read. Run again once it is complete.")

    return check


def fingerprint_file(address: str) -> str:
    """XXH3-128, which keeps up with a disk where SHA-256 does not."""
    hasher = xxhash.xxh3_128()
    if is_remote(address):
        from corestack_cli.storage.s3 import Bucket

        for part in Bucket(address).stream(address):
            hasher.update(part)
        return hasher.hexdigest()
    piece = memoryview(bytearray(_PIECE_BYTES))
    with explaining("read", address), Path(address).open("rb", buffering=0) as file:
        while count := file.readinto(piece):
            hasher.update(piece[:count])
    return hasher.hexdigest()


def fingerprint_bytes(data: bytes) -> str:
    """That of a file which holds them."""
    return xxhash.xxh3_128_hexdigest(data)


def _watched(source: str) -> list[Path]:
    """Of a folder or glob only the arrays count, as logs may be growing beside them."""
    # A manifest only names its store, and is touched by any run that finds that up to date.
    if is_remote(source) or source.endswith(".yaml"):
        return []
    matches = [Path(match) for match in expand(source)]
    if matches == [Path(source)] and not matches[0].is_dir():
        return matches
    places = [match for match in matches if match.is_file() or (match.is_dir() and not is_store(str(match)))]
    files = (file for place in places for file in _walk(place, frozenset()))
    return [file for file in files if file.suffix.lower() in _READ_IN_BLOCKS]


def _files_of(source: str) -> list[str]:
    if is_remote(source):
        backend, source = backend_of(source), resolve(source)
        files = [source] if backend.is_file(source) else [f"{source}/{key}" for key in backend.sizes(source)]
        if files:
            return files
    elif matches := [match for match in expand(source) if Path(match).exists()]:
        return [file.as_posix() for match in matches for file in _walk(Path(match).absolute(), frozenset())]
    raise InputError(f"{source}: there is no such file or folder.")


def _walk(path: Path, above: frozenset[Path]) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif not path.is_dir():
        raise InputError(f"{path} is a pipe or a device, which cannot be read twice. Save it to a file.")
    elif (real := path.resolve()) not in above:
        for name in backend_of(str(path)).children(str(path)):
            if _is_source(path / name):
                yield from _walk(path / name, above | {real})


def _is_source(path: Path) -> bool:
    if path.name.startswith("."):
        return path.name in (".zarray", ".zattrs", ".zgroup")
    return (path.is_dir() or path.is_file()) and not is_our_output(path)
