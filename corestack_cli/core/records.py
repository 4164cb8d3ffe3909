"""Frozen dataclasses to bytes or plain data, and back by their type hints. Nothing is pickled."""

import io
import threading
from typing import Any, TypeVar

import msgspec
import numpy as np

from corestack_cli.core.errors import InputError

T = TypeVar("T")

_ARRAY_CODE = 1

NPY_HEADER_LOCK = threading.Lock()
"""NumPy reads a header with `ast`, which two threads at once can corrupt (CPython gh-106905)."""


def pack(value: object) -> bytes:
    """Encode as MessagePack, with each array as an extension that holds `.npy` bytes."""
    return msgspec.msgpack.encode(value, enc_hook=_pack_numpy)


def unpack(packed: bytes, kind: type[T]) -> T:
    """Decode what `pack` wrote, checking it against `kind`."""
    return msgspec.msgpack.decode(packed, type=kind, ext_hook=_unpack_array, dec_hook=_as_decoded)


def to_plain(value: object) -> Any:
    """Convert to the dicts, lists, numbers and text of a manifest."""
    return _tuples_to_lists(msgspec.to_builtins(value, enc_hook=lambda numeric: numeric.tolist()))


def from_plain(plain: object, kind: type[T], where: str) -> T:
    """Convert by schema, so that YAML's text `1e-3` becomes a number where `kind` wants one."""
    try:
        return msgspec.convert(plain, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{where}: {error}") from None


def _pack_numpy(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray):
        raise NotImplementedError(f"cannot store a {type(value).__name__}")
    buffer = io.BytesIO()
    np.save(buffer, value, allow_pickle=False)
    return msgspec.msgpack.Ext(_ARRAY_CODE, buffer.getvalue())


def _unpack_array(_code: int, payload: memoryview) -> object:
    with NPY_HEADER_LOCK:
        return np.load(io.BytesIO(payload), allow_pickle=False)


def _as_decoded(_kind: type, value: object) -> object:
    return value


def _tuples_to_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _tuples_to_lists(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_tuples_to_lists(item) for item in value]
    return value
