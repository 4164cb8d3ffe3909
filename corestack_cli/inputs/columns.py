"""Finding columns by what a user or a plan calls them."""

import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing
from corestack_cli.formats.table import FileTable

NONE = "none"
"""The name that says that there is no such column, as in `--id-col none`."""

Index = tuple[int | slice, ...]

_ITEM = r"(?:\d+|\d*:\d*)"
_INDEXED = re.compile(rf"(.+)\[({_ITEM}(?:, ?{_ITEM})*)\](\.T)?")


def find_columns(columns: Collection[str], names: Iterable[str | None]) -> tuple[str, ...]:
    """The columns that `names` stand for: exactly, in any letter case, as a list `a,b`, or as a glob."""
    found: list[str] = []
    for name in filter(None, names):
        if name in columns:
            found.append(name)
        elif alike := [column for column in columns if column.casefold() == name.casefold()]:
            found += alike[:1]
        elif "," in name:
            found += find_columns(columns, [part.strip() for part in name.split(",")])
        else:
            found += [column for column in columns if fnmatchcase(column, name)]
    return tuple(dict.fromkeys(found))


def first_column(columns: Collection[str], name: str | None) -> str | None:
    return next(iter(find_columns(columns, [name])), None)


def named_column(table: FileTable, name: str | None, option: str) -> str | None:
    """The column that an option names, if it was given."""
    found = first_column(table.columns, name)
    if name is not None and found is None:
        raise InputError(f"{option} {name}: {table.path} has only {listing(table.columns, 20)}.")
    return found


def indexed(key: str, *index: int | slice) -> str:
    """The name of part of an array, such as `probs[:, 2]`."""
    items = (f"{at.start or ''}:{at.stop or ''}" if isinstance(at, slice) else str(at) for at in index)
    return f"{key}[{', '.join(items)}]"


def parse_indexed(name: str) -> tuple[str, Index, bool] | None:
    """The array, the index and whether it is transposed, if the name is like `probs[:, :, 1].T`."""
    if (parts := _INDEXED.fullmatch(name)) is None:
        return None
    items = ([int(end) if end else None for end in item.strip().split(":")] for item in parts[2].split(","))
    index = tuple(slice(*ends) if len(ends) > 1 else ends[0] or 0 for ends in items)
    return parts[1], index, bool(parts[3])
