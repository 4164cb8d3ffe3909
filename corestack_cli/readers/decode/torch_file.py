"""PyTorch's `.pt`, without torch: a zip of raw tensors and a pickle that describes them.

The pickle never reaches `pickle`. Its opcodes are interpreted here, and only those that build plain
containers and descriptions of tensors are known.
"""

import math
import pickletools
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from corestack_cli.core.errors import InputError
from corestack_cli.readers import limits
from corestack_cli.readers.decode.lazy import Joined, LazyArray, Scratch
from corestack_cli.readers.decode.npy import member_array
from corestack_cli.readers.decode.safetensors import BrainFloats
from corestack_cli.readers.decode.table import Arrays, unnamed

_STORAGES = {"Double": "<f8", "Float": "<f4", "Half": "<f2", "BFloat16": "<u2", "Long": "<i8", "Int": "<i4"}
_STORAGES |= {"Short": "<i2", "Char": "i1", "Byte": "u1", "Bool": "?"}
_TENSOR, _PARAMETER = "torch._utils _rebuild_tensor_v2", "torch._utils _rebuild_parameter"
_ALLOWED = {_TENSOR, _PARAMETER, "collections OrderedDict", *(f"torch {kind}Storage" for kind in _STORAGES)}
_LITERALS = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "BINUNICODE", "SHORT_BINUNICODE", "NONE"}
_CONSTANTS: dict[str, Callable[[], object]] = {
    "NEWTRUE": lambda: True,
    "NEWFALSE": lambda: False,
    "EMPTY_DICT": dict,
    "EMPTY_LIST": list,
}
_TAKES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "APPEND": 1, "SETITEM": 2, "BUILD": 1}
_TAKES |= {"REDUCE": 2, "STACK_GLOBAL": 2}
_MOST_AXES = 8


@dataclass(frozen=True)
class _Tensor:
    kind: str
    key: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _NotATensorError(Exception):
    pass


def open_torch(source: str, path: str, archive: zipfile.ZipFile, scratch: Scratch) -> Arrays:
    member = next(member for member in archive.infolist() if member.filename.rpartition("/")[2] == "data.pkl")
    limits.at_most(member.file_size, limits.HEADER_BYTES, "bytes of header", path)
    folder = member.filename.removesuffix("data.pkl")

    def read(tensor: _Tensor) -> LazyArray:
        return _values(tensor, source, archive, archive.getinfo(f"{folder}data/{tensor.key}"), scratch)

    try:
        content = _interpret(archive.read(member))
        named = isinstance(content, dict)
        arrays: dict[str, LazyArray] = {}
        for name, value in (content if named else {unnamed(0): content}).items():
            items = list(value) if isinstance(value, list | tuple) else [value]
            if items and all(isinstance(item, _Tensor) for item in items):
                limits.at_most(len(items), len(archive.infolist()), "tensors in a list", path)
                if len({item.shape[1:] for item in items}) == 1:
                    arrays[str(name)] = read(items[0]) if len(items) == 1 else Joined(list(map(read, items)))
                else:
                    arrays |= {unnamed(at): read(item) for at, item in enumerate(items)}
            elif len(items) > 1 and {type(item) for item in items} in ({int}, {float}, {str}):
                limits.at_most(
                    len(items) * max(len(str(item)) for item in set(items)), 2**26, "letters", path
                )
                arrays[str(name)] = np.array(items)
    except _NotATensorError as error:
        raise InputError(
            f"{path} holds a pickled {error}, which is never loaded. Save plain tensors: "
            "`torch.save({'logits': logits, 'labels': labels}, path)`."
        ) from None
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise InputError(f"{path} is a damaged PyTorch file: {error}.") from None
    return Arrays(path, arrays, named)


def _interpret(pickled: bytes) -> Any:
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}
    for opcode, argument, _ in pickletools.genops(pickled):
        name = opcode.name
        if name in _LITERALS or name in _CONSTANTS:
            stack.append(_CONSTANTS[name]() if name in _CONSTANTS else argument)
        elif name in ("BINPUT", "LONG_BINPUT", "MEMOIZE"):
            memo[len(memo) if argument is None else argument] = stack[-1]
        elif name in ("BINGET", "LONG_BINGET"):
            stack.append(memo[argument])
        elif name == "MARK":
            marks.append(len(stack))
        elif name == "GLOBAL":
            stack.append(_allowed(str(argument)))
        elif name in _TAKES or name in ("TUPLE", "APPENDS", "SETITEMS"):
            start = len(stack) - _TAKES[name] if name in _TAKES else marks.pop()
            taken, stack[start:] = stack[start:], []
            _combine(name, taken, stack)
        elif name not in ("PROTO", "FRAME", "BINPERSID", "STOP"):
            raise _NotATensorError("object")
    return stack[-1]


def _combine(opcode: str, taken: list[Any], stack: list[Any]) -> None:
    if "TUPLE" in opcode:
        stack.append(tuple(taken))
    elif opcode.startswith("APPEND"):
        stack[-1].extend(taken)
    elif opcode.startswith("SETITEM"):
        pairs = zip(taken[::2], taken[1::2], strict=True)
        stack[-1].update((key, value) for key, value in pairs if isinstance(key, str | int))
    elif opcode == "STACK_GLOBAL":
        stack.append(_allowed(" ".join(taken)))
    elif opcode == "REDUCE":
        stack.append(_described(*taken))


def _allowed(name: str) -> str:
    if name not in _ALLOWED:
        raise _NotATensorError(name.replace(" ", ".")[:100])
    return name


def _described(function: str, arguments: tuple[Any, ...]) -> Any:
    if function == _PARAMETER:
        return arguments[0]
    if function != _TENSOR:
        return {}
    (_, storage, key, *_), offset, shape, strides = arguments[:4]
    sizes = (offset, *shape, *strides)
    if (
        not all(type(size) is int and size >= 0 for size in sizes)
        or not len(shape) == len(strides) <= _MOST_AXES
    ):
        raise ValueError("a tensor has an impossible shape")
    if not isinstance(key, str) or not isinstance(storage, str):
        raise ValueError("a tensor has no storage")
    kind = storage.removeprefix("torch ").removesuffix("Storage")
    return _Tensor(kind, key, offset, tuple(shape) or (1,), tuple(strides) or (1,))


def _values(
    tensor: _Tensor, source: str, archive: zipfile.ZipFile, member: zipfile.ZipInfo, scratch: Scratch
) -> LazyArray:
    dtype, shape = np.dtype(_STORAGES[tensor.kind]), tensor.shape
    if not all(shape):
        return np.empty(0, np.float32)
    extent = 1 + sum((length - 1) * stride for length, stride in zip(shape, tensor.strides, strict=True))
    if (tensor.offset + max(extent, math.prod(shape))) * dtype.itemsize > member.file_size:
        raise ValueError("a tensor does not fit in its storage")
    contiguous = tensor.strides == tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    skip = tensor.offset * dtype.itemsize
    values = member_array(source, archive, member, skip, shape if contiguous else (extent,), dtype, scratch)
    if not contiguous:
        strides = [stride * dtype.itemsize for stride in tensor.strides]
        values = np.lib.stride_tricks.as_strided(values[:], shape, strides).copy()
    return BrainFloats(values) if tensor.kind == "BFloat16" else values
