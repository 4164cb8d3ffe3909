"""One file's forecasts, whether it has a line for each level, a column for each, or is an array."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.limits import check_magnitude
from corestack_cli.core.manifest import ForecastLayout
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.targets import Quantiles
from corestack_cli.core.wording import listing
from corestack_cli.formats.cells import ArrayCells, Coded
from corestack_cli.formats.numerals import number_in
from corestack_cli.formats.table import FileTable, unnamed
from corestack_cli.inputs import names
from corestack_cli.inputs.columns import NONE, find_columns
from corestack_cli.inputs.forecasts import roles
from corestack_cli.inputs.forecasts.headers import LevelColumns, level_columns
from corestack_cli.inputs.forecasts.keys import first_rows, numbered, shown, taken
from corestack_cli.inputs.naming import without_role

BLEND = "blend"
QUANTILE = "quantile"
"""The output type that is read."""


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


def forecasts_in(table: FileTable, settings: OofSettings) -> ForecastFile | None:
    """`None` if it holds none."""
    if long := roles.long_columns(table.columns):
        return _of_lines(table, long, settings)
    if groups := groups_in(table, settings):
        return _of_columns(table, groups, settings)
    return _of_arrays(table, settings) if settings.levels else None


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
    ]


def _of_lines(table: FileTable, long: roles.LongColumns, settings: OofSettings) -> ForecastFile:
    label = _label_in(table, settings, (long.level, long.value))
    own_roles = (long.level, long.value, long.output_type, label)
    coded = {name: column.cells().coded() for name, column in table.columns.items() if name not in own_roles}
    lines, other_types = np.arange(table.columns[long.value].shape[0]), []
    if long.output_type is not None:
        types = table.columns[long.output_type].cells().coded()
        other_types = [value for value in types.values if value.lower() != QUANTILE]
        lines = np.flatnonzero(np.array([*(v not in other_types for v in types.values), False])[types.codes])
    columns = {
        name: Coded(own.values, own.codes[lines]) for name, own in coded.items() if not _is_index(name)
    }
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
    values[row_of_line, level_of_line] = _numbers(table, [long.value])[lines, 0]
    columns = {name: taken(own, firsts) for name, own in columns.items()}
    models = _by_model(columns, settings, {"": (levels, values)}, len(firsts))
    apart = find_columns(columns, [settings.weight_col, settings.fold_col])
    keys = find_columns(columns, settings.id_col) or tuple(name for name in columns if name not in apart)
    written = tuple(name for name in table.columns if name in (*keys, *own_roles[:3]))
    layout = ForecastLayout(columns=written, level=long.level, value=long.value, output_type=long.output_type)
    labels = None if label is None else _numbers(table, [label])[lines[firsts], 0]
    return ForecastFile(
        table.path, len(firsts), models, layout, columns, keys, label, labels, (), tuple(other_types)
    )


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


def _of_columns(table: FileTable, groups: Sequence[LevelColumns], settings: OofSettings) -> ForecastFile:
    used = [name for group in groups for name in group.levels]
    n_rows, label = table.columns[used[0]].shape[0], _label_in(table, settings, used)
    is_named = len(groups) > 1 or groups[0].are_intervals
    forecasts = {
        (group.model or group.owner) * is_named: (
            np.array([*group.levels.values()]),
            _numbers(table, [*group.levels]),
        )
        for group in groups
    }
    columns = _row_columns(table, settings, [*used, label, *(group.owner for group in groups)], n_rows)
    models, first = _by_model(columns, settings, forecasts, n_rows), groups[0]
    # The output is no one model's.
    renamed = [
        name.replace(first.owner, BLEND, 1) if is_named and first.owner else name for name in first.levels
    ]
    headers = dict(zip(renamed, Quantiles.at(first.levels.values()).names, strict=True))
    keys = _keys(columns, models[0].rows, settings)
    unused = tuple(
        name for name in table.columns if name not in (*used, *keys, label) and not names.is_model(name)
    )
    labels = None if label is None else _numbers(table, [label])[:, 0]
    layout = ForecastLayout(headers if table.named else {})
    return ForecastFile(table.path, n_rows, models, layout, columns, keys, label, labels, unused)


def _of_arrays(table: FileTable, settings: OofSettings) -> ForecastFile | None:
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
    label = _label_in(table, settings, ())
    columns = _row_columns(table, settings, [label], n_rows)
    models = _by_model(
        columns, settings, {name * is_named: (levels, own) for name, own in arrays.items()}, n_rows
    )
    labels = None if label is None else _numbers(table, [label])[:, 0]
    keys = _keys(columns, models[0].rows, settings)
    return ForecastFile(table.path, n_rows, models, ForecastLayout(), columns, keys, label, labels)


def _numbers(table: FileTable, columns: Sequence[str]) -> Floats:
    for name in columns:
        if (junk := table.columns[name].junk) or table.columns[name].numbers is None:
            found = f", but row {junk.first_row + 1} has {junk.first_text!r}" if junk else ""
            raise InputError(f"{table.path}: {name!r} must hold numbers or empty cells{found}.")
    values = np.asarray(table.matrix(columns)[:], np.float64)
    values = np.where(np.isfinite(values), values, np.nan)
    check_magnitude(values, table.path)
    return values


def _label_in(table: FileTable, settings: OofSettings, used: Sequence[str]) -> str | None:
    """A hub's `target` and `target_end_date` are text, and so no labels."""
    numeric = [
        n
        for n, own in table.columns.items()
        if n not in used and own.numbers is not None and len(own.shape) == 1
    ]
    if settings.label_col is not None:
        found = list(find_columns(numeric, [settings.label_col]))
    else:
        found = roles.likeliest_labels(
            name for name in numeric if not (roles.is_origin(name) or roles.is_due(name))
        )
    if len(found) > 1:
        raise InputError(f"The label of {table.path} could be {listing(found)}. Name one with --label-col.")
    return next(iter(found), None)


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
            if name in stated or is_whole or roles.is_origin(name) or roles.is_due(name):
                columns[name] = column.cells().coded()
    return columns


def _is_index(name: str) -> bool:
    return name == unnamed(0) or names.is_frame_index(name)


def _by_model(
    columns: dict[str, Coded],
    settings: OofSettings,
    forecasts: Mapping[str, tuple[Floats, Floats]],
    n_rows: int,
) -> list[ModelRows]:
    """Takes any column that names the models out of `columns`."""
    stated = find_columns(columns, [settings.model_col])
    name = next(iter(stated or filter(names.is_model, columns)), None)
    named = ArrayCells(np.zeros(n_rows, int)).coded() if name is None else columns.pop(name)
    return [
        ModelRows("/".join(filter(None, (value * bool(name), owner))), rows, levels, values[rows])
        for code, value in enumerate(named.values)
        for rows in [np.flatnonzero(named.codes == code)]
        for owner, (levels, values) in forecasts.items()
    ]


def _keys(columns: Mapping[str, Coded], rows: Ints, settings: OofSettings) -> tuple[str, ...]:
    """Those that are named as keys, and then any others without which one model's `rows` would repeat."""
    if settings.id_col:
        stated = () if NONE in settings.id_col else (*settings.id_col, settings.time_col)
        return find_columns(columns, stated)

    def count(keys: Sequence[str]) -> int:
        return (
            int(numbered((Coded(columns[k].values, columns[k].codes[rows]) for k in keys), len(rows)).max())
            + 1
        )

    keys = [name for name in columns if roles.is_key(name) or name == settings.time_col]
    if ids := [name for name in keys if names.is_plain_id(name) and count([name]) == len(rows)]:
        return (ids[0],)
    for name in columns if keys else ():
        if not _is_index(name) and (before := count(keys)) < len(rows) and count([*keys, name]) > before:
            keys.append(name)
    keys = keys or [name for name in columns if _is_index(name) and count([name]) == len(rows)]
    return tuple(name for name in columns if name in keys)
