"""Lists of Python values as arrays."""

from collections.abc import Sequence
from decimal import Decimal
from types import NoneType
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Array

_MOST_LETTERS = 2**26


def array_of(values: Sequence[Any]) -> Array | None:
    """If they are all numbers, or all text. `None` and NaN are empty cells."""
    kinds = set(map(type, values))
    if all(issubclass(kind, int | float | np.bool_ | np.integer | np.floating) for kind in kinds):
        array = np.array(values)
        return None if array.dtype.hasobject else array
    if all(issubclass(kind, int | float | np.integer | np.floating | Decimal | NoneType) for kind in kinds):
        return np.array(values, np.float64)
    if not all(isinstance(value, str) or _is_empty(value) for value in values):
        return None
    texts = [value if isinstance(value, str) else "" for value in values]
    # Every cell of an array takes the room of the longest.
    return np.array(texts) if len(texts) * max(map(len, texts)) <= _MOST_LETTERS else None


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, float) and value != value)
