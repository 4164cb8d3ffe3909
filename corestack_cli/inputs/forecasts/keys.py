"""Telling which rows of several tables are the same, whichever program spelt their keys."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from corestack_cli.core.arrays import Ints
from corestack_cli.formats.cells import Coded
from corestack_cli.methods.folds import consecutive, numbered_by_first

_EMPTY = ("NA", "nan", "NaN", "NULL")
_PADDED = re.compile(r"0*(\d+)(?:\.0*)?|(\d{4}-\d\d-\d\d)[ T]00:00(?::00(?:\.0+)?)?(?:Z|\+00:?00)?")


def end_to_end(columns: Sequence[Coded]) -> Coded:
    """As one column, in which `06` and `6` are one value, and so are a date and its midnight.

    Each value is spelt as most of the columns spell it.
    """
    spellings = Counter(value for column in columns for value in column.values)
    chosen: dict[str, tuple[int, str]] = {"": (-1, "")}
    codes = {
        value: chosen.setdefault(_plain(value), (len(chosen) - 1, value))[0]
        for value, _ in spellings.most_common()
    }
    parts = [own.by_row((codes[value] for value in own.values), -1, np.int32) for own in columns]
    return Coded(tuple(value for _, value in chosen.values())[1:], np.concatenate(parts))


def numbered(columns: Iterable[Coded], n_rows: int) -> Ints:
    """Each row's place among the distinct rows, in the order in which they first appear."""
    numbers, count = np.zeros(n_rows, np.int64), 1
    for column in columns:
        base = len(column.values) + 1
        numbers, count = numbers * base + column.codes + 1, count * base
        if count > 2**31:
            numbers, count = consecutive(numbers).astype(np.int64), n_rows
    return numbered_by_first(numbers)


def first_rows(numbers: Ints) -> Ints:
    """The first row that has each of `numbered`'s numbers."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))


def taken(column: Coded, rows: Ints) -> Coded:
    """With only the values that these rows have."""
    used, codes = np.unique(np.r_[-1, column.codes[rows]], return_inverse=True)
    return Coded(tuple(column.values[code] for code in used[1:].tolist()), codes[1:].astype(np.int32) - 1)


def shown(columns: dict[str, Coded], row: int) -> str:
    """`location '06', horizon '1'`, for a message."""
    cells = {name: own.values[own.codes[row]] for name, own in columns.items() if own.codes[row] >= 0}
    return ", ".join(f"{name} {cell[:40]!r}" for name, cell in cells.items()) or f"row {row + 1}"


def _plain(value: str) -> str:
    text = value.strip()
    if found := _PADDED.fullmatch(text):
        return found[1] or found[2]
    return "" if text in _EMPTY else text
