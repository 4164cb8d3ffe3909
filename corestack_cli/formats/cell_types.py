"""What a column's cells offer, whether NumPy holds them or pyarrow does."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints


@dataclass(frozen=True)
class Coded:
    """Each row's index into the distinct `values`, with -1 for an empty cell."""

    values: tuple[str, ...]
    codes: Ints

    def take(self, rows: Ints) -> "Coded":
        return Coded(self.values, self.codes[rows])

    def by_row(self, by_value: Iterable[Any], empty: Any, dtype: type | None = None) -> Array:
        """Each row's entry of `by_value`, which has one for each of `values`."""
        return np.asarray(np.array([*by_value, empty], dtype)[self.codes])

    def texts(self) -> list[str]:
        """Each row's value, or "" for an empty cell."""
        spelt = [*self.values, ""]
        return [spelt[code] for code in self.codes.tolist()]


class ColumnCells(Protocol):
    def __len__(self) -> int: ...

    def same_as(self, other: "ColumnCells") -> bool:
        """A quick test. Cells that fail it may still mean the same, as `1` and `1.0` do."""
        ...

    def take(self, rows: Ints) -> "ColumnCells": ...

    def followed_by(self, others: Sequence["ColumnCells"]) -> "ColumnCells": ...

    def numbers(self) -> Floats | None:
        """As float64 with NaN for an empty cell, or `None` if any cell is not a number."""
        ...

    def coded(self) -> Coded: ...

    def text(self) -> Any:
        """As a pyarrow array of strings."""
        ...


def without_empty(names: Sequence[str], codes: Ints) -> Coded:
    """Code the empty name as -1, and merge names that are equal."""
    position = {name: index for index, name in enumerate(dict.fromkeys(name for name in names if name))}
    return Coded(tuple(position), np.array([position.get(name, -1) for name in names], np.int32)[codes])
