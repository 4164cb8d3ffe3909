"""Finding the columns of a gauge table, and checking their values."""

from collections.abc import Sequence

import numpy as np

from corestack_cli.core.arrays import Bools, Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing
from corestack_cli.formats.table import FileTable


def find_column(table: FileTable, *names: str) -> str | None:
    """The column with the first of these names, in any letter case."""
    spellings = {column.strip().lower(): column for column in table.columns}
    found = (name if name in table.columns else spellings.get(name.lower()) for name in names)
    return next(filter(None, found), None)


def require_column(table: FileTable, names: Sequence[str], advice: str) -> str:
    if column := find_column(table, *names):
        return column
    has = listing(table.columns) if table.named and table.columns else "no names"
    raise InputError(f"{table.path} has no column {names[0]!r}: it has {has}. {advice}")


def require_numbers(table: FileTable, name: str) -> None:
    if junk := table.columns[name].junk:
        raise InputError(
            f"{table.path}, column {name!r}, row {junk.first_row + 1}: {junk.first_text!r} is not a number."
        )


def require_all(valid: Bools, values: Floats, where: str, wanted: str) -> None:
    if not valid.all():
        row = int(valid.argmin())
        found = "an empty cell" if np.isnan(values[row]) else f"{values[row]:g}"
        raise InputError(f"{where}, row {row + 1}: {found}, where {wanted} is needed.")
