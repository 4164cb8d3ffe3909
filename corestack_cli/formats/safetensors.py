"""The safetensors format: a JSON header, then raw tensors."""

import math
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from corestack_cli.core import limits
from corestack_cli.core.errors import InputError
from corestack_cli.formats.lazy import FileArray, LazyArray, brain_floats, mapped
from corestack_cli.formats.table import FileTable, table_of_arrays

_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2", "BOOL": "?", "U8": "u1", "I8": "i1"}
_TYPES |= {f"{kind}{bits}": f"<{kind.lower()}{bits // 8}" for kind in "IU" for bits in (16, 32, 64)}
_MOST_AXES = 8


@dataclass(frozen=True)
class _Entry:
    dtype: str
    shape: tuple[int, ...]
    data_offsets: tuple[int, int]


def open_safetensors(path: str, shown: str) -> FileTable:
    with Path(path).open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        limits.at_most(header_size, limits.HEADER_BYTES, "bytes of header", shown)
        try:
            raw = msgspec.json.decode(file.read(header_size), type=dict[str, msgspec.Raw])
            raw.pop("__metadata__", None)
            entries = {name: msgspec.json.decode(entry, type=_Entry) for name, entry in raw.items()}
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{shown} has a damaged safetensors header: {error}.") from None
    size = Path(path).stat().st_size - 8 - header_size
    arrays: dict[str, LazyArray] = {}
    for name, entry in entries.items():
        if entry.dtype not in _TYPES:
            raise InputError(f"{shown}: tensor {name!r} is of type {entry.dtype}. Save it as float32.")
        dtype, (start, stop) = np.dtype(_TYPES[entry.dtype]), entry.data_offsets
        fits = 0 <= start <= stop <= size and stop - start == math.prod(entry.shape) * dtype.itemsize
        if not fits or min(entry.shape, default=1) < 0 or len(entry.shape) > _MOST_AXES:
            raise InputError(f"{shown} is damaged or cut short: tensor {name!r} does not fit in it.")
        if all(entry.shape):
            array = FileArray(path, 8 + header_size + start, entry.shape or (1,), dtype)
            arrays[name] = mapped(array, brain_floats) if entry.dtype == "BF16" else array
    return table_of_arrays(shown, arrays)
