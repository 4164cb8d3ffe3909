"""The safetensors format."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (it gives NumPy the bfloat16 that safetensors asks for by name)
import numpy as np
from safetensors import SafetensorError, safe_open

from corestack_cli.core import limits
from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.formats.array_files import Index, SlicedArray, Unread, of_other_type, table_of_keys
from corestack_cli.formats.lazy import LazyArray
from corestack_cli.formats.table import FileTable

_READ_AS = {"F64": "f8", "F32": "f4", "F16": "f2", "BF16": "f4", "BOOL": "?"}
_READ_AS |= {f"{kind}{8 * size}": f"{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)}
_MOST_AXES = 8


def open_safetensors(path: str, shown: str) -> FileTable:
    with Path(path).open("rb") as file:
        limits.at_most(int.from_bytes(file.read(8), "little"), limits.HEADER_BYTES, "bytes of header", shown)
    keys: dict[str, LazyArray | Unread] = {}
    with _opened(path, shown) as tensors:
        for key in tensors.offset_keys():
            tensor = tensors.get_slice(key)
            kind, shape = tensor.get_dtype(), tuple(tensor.get_shape())
            if kind not in _READ_AS:
                keys[key] = of_other_type(kind)
            elif 0 < len(shape) <= _MOST_AXES and all(shape):
                keys[key] = SlicedArray(partial(_read_block, path, key), shape, np.dtype(_READ_AS[kind]))
    return table_of_keys(shown, keys)


def _read_block(path: str, key: str, index: Index) -> Array:
    """Mapped anew for each block, because mapped pages count as memory until they are unmapped."""
    with _opened(path, path) as tensors:
        return np.asarray(tensors.get_slice(key)[index])


@contextmanager
def _opened(path: str, shown: str) -> Iterator[Any]:
    try:
        with safe_open(path, "numpy") as tensors:
            yield tensors
    except (SafetensorError, OSError) as error:
        raise InputError(f"{shown} is a damaged safetensors file, or cut short: {error}.") from None
