"""NumPy's `.npy` and `.npz`."""

import math
import struct
import warnings
import zipfile
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy_format

from corestack_cli.core import limits
from corestack_cli.core.errors import InputError
from corestack_cli.formats.lazy import FileArray, LazyArray, RowBuffer, Scratch
from corestack_cli.formats.table import FileTable, table_of_arrays, unnamed

_LOCAL_HEADER = struct.Struct("<26xHH")
_COPY_BYTES = 4 * 2**20


class Header(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]
    size: int
    """In bytes: where the values start."""


def open_npy(path: str, shown: str) -> FileTable:
    with Path(path).open("rb") as file:
        shape, fortran_order, dtype, skip = _read_header(file, Path(path).stat().st_size, shown)
    array = FileArray(path, skip, shape, dtype, fortran_order)
    if dtype.names:
        records = array[:]
        return table_of_arrays(shown, {name: _checked(records[name], shown) for name in dtype.names})
    return table_of_arrays(shown, {unnamed(0): array}, named=False)


def open_npz(path: str, shown: str, archive: zipfile.ZipFile, scratch: Scratch) -> FileTable:
    arrays: dict[str, LazyArray] = {}
    for member in archive.infolist():
        name = member.filename.removesuffix(".npy")
        if name == member.filename:
            continue
        header = member_header(archive, member, f"{shown} (key {name!r})")
        arrays[name] = _checked(member_array(path, archive, member, header, scratch), shown)
    if list(arrays) == ["arr_0"]:
        return table_of_arrays(shown, {unnamed(0): arrays["arr_0"]}, named=False)
    return table_of_arrays(shown, arrays)


def member_header(archive: zipfile.ZipFile, member: zipfile.ZipInfo, where: str) -> Header:
    with archive.open(member) as file:
        return _read_header(file, member.file_size, where)


def member_array(
    path: str, archive: zipfile.ZipFile, member: zipfile.ZipInfo, header: Header, scratch: Scratch
) -> LazyArray:
    """The values in a member of a zip file, whose checksum is verified."""
    shape, fortran_order, dtype, skip = header
    stored = member.compress_type == zipfile.ZIP_STORED
    buffer = RowBuffer(scratch, (), np.uint8)
    with archive.open(member) as file:
        while piece := file.read(_COPY_BYTES):
            if not stored:
                buffer.append(np.frombuffer(piece, np.uint8))
    if stored:
        with Path(path).open("rb") as file:
            file.seek(member.header_offset)
            name_size, extra_size = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
            return FileArray(path, file.tell() + name_size + extra_size + skip, shape, dtype, fortran_order)
    unpacked = buffer.finish()
    if isinstance(unpacked, FileArray):
        return FileArray(unpacked.path, skip, shape, dtype, fortran_order)
    values = np.frombuffer(unpacked[:].data, dtype, math.prod(shape), skip)
    return values.reshape(shape, order="F" if fortran_order else "C")


def _read_header(file: IO[bytes], size: int, where: str) -> Header:
    try:
        with warnings.catch_warnings(action="ignore"):
            old = npy_format.read_magic(file) == (1, 0)
            read = npy_format.read_array_header_1_0 if old else npy_format.read_array_header_2_0
            shape, fortran_order, dtype = read(file)
    except Exception as error:  # NumPy parses the header as a Python literal, and fails in many ways.
        raise InputError(f"{where} has a damaged .npy header: {str(error)[:200]}") from None
    if dtype.hasobject:
        raise InputError(
            f"{where} holds pickled Python objects, which are never loaded. Save plain values instead: "
            "`values.astype(float)` for numbers, `values.astype(str)` for text."
        )
    if min(shape, default=0) < 0 or not dtype.itemsize or dtype.subdtype:
        raise InputError(f"{where} has a damaged .npy header: shape {shape} of {dtype}.")
    limits.at_most(dtype.itemsize, limits.CELL_BYTES, "bytes in a cell", where)
    if file.tell() + math.prod(max(1, length) for length in shape) * dtype.itemsize > size and all(shape):
        raise InputError(f"{where} is cut short: it is too small for its shape {shape}. Save it again.")
    return Header((shape or (1,)) if all(shape) else (0,), fortran_order, dtype, file.tell())


def _checked(array: LazyArray, where: str) -> LazyArray:
    if array.dtype.kind == "V":
        raise InputError(f"{where} holds nested records. Save each field as an array of its own.")
    return array
