"""The table of a file of arrays, some of whose keys may be left unread."""

from collections.abc import Mapping
from dataclasses import dataclass

from corestack_cli.core.errors import InputError
from corestack_cli.formats.lazy import LazyArray
from corestack_cli.formats.table import FileTable, array_column


@dataclass(frozen=True)
class Unread:
    """Stands in for a key's array."""

    cause: str
    """Whole sentences but for the first one's subject: "holds ..."."""


def pickled(what: str) -> Unread:
    return Unread(f"holds a pickled {what[:100]}, which is never loaded. Save plain arrays or tensors.")


def of_other_type(name: str) -> Unread:
    return Unread(f"holds values of type {name[:100]}, which is not read. Save them as float32.")


def table_of_keys(
    shown: str, keys: Mapping[str, LazyArray | Unread], axes: Mapping[str, tuple[str, ...]] | None = None
) -> FileTable:
    """A key that cannot be read is refused only if the file has nothing else."""
    unread = {key: value.cause for key, value in keys.items() if isinstance(value, Unread)}
    columns = {
        key: array_column(key, value, (axes or {}).get(key, ()))
        for key, value in keys.items()
        if not isinstance(value, Unread)
    }
    named = not all(key.startswith("#") for key in columns or keys)
    table = FileTable(shown, columns, named, of_arrays=True, unread=unread)
    if unread and not columns:
        raise unread_error(table, next(iter(unread)))
    return table


def unread_error(table: FileTable, key: str) -> InputError:
    """The refusal for when one of `table.unread` is needed."""
    where = table.path if key.startswith("#") else f"{table.path} (key {key!r})"
    return InputError(f"{where} {table.unread[key]}")
