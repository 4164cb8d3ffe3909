"""A whole column of ids, labels or folds, kept as it came until its use is known."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.formats.cell_types import Coded, ColumnCells, without_empty

__all__ = ["ArrayCells", "Coded", "ColumnCells", "filled", "number_text"]


def number_text(value: float) -> str:
    """`3` for 3.0, so that a number has one spelling whatever type stored it."""
    return str(int(value)) if float(value).is_integer() and abs(value) < 2**63 else str(value)


@dataclass(frozen=True)
class ArrayCells:
    values: Array

    @staticmethod
    def of(values: Array) -> "ArrayCells":
        if values.ndim > 1 and values.size == len(values):
            values = values.reshape(len(values))
        if values.dtype.kind == "U":
            # NumPy takes any four bytes for a character.
            points = np.ascontiguousarray(values, values.dtype.newbyteorder("=")).view(np.uint32)
            unsound = (points > sys.maxunicode) | (points >> 11 == 0xD800 >> 11)
            values = np.where(unsound, np.uint32(0xFFFD), points).view(values.dtype.newbyteorder("="))
        elif values.dtype.kind == "S":
            values = np.strings.decode(values, "utf-8", "replace")
        return ArrayCells(values if values.dtype.kind in "biufU" else _as_text(values))

    def __len__(self) -> int:
        return len(self.values)

    def same_as(self, other: ColumnCells) -> bool:
        return isinstance(other, ArrayCells) and np.array_equal(self.values, other.values)

    def take(self, rows: Ints) -> ColumnCells:
        return ArrayCells(self.values[rows])

    def followed_by(self, others: Sequence[ColumnCells]) -> ColumnCells:
        arrays = [cells.values for cells in (self, *others) if isinstance(cells, ArrayCells)]
        if len(arrays) > len(others) and len({(a.shape[1:], a.dtype.kind == "U") for a in arrays}) == 1:
            return ArrayCells(np.concatenate(arrays))
        from corestack_cli.formats.arrow import TextCells

        return TextCells(self.text()).followed_by(others)

    def numbers(self) -> Floats | None:
        values = (
            np.where(self.values == "", "nan", self.values) if self.values.dtype.kind == "U" else self.values
        )
        try:
            with np.errstate(invalid="ignore", over="ignore"):
                return values.astype(np.float64)
        except ValueError:
            return None

    def coded(self) -> Coded:
        distinct, codes = np.unique(self.values, return_inverse=True)
        if self.values.dtype.kind == "f":
            names = ["" if np.isnan(value) else number_text(value) for value in distinct]
        else:
            names = [str(value) for value in distinct.tolist()]
        return without_empty(names, codes)

    def text(self) -> Any:
        from corestack_cli.formats.arrow import as_text, strings, to_arrow

        if self.values.dtype.kind in "iu":
            return as_text(to_arrow(self.values))
        coded = self.coded()
        return strings(["", *coded.values]).take(to_arrow(coded.codes + 1))


def _as_text(values: Array) -> Array:
    if values.dtype.kind in "Mm":
        return values.astype(str)
    texts = ["" if value is None or value != value else str(value) for value in values.ravel().tolist()]
    return np.array(texts, dtype=str).reshape(values.shape)


def filled(cells: ColumnCells, where: str, what: str = "value") -> Coded:
    """The codes of a column that must have one value in each row."""
    coded = cells.coded()
    if coded.codes.ndim != 1:
        raise InputError(f"{where} must have one {what} in each row.")
    if (coded.codes < 0).any():
        raise InputError(f"{where}, row {int(coded.codes.argmin()) + 1:,}: the {what} is empty.")
    return coded
