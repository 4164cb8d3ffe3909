"""Which columns a table of predictions has, and in what order its rows come."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.formats.lazy import RowBuffer, Scratch, gather, spans_of
from corestack_cli.inputs.decode.arrow import strings, to_arrow
from corestack_cli.writers.writer import Export, Predicted


class OutputColumn(Protocol):
    def cells(self, ids: Sequence[Any], values: Floats) -> Any:
        """A pyarrow array, from some rows' ids and their `packed` values."""
        ...


@dataclass(frozen=True)
class IdCells:
    index: int

    def cells(self, ids: Sequence[Any], values: Floats) -> Any:
        return ids[self.index]


@dataclass(frozen=True)
class NumberCells:
    index: int
    dtype: type[np.generic]

    def cells(self, ids: Sequence[Any], values: Floats) -> Any:
        return to_arrow(values[:, self.index].astype(self.dtype))


@dataclass(frozen=True)
class LabelCells:
    index: int
    names: Sequence[str]

    def cells(self, ids: Sequence[Any], values: Floats) -> Any:
        return strings(self.names).take(to_arrow(values[:, self.index].astype(np.int32)))


@dataclass(frozen=True)
class TableLayout:
    headers: Sequence[str]
    columns: Sequence[OutputColumn]
    ids: Sequence[Any] | None = None
    """A template's ids, as pyarrow strings, in place of the pool's."""
    order: Ints | None = None
    """The pool's row for each row of the table."""

    def rows(self, export: Export) -> Iterator[tuple[list[Any], Floats]]:
        """The ids and the packed values, a run of rows at a time."""
        start = 0
        for values in map(packed, export.blocks) if self.order is None else _reordered(export, self.order):
            rows = slice(start, start := start + len(values))
            yield self.ids_of(export, rows), values

    def ids_of(self, export: Export, rows: slice) -> list[Any]:
        if self.ids is not None:
            return [text[rows] for text in self.ids]
        return [strings(column[rows].tolist()) for column in export.pool.ids.values()]


def packed(block: Predicted) -> Floats:
    """One matrix: the C values, then the decisions (one column, or C for multilabel), then any others."""
    decisions = [] if block.decisions is None else [block.decisions]
    return np.column_stack([block.values, *decisions, *block.columns.values()]).astype(np.float64, copy=False)


def default_layout(export: Export) -> TableLayout:
    """The ids, then a column for each class, or one that is named as the label was."""
    pool = export.pool
    hard = export.settings.write == "labels"
    label = next(iter(export.oof.get("columns", {}).get("labels", ())), "#")
    if pool.task == "multilabel" or (pool.task == "multiclass" and not hard):
        headers = list(pool.classes)
        columns = [class_column(export, index, hard) for index in range(len(pool.classes))]
    else:
        headers = [
            "prediction" if label.startswith("#") or len(export.oof["columns"]["labels"]) > 1 else label
        ]
        spellings = export.oof.get("label_values", pool.classes)
        columns = [
            LabelCells(len(pool.classes), spellings)
            if hard
            else class_column(export, len(pool.classes) - 1, False)
        ]
    id_headers = ["id" if name.startswith("#") and len(pool.ids) == 1 else name for name in pool.ids]
    return with_extras(
        export, TableLayout([*id_headers, *headers], [*map(IdCells, range(len(pool.ids))), *columns])
    )


def class_column(export: Export, index: int, hard: bool) -> OutputColumn:
    """One class's probability or, if `hard`, whether it is chosen."""
    pool = export.pool
    if not hard:
        return NumberCells(index, pool.dtype.type)
    if pool.task == "multilabel":
        return NumberCells(len(pool.classes) + index, np.int8)
    return LabelCells(len(pool.classes), [str(int(other == index)) for other in range(len(pool.classes))])


def with_extras(export: Export, layout: TableLayout) -> TableLayout:
    """Add the columns that `--uncertainty` asks for."""
    names = list(next(iter(export.blocks)).columns) if export.settings.uncertainty else []
    headers = [*layout.headers, *names]
    if len(set(headers)) < len(headers):
        twice = next(header for header in headers if headers.count(header) > 1)
        raise InputError(
            f"Two columns would both be named {twice!r}. Name them in a --template, or write .npy."
        )
    extras = [NumberCells(index - len(names), np.float32) for index in range(len(names))]
    return TableLayout(headers, [*layout.columns, *extras], layout.ids, layout.order)


def _reordered(export: Export, order: Ints) -> Iterator[Floats]:
    with closing(Scratch()) as scratch:
        buffer = RowBuffer(scratch, packed(next(iter(export.blocks))).shape[1:], np.float64)
        for block in export.blocks:
            buffer.append(packed(block))
        values = gather(buffer.finish(), order, scratch)
        yield from (values[rows] for rows in spans_of(values))
