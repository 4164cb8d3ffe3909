"""Batches of pyarrow columns to numbers and cells, for every format that pyarrow reads."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.formats.cells import Coded, ColumnCells, without_empty
from corestack_cli.formats.numerals import MISSING, NumberStyle

Batch = Mapping[str, Any]
"""A pyarrow array for each column."""


@dataclass(frozen=True)
class TextCells:
    values: Any
    """pyarrow strings, with "" for an empty cell."""
    style: NumberStyle = NumberStyle()  # noqa: RUF009 (frozen)

    def __len__(self) -> int:
        return len(self.values)

    def same_as(self, other: ColumnCells) -> bool:
        return isinstance(other, TextCells) and bool(self.values.equals(other.values))

    def take(self, rows: Ints) -> ColumnCells:
        return TextCells(self.values.take(to_arrow(rows)), self.style)

    def followed_by(self, others: Sequence[ColumnCells]) -> ColumnCells:
        parts = [c._with_points() if isinstance(c, TextCells) else c.text() for c in (self, *others)]
        return TextCells(pa.concat_arrays(parts))

    def numbers(self) -> Floats | None:
        try:
            return parse_numbers(self.values, self.style)
        except pa.ArrowInvalid:
            return None

    def coded(self) -> Coded:
        encoded = self.values.dictionary_encode()
        return without_empty(encoded.dictionary.to_pylist(), to_numpy(encoded.indices))

    def text(self) -> Any:
        return self.values

    def _with_points(self) -> Any:
        """The text, with decimal points for any decimal commas."""
        if not self.style.decimal_comma:
            return self.values
        return pc.replace_substring(pc.replace_substring_regex(self.values, r"\.(.*,)", r"\1"), ",", ".")


# pyarrow's own conversions import pandas where it is installed, which takes longer than most reads.
def to_numpy(array: Any, missing: float = np.nan) -> Array:
    """A pyarrow array of integers or floats, with `missing` for null."""
    kind = "f" if pa.types.is_floating(array.type) else "i" if pa.types.is_signed_integer(array.type) else "u"
    dtype = np.dtype(f"{kind}{array.type.byte_width}")
    if not len(array):
        return np.empty(0, dtype)
    values = np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)
    return np.where(to_mask(array.is_null()), missing, values) if array.null_count else values


def to_mask(flags: Any) -> Array:
    return to_numpy(flags.cast(pa.uint8())).view(bool)


def to_arrow(values: Array) -> Any:
    """A one-dimensional NumPy array of integers or floats."""
    native = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    return pa.Array.from_buffers(pa.from_numpy_dtype(native.dtype), len(native), [None, pa.py_buffer(native)])


def strings(texts: Iterable[str]) -> Any:
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def parse_numbers(texts: Any, style: NumberStyle) -> Floats:
    """Raises `ArrowInvalid` for text that is not a number."""
    if not style.decimal_comma:
        try:
            return to_numpy(texts.cast(pa.float64()))
        except pa.ArrowInvalid:
            pass
    cleaned = texts
    for pattern, replacement in style.substitutions():
        cleaned = pc.replace_substring_regex(cleaned, pattern, replacement)
    present = pc.invert(pc.is_in(pc.utf8_lower(cleaned), strings(MISSING)))
    numbers = np.full(len(texts), np.nan)
    numbers[to_mask(present)] = to_numpy(cleaned.filter(present).cast(pa.float64()))
    return numbers


def as_text(array: Any) -> Any:
    texts = array.cast(pa.string())
    return pc.coalesce(texts, strings([""])[0]) if texts.null_count else texts
