"""A table of predictions, encoded as CSV or Parquet."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.formats.arrow import strings, to_numpy
from corestack_cli.writers.columns import Column, IdColumn, LabelColumn, default_columns, extra_columns
from corestack_cli.writers.forecasts import forecast_layout
from corestack_cli.writers.table_layout import TableLayout
from corestack_cli.writers.template import template_layout
from corestack_cli.writers.writer import Export

_FORMULA = r"^\s*(=|[+\-@](?s:.*)(\||[\pL\pN_.]\s*\())"
_NEEDS_QUOTES = r'[,"\r\n]|^[ \t]|[ \t]$'
_INTEGER = r"^(0|-?[1-9][0-9]{0,17})$"


def write_csv(export: Export, path: Path) -> None:
    layout, escaped = _layout(export), 0
    with path.open("wb") as file:
        for columns in chain([[strings([header]) for header in layout.headers]], layout.batches(export)):
            lines, count = _as_lines(columns, escape=not export.settings.raw_text)
            file.write(lines)
            escaped += count
    if escaped:
        log.warning(
            f"{escaped:,} ids or names look like formulas that a spreadsheet would run, so each has a ' "
            "before it. --raw-text writes them as they came."
        )


def csv_of(columns: Mapping[str, Any], escape: bool) -> bytes:
    """A small table of pyarrow columns."""
    parts = ([strings([header]) for header in columns], list(columns.values()))
    return b"".join(_as_lines(part, escape)[0] for part in parts)


def write_parquet(export: Export, path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    layout = _layout(export)
    whole = [_holds_integers(column, export, layout) for column in layout.columns]
    batches = (
        pa.RecordBatch.from_arrays(
            [cells.cast(pa.int64()) if cast else cells for cells, cast in zip(columns, whole, strict=True)],
            layout.headers,
        )
        for columns in layout.batches(export)
    )
    first = next(batches)
    with ParquetWriter(str(path), first.schema) as writer:
        for batch in chain([first], batches):
            writer.write_batch(batch)


def _holds_integers(column: Column, export: Export, layout: TableLayout) -> bool:
    """Whether a column of ids or labels would read back from integers as the same text, unlike `007`."""
    texts: Iterable[Any]
    if isinstance(column, LabelColumn):
        texts = [strings(column.spellings)]
    elif isinstance(column, IdColumn):
        spans = export.pool.spans() if layout.ids is None else [slice(None)]
        texts = (layout.ids_of(export.pool, rows)[column.index] for rows in spans)
    else:
        return False
    return all(pc.all(pc.match_substring_regex(text, _INTEGER), min_count=0).as_py() for text in texts)


def _layout(export: Export) -> TableLayout:
    if export.settings.template is not None:
        layout = template_layout(export, export.settings.template)
    elif export.oof.layout is not None:
        layout = forecast_layout(export, export.oof.layout)
    else:
        layout = TableLayout(default_columns(export))
    layout = replace(layout, columns=[*layout.columns, *extra_columns(export)])
    for header, count in Counter(layout.headers).items():
        if count > 1:
            raise InputError(
                f"Two columns would both be named {header!r}. Name them in a --template, or write .npy."
            )
    return layout


def _as_lines(columns: Sequence[Any], escape: bool) -> tuple[memoryview, int]:
    """CSV lines, and how many cells were escaped."""
    quoted = [_as_cells(own, escape) if pa.types.is_string(own.type) else (own, 0) for own in columns]
    comma, nothing, newline = strings([",", "", "\n"])
    cells = (own.cast(pa.string()) for own, _ in quoted)
    lines = pc.binary_join_element_wise(pc.binary_join_element_wise(*cells, comma), nothing, newline)
    size = int(to_numpy(pc.binary_length(lines)).sum())
    return memoryview(lines.buffers()[2])[:size], sum(count for _, count in quoted)


def _as_cells(texts: Any, escape: bool) -> tuple[Any, int]:
    """CSV cells, quoted only where they must be, and how many were escaped."""
    count = int(pc.sum(pc.match_substring_regex(texts, _FORMULA)).as_py() or 0) if escape else 0
    if count:
        texts = pc.if_else(
            pc.match_substring_regex(texts, _FORMULA), pc.utf8_replace_slice(texts, 0, 0, "'"), texts
        )
    awkward = pc.match_substring_regex(texts, _NEEDS_QUOTES)
    if pc.any(awkward).as_py():
        quoted = pc.replace_substring_regex(pc.replace_substring(texts, '"', '""'), r"(?s)^(.*)$", r'"\1"')
        texts = pc.if_else(awkward, quoted, texts)
    return texts, count
