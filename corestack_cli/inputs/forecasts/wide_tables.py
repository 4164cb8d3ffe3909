"""Forecasts with a column for each level, in a table or an array."""

from collections.abc import Mapping, Sequence

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.limits import check_magnitude
from corestack_cli.core.manifest import ForecastLayout
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.targets import Quantiles
from corestack_cli.formats.cells import Coded
from corestack_cli.formats.table import FileTable
from corestack_cli.inputs import names
from corestack_cli.inputs.columns import NONE, find_columns
from corestack_cli.inputs.forecasts import roles
from corestack_cli.inputs.forecasts.forecast_file import (
    ForecastFile,
    by_model,
    is_index,
    label_in,
    numbers_of,
)
from corestack_cli.inputs.forecasts.headers import LevelColumns, level_columns
from corestack_cli.inputs.forecasts.keys import numbered
from corestack_cli.inputs.naming import without_role

BLEND = "blend"


def groups_in(table: FileTable, settings: OofSettings) -> list[LevelColumns]:
    """Columns that do not name their levels have those of `--quantiles`, if they are as many."""
    numeric = [name for name, own in table.columns.items() if own.numbers is not None and len(own.shape) == 1]
    chosen = find_columns(numeric, settings.pred_col) if settings.pred_col else numeric
    fewest = 1 if len(settings.levels) == 1 else 2
    if groups := [group for group in level_columns(chosen) if len(group.levels) >= fewest]:
        return groups
    stated = find_columns(numeric, [settings.label_col, *settings.id_col, *_row_options(settings)])
    rest = [name for name in chosen if name not in stated and not _says_something_else(name)]
    if (
        rest
        and len(rest) == len(settings.levels)
        and (not table.of_arrays or settings.pred_col or not table.named)
    ):
        return [LevelColumns("", dict(zip(rest, settings.levels, strict=True)))]
    return []


def of_columns(table: FileTable, groups: Sequence[LevelColumns], settings: OofSettings) -> ForecastFile:
    used = [name for group in groups for name in group.levels]
    n_rows, label = table.columns[used[0]].shape[0], label_in(table, settings, used)
    is_named = len(groups) > 1 or groups[0].are_intervals
    forecasts = {}
    for group in groups:
        model = (group.model or group.owner) if is_named else ""
        forecasts[model] = np.array([*group.levels.values()]), numbers_of(table, [*group.levels])
    columns = _row_columns(table, settings, [*used, label, *(group.owner for group in groups)], n_rows)
    models, first = by_model(columns, settings, forecasts, n_rows), groups[0]
    # The output is no one model's.
    renamed = [
        name.replace(first.owner, BLEND, 1) if is_named and first.owner else name for name in first.levels
    ]
    headers = dict(zip(renamed, Quantiles.at(first.levels.values()).names, strict=True))
    keys = _keys(columns, models[0].rows, settings)
    unused = tuple(
        name for name in table.columns if name not in (*used, *keys, label) and not names.is_model(name)
    )
    labels = None if label is None else numbers_of(table, [label])[:, 0]
    layout = ForecastLayout(headers if table.named else {})
    return ForecastFile(table.path, n_rows, models, layout, columns, keys, label, labels, unused)


def of_arrays(table: FileTable, settings: OofSettings) -> ForecastFile | None:
    """Each `(N, Q)` array is a model, and so is each plane of a `(K, N, Q)` one."""
    levels = np.array(settings.levels)
    arrays: dict[str, Floats] = {}
    for name in find_columns(table.columns, settings.pred_col) if settings.pred_col else table.columns:
        column = table.columns[name]
        if column.numbers is not None and len(column.shape) in (2, 3) and column.shape[-1] == len(levels):
            values = np.asarray(column.numbers[:], np.float64)
            planes = {f"model_{at}": plane for at, plane in enumerate(values)} if values.ndim == 3 else {}
            arrays |= planes or {without_role(name) or name: values}
    if len({len(values) for values in arrays.values()}) != 1:
        return None
    n_rows, is_named = len(next(iter(arrays.values()))), len(arrays) > 1
    for own in arrays.values():
        check_magnitude(np.where(np.isfinite(own), own, 0), table.path)
    label = label_in(table, settings, ())
    columns = _row_columns(table, settings, [label], n_rows)
    forecasts = {name if is_named else "": (levels, own) for name, own in arrays.items()}
    models = by_model(columns, settings, forecasts, n_rows)
    labels = None if label is None else numbers_of(table, [label])[:, 0]
    keys = _keys(columns, models[0].rows, settings)
    return ForecastFile(table.path, n_rows, models, ForecastLayout(), columns, keys, label, labels)


def _says_something_else(name: str) -> bool:
    return bool(
        roles.is_key(name) or roles.label_rank(name) or names.is_fold(name) or names.is_frame_index(name)
    )


def _row_options(settings: OofSettings) -> list[str | None]:
    return [
        settings.fold_col,
        settings.named_group_col,
        settings.weight_col,
        settings.time_col,
        settings.model_col,
        *settings.slice_col,
    ]


def _row_columns(
    table: FileTable, settings: OofSettings, used: Sequence[str | None], n_rows: int
) -> dict[str, Coded]:
    """Those of text or whole numbers, and any that an option names."""
    stated, columns = find_columns(table.columns, [*settings.id_col, *_row_options(settings)]), {}
    for name, column in table.columns.items():
        if name not in used and column.shape == (n_rows,):
            is_whole = (
                column.numbers is None or not (np.nan_to_num(column.numbers[:], posinf=0, neginf=0) % 1).any()
            )
            if name in stated or is_whole or roles.is_time(name):
                columns[name] = column.cells().coded()
    return columns


def _keys(columns: Mapping[str, Coded], rows: Ints, settings: OofSettings) -> tuple[str, ...]:
    """Those that are named as keys, and then any others without which one model's `rows` would repeat."""
    if settings.id_col:
        stated = () if NONE in settings.id_col else (*settings.id_col, settings.time_col)
        return find_columns(columns, stated)

    def count(keys: Sequence[str]) -> int:
        return int(numbered((columns[key].take(rows) for key in keys), len(rows)).max()) + 1

    keys = [name for name in columns if roles.is_key(name) or name == settings.time_col]
    if ids := [name for name in keys if names.is_plain_id(name) and count([name]) == len(rows)]:
        return (ids[0],)
    for name in columns if keys else ():
        if not is_index(name) and (before := count(keys)) < len(rows) and count([*keys, name]) > before:
            keys.append(name)
    keys = keys or [name for name in columns if is_index(name) and count([name]) == len(rows)]
    return tuple(name for name in columns if name in keys)
