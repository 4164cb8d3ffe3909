"""A file as the guesser sees it: rows from all over it, and what its columns have been taken for so far."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from corestack_cli.core.arrays import Array, Ints
from corestack_cli.formats.cells import Coded, ColumnCells
from corestack_cli.formats.lazy import take
from corestack_cli.formats.table import Column, FileTable
from corestack_cli.inputs.discover import InputFile
from corestack_cli.inputs.open_files import OpenFiles
from corestack_cli.inputs.plan import Names, Source, Where
from corestack_cli.inputs.sampling import spread_rows

Kind = Literal["labels", "folds", "ids"]
"""What a file may hold that has no predictions."""

_MEASURED_DIGITS = 3


@dataclass(frozen=True, eq=False)
class ColumnSample:
    column: Column
    rows: Ints
    """The table's rows that are sampled."""

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def numeric(self) -> bool:
        return self.column.numbers is not None

    @property
    def width(self) -> int:
        return math.prod(self.column.shape[1:])

    @cached_property
    def values(self) -> Array:
        return values_at(self.column, self.rows)

    @cached_property
    def filled(self) -> Array:
        """The values that are not empty, flattened."""
        return np.asarray(self.values[np.isfinite(self.values) if self.numeric else self.values != ""])

    @cached_property
    def discrete(self) -> bool:
        """Whether it holds only text or whole numbers."""
        return not self.numeric or bool((self.filled == np.round(self.filled)).all())

    @cached_property
    def flags(self) -> bool:
        """Whether it holds only yes and no, as 1 and 0 or as 1 and -1."""
        return self.numeric and any(np.isin(self.filled, (no, 1)).all() for no in (0, -1))

    @cached_property
    def distinct(self) -> int:
        return len(np.unique(self.filled))

    @cached_property
    @np.errstate(over="ignore")
    def is_rounded(self) -> bool:
        """Whether it has the few decimals of something measured, and not the many of something computed."""
        rounded = self.filled == np.round(self.filled, _MEASURED_DIGITS) if self.numeric else [False]
        return bool(np.sum(rounded) > 0.95 * len(rounded))


@dataclass(frozen=True)
class Roles:
    ids: Names = ()
    labels: Names = ()
    fold: Names = ()
    repeats: Names = ()
    """Which repeat of the cross-validation a row is from."""
    models: Names = ()
    """Which model a row of a long table is from."""
    predictions: Names = ()
    """If they were stated."""
    apart: Names = ()
    """Weights, groups and whatever else is known to be none of these."""


@dataclass(frozen=True, eq=False)
class FileSample:
    file: InputFile
    table: FileTable
    files: OpenFiles
    columns: Mapping[str, ColumnSample]
    """All of the same rows. In a file of arrays they may be parts of one, such as `probs[2]`."""
    n_rows: int
    rows: Ints
    """Those of its `n_rows` that are sampled."""
    named: bool
    where: Where = field(default_factory=dict)
    kept: Ints | None = None
    """The table's rows that `where` keeps."""
    classes: Names | None = None
    """Of an array's columns, if the file lists them."""
    planes: Mapping[str, str] = field(default_factory=dict)
    """What the file calls the model of each column that is a plane of one array."""
    roles: Roles = Roles()
    beside: Mapping[Kind, "FileSample"] = field(default_factory=dict)
    """Files that hold the ids, labels or folds of just these rows."""
    is_stray: bool = False
    """Whether nothing but its contents suggests that it holds labels."""
    stated: Source | None = None
    """Its entry in a sources YAML."""
    model: str = ""
    fold: int | None = None
    """With `model`: what its path says."""

    @property
    def path(self) -> str:
        return self.table.path

    @property
    def stem(self) -> str:
        return self.file.parts[-1]

    @property
    def id_file(self) -> "FileSample":
        """The file of ids beside it, or else itself."""
        return self.beside.get("ids", self)

    @property
    def label_file(self) -> "FileSample":
        return self.beside.get("labels", self)

    @property
    def has_stated_columns(self) -> bool:
        """Then a column that its entry does not name changes nothing."""
        return self.stated is not None and bool(self.stated.columns)

    @cached_property
    def free(self) -> list[ColumnSample]:
        """The columns that hold something, and have no role yet."""
        taken = {name for names in vars(self.roles).values() for name in names}
        return [column for name, column in self.columns.items() if name not in taken and column.filled.size]

    def with_roles(self, **changes: Any) -> "FileSample":
        return replace(self, roles=replace(self.roles, **changes))

    def cells(self, name: str) -> ColumnCells:
        cells = self.files.cells(self.columns[name].column)
        return cells if self.kept is None else cells.take(self.kept)

    def coded(self, name: str) -> Coded:
        coded = self.files.coded(self.columns[name].column)
        return coded if self.kept is None else coded.take(self.kept)

    def values_in(self, name: str) -> Names:
        """The distinct values of a whole column, in the order in which they first appear."""
        firsts = np.unique(self.coded(name).codes, return_index=True)[1]
        return self.texts_at(name, np.sort(firsts))

    def texts_at(self, name: str, rows: Ints) -> Names:
        return tuple(self.coded(name).take(rows).texts())

    def is_constant(self, name: str) -> bool:
        """A rare class may be missing from the sample."""
        return self.columns[name].distinct < 2 and len(set(self.values_in(name)) - {""}) < 2

    def matrix(self, names: Sequence[str], rows: Ints | None = None) -> Array:
        """These columns side by side, at the sampled rows or at others."""
        columns = [self.columns[name] for name in names]
        at = rows if rows is None or self.kept is None else self.kept[rows]
        arrays = [c.values if at is None else values_at(c.column, at) for c in columns]
        return np.hstack([array.reshape(len(array), -1) for array in arrays])

    def only_where(self, where: Where) -> "FileSample":
        where = {**self.where, **where}
        kept = self.files.rows_where(self.table, where)
        if kept is None:
            return self
        columns = [sampled.column for sampled in self.columns.values()]
        rows, samples = _sampled(columns, len(kept), kept)
        return replace(self, columns=samples, n_rows=len(kept), rows=rows, where=where, kept=kept)


def sample_file(file: InputFile, table: FileTable, columns: Sequence[Column], files: OpenFiles) -> FileSample:
    n_rows = columns[0].shape[0]
    rows, samples = _sampled(columns, n_rows, None)
    return FileSample(file, table, files, samples, n_rows, rows, table.named)


def values_at(column: Column, rows: Ints) -> Array:
    """Floats with NaN for an empty cell, or text. `(n, width)` if a cell holds several."""
    if column.numbers is None:
        return np.array(column.cells().take(rows).coded().texts(), dtype=np.dtypes.StringDType())
    with np.errstate(invalid="ignore", over="ignore"):
        values = take(column.numbers, rows).astype(np.float64).reshape(len(rows), math.prod(column.shape[1:]))
    return values[:, 0] if values.shape[1] == 1 else values


def _sampled(
    columns: Sequence[Column], n_rows: int, kept: Ints | None
) -> tuple[Ints, dict[str, ColumnSample]]:
    widest = max(math.prod(column.shape[1:]) for column in columns)
    rows = spread_rows(n_rows, max(widest, len(columns)))
    at = rows if kept is None else kept[rows]
    return rows, {column.name: ColumnSample(column, at) for column in columns}
