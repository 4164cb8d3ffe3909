"""The files of one reading. Each is parsed once, whether `guess` or `load` asks for it first."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from operator import itemgetter, methodcaller

import numpy as np

from corestack_cli.core.arrays import Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.wording import listing
from corestack_cli.formats.array_files import unread_error
from corestack_cli.formats.cells import Coded, ColumnCells
from corestack_cli.formats.files import open_file
from corestack_cli.formats.lazy import LazyArray, SideBySide, as_matrix, mapped, plane
from corestack_cli.formats.scratch import Scratch, split_columns
from corestack_cli.formats.table import Column, CsvOptions, FileTable, array_column
from corestack_cli.inputs.columns import Index, parse_indexed
from corestack_cli.inputs.plan import Where
from corestack_cli.storage.blocks import map_ordered

_MOST_THREADS = 4
_COLUMNS_KEPT, _CODED_COLUMNS_KEPT = 3, 8


class OpenFiles:
    def __init__(self, scratch: Scratch, threads: int = 1, tables: Mapping[str, FileTable] = {}) -> None:
        """`tables` stand in for files, under their names."""
        self.scratch, self._threads = scratch, min(threads, _MOST_THREADS)
        self._tables: dict[str, FileTable | InputError] = dict(tables)
        self._splits: dict[tuple[Column, int], list[LazyArray]] = {}
        self.cells = lru_cache(_COLUMNS_KEPT)(_cells)
        self.coded = lru_cache(_CODED_COLUMNS_KEPT)(_coded)

    def table(self, path: str, csv: CsvOptions | None = None) -> FileTable:
        """Without `csv`, as it was last opened."""
        table = self._tables.get(path)
        if table is None or (csv and (isinstance(table, InputError) or table.csv not in (None, csv))):
            try:
                table = open_file(path, self.scratch, csv)
            except InputError as error:
                table = error
            self._tables[path] = table
        if isinstance(table, InputError):
            raise table
        return table

    def open_all(self, paths: Mapping[str, CsvOptions | None]) -> None:
        """Parse several at a time. A fault is kept for whoever asks for that file."""

        def open_one(path: str) -> None:
            with suppress(InputError):
                self.table(path, paths[path])

        if unopened := [path for path in paths if path not in self._tables]:
            list(
                map_ordered(open_one, unopened, Runtime(jobs=self._threads), "Reading the files", job_bytes=0)
            )

    def column(self, table: FileTable, name: str) -> Column:
        """A column by its exact name, or part of an array."""
        if name in table.columns:
            return table.columns[name]
        key, index, is_transposed = parse_indexed(name) or (name, (), False)
        whole = table.columns.get(key)
        if key in table.unread:
            raise unread_error(table, key)
        if whole is None or whole.numbers is None:
            raise InputError(f"{table.path} has no column {name!r}. It has {listing(table.columns, 12)}.")
        sizes = zip(index, whole.shape, strict=False)
        if len(index) > len(whole.shape) or any(isinstance(at, int) and at >= size for at, size in sizes):
            raise InputError(f"{table.path}: {name} lies outside an array of the shape {whole.shape}.")
        part = self._part(whole, whole.numbers, index)
        return array_column(name, np.ascontiguousarray(part[:].T) if is_transposed else part)

    def matrix(self, table: FileTable, names: Sequence[str]) -> LazyArray:
        """These columns side by side, as `(rows, columns)`."""
        columns = [self.column(table, name) for name in names]
        if words := [column.name for column in columns if column.numbers is None]:
            raise InputError(f"{table.path}: {listing(words)} must hold numbers.")
        if len({column.shape[0] for column in columns}) > 1:
            raise InputError(f"{table.path}: {listing(names)} differ in length.")
        if all(name in table.columns for name in names):
            return table.matrix(names)
        matrices = [as_matrix(column.numbers) for column in columns if column.numbers is not None]
        return matrices[0] if len(matrices) == 1 else SideBySide(matrices)

    def rows_where(self, table: FileTable, where: Where) -> Ints | None:
        """`None` for all the rows."""
        kept = None
        for name, wanted in where.items():
            coded = self.coded(self.column(table, name))
            holds = coded.by_row((value in wanted for value in coded.values), "" in wanted)
            kept = holds if kept is None else kept & holds
        return None if kept is None else np.flatnonzero(kept)

    def _part(self, column: Column, array: LazyArray, index: Index) -> LazyArray:
        axis = len(index) - 1
        if isinstance(index[0], int):
            array, index = plane(array, index[0]), index[1:]
        elif isinstance(last := index[-1], int) and all(at == slice(None) for at in index[:-1]):
            # One pass serves all the models that lie along this axis.
            if (column, axis) not in self._splits:
                in_front = mapped(array, methodcaller("swapaxes", 1, axis))
                self._splits[column, axis] = split_columns(in_front, self.scratch)
            return self._splits[column, axis][last]
        if index and index[0] != slice(None):
            return array[:][index]
        return mapped(array, itemgetter(index)) if index else array


def _cells(column: Column) -> ColumnCells:
    return column.cells()


def _coded(column: Column) -> Coded:
    return column.cells().coded()
