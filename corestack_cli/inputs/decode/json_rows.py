"""JSON that holds a table: records, one record a line, columns, a value for each id, or a bare list."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from corestack_cli.core import limits
from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.inputs.decode.table import Arrays, unnamed

_FEWEST_KEYED_ROWS = 20
"""A mapping with fewer keys is of columns, or of settings, and not of rows."""


def open_json(source: str, path: str) -> Arrays:
    limits.at_most(Path(source).stat().st_size, limits.WHOLE_FILE_BYTES, "bytes of JSON", path)
    content = _parse(Path(source).read_bytes(), path)
    columns = _columns(content)
    arrays = {name: _array(cells) for name, cells in columns.items() if isinstance(cells, list) and cells}
    usable = {name: array for name, array in arrays.items() if array is not None}
    if not usable:
        raise InputError(f"{path} holds no list of numbers, and no records with the same keys.")
    return Arrays(path, usable, named=unnamed(0) not in columns)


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
    return content


def _all_are(kind: type, items: Any) -> bool:
    return isinstance(items, list) and bool(items) and all(isinstance(item, kind) for item in items)


def _as_index(keys: Any) -> Any:
    """JSON's keys are text, even where they number the rows."""
    counts = _all_are(str, keys) and all(re.fullmatch(r"0|[1-9][0-9]{0,17}", key) for key in keys)
    return list(map(int, keys)) if counts else keys


def _of_records(records: Any) -> dict[str, Any]:
    """A mapping inside each record, such as `probs` by class, becomes `probs.cat` and so on."""
    columns: dict[str, Any] = {}
    for key in records[0]:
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


def _array(cells: list[Any]) -> Array | None:
    if any(isinstance(cell, str) for cell in cells):
        texts = ["" if cell is None else str(cell) for cell in cells]
        fits = 4 * len(texts) * max(map(len, texts)) <= limits.WHOLE_FILE_BYTES
        return np.array(texts, dtype=str) if fits else None
    try:
        exact = all(type(cell) is type(cells[0]) for cell in cells) and isinstance(cells[0], int)
        values = np.array(cells, dtype=type(cells[0]) if exact else np.float64)
    except (ValueError, TypeError, OverflowError):
        return None
    return values if values.size else None
