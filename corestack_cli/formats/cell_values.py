"""The numbers and the text in a column's cells, whichever of pyarrow's types holds them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corestack_cli.core.arrays import Array, Floats
from corestack_cli.formats.arrow import (
    TextCells,
    are_plain_numbers,
    as_text,
    bytes_of,
    parse_flags,
    parse_numbers,
    strings,
    to_mask,
    to_numpy,
)
from corestack_cli.formats.cells import ArrayCells, ColumnCells
from corestack_cli.formats.numerals import (
    WRAPPED,
    decimal_mark,
    flag_in,
    is_missing,
    looks_listed,
    looks_numeric,
)

_FEWEST_NUMBERS = 1 / 5
"""The share of a sample below which a column is text, with no need to count the rest."""


@dataclass(frozen=True)
class Reading:
    """How a column is turned into numbers."""

    numeric: bool = True
    """False if it is plainly text."""
    decimal: str = "."
    flags: bool = False
    """Whether its text is true and false."""
    listed: bool = False
    shape: tuple[int, ...] = ()
    """Of each cell."""

    def numbers(self, array: Any) -> tuple[Floats, Array]:
        """The values, and whether each row holds something else."""
        if not self.listed:
            return self._flat(array)
        items = array if is_list(array.type) else _split_lists(as_text(array))
        items, lengths = _innermost(items)
        values, bad = self._flat(items)
        width = math.prod(self.shape)
        whole = lengths == width
        if whole.all() and not bad.any():
            return values.reshape(len(array), *self.shape), ~whole
        row_of = np.repeat(np.arange(len(array)), lengths)
        junk = np.zeros(len(array), bool)
        junk[row_of[bad | (~whole[row_of] & ~np.isnan(values))]] = True
        matrix = np.full((len(array), width), np.nan)
        matrix[whole & ~junk] = values[(whole & ~junk)[row_of]].reshape(-1, width)
        return matrix.reshape(len(array), *self.shape), junk

    def _flat(self, array: Any) -> tuple[Floats, Array]:
        if _is_number(array.type):
            return to_numpy(array.cast(pa.float64(), safe=False)), np.zeros(len(array), bool)
        texts = array if pa.types.is_string(array.type) else array.cast(pa.string())
        return parse_flags(texts) if self.flags else parse_numbers(texts, self.decimal)


def reading_of(sample: Sequence[Any], decimal: str) -> Reading:
    """From arrays of some of a column's cells, and the file's decimal mark."""
    if all(_is_number(array.type) for array in sample):
        return Reading()
    if is_list(sample[0].type):
        return _of_lists(Counter(np.shape(_first_items(c)) for a in sample for c in a.to_pylist()))
    if pa.types.is_temporal(sample[0].type):
        return Reading(numeric=False)
    texts = pa.concat_arrays([array.cast(pa.string()) for array in sample])
    if decimal == "." and are_plain_numbers(texts):
        return Reading()
    cells = [cell for cell in texts.to_pylist() if not is_missing(cell)]
    enough = _FEWEST_NUMBERS * len(cells)
    if sum(map(looks_numeric, cells)) >= enough:
        return Reading(decimal=decimal_mark(cells) or decimal)
    if sum(flag_in(cell) is not None for cell in cells) >= enough:
        return Reading(flags=True)
    if sum(map(looks_listed, cells)) >= enough:
        lengths = map(len, _split_lists(strings(cells)).to_pylist())
        return _of_lists(Counter((length,) for length in lengths))
    return Reading(numeric=False)


def cells_of(arrays: Sequence[Any], decimal: str) -> ColumnCells:
    """The pieces of a column as one."""
    if len({array.type for array in arrays}) > 1:
        arrays = [cells_of([array], decimal).text() for array in arrays]
    whole = pa.concat_arrays(arrays)
    if pa.types.is_floating(whole.type) or (pa.types.is_integer(whole.type) and not whole.null_count):
        return ArrayCells(to_numpy(whole))
    if pa.types.is_boolean(whole.type):
        return (
            TextCells(pc.ascii_capitalize(as_text(whole))) if whole.null_count else ArrayCells(to_mask(whole))
        )
    if pa.types.is_timestamp(whole.type):
        return TextCells(_times_as_text(whole))
    if is_list(whole.type):
        return ArrayCells.of(np.array([str(cell) if cell else "" for cell in whole.to_pylist()]))
    return TextCells(as_text(whole), decimal)


def is_integral(array: Any) -> bool:
    """Whether it is of integers, or of text with nothing but digits in every cell."""
    if pa.types.is_string(array.type) and (array[0].as_py() or "").isdigit():
        characters = bytes_of(array)
        are_digits = ord("0") <= characters.min() and characters.max() <= ord("9")
        return bool(are_digits and not array.null_count and to_numpy(pc.binary_length(array)).all())
    return bool(pa.types.is_integer(array.type))


def is_list(kind: Any) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def _is_number(kind: Any) -> bool:
    return any(test(kind) for test in (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean))


def _of_lists(shapes: Counter[tuple[int, ...]]) -> Reading:
    """Lists of the commonest shape. One of a single item is a plain number."""
    shape = next((shape for shape, _ in shapes.most_common() if all(shape)), ())
    return Reading(listed=True, shape=shape if math.prod(shape) > 1 else ())


def _first_items(cell: Any) -> Any:
    """A nested list with each item as long as the first, so that it has a shape."""
    return [_first_items(cell[0])] * len(cell) if isinstance(cell, list) and cell else cell


def _innermost(lists: Any) -> tuple[Any, Array]:
    """The items of lists at any depth, and how many each row has."""
    ends = np.arange(len(lists) + 1)
    while is_list(lists.type):
        ends = np.r_[0, np.cumsum(to_numpy(pc.list_value_length(lists), 0))][ends]
        lists = lists.flatten()
    return lists, np.diff(ends)


def _split_lists(texts: Any) -> Any:
    """The items of cells such as `[0.1 0.9]`, `tensor([0.1, 0.9])` and `[np.float32(0.1), ...]`."""
    plain = pc.replace_substring_regex(texts, WRAPPED, r"\1")
    bare = pc.replace_substring_regex(plain, r"^(?:[A-Za-z_.\s]*[\[({][\[({\s]*|\s+)|[\])}\s]*$", "")
    return pc.split_pattern_regex(bare, r"\s*[,;]\s*|\s+")


def _times_as_text(times: Any) -> Any:
    """As pandas writes them to CSV: with no more of the time of day than some row needs."""
    texts = as_text(times)
    if times.type.tz:
        texts = pc.replace_substring_regex(pc.replace_substring(texts, "Z", "+0000"), r"(\d\d)$", r":\1")
    for zeros in [r"\.?000($|[+\-]\d\d:)"] * 3 + [" 00:00:00($)"]:
        if pc.all(pc.match_substring_regex(texts, f"^$|{zeros}")).as_py():
            texts = pc.replace_substring_regex(texts, zeros, r"\1")
    return texts
