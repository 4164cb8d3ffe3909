"""The data in a pickle, which never reaches `pickle`: nothing that it names is imported or called.

The opcodes are interpreted here. Containers, numbers and text come back as they are, NumPy's arrays are
rebuilt from their bytes, and any other object is only described.
"""

import pickletools
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from corestack_cli.core import limits
from corestack_cli.formats.objects import array_of

DAMAGE = (ValueError, TypeError, LookupError, AttributeError, OverflowError)
"""What a pickle that is not sound raises."""

_MOST_OPCODES = 2**24
_OBJECT_BYTES = 64
_PLAIN_DTYPE = re.compile(r"[biufUS][1-9]\d*")
_EMPTY: dict[str, Callable[[], object]] = {
    "NEWTRUE": lambda: True,
    "NEWFALSE": lambda: False,
    "NONE": lambda: None,
    "EMPTY_TUPLE": tuple,
    "EMPTY_DICT": dict,
    "EMPTY_LIST": list,
    "EMPTY_SET": lambda: Described("set"),
}


@dataclass(eq=False)
class Described:
    """A class or function, or the result of calling one."""

    name: str
    arguments: tuple[Any, ...] = ()
    items: dict[Any, Any] = field(default_factory=dict)
    """Of a subclass of `dict`."""
    memo_key: int | None = None


def interpret(pickled: bytes, where: str) -> Any:
    machine = _Machine(where, len(pickled))
    for count, (opcode, argument, _) in enumerate(pickletools.genops(pickled)):
        limits.at_most(count, _MOST_OPCODES, "pickled values", where)
        machine.step(opcode, argument)
    return machine.stack[-1]


@dataclass
class _Machine:
    where: str
    size: int
    stack: list[Any] = field(default_factory=list)
    marks: list[int] = field(default_factory=list)
    memo: dict[int, Any] = field(default_factory=dict)
    made_bytes: int = 0
    """Counted, as a pickle can repeat a part at no cost."""

    def step(self, opcode: pickletools.OpcodeInfo, argument: Any) -> None:
        name, stack = opcode.name, self.stack
        if name.endswith(("PUT", "MEMOIZE")):
            key = len(self.memo) if argument is None else argument
            self.memo[key] = stack[-1]
            if isinstance(stack[-1], Described):
                stack[-1].memo_key = key
        elif name.endswith("GET"):
            stack.append(self.memo[argument])
        elif name == "MARK":
            self.marks.append(len(stack))
        elif name == "GLOBAL":
            stack.append(Described(argument.replace(" ", ".")))
        elif name in _EMPTY:
            stack.append(_EMPTY[name]())
        elif not opcode.stack_before:
            stack.extend([argument] if opcode.stack_after else [])
        elif name != "STOP":
            operands = self._pop(opcode.stack_before)
            stack.extend([self._result(name, operands)] if opcode.stack_after else [])

    def _pop(self, wanted: list[pickletools.StackObject]) -> list[Any]:
        if pickletools.markobject in wanted:
            start = self.marks.pop() - wanted.index(pickletools.markobject)
        else:
            start = len(self.stack) - len(wanted)
        operands, self.stack[start:] = self.stack[start:], []
        return operands

    def _result(self, opcode: str, operands: list[Any]) -> Any:
        if opcode.startswith("TUPLE"):
            return tuple(operands)
        if opcode == "STACK_GLOBAL":
            return Described(".".join(part[:100] for part in operands))
        if opcode == "FROZENSET":
            return Described("set")
        first, *others = operands
        if opcode in ("REDUCE", "NEWOBJ", "NEWOBJ_EX"):
            return self._made(first.name, others[0])
        if opcode == "BUILD":
            built = self._built(first, others[0])
            if first.memo_key is not None:
                self.memo[first.memo_key] = built
            return built
        if opcode.startswith("SETITEM"):
            pairs = zip(others[::2], others[1::2], strict=True)
            items = first.items if isinstance(first, Described) else first
            items.update((key, value) for key, value in pairs if isinstance(key, str | int))
        elif opcode.startswith("APPEND") and isinstance(first, list):
            first.extend(others)
        return first

    def _made(self, name: str, arguments: tuple[Any, ...]) -> Any:
        match _numpy_name(name) or name, arguments:
            case "_codecs.encode", (str(text), "latin1"):  # How protocol 2 writes bytes.
                self._count(len(text))
                return text.encode("latin1")
            case "__builtin__.bytes", ():
                return b""
            case "scalar", (np.dtype() as dtype, bytes(data)):
                self._count(len(data))
                return np.frombuffer(data, dtype).item()
            case "_frombuffer", (data, np.dtype() as dtype, shape, order):
                return np.frombuffer(data, dtype).reshape(shape, order=order)
        return Described("numpy.ndarray" if _numpy_name(name) == "_frombuffer" else name, arguments)

    def _built(self, target: Described, state: Any) -> Any:
        """NumPy makes an empty dtype or array, and then gives it its contents."""
        match _numpy_name(target.name), target.arguments, state:
            case "dtype", (str(code), *_), (_, str(byte_order), *_) if _PLAIN_DTYPE.fullmatch(code):
                return np.dtype(byte_order + code)
            case "_reconstruct", _, (_, shape, np.dtype() as dtype, fortran_order, bytes(data)):
                return np.frombuffer(data, dtype).reshape(shape, order="F" if fortran_order else "C")
            case "_reconstruct", _, (_, shape, Described(arguments=("O8" | "O4", *_)), _, list(objects)):
                array = array_of(objects)
                self._count(_OBJECT_BYTES * len(objects) + (0 if array is None else array.nbytes))
                return Described("array of Python objects") if array is None else array.reshape(shape)
            case "_reconstruct", _, _:
                return Described("numpy.ndarray")
        return target

    def _count(self, size: int) -> None:
        self.made_bytes += size
        limits.check_unpacked(self.made_bytes, self.size, self.where)


def _numpy_name(name: str) -> str | None:
    """Without the module, which differs between NumPy's versions."""
    return name.rpartition(".")[2] if name.startswith("numpy.") else None
