"""Batches of pyarrow columns to numbers and cells, for every format that pyarrow reads."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.formats.lazy import RowBuffer, Scratch
from corestack_cli.inputs.decode.cells import ArrayCells, Coded, ColumnCells, without_empty
from corestack_cli.inputs.decode.numerals import MISSING, NumberStyle
from corestack_cli.inputs.decode.table import Column, FileTable, Loaded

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


def collect(
    table: FileTable,
    batches_of: Callable[[Sequence[str]], Iterable[Batch]],
    names: Sequence[Sequence[str]],
    cells: Sequence[str],
    styles: Mapping[str, NumberStyle],
    scratch: Scratch,
) -> Loaded:
    """RowBuffer each group of `names` as a matrix, and keep `cells` whole."""
    numbers = [[table.columns[name] for name in group] for group in names]
    buffers = [RowBuffer(scratch, (sum(column.width for column in group),), np.float64) for group in numbers]
    kept: dict[str, list[Any]] = {name: [] for name in cells}
    start = 0

    def matrix(batch: Batch, column: Column) -> Floats:
        where = f"{table.path}, column {column.name!r}"
        return as_numbers(batch[column.name], column.width, styles.get(column.name), where, start)

    for batch in batches_of(list(dict.fromkeys(chain(cells, *names)))):
        for buffer, group in zip(buffers, numbers, strict=True):
            matrices = [matrix(batch, column) for column in group]
            buffer.append(matrices[0] if len(matrices) == 1 else np.hstack(matrices))
        for name, parts in kept.items():
            parts.append(matrix(batch, table.columns[name]) if table.columns[name].width > 1 else batch[name])
        start += len(next(iter(batch.values())))
    whole = {name: _as_cells(kept.pop(name), styles.get(name)) for name in list(kept)}
    return Loaded([buffer.finish() for buffer in buffers], whole)


def as_numbers(array: Any, width: int, style: NumberStyle | None, where: str, start: int = 0) -> Floats:
    """`(n, width)` from numbers, text, or a list in each cell. `start` counts the rows before these."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if style is not None and style.listed:
        array = split_lists(array)
    if not is_list(array.type):
        return _flat_numbers(array, style, where, start, 1).reshape(-1, 1)
    lengths = to_numpy(pc.list_value_length(array), 0)
    values = _flat_numbers(array.flatten(), style, where, start, width)
    whole = lengths == width
    if whole.all():
        return values.reshape(-1, width)
    of_whole = np.repeat(whole, lengths)
    if not np.isnan(values[~of_whole]).all():
        row = int(np.repeat(np.arange(len(lengths)), lengths)[~of_whole & ~np.isnan(values)][0])
        raise InputError(f"{where}, row {start + row + 1}: a list of {lengths[row]} values, not {width}.")
    matrix = np.full((len(array), width), np.nan)
    matrix[whole] = values[of_whole].reshape(-1, width)
    return matrix


def split_lists(texts: Any) -> Any:
    """The items of cells such as `[0.1 0.9]`, `tensor([0.1, 0.9])` and `[np.float32(0.1), ...]`."""
    plain = pc.replace_substring_regex(texts, r"(?:np\.float\d+|tensor)\(([^,()\[\]]*)\)", r"\1")
    bare = pc.replace_substring_regex(plain, r"^[A-Za-z_.\s]*[\[({\s]*|[\])}\s]*$", "")
    return pc.split_pattern_regex(bare, r"\s*[,;]\s*|\s+")


def is_list(kind: Any) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def as_text(array: Any) -> Any:
    texts = array.cast(pa.string())
    return pc.coalesce(texts, strings([""])[0]) if texts.null_count else texts


def _flat_numbers(array: Any, style: NumberStyle | None, where: str, start: int, per_row: int) -> Floats:
    if not pa.types.is_string(array.type) and not pa.types.is_large_string(array.type):
        return to_numpy(array.cast(pa.float64(), safe=False))
    texts, style = as_text(array), style or NumberStyle()
    try:
        return parse_numbers(texts, style)
    except pa.ArrowInvalid:
        at = bisect_left(
            range(len(texts)), True, key=lambda n: TextCells(texts[: n + 1], style).numbers() is None
        )
    raise InputError(f"{where}, row {start + at // per_row + 1}: {texts[at].as_py()[:60]!r} is not a number.")


def _as_cells(parts: Sequence[Any], style: NumberStyle | None) -> ColumnCells:
    if parts and isinstance(parts[0], np.ndarray):
        return ArrayCells(np.concatenate(parts))
    whole = pa.concat_arrays(parts) if parts else strings([])
    if pa.types.is_floating(whole.type) or (pa.types.is_integer(whole.type) and not whole.null_count):
        return ArrayCells(to_numpy(whole))
    if pa.types.is_boolean(whole.type) and not whole.null_count:
        return ArrayCells(to_mask(whole))
    return TextCells(as_text(whole), style or NumberStyle())
