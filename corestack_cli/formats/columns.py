"""From batches of rows, read once, to columns that can be read in any order and any number of times."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from corestack_cli.core.errors import InputError
from corestack_cli.formats.arrow import to_arrow
from corestack_cli.formats.cell_values import Reading, cells_of, reading_of
from corestack_cli.formats.cells import ArrayCells, ColumnCells
from corestack_cli.formats.lazy import LazyArray, RowBuffer, Scratch, part_of
from corestack_cli.formats.table import Column, CsvOptions, FileTable, Junk, NoRowsError

_PIECE_BYTES = 2**21
"""Of the rows that are stored together, in a narrow table."""
_COLUMN_PIECE_BYTES = 2**15
_LARGEST_PIECE_BYTES = 2**26
_SAMPLED_PIECES = 4
_SAMPLED_CELLS = 32
"""From each of those pieces."""


@dataclass(frozen=True)
class Rows:
    """A table as a format's reader gives it."""

    names: Sequence[str]
    batches: Iterable[Sequence[Any]]
    """Each a pyarrow array for every name."""
    csv: CsvOptions | None = None
    unread: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Piece:
    """Where some rows of one column are stored."""

    start: int
    stop: int
    schema: Any


@dataclass(frozen=True)
class _Stored:
    """One column as it was read."""

    data: LazyArray
    pieces: Sequence[_Piece]

    def arrays(self, step: int = 1) -> Iterator[Any]:
        for piece in self.pieces[::step]:
            message = pa.py_buffer(self.data[piece.start : piece.stop])
            yield pa.ipc.read_record_batch(message, piece.schema).column(0)

    def sample(self) -> list[Any]:
        """Filled cells from all over the column."""
        for step in dict.fromkeys((-(-len(self.pieces) // _SAMPLED_PIECES), 1)):
            filled = (array.drop_null() for array in self.arrays(step))
            if sample := [_some_of(array) for array in filled if len(array)]:
                return sample
        return []


def table_of_rows(path: str, rows: Rows, scratch: Scratch) -> FileTable:
    if twice := [name for name, count in Counter(rows.names).items() if count > 1]:
        raise InputError(f"{path} has two columns named {twice[0]!r}. Rename or remove one.")
    count, stored = _store(rows, scratch)
    if not count:
        raise NoRowsError(f"{path} has no rows.")
    # The columns of numbers follow each other in one buffer, so that a block of rows is read from one file.
    buffer, decimal = RowBuffer(scratch, (), np.float64), rows.csv.decimal if rows.csv else "."
    converted = []
    for name, column in zip(rows.names, stored, strict=True):
        reading, start = reading_of(column.sample(), decimal), len(buffer)
        numeric, junk = _convert(column, reading, buffer) if reading.numeric else (False, None)
        converted.append((name, column, reading, start if numeric else None, junk))
    values, columns = buffer.finish(), {}
    for name, column, reading, first, junk in converted:
        shape = (count,) if first is None else (count, *reading.shape)
        numbers = None if first is None else part_of(values, first, shape)
        columns[name] = Column(name, shape, numbers, partial(_cells, column, reading.decimal, numbers), junk)
    named = rows.csv is None or rows.csv.header
    return FileTable(path, columns, named, csv=rows.csv, unread=rows.unread)


def _store(rows: Rows, scratch: Scratch) -> tuple[int, list[_Stored]]:
    """The number of rows, and each column."""
    buffer, count = RowBuffer(scratch, (), np.uint8), 0
    pieces: list[list[_Piece]] = [[] for _ in rows.names]
    schemas: dict[Any, Any] = {}
    size = min(max(_PIECE_BYTES, _COLUMN_PIECE_BYTES * len(rows.names)), _LARGEST_PIECE_BYTES)
    for arrays in _regrouped(rows.batches, size):
        messages, start = [], len(buffer)
        for own, array in zip(pieces, arrays, strict=True):
            schema = schemas.setdefault(array.type, pa.schema([("", array.type)]))
            messages.append(pa.RecordBatch.from_arrays([array], schema=schema).serialize())
            own.append(_Piece(start, start + messages[-1].size, schema))
            start = own[-1].stop
        buffer.append(np.frombuffer(b"".join(messages), np.uint8))
        count += len(arrays[0])
    data = buffer.finish()
    return count, [_Stored(data, own) for own in pieces]


def _regrouped(batches: Iterable[Sequence[Any]], size: int) -> Iterator[Sequence[Any]]:
    """Batches of about `size` bytes, as a wide table comes only a few rows at a time."""
    group: list[Sequence[Any]] = []
    held, types = 0, None
    for batch in batches:
        own_types = [array.type for array in batch]
        if group and (held >= size or own_types != types):
            yield _joined(group)
            group, held = [], 0
        group.append(batch)
        held, types = held + sum(array.get_total_buffer_size() for array in batch), own_types
    if group:
        yield _joined(group)


def _joined(batches: Sequence[Sequence[Any]]) -> Sequence[Any]:
    return batches[0] if len(batches) == 1 else list(map(pa.concat_arrays, zip(*batches, strict=True)))


def _some_of(array: Any) -> Any:
    if len(array) <= _SAMPLED_CELLS:
        return array
    # At uneven steps, which no pattern in the rows is likely to follow.
    return array.take(to_arrow((np.arange(_SAMPLED_CELLS) * 0.6180339887 % 1 * len(array)).astype(np.int64)))


def _convert(column: _Stored, reading: Reading, buffer: RowBuffer) -> tuple[bool, Junk | None]:
    """Append its numbers. Whether they are more than half of its filled cells, and what the others are."""
    rows = sound = bad = 0
    first = None
    for array in column.arrays():
        values, junk = reading.numbers(array)
        buffer.append(values.reshape(-1))
        if first is None and junk.any():
            at = int(junk.argmax())
            first = rows + at, str(array[at].as_py())[:60]
        empty = np.isnan(values.reshape(len(array), -1)).all(axis=1)
        rows, sound, bad = rows + len(array), sound + len(array) - int(empty.sum()), bad + int(junk.sum())
    if first is None:
        return True, None
    return (True, Junk(bad, *first)) if sound > bad else (False, None)


def _cells(column: _Stored, decimal: str, numbers: LazyArray | None) -> ColumnCells:
    if numbers is not None and len(numbers.shape) > 1:
        return ArrayCells(numbers[:])
    return cells_of(list(column.arrays()), decimal)
