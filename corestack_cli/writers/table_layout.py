"""A table of predictions as batches of pyarrow columns, with its rows in the order asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corestack_cli.core.arrays import Array, Ints
from corestack_cli.core.pool import Pool
from corestack_cli.formats.arrow import strings, to_arrow
from corestack_cli.formats.lazy import pieces_of
from corestack_cli.formats.scratch import RowBuffer, Scratch, gather
from corestack_cli.writers.columns import Column, IdColumn, LabelColumn, NumberColumn, SetColumn, TopColumn
from corestack_cli.writers.writer import Export

_BATCH_CELLS = 2**19


@dataclass(frozen=True)
class TableLayout:
    columns: Sequence[Column]
    ids: Sequence[Any] | None = None
    """A template's ids, as pyarrow strings, in place of the pool's."""
    order: Ints | None = None
    """The pool's row for each row of the table."""

    @property
    def headers(self) -> list[str]:
        return [column.name for column in self.columns]

    def batches(self, export: Export) -> Iterator[list[Any]]:
        """A pyarrow array for each column, a bounded number of rows at a time."""
        start = 0
        for numbers in self._numbers(export):
            rows = slice(start, start + len(numbers[0]))
            ids, in_turn, start = self.ids_of(export.pool, rows), iter(numbers), rows.stop
            yield [
                ids[column.index] if isinstance(column, IdColumn) else _cells(column, next(in_turn))
                for column in self.columns
            ]

    def ids_of(self, pool: Pool, rows: slice) -> list[Any]:
        if self.ids is not None:
            return [text[rows] for text in self.ids]
        return [strings(column[rows].tolist()) for column in pool.ids.values()]

    def _numbers(self, export: Export) -> Iterator[list[Array]]:
        """Of the columns that are not ids."""
        columns = [column for column in self.columns if not isinstance(column, IdColumn)]
        blocks = ([column.read(block) for column in columns] for block in export.blocks)
        step = max(1, _BATCH_CELLS // len(self.columns))
        for block in blocks if self.order is None else _reordered(blocks, self.order):
            for start in range(0, len(block[0]), step):
                yield [numbers[start : start + step] for numbers in block]


def _cells(column: NumberColumn | LabelColumn | TopColumn | SetColumn, numbers: Array) -> Any:
    if isinstance(column, SetColumn):
        members = strings(column.spellings).take(to_arrow(np.nonzero(numbers)[1].astype(np.int32)))
        ends = np.append(0, np.count_nonzero(numbers, axis=1).cumsum()).astype(np.int32)
        return pc.binary_join(pa.ListArray.from_arrays(to_arrow(ends), members), strings([" "])[0])
    if isinstance(column, TopColumn):
        places = (strings(column.spellings).take(to_arrow(own.astype(np.int32))) for own in numbers.T)
        return pc.binary_join_element_wise(*places, strings([" "])[0])
    if isinstance(column, LabelColumn):
        return strings(column.spellings).take(to_arrow(numbers.astype(np.int32)))
    return to_arrow(numbers.astype(column.dtype))


def _reordered(blocks: Iterator[list[Array]], order: Ints) -> Iterator[list[Array]]:
    first = next(blocks)
    edges = np.cumsum([numbers[0].size for numbers in first])
    with Scratch() as scratch:
        buffer = RowBuffer(scratch, (int(edges[-1]),), np.float64)
        for block in chain([first], blocks):
            buffer.append(np.column_stack(block))
        for piece in pieces_of(gather(buffer.finish(), order, scratch)):
            columns = zip(np.split(piece, edges[:-1], axis=1), first, strict=True)
            yield [numbers.reshape(-1, *like.shape[1:]) for numbers, like in columns]
