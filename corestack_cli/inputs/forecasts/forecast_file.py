"""One file's forecasts, and what reading any layout of them needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.limits import check_magnitude
from corestack_cli.core.manifest import ForecastLayout
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.wording import listing
from corestack_cli.formats.cells import ArrayCells, Coded
from corestack_cli.formats.table import FileTable, unnamed
from corestack_cli.inputs import names
from corestack_cli.inputs.columns import find_columns, first_column
from corestack_cli.inputs.forecasts import roles


@dataclass(frozen=True)
class ModelRows:
    name: str
    """What the file calls the model, or "" if it is the file's only one and has no sure name there."""
    rows: Ints
    levels: Floats
    values: Floats
    """`(rows, levels)`, with NaN for a gap."""


@dataclass(frozen=True)
class ForecastFile:
    path: str
    n_rows: int
    models: Sequence[ModelRows]
    layout: ForecastLayout
    columns: Mapping[str, Coded] = field(default_factory=dict)
    """Those that say something of each row."""
    keys: tuple[str, ...] = ()
    """Those of them that tell the rows apart."""
    label: str | None = None
    labels: Floats | None = None
    unused: tuple[str, ...] = ()
    other_types: tuple[str, ...] = ()
    """A hub's output types that were passed over."""


def numbers_of(table: FileTable, columns: Sequence[str]) -> Floats:
    for name in columns:
        if (junk := table.columns[name].junk) or table.columns[name].numbers is None:
            found = f", but row {junk.first_row + 1} has {junk.first_text!r}" if junk else ""
            raise InputError(f"{table.path}: {name!r} must hold numbers or empty cells{found}.")
    values = np.asarray(table.matrix(columns)[:], np.float64)
    values = np.where(np.isfinite(values), values, np.nan)
    check_magnitude(values, table.path)
    return values


def label_in(table: FileTable, settings: OofSettings, used: Sequence[str]) -> str | None:
    """A hub's `target` and `target_end_date` are text, and so no labels."""
    numeric = [
        n
        for n, own in table.columns.items()
        if n not in used and own.numbers is not None and len(own.shape) == 1
    ]
    if settings.label_col is not None:
        found = list(find_columns(numeric, [settings.label_col]))
    else:
        found = roles.likeliest_labels(name for name in numeric if not roles.is_time(name))
    if len(found) > 1:
        raise InputError(f"The label of {table.path} could be {listing(found)}. Name one with --label-col.")
    return next(iter(found), None)


def is_index(name: str) -> bool:
    return name == unnamed(0) or names.is_frame_index(name)


def by_model(
    columns: dict[str, Coded],
    settings: OofSettings,
    forecasts: Mapping[str, tuple[Floats, Floats]],
    n_rows: int,
) -> list[ModelRows]:
    """Takes any column that names the models out of `columns`."""
    name = first_column(columns, settings.model_col) or next(filter(names.is_model, columns), None)
    named = ArrayCells(np.zeros(n_rows, int)).coded() if name is None else columns.pop(name)
    return [
        ModelRows("/".join(filter(None, (value if name else "", owner))), rows, levels, values[rows])
        for code, value in enumerate(named.values)
        for rows in [np.flatnonzero(named.codes == code)]
        for owner, (levels, values) in forecasts.items()
    ]
