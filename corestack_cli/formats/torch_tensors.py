"""PyTorch's tensors, from their description in a pickle and their storage beside it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from corestack_cli.core import limits
from corestack_cli.formats.array_files import Unread, of_other_type
from corestack_cli.formats.lazy import LazyArray, brain_floats, mapped
from corestack_cli.formats.pickles import Described
from corestack_cli.formats.zip_members import values_in

_DTYPES = {
    "DoubleStorage": "<f8",
    "FloatStorage": "<f4",
    "HalfStorage": "<f2",
    "BFloat16Storage": "<u2",
    "LongStorage": "<i8",
    "IntStorage": "<i4",
    "ShortStorage": "<i2",
    "CharStorage": "i1",
    "ByteStorage": "u1",
    "BoolStorage": "?",
    "uint16": "<u2",
    "uint32": "<u4",
    "uint64": "<u8",
}
_MOST_AXES = 8


@dataclass
class Tensors:
    """Those of one file. Their bytes are counted, as any number of tensors can view one storage."""

    shown: str
    file_size: int
    storage: Callable[[str], LazyArray]
    """A storage's bytes, by its key."""
    unpacked_bytes: int = 0

    def values(self, described: Described) -> Any:
        """An array, `Unread`, or the number in a tensor without axes. `None` for what is no tensor."""
        match _unwrapped(described):
            case "_rebuild_tensor_v2", ((_, Described(kind), str(key), *_), offset, shape, strides, *_):
                pass
            case "_rebuild_tensor_v3", (
                (_, _, str(key), *_),
                offset,
                shape,
                strides,
                _,
                _,
                Described(kind),
                *_,
            ):
                pass
            case _:
                return None
        values = self._array(kind.removeprefix("torch."), key, offset, shape or (1,), strides or (1,))
        return values if shape or isinstance(values, Unread) else values[:].item()

    def _array(
        self, kind: str, key: str, offset: int, shape: tuple[int, ...], strides: tuple[int, ...]
    ) -> LazyArray | Unread:
        if kind not in _DTYPES:
            return of_other_type(kind.removesuffix("Storage"))
        if not len(shape) == len(strides) <= _MOST_AXES or not all(
            type(size) is int and size >= 0 for size in (offset, *shape, *strides)
        ):
            raise ValueError("a tensor has an impossible shape")
        if not all(shape):
            return np.empty(0, np.float32)
        dtype = np.dtype(_DTYPES[kind])
        extent = 1 + sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
        self.unpacked_bytes += math.prod(shape) * dtype.itemsize
        limits.check_unpacked(self.unpacked_bytes, self.file_size, self.shown)
        if all(shape[at] == 1 or strides[at] == math.prod(shape[at + 1 :]) for at in range(len(shape))):
            values = values_in(self.storage(key), offset * dtype.itemsize, shape, dtype)
        else:
            span = values_in(self.storage(key), offset * dtype.itemsize, (extent,), dtype)[:]
            values = as_strided(span, shape, [stride * dtype.itemsize for stride in strides]).copy()
        return mapped(values, brain_floats) if kind == "BFloat16Storage" else values


def _unwrapped(described: Described) -> tuple[str, Any]:
    """The function that rebuilds a plain tensor, and its arguments, also for a parameter or a subclass."""
    match described.name, described.arguments:
        case "torch._utils._rebuild_parameter", (Described(name, arguments), *_):
            pass
        case "torch._tensor._rebuild_from_type_v2", (Described(name), _, arguments, *_):
            pass
        case name, arguments:
            pass
    return name.removeprefix("torch._utils."), arguments
