"""Columns of text, and the ways between pyarrow's arrays and NumPy's.

pyarrow's own conversions import pandas where it is installed, which takes longer than most reads.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.formats.cell_types import Coded, ColumnCells, without_empty
from corestack_cli.formats.numerals import PLAIN, flag_in, number_in

_TRIAL_CELLS = 64
_QUICK_TO_FAIL = 4096
_TO_FLOATS = pc.CastOptions(pa.float64())


@dataclass(frozen=True)
class TextCells:
    values: Any
    """pyarrow strings, with "" for an empty cell."""
    decimal: str = "."

    def __len__(self) -> int:
        return len(self.values)

    def same_as(self, other: ColumnCells) -> bool:
        return isinstance(other, TextCells) and bool(self.values.equals(other.values))

    def take(self, rows: Ints) -> ColumnCells:
        return TextCells(self.values.take(to_arrow(rows)), self.decimal)

    def followed_by(self, others: Sequence[ColumnCells]) -> ColumnCells:
        parts = [self, *(c if isinstance(c, TextCells) else TextCells(c.text()) for c in others)]
        if all(part.decimal == self.decimal for part in parts):
            return TextCells(pa.concat_arrays([part.values for part in parts]), self.decimal)
        return TextCells(pa.concat_arrays([part._with_points() for part in parts]))

    def numbers(self) -> Floats | None:
        if any(number_in(text, self.decimal) is None for text in self.values[:_TRIAL_CELLS].to_pylist()):
            return None
        numbers, junk = parse_numbers(self.values, self.decimal)
        return None if junk.any() else numbers

    def coded(self) -> Coded:
        encoded = self.values.dictionary_encode()
        values, codes = tuple(encoded.dictionary.to_pylist()), to_numpy(encoded.indices)
        return without_empty(values, codes) if "" in values else Coded(values, codes)

    def text(self) -> Any:
        return self.values

    def _with_points(self) -> Any:
        if self.decimal == ".":
            return self.values
        return pc.replace_substring(pc.replace_substring_regex(self.values, r"\.(.*,)", r"\1"), ",", ".")


def to_numpy(array: Any, missing: float = np.nan) -> Array:
    """A pyarrow array of integers or floats, with `missing` for null."""
    kind = "f" if pa.types.is_floating(array.type) else "i" if pa.types.is_signed_integer(array.type) else "u"
    dtype = np.dtype(f"{kind}{array.type.byte_width}")
    if not len(array):
        return np.empty(0, dtype)
    values = np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)
    return np.where(to_mask(array.is_null()), missing, values) if array.null_count else values


def to_mask(flags: Any) -> Array:
    """A pyarrow array of booleans, with false for null."""
    return to_numpy(flags.cast(pa.uint8()), 0).view(bool)


def to_arrow(values: Array) -> Any:
    """A one-dimensional NumPy array of integers or floats."""
    native = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    return pa.Array.from_buffers(pa.from_numpy_dtype(native.dtype), len(native), [None, pa.py_buffer(native)])


def strings(texts: Iterable[str]) -> Any:
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def bytes_of(texts: Any) -> Array:
    """Those of all the cells, end to end. A test of them is far quicker than one of each cell."""
    _, offsets, data = texts.buffers()
    start, stop = np.frombuffer(offsets, np.int32)[[texts.offset, texts.offset + len(texts)]]
    return np.frombuffer(data or b"", np.uint8)[start:stop]


def as_text(array: Any) -> Any:
    """As strings, with "" for null."""
    texts = array.cast(pa.string())
    return pc.coalesce(texts, strings([""])[0]) if texts.null_count else texts


def parse_numbers(texts: Any, decimal: str = ".") -> tuple[Floats, Array]:
    """Each cell's number or NaN, and whether it holds something that is neither a number nor empty."""
    plain = texts
    if decimal == ",":  # A point marks thousands here, so the cell that has one is not plain.
        plain = pc.replace_substring(pc.replace_substring(texts, ".", "_"), ",", ".")
    # pyarrow is slow to fail on many cells, so a few are tried first.
    if len(plain) < _QUICK_TO_FAIL or are_plain_numbers(plain[:_TRIAL_CELLS]):
        with suppress(pa.ArrowInvalid):
            return to_numpy(_as_floats(plain)), np.zeros(len(texts), bool)
    is_plain = to_mask(pc.match_substring_regex(plain, f"^{PLAIN}$"))
    easy, hard = np.flatnonzero(is_plain), np.flatnonzero(~is_plain)
    numbers, junk = np.empty(len(texts)), np.zeros(len(texts), bool)
    numbers[easy] = to_numpy(_as_floats(plain.take(to_arrow(easy))))
    numbers[hard], junk[hard] = _parse_each(texts.take(to_arrow(hard)), partial(number_in, decimal=decimal))
    return numbers, junk


def are_plain_numbers(texts: Any) -> bool:
    try:
        _as_floats(texts)
    except pa.ArrowInvalid:
        return False
    return True


def _as_floats(texts: Any) -> Any:
    return pc.call_function("cast", [texts], _TO_FLOATS)


def parse_flags(texts: Any) -> tuple[Floats, Array]:
    """As `parse_numbers`, for true and false."""
    return _parse_each(texts, flag_in)


def _parse_each(texts: Any, parse: Callable[[str], float | None]) -> tuple[Floats, Array]:
    encoded = as_text(texts).dictionary_encode()
    parsed, codes = [parse(text) for text in encoded.dictionary.to_pylist()], to_numpy(encoded.indices)
    return np.array(parsed, np.float64)[codes], np.array([value is None for value in parsed], bool)[codes]
