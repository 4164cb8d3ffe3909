"""Someone else's Zarr array or group: version 2 or 3, a folder, a zip file or an S3 address."""

import math
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.storage import LocalStore, ObjectStore, ZipStore

from corestack_cli.core import limits
from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.formats.lazy import LazyArray
from corestack_cli.formats.table import FileTable, array_column, unnamed

_CHUNK_BYTES = 2**31
# Version 2 names its codecs in its metadata, and some of those that exist unpickle or evaluate.
_SAFE_CODECS = frozenset(
    {"blosc", "zlib", "gzip", "bz2", "lzma", "lz4", "zstd", "vlen-utf8", "delta", "shuffle", "bitround"}
    | {"fixedscaleoffset", "quantize", "astype", "packbits", "crc32", "crc32c", "adler32", "fletcher32"}
)


@dataclass(frozen=True)
class ZarrArray:
    address: str
    key: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    leading: tuple[int, ...] = ()
    """Indices already taken along the first axes."""

    def __getitem__(self, rows: slice, /) -> Array:
        with _zarr_errors(self.address):
            return np.asarray(self._array[(*self.leading, rows)])

    def plane(self, index: int) -> LazyArray:
        return replace(self, shape=self.shape[1:], leading=(*self.leading, index))

    @cached_property
    def _array(self) -> Any:
        return zarr.open_array(_store(self.address), path=self.key, mode="r")

    def __getstate__(self) -> dict[str, Any]:
        """Without the open store, whose credentials must not travel."""
        return {name: value for name, value in vars(self).items() if name != "_array"}


def open_zarr(address: str, shown: str) -> FileTable:
    with _zarr_errors(shown), warnings.catch_warnings(action="ignore"):
        node = zarr.open(_store(address), path=_root(address), mode="r", use_consolidated=False)
        named = isinstance(node, zarr.Group)
        members = node.members(max_depth=None) if isinstance(node, zarr.Group) else [(unnamed(0), node)]
        found = {name: member for name, member in sorted(members) if isinstance(member, zarr.Array)}
        columns = {
            name: array_column(name, _handle(address, array, shown), _axes(array))
            for name, array in found.items()
            if array.ndim
        }
        return FileTable(shown, columns, named, of_arrays=True)


def _store(address: str) -> Any:
    if "://" in address:
        from corestack_cli.storage.s3 import bucket_of

        return ObjectStore(bucket_of(address).store, read_only=True)
    return LocalStore(address, read_only=True) if Path(address).is_dir() else ZipStore(address, mode="r")


def _root(address: str) -> str:
    """Where the store starts, inside its bucket or its zip file."""
    if "://" in address:
        return address.partition("://")[2].partition("/")[2].strip("/")
    if Path(address).is_dir():
        return ""
    with zipfile.ZipFile(address) as archive:
        paths = [name.rpartition("/") for name in archive.namelist()]
    return min((folder for folder, _, name in paths if name in ("zarr.json", ".zarray", ".zgroup")), key=len)


@contextmanager
def _zarr_errors(shown: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Each codec has exceptions of its own.
        raise InputError(f"{shown} is not a readable Zarr store: {error}") from None


def _handle(address: str, array: Any, shown: str) -> LazyArray:
    if array.metadata.zarr_format == 2:
        for codec in (*array.filters, *array.compressors):
            if codec.codec_id not in _SAFE_CODECS:
                raise InputError(f"{shown} uses the codec {codec.codec_id!r}, which is never run.")
    limits.at_most(math.prod(array.chunks) * array.dtype.itemsize, _CHUNK_BYTES, "bytes in a chunk", shown)
    size = math.prod(array.shape) * array.dtype.itemsize
    if size > limits.FREELY_UNPACKED_BYTES:
        limits.check_unpacked(size, array.nbytes_stored(), shown)
    return ZarrArray(address, array.path, array.shape, array.dtype)


def _axes(array: Any) -> tuple[str, ...]:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS") or ()
    return tuple(str(name) for name in names)
