"""Tables of samples: a source, an optional label, and features."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.core.settings.gauge import RecoverSettings
from corestack_cli.core.wording import listing
from corestack_cli.formats.cells import Coded, ColumnCells, filled
from corestack_cli.formats.files import open_file, reading
from corestack_cli.formats.lazy import LazyArray
from corestack_cli.formats.scratch import Scratch
from corestack_cli.formats.table import Column, FileTable, unnamed
from corestack_cli.inputs.gauge.columns import find_column, require_all, require_column, require_numbers

_SOURCE_NAMES = ("source", "sources")
_LABEL_NAMES = ("label", "labels")
_LABEL_NAMES_IF_BINARY = ("y", "target")
_NO_SOURCE = "Name it with --source-col, or give the sources in a file of their own with --sources."
_ID_NAMES = ("id", "index", "Unnamed: 0", "__index_level_0__")
_CODE = re.compile(r"0\d+")
_GLANCE_ROWS = 1000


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
        table = open_file(path, scratch)
        if settings.sources:
            source = find_column(table, *_SOURCE_NAMES)
        else:
            source = require_column(table, source_names, _NO_SOURCE)
        label = find_column(table, *_LABEL_NAMES) if settings.labels else _label_column(table, settings)
        columns = _feature_columns(table, {source, label}, settings.ignore_col)
    features = table.matrix([column.name for column in columns])
    if not features.shape[0]:
        raise InputError(f"{path} has no samples.")

    def cells(column: str | None, file: str | None, names: Sequence[str]) -> tuple[ColumnCells, str]:
        if file is None:
            found, where = table.columns[str(column)].cells(), f"{path}, column {column!r}"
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
    if column and column not in settings.ignore_col and _holds_signs(table.columns[column]):
        log.info(f"Took the column {column!r} for the labels.")
        return column
    return None


def _holds_signs(column: Column) -> bool:
    if column.numbers is None:
        return False
    first = column.numbers[:_GLANCE_ROWS]
    return bool((np.isin(first, (-1, 0, 1)) | np.isnan(first)).all())


def _is_feature(column: Column) -> bool:
    """Whether it is of numbers, and not of codes such as `007`."""
    if column.numbers is None or not _width(column):
        return False
    first = column.numbers[:_GLANCE_ROWS]
    if len(column.shape) > 1 or (first != np.round(first)).any():
        return True
    texts = column.cells().take(np.arange(len(first))).coded().values
    return not any(map(_CODE.fullmatch, texts))


def _width(column: Column) -> int:
    return math.prod(column.shape[1:])


def _feature_columns(table: FileTable, taken: set[str | None], ignored: Sequence[str]) -> list[Column]:
    taken = taken | {require_column(table, [name], "Check --ignore-col.") for name in ignored}
    indices = {find_column(table, name) for name in _ID_NAMES} | {unnamed(0) if table.named else None}
    rest = [column for name, column in table.columns.items() if name not in taken]
    skipped = [c for c in rest if (c.name in indices and _width(c) == 1) or not _is_feature(c)]
    if skipped:
        log.info(f"Skipped as ids or text: {listing(column.name for column in skipped)}.")
    features = [column for column in rest if column not in skipped]
    if not features:
        raise InputError(f"{table.path} has no numeric feature columns.")
    if len({column.shape[0] for column in features}) > 1:
        names = listing(column.name for column in features)
        raise InputError(
            f"{table.path}: the arrays {names} differ in length. Leave some out with --ignore-col."
        )
    for column in features:
        require_numbers(table, column.name)
    return features


def _names(column: Column, table: FileTable) -> list[str]:
    if _width(column) == 1:
        return [column.name]
    return [f"{column.name if table.named else ''}[{index}]" for index in range(_width(column))]


def _only_column(path: str, names: Sequence[str], scratch: Scratch) -> ColumnCells:
    with reading(path):
        table = open_file(path, scratch)
        advice = "Give a file of one column, or name the column."
        column, *others = table.columns
        column = require_column(table, names, advice) if others else column
        return table.columns[column].cells()


def _signs(cells: ColumnCells, where: str) -> Floats:
    labels = cells.numbers()
    if labels is None or labels.ndim != 1:
        raise InputError(f"{where}: each label must be 1 or -1.")
    if (labels == 0).any() and np.isin(labels, (0, 1)).all():
        log.info("The labels are 0 and 1, and 0 is taken for -1.")
        return 2 * labels - 1
    require_all(np.abs(labels) == 1, labels, where, "a label of 1 or -1")
    return labels
