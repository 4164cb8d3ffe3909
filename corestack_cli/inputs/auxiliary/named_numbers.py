"""A number for each name, from a table of two columns, a YAML or JSON mapping, or a list of records."""

from collections.abc import Mapping
from contextlib import closing

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing
from corestack_cli.formats.lazy import Scratch
from corestack_cli.formats.yaml_text import load_as_text
from corestack_cli.inputs.decode.formats import decode, reading
from corestack_cli.inputs.discover import suffix_of

NamedNumbers = tuple[list[str] | None, Floats]
"""The names, or `None` for bare numbers; and the numbers, with NaN for anything else."""


def read_named_numbers(path: str, key: str, value: str) -> NamedNumbers:
    """`key` and `value` are the usual headers, such as `model` and `cost`."""
    read = _from_yaml if suffix_of(path) in (".yaml", ".yml", ".json") else _from_table
    return read(path, key, value)


def _from_yaml(path: str, key: str, value: str) -> NamedNumbers:
    content = load_as_text(path)
    if isinstance(content, Mapping):
        return list(content), np.array([_number(text) for text in content.values()])
    if not isinstance(content, list):
        raise InputError(f"{path} must map each {key} to its {value}.")
    if all(isinstance(row, Mapping) for row in content):
        numbers = np.array([_number(row.get(value)) for row in content])
        return [str(row.get(key)) for row in content], numbers
    return None, np.array([_number(text) for text in content])


def _number(text: object) -> float:
    try:
        return float(str(text))
    except ValueError:
        return np.nan


def _from_table(path: str, key: str, value: str) -> NamedNumbers:
    with closing(Scratch()) as scratch, reading(path):
        table = decode(path, scratch)
        columns = list(table.columns)
        stated = [name for name in columns if name.casefold() in (value, f"{value}s")]
        others = [name for name in columns if name not in stated] if len(columns) > 1 else []
        keys = [name for name in others if name.casefold() in (key, "name")][:1] or others[:1]
        values = stated or [name for name in columns if name not in keys and table.columns[name].numeric]
        if len(values) != 1 or any(table.columns[name].width > 1 for name in (*keys, *values) if keys):
            raise InputError(
                f"{path} needs the columns `{key}` and `{value}`. It has {listing(columns, 10)}."
            )
        loaded = table.load([values], keys, scratch)
        numbers = loaded.numbers[0][:].ravel()
        if numbers.dtype.kind not in "fiub" or any(len(loaded.cells[name]) != len(numbers) for name in keys):
            raise InputError(f"{path} must have one number in {values[0]!r} for each {key}.")
        names = loaded.cells[keys[0]].coded().texts() if keys else None
        return names, numbers.astype(np.float64)
