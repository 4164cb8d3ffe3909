"""Reading the rows of one file that a plan names."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.targets import Classes, Values
from corestack_cli.core.wording import listing
from corestack_cli.formats.cells import ArrayCells, ColumnCells
from corestack_cli.formats.lazy import LazyArray
from corestack_cli.formats.scratch import gather
from corestack_cli.formats.table import Column, FileTable
from corestack_cli.inputs.class_names import as_integers, positions_in
from corestack_cli.inputs.classes import ClassIndex, unmatched
from corestack_cli.inputs.columns import find_columns
from corestack_cli.inputs.load.values import Converted, ModelValues
from corestack_cli.inputs.open_files import OpenFiles
from corestack_cli.inputs.plan import ROW_NUMBERS, FilePlan, Names, Plan, Source
from corestack_cli.inputs.raw_labels import RawLabels, read_labels

RowColumns = Mapping[str, Callable[[], ColumnCells]]
"""Columns that say something of each row, read only when they are called."""


@dataclass(frozen=True)
class LoadedFile:
    """Rows that came together: those of one file, or of the files of a model's folds."""

    file: str
    rows: int
    ids: Mapping[str, ColumnCells]
    labels: RawLabels | None
    folds: ColumnCells | None
    row_columns: RowColumns
    models: tuple[ModelValues, ...] = ()

    def take(self, rows: Ints) -> "LoadedFile":
        """These rows of everything but the models."""
        return LoadedFile(
            self.file,
            len(rows),
            {name: cells.take(rows) for name, cells in self.ids.items()},
            self.labels and self.labels.take(rows),
            None if self.folds is None else self.folds.take(rows),
            columns_at(self.row_columns, rows),
        )


def columns_at(columns: RowColumns, rows: Ints) -> RowColumns:
    return {name: partial(lambda read: read().take(rows), read) for name, read in columns.items()}


def plan_of_file(plan: Plan, table: FileTable) -> FilePlan:
    """What the plan says of this file, or else of every file that has the columns."""
    own = plan.of_file(table.path)

    def columns(stated: Names | None, shared: Names | None) -> Names:
        found = find_columns(table.columns, shared or ())
        return stated if stated is not None else found if len(found) >= len(shared or ()) else ()

    return FilePlan(
        own.csv,
        columns(own.id_col, plan.id_col),
        columns(own.label_col, plan.label_col),
        columns(own.fold_col, plan.fold_col),
    )


def load_row_file(path: str, plan: Plan, files: OpenFiles, rows: int | None = None) -> LoadedFile:
    """The ids, labels and folds of a file. `rows` is how many it must have."""
    table = files.table(path, plan.of_file(path).csv)
    own = plan_of_file(plan, table)
    id_names, label_names, fold_names = own.id_col or (), own.label_col or (), own.fold_col or ()
    named = [files.column(table, n) for n in (*id_names, *label_names, *fold_names) if n not in ROW_NUMBERS]
    if rows is None:
        rows = next((column.shape[0] for column in (*named, *table.columns.values())), 0)
    for column in named:
        if column.shape[0] != rows:
            raise InputError(
                f"{path}: {column.name!r} has {column.shape[0]:,} rows, but the rest have {rows:,}."
            )
        if np.prod(column.shape[1:]) > 1 and column.name not in label_names:
            raise InputError(f"{path}: {column.name!r} must hold one value for each row.")

    def ids_in(name: str) -> ColumnCells:
        if name in ROW_NUMBERS:
            return ArrayCells(np.arange(rows) + ROW_NUMBERS[name])
        return files.column(table, name).cells()

    others = (
        c for c in table.columns.values() if c.shape in ((rows,), (rows, 1)) and c.name not in label_names
    )
    return LoadedFile(
        path,
        rows,
        {name: ids_in(name) for name in id_names},
        read_labels(files, table, label_names, plan.ignore_label) if label_names else None,
        files.column(table, fold_names[0]).cells() if fold_names else None,
        {column.name: column.cells for column in others},
    )


def load_sources(sources: Mapping[str, Source], plan: Plan, files: OpenFiles) -> LoadedFile:
    """The models, by name, that have the same rows of one file."""
    first = next(iter(sources.values()))
    table = files.table(first.file, plan.of_file(first.file).csv)
    classes = ClassIndex.of(plan)
    models = [_model_values(name, source, table, classes, files) for name, source in sources.items()]
    loaded = load_row_file(first.file, plan, files, models[0].values.shape[0])
    if (kept := files.rows_where(table, first.where)) is not None:
        loaded = loaded.take(kept)
    if not loaded.rows:
        where = f" where {dict(first.where)}" if first.where else ""
        raise InputError(f"{first.file} has no rows{where}.")
    for path in first.companions:
        loaded = _with_companion(loaded, load_row_file(path, plan, files))
    predicted = {name for source in plan.sources if source.file == first.file for name in source.columns}
    return replace(
        loaded,
        row_columns={name: read for name, read in loaded.row_columns.items() if name not in predicted},
        models=tuple(_rows_of(model, kept, files) for model in models),
    )


def _rows_of(model: ModelValues, rows: Ints | None, files: OpenFiles) -> ModelValues:
    """Rows are left out before they are converted, as those of other models may be on another scale."""
    assert isinstance(model.values, Converted)
    if rows is None:
        return model
    return replace(model, values=replace(model.values, raw=gather(model.values.raw, rows, files.scratch)))


def _with_companion(loaded: LoadedFile, companion: LoadedFile) -> LoadedFile:
    if companion.rows != loaded.rows:
        raise InputError(
            f"{companion.file} has {companion.rows:,} rows, but {loaded.file} beside it has {loaded.rows:,}."
        )
    return replace(
        loaded,
        ids=loaded.ids or companion.ids,
        labels=loaded.labels or companion.labels,
        folds=companion.folds if loaded.folds is None else loaded.folds,
    )


def _model_values(
    name: str, source: Source, table: FileTable, classes: ClassIndex, files: OpenFiles
) -> ModelValues:
    where = source.file if source.part is None else f"{source.file} ({name})"
    columns = [files.column(table, column) for column in source.columns]
    scale = "values" if isinstance(classes.target, Values) else source.scale or "probabilities"
    raw: LazyArray
    if scale == "hard labels":
        raw, junk = _class_indices(columns[0], classes, where, source.numbers)
    else:
        raw, junk = files.matrix(table, source.columns), _first_junk(columns)
    if source.confidence_in is not None:
        is_positive, junk = _class_indices(files.column(table, source.confidence_in), classes, where)
        raw = np.where(is_positive == 0, 1 - raw[:], raw[:] * is_positive)
    order = (
        np.zeros(1, int) if scale == "hard labels" else _class_of_each(raw.shape[1], source, classes, where)
    )
    return ModelValues(name, source.file, Converted(raw, where, classes.target, scale, order), scale, junk)


def _class_of_each(width: int, source: Source, classes: ClassIndex, where: str) -> Ints:
    count = len(classes.names)
    if not source.classes and (width == count or (width == 1 and classes.takes_one_column)):
        return np.arange(count - width, count)
    indices = positions_in(source.classes, classes.names)
    if len(set(indices) - {-1}) != width or len(indices) != width or (width == 1 and count > 2):
        raise InputError(
            f"{where} has {width} column{'s' * (width > 1)} of predictions, and its `classes` must name one "
            f"of {listing(classes.names)} for each."
        )
    return np.array(indices)


def _class_indices(
    column: Column, classes: ClassIndex, where: str, numbers: Sequence[int] = ()
) -> tuple[Floats, str]:
    """`(n, 1)`, with NaN for a cell that names no class, and what to say of the first such cell."""
    if not isinstance(classes.target, Classes) or np.prod(column.shape[1:]) > 1:
        raise InputError(f"{where}: hard labels are one class for each row, and {column.name!r} is not that.")
    if len(numbers) not in (0, len(classes.names)):
        raise InputError(f"{where}: `numbers` must have one entry for each of `classes`.")
    labels = RawLabels(where, column.cells())
    values = labels.coded.values
    if numbers and as_integers(values) is not None:
        indices = positions_in(values, list(map(str, numbers)))
    else:
        indices = classes.indices_of(values, by_position=labels.numbers is not None)
    unknown, of_row = unmatched(values, indices), labels.coded.by_row(indices, -1)
    junk = f"Column {column.name!r} holds {listing(unknown)}, which is no class." if unknown else ""
    return np.where(of_row < 0, np.nan, of_row)[:, None], junk


def _first_junk(columns: Sequence[Column]) -> str:
    for column in columns:
        if junk := column.junk:
            place = f"column {column.name!r}, row {junk.first_row + 1}"
            return f"In {place}: {junk.first_text[:60]!r} is not a number."
    return ""
