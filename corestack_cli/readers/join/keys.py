"""Finding rows by their ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corestack_cli.core.arrays import Array, Ints
from corestack_cli.readers.decode.arrow import strings, to_numpy
from corestack_cli.readers.decode.cells import Cells

_JOINT = "\x1f"
_PLAIN_INTEGER = (r"^\s*\+?0*(\d+)(?:\.0*)?\s*$", r"\1")


@dataclass(frozen=True)
class IdColumn:
    """A pool's view of ids."""

    text: Any

    def __getitem__(self, rows: slice, /) -> Array:
        return np.array(self.text[rows].to_pylist(), dtype=object)


def key_of(columns: Sequence[Any]) -> Any:
    """One text for each row, from the pyarrow strings of one id column or several."""
    return columns[0] if len(columns) == 1 else pc.binary_join_element_wise(*columns, strings([_JOINT])[0])


def texts_of(ids: Sequence[Cells]) -> list[Any]:
    return [cells.text() for cells in ids]


def shown_key(columns: Sequence[Any], row: int) -> str:
    return ", ".join(repr(column[int(row)].as_py()[:60]) for column in columns)


def number_keys(columns: Sequence[Any]) -> tuple[Ints, int]:
    """Each row's index among the distinct keys, in order of first appearance, and how many there are."""
    encoded = key_of(columns).dictionary_encode()
    return to_numpy(encoded.indices), len(encoded.dictionary)


def first_empty(columns: Sequence[Any]) -> int | None:
    empty = np.logical_and.reduce([to_numpy(pc.binary_length(column)) == 0 for column in columns])
    return int(empty.argmax()) if empty.any() else None


def find_keys(wanted: Sequence[Any], known: Sequence[Any]) -> Ints:
    """The first row of `known` with each wanted key, or -1.

    Ids are text. Only where no exact match does, and nothing becomes ambiguous, are `7`, `007` and `7.0` one.
    """
    rows = _find_integers(wanted, known)
    if rows is None:
        rows = _find(key_of(wanted), key_of(known))
    if rows.min(initial=0) >= 0:
        return rows
    plain_wanted, plain_known = (
        key_of([pc.replace_substring_regex(column, *_PLAIN_INTEGER) for column in columns])
        for columns in (wanted, known)
    )
    loosely = _find(plain_wanted, plain_known)
    distinct = all(
        len(plain.unique()) == len(key_of(own).unique())
        for plain, own in ((plain_wanted, wanted), (plain_known, known))
    )
    return loosely if distinct and loosely.min() >= 0 else rows


def _find(wanted: Any, known: Any) -> Ints:
    return to_numpy(pc.index_in(wanted, known), -1).astype(np.intp)


def _find_integers(wanted: Sequence[Any], known: Sequence[Any]) -> Ints | None:
    """Ids that count rows are looked up in a table, several times faster than by hashing."""
    if len(wanted) > 1 or not len(wanted[0]) or not len(known[0]) or not known[0][0].as_py().isdigit():
        return None
    try:
        numbers, known_numbers = (to_numpy(columns[0].cast(pa.int64())) for columns in (wanted, known))
    except pa.ArrowInvalid:
        return None
    low, high = int(known_numbers.min()), int(known_numbers.max())
    if high - low > 8 * len(known_numbers) or numbers.min() < low or numbers.max() > high:
        return None
    table = np.full(high - low + 1, -1, np.intp)
    table[known_numbers[::-1] - low] = np.arange(len(known_numbers))[::-1]
    if np.count_nonzero(table >= 0) < len(known_numbers):
        return None
    rows: Ints = table[numbers - low]
    return rows
