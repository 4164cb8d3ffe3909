"""The safetensors format.

Its library checks the header, and the values are read in place. An open file of the library's keeps what it
has read in memory, and opening one for each read takes time for every key.
"""

import math
import re
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from corestack_cli.core import limits
from corestack_cli.core.errors import InputError
from corestack_cli.formats.array_files import Unread, of_other_type, table_of_keys
from corestack_cli.formats.lazy import FileArray, LazyArray, brain_floats, mapped
from corestack_cli.formats.table import FileTable

_DTYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2", "BOOL": "?"}
_DTYPES |= {f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)}
_MOST_AXES = 8


def open_safetensors(path: str, shown: str) -> FileTable:
    with Path(path).open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
    limits.at_most(header_size, limits.HEADER_BYTES, "bytes of header", shown)
    keys: dict[str, LazyArray | Unread] = {}
    offset = 8 + header_size
    for key, kind, shape in _tensors_in(path, shown):
        if kind not in _DTYPES:
            keys[key] = of_other_type(kind)
        elif 0 < len(shape) <= _MOST_AXES and all(shape):
            array = FileArray(path, offset, shape, np.dtype(_DTYPES[kind]))
            keys[key] = mapped(array, brain_floats) if kind == "BF16" else array
        offset += math.prod(shape) * _bits(kind) // 8
    return table_of_keys(shown, keys)


def _tensors_in(path: str, shown: str) -> list[tuple[str, str, tuple[int, ...]]]:
    """Each one's key, type and shape, in the order in which they fill the file. It may have no gaps."""
    try:
        with safe_open(path, "numpy") as file:
            tensors = {key: file.get_slice(key) for key in file.offset_keys()}
            return [(key, each.get_dtype(), tuple(each.get_shape())) for key, each in tensors.items()]
    except SafetensorError as error:
        raise InputError(f"{shown} is a damaged safetensors file, or cut short: {error}.") from None


def _bits(kind: str) -> int:
    """The first number in a type's name, as in `F8_E4M3`. `BOOL` takes a byte."""
    return int(number[0]) if (number := re.search(r"\d+", kind)) else 8
