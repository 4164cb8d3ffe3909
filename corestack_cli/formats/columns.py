"""From batches of rows, read once, to columns that can be read in any order and any number of times."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from corestack_cli.core.arrays import Array, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.formats.arrow import to_arrow, to_numpy
from corestack_cli.formats.cell_values import Reading, cells_of, is_integral, reading_of
from corestack_cli.formats.cells import ArrayCells, ColumnCells
from corestack_cli.formats.lazy import Joined, LazyArray, part_of
from corestack_cli.formats.scratch import RowBuffer, Scratch
from corestack_cli.formats.table import Column, CsvOptions, FileTable, Junk, NoRowsError

_PIECE_BYTES = 2**20
"""Of the rows that are stored together, in a narrow table."""
_COLUMN_PIECE_BYTES = 2**15
_LARGEST_PIECE_BYTES = 2**26
_SAMPLED_PIECES = 3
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
    """Some rows of one column, as an Arrow message."""

    message: LazyArray
    kind: Any
    rows: int
    integral: bool

    def array(self) -> Any:
        return pa.ipc.read_record_batch(pa.py_buffer(self.message[:]), _schema(self.kind)).column(0)


@dataclass(frozen=True)
class _Numbers:
    """A piece of integers, read as floats."""

    piece: _Piece
    dtype: np.dtype[Any] = np.dtype(np.float64)  # noqa: RUF009 (immutable)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.piece.rows,)

    def __getitem__(self, rows: slice, /) -> Array:
        return to_numpy(self.piece.array()[rows].cast(pa.float64(), safe=False))

    def take_rows(self, rows: Ints) -> Array:
        return to_numpy(self.piece.array().take(to_arrow(rows)).cast(pa.float64(), safe=False))


def table_of_rows(path: str, rows: Rows, scratch: Scratch) -> FileTable:
    if twice := [name for name, count in Counter(rows.names).items() if count > 1]:
        raise InputError(f"{path} has two columns named {twice[0]!r}. Rename or remove one.")
    stored = dict(zip(rows.names, _store(rows, scratch), strict=True))
    count = sum(piece.rows for piece in stored[rows.names[0]])
    if not count:
        raise NoRowsError(f"{path} has no rows.")
    decimal = rows.csv.decimal if rows.csv else "."
    # Ids and labels are mostly read as cells, so integers are converted only if they are asked for.
    readings = {name: reading_of(_sample(own), decimal) for name, own in stored.items() if not _integral(own)}
    # The others follow each other in one buffer, so that a block of rows is read from one file.
    buffer = RowBuffer(scratch, (), np.float64)
    converted = {name: _convert(stored[name], own, buffer) for name, own in readings.items() if own.numeric}
    values, columns = buffer.finish(), {}
    for name, pieces in stored.items():
        numbers: LazyArray | None = None
        start, junk = converted.get(name) or (None, None)
        if start is not None:
            numbers = part_of(values, start, (count, *readings[name].shape))
        elif name not in readings:
            numbers = Joined([_Numbers(piece) for piece in pieces])
        cells = partial(_cells, pieces, readings.get(name, Reading()).decimal, numbers)
        columns[name] = Column(name, (count,) if numbers is None else numbers.shape, numbers, cells, junk)
    named = rows.csv is None or rows.csv.header
    return FileTable(path, columns, named, csv=rows.csv, unread=rows.unread)


def _store(rows: Rows, scratch: Scratch) -> list[list[_Piece]]:
    """The pieces of each column."""
    buffer, width = RowBuffer(scratch, (), np.uint8), len(rows.names)
    entries = []
    for arrays in _regrouped(
        rows.batches, min(max(_PIECE_BYTES, _COLUMN_PIECE_BYTES * width), _LARGEST_PIECE_BYTES)
    ):
        messages = [pa.RecordBatch.from_arrays([a], schema=_schema(a.type)).serialize() for a in arrays]
        buffer.extend([np.frombuffer(message, np.uint8) for message in messages])
        entries += [(m.size, a.type, len(a), is_integral(a)) for m, a in zip(messages, arrays, strict=True)]
    data, start, pieces = buffer.finish(), 0, []
    for size, kind, count, integral in entries:
        pieces.append(_Piece(part_of(data, start, (size,)), kind, count, integral))
        start += size
    return [pieces[at::width] for at in range(width)]


@cache
def _schema(kind: Any) -> Any:
    return pa.schema([("", kind)])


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


def _integral(pieces: Sequence[_Piece]) -> bool:
    return all(piece.integral for piece in pieces)


def _sample(pieces: Sequence[_Piece]) -> list[Any]:
    """Filled cells from all over a column."""
    for step in dict.fromkeys((-(-len(pieces) // _SAMPLED_PIECES), 1)):
        arrays = (piece.array() for piece in pieces[::step])
        filled = (array.drop_null() if array.null_count else array for array in arrays)
        if sample := [_some_of(array) for array in filled if len(array)]:
            return sample
    return []


def _some_of(array: Any) -> Any:
    if len(array) <= _SAMPLED_CELLS:
        return array
    # At uneven steps, which no pattern in the rows is likely to follow.
    return array.take(to_arrow((np.arange(_SAMPLED_CELLS) * 0.6180339887 % 1 * len(array)).astype(np.int64)))


def _convert(pieces: Sequence[_Piece], reading: Reading, buffer: RowBuffer) -> tuple[int, Junk | None] | None:
    """Append a column's numbers, and give where they start. `None` unless most filled cells are numbers."""
    start, rows, sound, bad, first = len(buffer), 0, 0, 0, None
    for piece in pieces:
        values, junk = reading.numbers(array := piece.array())
        buffer.append(values.reshape(-1))
        if first is None and junk.any():
            at = int(junk.argmax())
            first = rows + at, str(array[at].as_py())[:60]
        sound += piece.rows - int(np.count_nonzero(np.isnan(values.reshape(piece.rows, -1)).all(axis=1)))
        bad += int(np.count_nonzero(junk))
        rows += piece.rows
    if first is None:
        return start, None
    return (start, Junk(*first)) if sound > bad else None


def _cells(pieces: Sequence[_Piece], decimal: str, numbers: LazyArray | None) -> ColumnCells:
    if numbers is not None and len(numbers.shape) > 1:
        return ArrayCells(numbers[:])
    return cells_of([piece.array() for piece in pieces], decimal)
