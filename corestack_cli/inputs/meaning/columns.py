"""Finding a table's columns by name, and a look at their first rows."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing
from corestack_cli.inputs.decode.table import FileTable


def find_columns(table: FileTable, names: Sequence[str | None]) -> tuple[str, ...]:
    """The columns that `names` stand for: exactly, in any letter case, as a list `a,b`, or as a glob."""
    found: list[str] = []
    for name in filter(None, names):
        if name in table.columns:
            found.append(name)
        elif alike := [column for column in table.columns if column.casefold() == name.casefold()]:
            found += alike[:1]
        elif "," in name:
            found += find_columns(table, [part.strip() for part in name.split(",")])
        else:
            found += [column for column in table.columns if fnmatchcase(column, name)]
    return tuple(dict.fromkeys(found))


def named_column(table: FileTable, name: str | None, option: str) -> str | None:
    """The column that an option names, if it was given."""
    found = find_columns(table, [name])
    if name is not None and not found:
        raise InputError(f"{option} {name}: {table.path} has only {listing(table.columns, 20)}.")
    return next(iter(found), None)


def side_by_side(table: FileTable, names: Sequence[str]) -> Array:
    """The first rows of these columns, as one matrix."""
    heads = [table.columns[name].head for name in names]
    rows = min(map(len, heads))
    return np.hstack([head[:rows].reshape(rows, -1) for head in heads])


def explained(values: Array, by: Array) -> float:
    """R² of `(n, C)` predictions as they are, with nothing fitted. NaN where it cannot be told."""
    both = np.isfinite(values).all(axis=1) & np.isfinite(by).all(axis=1)
    if not both.any():
        return np.nan
    with np.errstate(all="ignore"):
        return float(1 - np.mean((values - by)[both] ** 2) / values[both].var(axis=0).mean())
