"""A table that Spark, Dask or pyarrow wrote as a folder of parts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from corestack_cli.core.errors import InputError
from corestack_cli.formats.lazy import Joined, Scratch
from corestack_cli.inputs.decode.table import HEAD_ROWS, Column, FileTable, Loaded


@dataclass(frozen=True, eq=False)
class Parts:
    path: str
    tables: Sequence[FileTable]
    named: bool

    @cached_property
    def columns(self) -> Mapping[str, Column]:
        first = self.tables[0]
        if odd := next((table for table in self.tables if list(table.columns) != list(first.columns)), None):
            raise InputError(f"{first.path} and {odd.path} are parts of one table, but have other columns.")
        return {name: self._column(name) for name in first.columns}

    def _column(self, name: str) -> Column:
        head, *rest = (table.columns[name].head for table in self.tables)
        for more in rest:
            is_alike = more.shape[1:] == head.shape[1:] and more.dtype.kind == head.dtype.kind
            if is_alike and 2 * len(head) < HEAD_ROWS:
                head = np.concatenate([head, more])
        return Column(name, head)

    def load(self, numbers: Sequence[Sequence[str]], cells: Sequence[str], scratch: Scratch) -> Loaded:
        parts = [table.load(numbers, cells, scratch) for table in self.tables]
        whole = {name: parts[0].cells[name].followed_by([p.cells[name] for p in parts[1:]]) for name in cells}
        return Loaded([Joined(own) for own in zip(*(part.numbers for part in parts), strict=True)], whole)
