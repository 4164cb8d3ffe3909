"""JSON that holds a table: records, one record a line, named columns, or a bare list."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.readers import limits
from corestack_cli.readers.decode.table import Arrays, unnamed


def open_json(source: str, path: str) -> Arrays:
    limits.at_most(Path(source).stat().st_size, limits.WHOLE_FILE_BYTES, "bytes of JSON", path)
    content = _parse(Path(source).read_bytes(), path)
    if isinstance(content, list) and content and all(isinstance(row, dict) for row in content):
        content = {key: [row.get(key) for row in content] for key in content[0]}
    named = isinstance(content, dict)
    columns = content if named else {unnamed(0): content}
    arrays = {name: _array(cells) for name, cells in columns.items() if isinstance(cells, list) and cells}
    usable = {name: array for name, array in arrays.items() if array is not None}
    if not usable:
        raise InputError(f"{path} holds no list of numbers, and no records with the same keys.")
    return Arrays(path, usable, named)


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
