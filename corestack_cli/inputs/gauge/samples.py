"""Tables of samples: a source, an optional label, and features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.core.settings.gauge import RecoverSettings
from corestack_cli.core.wording import listing
from corestack_cli.formats.lazy import LazyArray, Scratch
from corestack_cli.inputs.decode.cells import Coded, ColumnCells, filled
from corestack_cli.inputs.decode.formats import decode, reading
from corestack_cli.inputs.decode.table import Column, FileTable, unnamed
from corestack_cli.inputs.gauge.columns import find_column, require_all, require_column

_SOURCE_NAMES = ("source", "sources")
_LABEL_NAMES = ("label", "labels")
_LABEL_NAMES_IF_BINARY = ("y", "target")
_NO_SOURCE = "Name it with --source-col, or give the sources in a file of their own with --sources."
_ID_NAMES = ("id", "index", "Unnamed: 0", "__index_level_0__")


@dataclass(frozen=True)
class Samples:
    features: LazyArray
    """`(n, d)`."""
    feature_names: Sequence[str]
    sources: Coded
    labels: Floats | None
    """`(n,)` of ±1."""


def read_samples(path: str, settings: RecoverSettings, scratch: Scratch) -> Samples:
    """The features stay on disk, for as long as `scratch` is open."""
    source_names = _SOURCE_NAMES if settings.source_col is None else [settings.source_col]
    label_names = _LABEL_NAMES if settings.label_col is None else [settings.label_col]
    with reading(path):
        table = decode(path, scratch)
        if settings.sources:
            source = find_column(table, *_SOURCE_NAMES)
        else:
            source = require_column(table, source_names, _NO_SOURCE)
        label = find_column(table, *_LABEL_NAMES) if settings.labels else _label_column(table, settings)
        columns = _feature_columns(table, {source, label}, settings.ignore_col)
        loaded = table.load([[c.name for c in columns]], list(filter(None, [source, label])), scratch)
    (features,) = loaded.numbers
    if not features.shape[0]:
        raise InputError(f"{path} has no samples.")

    def cells(column: str | None, file: str | None, names: Sequence[str]) -> tuple[ColumnCells, str]:
        if file is None:
            found, where = loaded.cells[str(column)], f"{path}, column {column!r}"
        else:
            found, where = _only_column(file, names, scratch), file
        if len(found) != features.shape[0]:
            raise InputError(f"{where} has {len(found):,} rows, but there are {features.shape[0]:,} samples.")
        return found, where

    sources = filled(*cells(source, settings.sources, source_names), "source")
    labels = _signs(*cells(label, settings.labels, label_names)) if label or settings.labels else None
    return Samples(features, [name for column in columns for name in _names(column, table)], sources, labels)


def _label_column(table: FileTable, settings: RecoverSettings) -> str | None:
    if settings.label_col is not None:
        return require_column(table, [settings.label_col], "Check --label-col.")
    if column := find_column(table, *_LABEL_NAMES):
        return column
    column = find_column(table, *_LABEL_NAMES_IF_BINARY)
    if column and column not in settings.ignore_col and {*table.columns[column].filled} <= {-1, 0, 1}:
        log.info(f"Took the column {column!r} for the labels.")
        return column
    return None


def _feature_columns(table: FileTable, taken: set[str | None], ignored: Sequence[str]) -> list[Column]:
    taken = taken | {require_column(table, [name], "Check --ignore-col.") for name in ignored}
    indices = {find_column(table, name) for name in _ID_NAMES} | {unnamed(0) if table.named else None}
    rest = [column for name, column in table.columns.items() if name not in taken]
    skipped = [c for c in rest if (c.name in indices and c.width == 1) or not (c.numeric and c.width)]
    if skipped:
        log.info(f"Skipped as ids or text: {listing(column.name for column in skipped)}.")
    features = [column for column in rest if column not in skipped]
    if not features:
        raise InputError(f"{table.path} has no numeric feature columns.")
    if len({column.rows for column in features}) > 1:
        names = listing(column.name for column in features)
        raise InputError(
            f"{table.path}: the arrays {names} differ in length. Leave some out with --ignore-col."
        )
    return features


def _names(column: Column, table: FileTable) -> list[str]:
    if column.width == 1:
        return [column.name]
    return [f"{column.name if table.named else ''}[{index}]" for index in range(column.width)]


def _only_column(path: str, names: Sequence[str], scratch: Scratch) -> ColumnCells:
    with reading(path):
        table = decode(path, scratch)
        advice = "Give a file of one column, or name the column."
        column, *others = table.columns
        column = require_column(table, names, advice) if others else column
        return table.load([], [column], scratch).cells[column]


def _signs(cells: ColumnCells, where: str) -> Floats:
    labels = cells.numbers()
    if labels is None or labels.ndim != 1:
        raise InputError(f"{where}: each label must be 1 or -1.")
    if (labels == 0).any() and np.isin(labels, (0, 1)).all():
        log.info("The labels are 0 and 1, and 0 is taken for -1.")
        return 2 * labels - 1
    require_all(np.abs(labels) == 1, labels, where, "a label of 1 or -1")
    return labels
