"""Fitted parameters as Python source."""

import dataclasses
import sys
from collections.abc import Iterator, Mapping
from textwrap import indent
from typing import Any

import numpy as np

_WIDTH = 88


def literal(value: Any) -> str:
    """It needs `np`, `inf`, `nan` and the `classes_in` the value. By `repr`, text stays text."""
    if dataclasses.is_dataclass(value):
        fields = [f"{name}={literal(own)}" for name, own in _fields_of(value).items()]
        return _bracketed(f"{type(value).__name__}(", fields, ")")
    if isinstance(value, Mapping):
        return _bracketed("{", [f"{key!r}: {literal(own)}" for key, own in value.items()], "}")
    if isinstance(value, tuple | list):
        items = list(map(literal, value))
        return _bracketed("(", [f"{items[0]},"] if len(items) == 1 else items, ")")
    if isinstance(value, np.ndarray):
        return _array(value)
    return repr(value.item() if isinstance(value, np.generic) else value)


def classes_in(value: Any) -> Iterator[type]:
    if dataclasses.is_dataclass(value):
        yield type(value)
        value = _fields_of(value)
    if isinstance(value, Mapping | tuple | list):
        for own in value.values() if isinstance(value, Mapping) else value:
            yield from classes_in(own)


def _fields_of(instance: Any) -> dict[str, Any]:
    """Less those that have their default."""
    values = ((field, getattr(instance, field.name)) for field in dataclasses.fields(instance))
    return {field.name: value for field, value in values if value is not field.default}


def _array(values: np.ndarray[Any, Any]) -> str:
    if not values.size:
        return f"np.zeros({values.shape}, np.{values.dtype})"
    # `str` gives the fewest digits that read back as the same number.
    numbers = np.array2string(values, _WIDTH, separator=", ", threshold=sys.maxsize, formatter={"all": str})
    return _bracketed("np.array(", [numbers, f"np.{values.dtype.type.__name__}"], ")")


def _bracketed(opening: str, items: list[str], closing: str) -> str:
    line = ", ".join(items)
    if len(opening + line) < _WIDTH and "\n" not in line:
        return opening + line + closing
    lines = "".join(indent(item.removesuffix(",") + ",\n", "    ") for item in items)
    return f"{opening}\n{lines}{closing}"
