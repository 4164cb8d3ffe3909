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
from zarr.core.sync import collect_aiterator
from zarr.storage import LocalStore, ObjectStore, ZipStore

from corestack_cli.core import limits
from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.formats.array_files import Unread, table_of_keys
from corestack_cli.formats.folders import ZARR_MARKERS
from corestack_cli.formats.lazy import LazyArray, pieces_of
from corestack_cli.formats.table import FileTable, unnamed
from corestack_cli.formats.xarray_encoding import Encoding, dimension_names, encoding_of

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
    encoding: Encoding
    absent_is_nan: bool = False
    """Whether a chunk that the store lacks is read as NaN, and not as the array's fill value."""
    leading: tuple[int, ...] = ()
    """Indices already taken along the first axes."""

    def __getitem__(self, rows: slice, /) -> Array:
        index = (*self.leading, rows)
        with _zarr_errors(self.address):
            stored = np.asarray(self._array[index])
            values = self.encoding.decode(stored)
            if self.absent_is_nan and (stored == (self._array.fill_value or 0)).any():
                return np.where(stored == _with_other_fill(self._array)[index], values, np.nan)
            return values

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
        found = dict(_arrays_in(node, "")) if isinstance(node, zarr.Group) else {unnamed(0): node}
        keys = {
            key: array if isinstance(array, Unread) else _values(address, array, shown)
            for key, array in found.items()
            if isinstance(array, Unread) or array.ndim
        }
        axes = {key: dimension_names(array) for key, array in found.items() if not isinstance(array, Unread)}
    return table_of_keys(shown, keys, axes)


def _arrays_in(group: zarr.Group, prefix: str) -> Iterator[tuple[str, Any]]:
    """`Group.members` gives up at the first array whose type or codec it does not know."""
    for name in sorted(collect_aiterator(group.store.list_dir(group.path))):
        try:
            member = group.get(name)
        except (ValueError, TypeError) as error:
            yield prefix + name, Unread(f"is an array that zarr cannot open: {error}")
            continue
        if isinstance(member, zarr.Group):
            yield from _arrays_in(member, f"{prefix}{name}/")
        elif member is not None:
            yield prefix + name, member


def _values(address: str, array: Any, shown: str) -> LazyArray | Unread:
    if array.metadata.zarr_format == 2:
        for codec in (*array.filters, *array.compressors):
            if codec.codec_id not in _SAFE_CODECS:
                return Unread(f"uses the codec {codec.codec_id!r}, which is never run.")
    limits.at_most(math.prod(array.chunks) * array.dtype.itemsize, _CHUNK_BYTES, "bytes in a chunk", shown)
    if array.nbytes > limits.FREELY_UNPACKED_BYTES:
        limits.check_unpacked(array.nbytes, array.nbytes_stored(), shown)
    encoding = encoding_of(array)
    dtype = encoding.decode(np.empty(0, array.dtype)).dtype
    values = ZarrArray(address, array.path, array.shape, dtype, encoding)
    return _with_absent_chunks_missing(values, array, shown) if values.dtype.kind == "f" else values


def _with_absent_chunks_missing(values: ZarrArray, array: Any, shown: str) -> ZarrArray:
    """zarr writes no chunk of nothing but the fill value, so labels and masks may lack some rightly."""
    if np.isnan(values.encoding.decode(np.array(array.fill_value or 0))):
        return values
    if array.shards is None and array.nchunks_initialized == array.nchunks:
        return values
    with_gaps = replace(values, absent_is_nan=True)
    if _holds_whole_numbers(with_gaps):
        return values
    if (absent := array.nchunks - array.nchunks_initialized) > 0:
        log.warning(
            f"{shown} lacks {absent:,} of the {array.nchunks:,} chunks of {array.basename or 'its array'}, "
            f"so their values count as missing. If they are truly all {array.fill_value or 0:g}, save "
            "the array with `config={'write_empty_chunks': True}`."
        )
    return with_gaps


def _holds_whole_numbers(array: LazyArray) -> bool:
    """Some, and no fractions."""
    found = False
    for piece in pieces_of(array):
        numbers = piece[~np.isnan(piece)]
        if (numbers != numbers.round()).any():
            return False
        found = found or bool(numbers.size)
    return found


def _with_other_fill(array: Any) -> Any:
    """The same array, which differs from it just where a chunk is absent."""
    metadata = replace(array.metadata, fill_value=0 if array.fill_value else 1)
    return zarr.Array(zarr.AsyncArray(metadata, array.store_path))


def _store(address: str) -> Any:
    if "://" in address:
        from corestack_cli.storage.s3 import Bucket

        return ObjectStore(Bucket(address).store, read_only=True)
    return LocalStore(address, read_only=True) if Path(address).is_dir() else ZipStore(address, mode="r")


def _root(address: str) -> str:
    """Where the store starts, inside its bucket or its zip file."""
    if "://" in address:
        return address.partition("://")[2].partition("/")[2].strip("/")
    if Path(address).is_dir():
        return ""
    with zipfile.ZipFile(address) as archive:
        paths = [name.rpartition("/") for name in archive.namelist()]
    return min((folder for folder, _, name in paths if name in ZARR_MARKERS), key=len)


@contextmanager
def _zarr_errors(shown: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Each codec has exceptions of its own.
        raise InputError(f"{shown} is not a readable Zarr store: {error}") from None
