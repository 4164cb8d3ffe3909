"""The columns of a training table that decide its folds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Array, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import inverse_order
from corestack_cli.core.settings.folds import FoldsSettings
from corestack_cli.core.settings.shared import NO_GROUPS
from corestack_cli.formats.cells import ColumnCells, filled
from corestack_cli.formats.files import open_file, reading
from corestack_cli.formats.scratch import Scratch
from corestack_cli.formats.table import FileTable
from corestack_cli.inputs.columns import NONE, named_column
from corestack_cli.inputs.dependence import Dependence, find_dependence_of_labels
from corestack_cli.inputs.guess.training import ids_and_label
from corestack_cli.inputs.load.facts import groups_of
from corestack_cli.inputs.open_files import OpenFiles
from corestack_cli.inputs.times import times_of


@dataclass(frozen=True)
class TrainingTable:
    n_rows: int
    ids: Mapping[str, Any]
    """pyarrow text, by the name of its column."""
    label_col: str | None
    labels: Array | None
    dependence: Dependence
    """The columns that were given or found."""
    groups: Ints | None
    times: Array | None


@dataclass(frozen=True)
class _Names:
    ids: tuple[str, ...]
    label: str | None
    group: str | None
    time: str | None


def read_training_table(path: str, settings: FoldsSettings) -> TrainingTable:
    with Scratch() as scratch, reading(path):
        table = open_file(path, scratch)
        names = _choose_columns(table, settings, scratch)
        wanted = [name for name in (*names.ids, names.label, names.group, names.time) if name]
        n_rows = table.columns[next(iter(wanted or table.columns))].shape[0]
        columns = {
            name: column.cells
            for name, column in table.columns.items()
            if column.shape[:1] == (n_rows,) and np.prod(column.shape) == n_rows
        }
        if odd := [name for name in wanted if name not in columns]:
            raise InputError(f"{path}: {odd[0]} must have one value in each of the {n_rows:,} rows.")

        def times_in(name: str | None) -> Array | None:
            return None if name is None else times_of(columns[name](), f"{path}, column {name!r}")

        def groups_in(name: str | None) -> Ints | None:
            return None if name is None else groups_of(columns[name]())

        labels, found = None, Dependence()
        # Folds by time need no label, and the latest rows may lack one.
        if names.label is not None and names.time is None:
            labels = _labels(columns[names.label](), f"{path}, column {names.label!r}")
            found = find_dependence_of_labels(
                labels,
                {name: read for name, read in columns.items() if name != names.label},
                names.ids,
                groups_in(names.group),
                groups=settings.group_col is None,
                time=settings.time_ordered is not False,
            )
        if settings.time_ordered and not (names.time or found.time):
            raise InputError(f"No column of {path} was found to order its rows. Name one with --time-col.")
        used = Dependence(names.group or found.group, names.time or found.time, found.reasons)
        ids = {name: columns[name]().text() for name in names.ids}
        return TrainingTable(
            n_rows, ids, names.label, labels, used, groups_in(used.group), times_in(used.time)
        )


def _choose_columns(table: FileTable, settings: FoldsSettings, scratch: Scratch) -> _Names:
    """The columns that the options name, and a guess at the ids and the label where they name none."""
    label = named_column(table, settings.label_col, "--label-col")
    group = named_column(
        table, None if settings.group_col == NO_GROUPS else settings.group_col, "--group-col"
    )
    time = named_column(table, settings.time_col, "--time-col")
    for name in set(settings.id_col) - {NONE}:
        named_column(table, name, "--id-col")
    files = OpenFiles(scratch, tables={table.path: table})
    return _Names(*ids_and_label(table.path, settings.id_col, label, files), group, time)


def _labels(cells: ColumnCells, where: str) -> Array:
    """Numbers as they are; else a rank for each distinct text."""
    if (numbers := cells.numbers()) is not None and np.isfinite(numbers).all():
        return numbers
    coded = filled(cells, where)
    return inverse_order(np.argsort(coded.values))[coded.codes]
