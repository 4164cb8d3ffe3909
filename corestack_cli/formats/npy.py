"""NumPy's `.npy` and `.npz`.

NumPy parses the headers, and the values are read in place. `np.load` cannot map a member of an archive, and
mapping a file anew for each of an image's channels is slow.
"""

import math
import warnings
import zipfile
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy_format

from corestack_cli.core import limits
from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.core.records import NPY_HEADER_LOCK
from corestack_cli.formats import pickles
from corestack_cli.formats.array_files import Unread, pickled, table_of_keys
from corestack_cli.formats.lazy import FileArray, LazyArray, mapped
from corestack_cli.formats.scratch import Scratch
from corestack_cli.formats.table import FileTable, unnamed
from corestack_cli.formats.zip_members import member_bytes, values_in

_RECORDS = Unread("holds records or raw bytes, as bfloat16 is saved. Save plain arrays, such as float32.")


class _Header(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]


def open_npy(path: str, shown: str) -> FileTable:
    """Each field of an array of records is a column."""
    size = Path(path).stat().st_size
    with Path(path).open("rb") as file:
        shape, fortran_order, dtype = _read_header(file, size, shown)
        if dtype.hasobject:
            return table_of_keys(shown, {unnamed(0): _read_objects(file, size, shown)})
        array = FileArray(path, file.tell(), shape, dtype, fortran_order)
    fields = {name: mapped(array, itemgetter(name)) for name in dtype.names or ()} or {unnamed(0): array}
    return table_of_keys(shown, {name: _plain(field) for name, field in fields.items()})


def open_npz(path: str, shown: str, archive: zipfile.ZipFile, scratch: Scratch) -> FileTable:
    keys: dict[str, LazyArray | Unread] = {}
    for key, member in _members(archive):
        where = f"{shown} (key {key!r})"
        with archive.open(member) as file:
            shape, fortran_order, dtype = _read_header(file, member.file_size, where)
            if dtype.hasobject:
                keys[key] = _read_objects(file, member.file_size, where)
            else:
                raw = member_bytes(path, archive, member, scratch)
                keys[key] = _plain(values_in(raw, file.tell(), shape, dtype, fortran_order))
    return table_of_keys(shown, {unnamed(0): keys["arr_0"]} if list(keys) == ["arr_0"] else keys)


def shapes_in_npz(path: str) -> dict[str, tuple[int, ...]]:
    """From the headers alone, so that nothing is unpacked."""
    shapes = {}
    with zipfile.ZipFile(path) as archive:
        for key, member in _members(archive):
            with archive.open(member) as file:
                shapes[key] = _read_header(file, member.file_size, path).shape
    return shapes


def _members(archive: zipfile.ZipFile) -> Iterator[tuple[str, zipfile.ZipInfo]]:
    for member in archive.infolist():
        if member.filename.endswith(".npy") and not member.filename.startswith("__MACOSX/"):
            yield member.filename.removesuffix(".npy"), member


def _read_header(file: IO[bytes], size: int, where: str) -> _Header:
    try:
        with NPY_HEADER_LOCK, warnings.catch_warnings(action="ignore"):
            old = npy_format.read_magic(file) == (1, 0)
            read = npy_format.read_array_header_1_0 if old else npy_format.read_array_header_2_0
            shape, fortran_order, dtype = read(file)
    except Exception as error:  # NumPy parses the header as a Python literal, and fails in many ways.
        raise InputError(f"{where} has a damaged .npy header: {str(error)[:200]}") from None
    if min(shape, default=0) < 0 or not dtype.itemsize or dtype.subdtype:
        raise InputError(f"{where} has a damaged .npy header: shape {shape} of {dtype}.")
    limits.at_most(dtype.itemsize, limits.CELL_BYTES, "bytes in a cell", where)
    if not dtype.hasobject and file.tell() + math.prod(shape) * dtype.itemsize > size:
        raise InputError(f"{where} is cut short: it is too small for its shape {shape}. Save it again.")
    return _Header((shape or (1,)) if all(shape) else (0,), fortran_order, dtype)


def _read_objects(file: IO[bytes], size: int, where: str) -> Array | Unread:
    """An array of objects is a pickle. Ids and class names from pandas are, and hold only text."""
    try:
        limits.at_most(size, limits.WHOLE_FILE_BYTES, "bytes", where)
        content = pickles.interpret(file.read(), where)
    except (InputError, *pickles.DAMAGE):
        content = None
    return content if isinstance(content, np.ndarray) and content.ndim else pickled("Python object")


def _plain(array: LazyArray) -> LazyArray | Unread:
    return _RECORDS if array.dtype.kind == "V" else array
