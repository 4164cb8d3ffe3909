"""Forecasts with a line for each level, as a hub has them."""

import numpy as np

from corestack_cli.core.arrays import Bools, Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.manifest import ForecastLayout
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.formats.cells import Coded
from corestack_cli.formats.numerals import number_in
from corestack_cli.formats.table import FileTable
from corestack_cli.inputs.columns import find_columns
from corestack_cli.inputs.forecasts import roles
from corestack_cli.inputs.forecasts.forecast_file import (
    ForecastFile,
    by_model,
    is_index,
    label_in,
    numbers_of,
)
from corestack_cli.inputs.forecasts.keys import first_rows, numbered, shown, taken

QUANTILE = "quantile"
"""The output type that is read."""


def of_lines(table: FileTable, long: roles.LongColumns, settings: OofSettings) -> ForecastFile:
    label = label_in(table, settings, (long.level, long.value))
    own_roles = (long.level, long.value, long.output_type, label)
    coded = {name: column.cells().coded() for name, column in table.columns.items() if name not in own_roles}
    lines, other_types = np.arange(table.columns[long.value].shape[0]), []
    if long.output_type is not None:
        types = table.columns[long.output_type].cells().coded()
        other_types = [value for value in types.values if value.lower() != QUANTILE]
        lines = np.flatnonzero(are_quantiles(types))
    # A line with only a label, for a row that no model forecast, says nothing.
    numbers = numbers_of(table, [long.value])[:, 0]
    lines = lines[~np.isnan(numbers[lines])]
    columns = {name: own.take(lines) for name, own in coded.items() if not is_index(name)}
    row_of_line = numbered(columns.values(), len(lines))
    firsts = first_rows(row_of_line)
    levels, level_of_line = _levels_of(taken(table.columns[long.level].cells().coded(), lines), table, long)
    cells = row_of_line.astype(np.int64) * len(levels) + level_of_line
    if (twice := np.bincount(cells)[cells] > 1).any():
        line = int(twice.argmax())
        raise InputError(
            f"{table.path} has the level {levels[level_of_line[line]]:g} twice for {shown(columns, line)}."
        )
    values = np.full((len(firsts), len(levels)), np.nan)
    values[row_of_line, level_of_line] = numbers[lines]
    columns = {name: taken(own, firsts) for name, own in columns.items()}
    models = by_model(columns, settings, {"": (levels, values)}, len(firsts))
    apart = find_columns(columns, [settings.weight_col, settings.fold_col])
    keys = find_columns(columns, settings.id_col) or tuple(name for name in columns if name not in apart)
    written = tuple(name for name in table.columns if name in (*keys, *own_roles[:3]))
    layout = ForecastLayout(columns=written, level=long.level, value=long.value, output_type=long.output_type)
    labels = None if label is None else numbers_of(table, [label])[lines[firsts], 0]
    return ForecastFile(
        table.path, len(firsts), models, layout, columns, keys, label, labels, (), tuple(other_types)
    )


def are_quantiles(output_types: Coded) -> Bools:
    return output_types.by_row((value.lower() == QUANTILE for value in output_types.values), False)


def _levels_of(column: Coded, table: FileTable, long: roles.LongColumns) -> tuple[Floats, Ints]:
    """The distinct levels, and each line's among them."""
    decimal = table.csv.decimal if table.csv else "."
    # Seven digits make float32's 0.1 the same level as everyone else's.
    numbers = np.array([*(number_in(text, decimal) for text in column.values), None], np.float64).round(7)
    if not (is_level := (numbers > 0) & (numbers < 1))[column.codes].all():
        text = [*column.values, ""][column.codes[is_level[column.codes].argmin()]]
        raise InputError(
            f"{table.path}: {long.level!r} holds {text[:40]!r}, which is no level between 0 and 1."
        )
    levels, places = np.unique(numbers[:-1], return_inverse=True)
    return levels, places[column.codes]
