"""The pickle inside a `.pt` file, which never reaches `pickle`.

Its opcodes are interpreted here, and only those that build plain containers and descriptions of tensors
are known.
"""

import pickletools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

STORAGES = {"Double": "<f8", "Float": "<f4", "Half": "<f2", "BFloat16": "<u2", "Long": "<i8", "Int": "<i4"}
STORAGES |= {"Short": "<i2", "Char": "i1", "Byte": "u1", "Bool": "?"}
_TENSOR, _PARAMETER = "torch._utils _rebuild_tensor_v2", "torch._utils _rebuild_parameter"
_IGNORED = {"collections OrderedDict", "torch Size", "torch device"}
_ALLOWED = {_TENSOR, _PARAMETER, *_IGNORED, *(f"torch {kind}Storage" for kind in STORAGES)}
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
class Tensor:
    kind: str
    key: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class NotATensorError(Exception):
    pass


def interpret(pickled: bytes) -> Any:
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
            raise NotATensorError("object")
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
        raise NotATensorError(name.replace(" ", ".")[:100])
    return name


def _described(function: str, arguments: tuple[Any, ...]) -> Any:
    if function == _PARAMETER:
        return arguments[0]
    if function != _TENSOR:
        return {}
    (_, storage, key, *_), offset, shape, strides = arguments[:4]
    sound = all(type(size) is int and size >= 0 for size in (offset, *shape, *strides))
    if not (sound and len(shape) == len(strides) <= _MOST_AXES):
        raise ValueError("a tensor has an impossible shape")
    if not isinstance(key, str) or not isinstance(storage, str):
        raise ValueError("a tensor has no storage")
    kind = storage.removeprefix("torch ").removesuffix("Storage")
    return Tensor(kind, key, offset, tuple(shape), tuple(strides))
