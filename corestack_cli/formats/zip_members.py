"""The members of a zip file as arrays of bytes, read in place where they are not compressed."""

import math
import struct
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from corestack_cli.formats.lazy import FileArray, LazyArray
from corestack_cli.formats.scratch import RowBuffer, Scratch

_LOCAL_HEADER = struct.Struct("<26xHH")
_COPY_BYTES = 4 * 2**20


def member_bytes(path: str, archive: zipfile.ZipFile, member: zipfile.ZipInfo, scratch: Scratch) -> LazyArray:
    """Its checksum is verified, if it has one: PyTorch can leave them out."""
    if member.compress_type != zipfile.ZIP_STORED:
        buffer = RowBuffer(scratch, (), np.uint8)
        with archive.open(member) as file:
            while piece := file.read(_COPY_BYTES):
                buffer.append(np.frombuffer(piece, np.uint8))
        return buffer.finish()
    with archive.open(member) as file:
        while member.CRC and file.read(_COPY_BYTES):
            pass  # `zipfile` compares the checksum on reaching the end.
    with Path(path).open("rb") as file:
        file.seek(member.header_offset)
        name_size, extra_size = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
        return FileArray(path, file.tell() + name_size + extra_size, (member.file_size,), np.dtype(np.uint8))


def values_in(
    raw: LazyArray, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any], fortran_order: bool = False
) -> LazyArray:
    """The array that starts `offset` bytes into a member."""
    if offset + math.prod(shape) * dtype.itemsize > raw.shape[0]:
        raise EOFError(f"an array of shape {shape} does not fit in its part of the file")
    if isinstance(raw, FileArray):
        return FileArray(raw.path, raw.offset + offset, shape, dtype, fortran_order)
    values = np.frombuffer(raw[:].data, dtype, math.prod(shape), offset)
    return values.reshape(shape, order="F" if fortran_order else "C")
