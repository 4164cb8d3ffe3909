"""JSON that holds a table: records, one record a line, columns, a value for each id, or a bare list."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from corestack_cli.core import limits
from corestack_cli.core.errors import InputError
from corestack_cli.formats.arrow import strings
from corestack_cli.formats.columns import Rows, table_of_rows
from corestack_cli.formats.scratch import Scratch
from corestack_cli.formats.table import Column, FileTable, array_column, unnamed

_DEEPEST = 3
_FEWEST_KEYED_ROWS = 20
"""A mapping with fewer keys is of columns, or of settings, and not of rows."""


def open_json(source: str, path: str, scratch: Scratch) -> FileTable:
    """Open the file `source`, which messages call `path`."""
    limits.at_most(Path(source).stat().st_size, limits.WHOLE_FILE_BYTES, "bytes of JSON", path)
    content = _parse(Path(source).read_bytes(), path)
    lists = _columns(content)
    columns = {name: own for name, cells in lists.items() if (own := _column(name, cells, path, scratch))}
    if not columns:
        raise InputError(f"{path} holds no list of numbers, and no records with the same keys.")
    named = unnamed(0) not in lists
    unread = {name: "holds no list of numbers or text" for name in lists if name not in columns}
    is_table = len({column.shape[0] for column in columns.values()}) == 1
    nested = any(len(column.shape) > 1 for column in columns.values())
    of_arrays = not is_table or (nested and (lists is content or not named))
    return FileTable(path, columns, named, of_arrays, unread=unread)


def _columns(content: Any) -> dict[str, Any]:
    """Takes each `orient` of pandas' `to_json` too."""
    if not isinstance(content, dict):
        return _of_records(content) if _all_are(dict, content) else {unnamed(0): content}
    keys, values, rows = list(content), list(content.values()), content.get("data", [])
    if "schema" in content and _all_are(dict, rows):
        return _of_records(rows)
    if _all_are(list, rows) and isinstance(names := content.get("columns"), list):
        records = [dict(zip(map(str, names), row, strict=False)) for row in rows]
        return {"index": _as_index(content.get("index"))} | _of_records(records)
    width = len(values[0]) if values and isinstance(values[0], dict | list) else 1
    if len(keys) >= max(_FEWEST_KEYED_ROWS, 2 * width):
        if _all_are(dict, values):
            return {"index": _as_index(keys)} | _of_records(values)
        if _all_are(float, values) or _all_are(list, values):
            return {"id": keys, "value": values}
    if width >= _FEWEST_KEYED_ROWS and _all_are(dict, values):
        index = list(values[0])
        return {"index": _as_index(index)} | {name: list(map(content[name].get, index)) for name in keys}
    tables = [value for value in values if _all_are(dict, value) and len(value) >= _FEWEST_KEYED_ROWS]
    if len(tables) == 1:
        # The key of the only records, such as `predictions`, says nothing about each of their fields.
        rest = {key: value for key, value in content.items() if value is not tables[0]}
        return dict(_flattened(rest)) | _of_records(tables[0])
    is_nested = any(isinstance(value, dict) or _all_are(dict, value) for value in values)
    return dict(_flattened(content)) if is_nested else content


def _flattened(content: dict[str, Any], path: str = "") -> Iterator[tuple[str, Any]]:
    """A mapping for each model, such as `{"lgb": {"probs": [...]}}`, gives the column `lgb/probs`."""
    for key, value in content.items():
        if isinstance(value, dict) and path.count("/") < _DEEPEST:
            yield from _flattened(value, f"{path}{key}/")
        elif _all_are(dict, value):
            yield from ((f"{path}{key}/{name}", cells) for name, cells in _of_records(value).items())
        else:
            yield f"{path}{key}", value


def _all_are(kind: type, items: Any) -> bool:
    return isinstance(items, list) and bool(items) and all(isinstance(item, kind) for item in items)


def _as_index(keys: Any) -> Any:
    """JSON's keys are text, even where they number the rows."""
    counts = _all_are(str, keys) and all(re.fullmatch(r"0|[1-9][0-9]{0,17}", key) for key in keys)
    return list(map(int, keys)) if counts else keys


def _of_records(records: Any) -> dict[str, Any]:
    """A mapping inside each record, such as `probs` by class, becomes `probs.cat` and so on."""
    columns: dict[str, Any] = {}
    keys = dict.fromkeys(key for record in records for key in record)
    # Records that share few keys are no table, and would make a huge one.
    for key in keys if len(keys) <= 2 * max(map(len, records)) else records[0]:
        cells = [record.get(key) for record in records]
        if _all_are(dict, cells):
            columns |= {f"{key}.{inner}": [cell.get(inner) for cell in cells] for inner in cells[0]}
        else:
            columns[key] = cells
    return columns


def _parse(data: bytes, path: str) -> Any:
    try:
        try:
            return json.loads(data)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            return [json.loads(line) for line in data.splitlines() if line.strip()]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None


def _column(name: str, cells: Any, path: str, scratch: Scratch) -> Column | None:
    if not isinstance(cells, list) or not cells:
        return None
    kinds = set(map(type, cells))
    if kinds in ({int}, {bool}, {list}) or kinds <= {int, float}:
        with suppress(ValueError):  # Lists of several lengths.
            if (values := np.array(cells)).size and values.dtype.kind in ("bi" if kinds == {int} else "bif"):
                return array_column(name, values)
    if dict in kinds:
        return None
    texts = strings("" if cell is None else str(cell) for cell in cells)
    return table_of_rows(path, Rows([name], [[texts]]), scratch).columns[name]
