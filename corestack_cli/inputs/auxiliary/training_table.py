"""The columns of a training table that decide its folds."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Array, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.folds import FoldsSettings
from corestack_cli.formats.lazy import Scratch
from corestack_cli.inputs.decode.cells import ColumnCells, filled
from corestack_cli.inputs.decode.formats import decode, reading
from corestack_cli.inputs.meaning.columns import named_column
from corestack_cli.inputs.meaning.roles import NO_IDS, Hints, assign_roles


@dataclass(frozen=True)
class TrainingTable:
    n_rows: int
    ids: Mapping[str, Any]
    """pyarrow text, by the name of its column."""
    label_col: str | None
    labels: Array | None
    groups: Ints | None
    times: Array | None


def read_training_table(path: str, settings: FoldsSettings) -> TrainingTable:
    with closing(Scratch()) as scratch, reading(path):
        table = decode(path, scratch)
        label = named_column(table, settings.label_col, "--label-col")
        group = named_column(table, settings.group_col, "--group-col")
        time = named_column(table, settings.time_col, "--time-col")
        for name in set(settings.id_col) - {NO_IDS}:
            named_column(table, name, "--id-col")
        roles = assign_roles(table, Hints(settings.id_col, [label] if label else ()), labels_only=True)
        guessed = list(table.columns) if len(table.columns) == 1 and not roles.ids else roles.labels
        label = None if time else label or next(iter(guessed), None)
        wanted = [name for name in (*roles.ids, label, group, time) if name] or list(table.columns)[:1]
        if wide := [name for name in wanted if table.columns[name].width > 1]:
            raise InputError(f"{path}: {wide[0]} has several values in a row. Folds go by one.")
        cells = table.load([], list(dict.fromkeys(wanted)), scratch).cells
        return TrainingTable(
            n_rows=len(cells[wanted[0]]),
            ids={name: cells[name].text() for name in roles.ids},
            label_col=label,
            labels=None if label is None else _values(cells[label], label, path),
            groups=None if group is None else filled(cells[group], f"{path}, column {group!r}").codes,
            times=None if time is None else _values(cells[time], time, path, are_times=True),
        )


def _values(cells: ColumnCells, name: str, path: str, are_times: bool = False) -> Array:
    """Numbers as they are; else a rank, or a time, for each distinct text."""
    if (numbers := cells.numbers()) is not None and np.isfinite(numbers).all():
        return numbers
    coded = filled(cells, f"{path}, column {name!r}")
    if are_times:
        return np.array([_moment(text, name, path) for text in coded.values])[coded.codes]
    return np.argsort(np.argsort(coded.values))[coded.codes]


def _moment(text: str, name: str, path: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"{path}: {name} holds {text!r}. --time-col needs numbers, or ISO dates such as 2024-01-31."
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
