"""The labels as they came."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats, Ints
from corestack_cli.formats.cells import ArrayCells, Coded, ColumnCells
from corestack_cli.formats.numerals import is_missing
from corestack_cli.formats.table import FileTable
from corestack_cli.inputs.class_names import as_integers, class_key, class_names
from corestack_cli.inputs.open_files import OpenFiles

_QUOTED = re.compile(r"""(['"])(.+?)\1""")
_GAPS_AMONG_TEXT = ("nan", "NaN", "<NA>")


@dataclass(frozen=True)
class RawLabels:
    where: str
    cells: ColumnCells
    columns: tuple[str, ...] | None = None
    """The class of each column, when there are several and they have names."""
    ignored: int | None = None
    """The label of rows that have no class."""

    @property
    def is_matrix(self) -> bool:
        return isinstance(self.cells, ArrayCells) and self.cells.values.ndim > 1

    @cached_property
    def numbers(self) -> Floats | None:
        """With NaN for no label, or `None` if they are not numbers."""
        numbers = self.cells.numbers()
        if numbers is None:
            return None
        if numbers.ndim > 1 and self.ignored != -1 and (np.abs(numbers) == 1).all():
            numbers = np.maximum(numbers, 0)
        ignored = np.any(numbers == self.ignored, axis=tuple(range(1, numbers.ndim)), keepdims=True)
        return np.where(np.isfinite(numbers) & ~ignored, numbers, np.nan)

    @cached_property
    def coded(self) -> Coded:
        """With -1 for no label. Among text `None` and `NA` may be classes; among numbers they are gaps."""
        coded = self.cells.coded()
        numeric = as_integers(value for value in coded.values if not is_missing(value))
        kept = [
            value
            for value in coded.values
            if not (is_missing(value) if numeric else value in _GAPS_AMONG_TEXT)
            and (self.ignored is None or class_key(value) != str(self.ignored))
        ]
        if len(kept) == len(coded.values):
            return coded
        position = {value: index for index, value in enumerate(kept)}
        return Coded(tuple(kept), coded.by_row((position.get(value, -1) for value in coded.values), -1))

    @property
    def missing(self) -> Bools:
        """The rows that have no label."""
        empty = self.coded.codes < 0 if self.numbers is None else np.isnan(self.numbers)
        return np.asarray(empty.reshape(len(empty), -1).all(axis=1))

    def take(self, rows: Ints) -> "RawLabels":
        return replace(self, cells=self.cells.take(rows))

    def first_row_of(self, value: str) -> int:
        """Counted from 1."""
        return int((self.coded.codes == self.coded.values.index(value)).argmax()) + 1


def read_labels(files: OpenFiles, table: FileTable, names: Sequence[str], ignored: int | None) -> RawLabels:
    """One column of labels, or a column for each class."""
    if len(names) > 1:
        columns = class_names(names, ()) if table.named else None
        return RawLabels(table.path, ArrayCells(files.matrix(table, names)[:]), columns, ignored)
    where = f"{table.path} (column {names[0]!r})" if len(table.columns) > 1 else table.path
    return RawLabels(where, files.column(table, names[0]).cells(), None, ignored)


def tags_of(cells: Sequence[str]) -> list[list[str]]:
    """The labels of cells such as `cat|dog`, `['cat', 'dog']` or `3 17`, which all have one separator."""
    separator = next((mark for mark in "|;," if any(mark in cell for cell in cells)), None)

    def split(cell: str) -> list[str]:
        if quoted := cell.startswith(("[", "(", "{")) and _QUOTED.findall(cell):
            return [text for _, text in quoted]
        return [tag.strip(" '\"") for tag in cell.strip("[](){} ").split(separator) if tag.strip()]

    return list(map(split, cells))


def are_placeholders(labels: Array) -> bool:
    """Whether new rows' labels only hold their column's place: all are blank, or all the same."""
    return bool(np.isnan(labels).all() or (len(labels) > 1 and (labels == labels[0]).all()))
