"""The rows of Parquet, and of Arrow files (Feather) and streams."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any
from uuid import UUID

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corestack_cli.core import limits
from corestack_cli.core.errors import InputError
from corestack_cli.formats.arrow import strings, to_arrow, to_numpy
from corestack_cli.formats.cell_values import is_list
from corestack_cli.formats.columns import Rows
from corestack_cli.formats.table import NoRowsError

_BATCH_CELLS = 2**20
_BATCH_BYTES = 2**25
_MOST_ZEROS = 64
"""For each value of a sparse vector."""
_SPARK_VECTOR = ["type", "size", "indices", "values"]


class _Range(msgspec.Struct):
    name: str | None
    start: int
    step: int


class _Pandas(msgspec.Struct):
    index_columns: list[str | _Range]


def columnar_rows(source: str, path: str) -> Rows:
    """Open the file `source`, which messages call `path`."""
    batches = _batches(source, path)
    if (first := next(batches, None)) is None:
        raise NoRowsError(f"{path} has no rows.")
    unread = {name: f"holds {a.type}, which is not read" for name, a in first if not _is_read(a.type)}
    arrays = (
        [a if _is_read(a.type) else pa.nulls(len(a), pa.string()) for name, a in batch if name not in unread]
        for batch in chain([first], batches)
    )
    if len(unread) == len(first):
        raise InputError(f"{path} holds no column of numbers or text.")
    return Rows([name for name, _ in first if name not in unread], arrays, unread=unread)


def _batches(source: str, path: str) -> Iterator[list[tuple[str, Any]]]:
    size, start, unpacked = Path(source).stat().st_size, 0, 0
    try:
        with pa.OSFile(source) as file:
            schema, batches = _open(file, path)
            index = _pandas_index(schema)
            for batch in filter(len, batches):
                batch.validate(full=True)
                columns = [c for pair in zip(schema.names, batch.columns, strict=True) for c in _plain(*pair)]
                unpacked += sum(array.get_total_buffer_size() for _, array in columns)
                limits.check_unpacked(max(unpacked, start + len(batch)), size, path)
                yield _index_first(columns, index, range(start, start + len(batch)))
                start += len(batch)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is damaged or cut short: {error}") from None


def _open(file: Any, path: str) -> tuple[Any, Iterator[Any]]:
    magic = file.read(6)
    file.seek(0)
    if magic == b"ARROW1":
        feather = pa.ipc.open_file(file)
        return feather.schema, map(feather.get_batch, range(feather.num_record_batches))
    if not magic.startswith(b"PAR1"):
        stream = pa.ipc.open_stream(file)
        return stream.schema, stream
    from pyarrow.parquet import ParquetFile  # Slow to load.

    reader = ParquetFile(file, pre_buffer=False, page_checksum_verification=True)
    metadata = reader.metadata
    limits.at_most(metadata.num_columns, limits.COLUMNS, "columns", path)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    if (group := next((group for group in groups if group.num_rows), None)) is None:
        return reader.schema_arrow, iter(())
    cells = sum(group.column(at).num_values for at in range(group.num_columns))
    limits.check_unpacked(max(cells, metadata.num_rows), file.size(), path)
    batches = 1 + max(cells // _BATCH_CELLS, group.total_byte_size // _BATCH_BYTES)
    return reader.schema_arrow, reader.iter_batches(-(-group.num_rows // batches), use_threads=False)


def _plain(name: str, array: Any) -> list[tuple[str, Any]]:
    """In one of the few types that are read, with a column for each field of a struct."""
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return _plain(name, _of_extension(array))
    if pa.types.is_struct(kind):
        if [field.name for field in kind] == _SPARK_VECTOR:
            return [(name, _spark_vectors(array))]
        fields = zip(kind, array.flatten(), strict=True)
        return [column for field, own in fields for column in _plain(f"{name}.{field.name}", own)]
    if pa.types.is_dictionary(kind):
        return [(own, values.take(array.indices)) for own, values in _plain(name, array.dictionary)]
    if pa.types.is_float16(kind):
        return [(name, to_arrow(to_numpy(array).astype(np.float32)))]
    texts = (pa.types.is_string_view, pa.types.is_large_string, pa.types.is_decimal, pa.types.is_null)
    return [(name, array.cast(pa.string()) if any(test(kind) for test in texts) else array)]


def _of_extension(array: Any) -> Any:
    kind, values = array.type, array.storage
    if kind.extension_name == "arrow.uuid":
        return strings(str(UUID(bytes=value)) if value else "" for value in values.to_pylist())
    if kind.extension_name == "arrow.fixed_shape_tensor":
        size = values.type.list_size
        order = np.arange(size).reshape(kind.shape).transpose(kind.permutation or range(len(kind.shape)))
        firsts = size * (values.offset + np.arange(len(values)))
        values = values.values.take(to_arrow(np.add.outer(firsts, order).ravel()))
        for length in order.shape[:0:-1]:
            values = pa.FixedSizeListArray.from_arrays(values, length)
        return pa.FixedSizeListArray.from_arrays(values, order.shape[0], mask=array.is_null())
    return values


def _spark_vectors(vectors: Any) -> Any:
    """Spark ML stores each vector dense, or as its size and the places and values that are not zero.

    Vectors that are nearly all zeros are features, and are left as they are.
    """
    kinds, sizes, places, values = vectors.flatten()
    # Where every vector is dense, pandas leaves these with no type.
    sizes, places = sizes.cast(pa.int64()), places.cast(pa.large_list(pa.int64()))
    counts = to_numpy(pc.list_value_length(values), 0)
    sparse = to_numpy(kinds, 1) == 0
    widths = np.where(sparse, to_numpy(sizes, 0), counts).clip(0)
    offsets = np.r_[0, np.cumsum(widths)]
    if offsets[-1] > _MOST_ZEROS * (counts.sum() + len(vectors)):
        return vectors
    row_of = np.repeat(np.arange(len(vectors)), counts)
    at = np.arange(len(row_of)) - np.r_[0, np.cumsum(counts)][row_of]
    given = to_numpy(places.take(to_arrow(np.flatnonzero(sparse))).flatten(), -1)
    if len(given) != sparse[row_of].sum() or ((given < 0) | (given >= widths[row_of][sparse[row_of]])).any():
        return vectors
    at[sparse[row_of]] = given
    dense = np.zeros(offsets[-1])
    dense[offsets[row_of] + at] = to_numpy(values.flatten())
    return pa.LargeListArray.from_arrays(to_arrow(offsets), to_arrow(dense))


def _is_read(kind: Any) -> bool:
    while is_list(kind):
        kind = kind.value_type
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_string)
    return any(test(kind) for test in (*tests, pa.types.is_timestamp, pa.types.is_date, pa.types.is_time))


def _pandas_index(schema: Any) -> list[str | _Range]:
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode((schema.metadata or {}).get(b"pandas", b""), type=_Pandas).index_columns
    return []


def _index_first(
    columns: list[tuple[str, Any]], index: Sequence[str | _Range], rows: range
) -> list[tuple[str, Any]]:
    """A data frame's index where CSV has it. pandas stores it last, and evenly spaced ids not at all."""
    names = [name for name, _ in columns]
    ranges = [
        (level.name, to_arrow(level.start + level.step * np.arange(rows.start, rows.stop)))
        for level in index
        if isinstance(level, _Range) and level.name and level.name not in names
        if abs(level.start) + abs(level.step) * rows.stop < 2**63
    ]
    return ranges + sorted(columns, key=lambda column: column[0] not in index)
