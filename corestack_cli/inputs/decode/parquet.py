"""Parquet, and Arrow files (Feather) and streams."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corestack_cli.core import limits
from corestack_cli.core.errors import InputError
from corestack_cli.formats.lazy import Scratch
from corestack_cli.inputs.decode import arrow
from corestack_cli.inputs.decode.table import Column, Loaded, NoRowsError, head_rows

_BATCH_CELLS = 2**20
_FEATHER = b"ARROW1"


class _Range(msgspec.Struct):
    name: str | None
    start: int
    step: int


class _Pandas(msgspec.Struct):
    index_columns: list[str | _Range]


@dataclass(frozen=True, eq=False)
class Columnar:
    path: str
    source: str
    parquet: bool
    columns: Mapping[str, Column]
    named: bool = True

    def load(self, numbers: Sequence[Sequence[str]], cells: Sequence[str], scratch: Scratch) -> Loaded:
        def batches(wanted: Sequence[str]) -> Iterator[arrow.Batch]:
            rows = max(1, _BATCH_CELLS // sum(self.columns[name].width for name in wanted))
            return _batches(self.source, self.path, self.parquet, wanted, rows)

        with _arrow_errors(self.path):
            return arrow.collect(self, batches, numbers, cells, {}, scratch)


def open_columnar(source: str, path: str, parquet: bool) -> Columnar:
    with _arrow_errors(path):
        batches = _batches(source, path, parquet, None, head_rows(1))
        first = next(batches, None)
        if not first:
            raise NoRowsError(f"{path} has no rows.")
        rows = head_rows(len(first))
        columns = _columns({name: array[:rows] for name, array in first.items()}, path)
        if any(column.blank for column in columns.values()):
            last = deque(batches, maxlen=1) or [{name: array[rows:] for name, array in first.items()}]
            ends = {name: pa.concat_arrays([first[name][:rows], last[0][name][-rows:]]) for name in columns}
            columns = _columns(ends, path)
        return Columnar(path, source, parquet, columns)


def _columns(heads: arrow.Batch, path: str) -> dict[str, Column]:
    return {name: column for name, array in heads.items() if (column := _column(name, array, path))}


@contextmanager
def _arrow_errors(path: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is damaged, or holds a type that is not read: {error}") from None


def _batches(
    source: str, path: str, parquet: bool, wanted: Sequence[str] | None, rows: int
) -> Iterator[arrow.Batch]:
    with pa.OSFile(source) as file:
        if parquet:
            from pyarrow.parquet import ParquetFile

            reader = ParquetFile(file, pre_buffer=False, page_checksum_verification=True)
            limits.at_most(reader.metadata.num_columns, limits.COLUMNS, "columns", path)
            cells = reader.metadata.num_rows * len(wanted or "1")
            limits.check_unpacked(cells, Path(source).stat().st_size, path)
            schema = reader.schema_arrow
            stored = wanted if wanted and set(wanted) <= set(schema.names) else None
            batches = reader.iter_batches(rows, columns=stored, use_threads=False)
        elif file.read_at(len(_FEATHER), 0) == _FEATHER:
            feather = pa.ipc.open_file(file)
            schema, batches = feather.schema, map(feather.get_batch, range(feather.num_record_batches))
        else:
            file.seek(0)
            batches = pa.ipc.open_stream(file)
            schema = batches.schema
        index, start, unpacked = _pandas_index(schema), 0, 0
        for batch in batches:
            batch.validate(full=True)
            unpacked += batch.get_total_buffer_size()  # Older pyarrows have no `nbytes` for string views.
            limits.check_unpacked(unpacked, Path(source).stat().st_size, path)
            if len(set(batch.schema.names)) < batch.num_columns:
                raise InputError(f"{path} has two columns of one name. Rename or remove one.")
            if batch.num_rows:
                yield _index_first(_plain_columns(batch), index, range(start, start + batch.num_rows))
            start += batch.num_rows


def _plain_columns(batch: Any) -> dict[str, Any]:
    """With a column for each field of a struct, and polars' categories in a type that pyarrow can decode."""
    columns: dict[str, Any] = {}
    for name, array in zip(batch.schema.names, batch.columns, strict=True):
        if pa.types.is_struct(array.type):
            columns |= {f"{name}.{f.name}": own for f, own in zip(array.type, array.flatten(), strict=True)}
        elif pa.types.is_dictionary(array.type) and pa.types.is_string_view(array.type.value_type):
            columns[name] = array.dictionary.cast(pa.string()).take(array.indices)
        else:
            columns[name] = array
    return columns


def _pandas_index(schema: Any) -> list[str | _Range]:
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode((schema.metadata or {}).get(b"pandas", b""), type=_Pandas).index_columns
    return []


def _index_first(columns: arrow.Batch, index: Sequence[str | _Range], rows: range) -> arrow.Batch:
    """A data frame's index where CSV has it. pandas stores it last, and evenly spaced ids not at all."""
    first: dict[str, Any] = {}
    for level in index:
        if isinstance(level, str):
            first |= {level: columns[level]} if level in columns else {}
        elif level.name and max(abs(level.start), abs(level.step) * rows.stop) < 2**62:
            first[level.name] = arrow.to_arrow(level.start + level.step * np.arange(rows.start, rows.stop))
    return {**first, **columns}


def _column(name: str, array: Any, path: str) -> Column | None:
    """`None` for a type that cannot hold ids, labels or predictions."""
    kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    width = 1
    if arrow.is_list(kind):
        kind, width = kind.value_type, pc.max(pc.list_value_length(array)).as_py() or 1
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    if any(test(kind) for test in tests):
        values = arrow.as_numbers(array, width, None, f"{path}, column {name!r}")
        return Column(name, values if width > 1 else values.ravel())
    try:
        return Column(name, np.array([text[:256] for text in arrow.as_text(array).to_pylist()], dtype=str))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
