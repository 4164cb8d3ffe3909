"""A number for each name, from a table of two columns, a YAML or JSON mapping, or a list of records."""

import math
from collections.abc import Mapping

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing
from corestack_cli.formats.files import open_file, reading
from corestack_cli.formats.scratch import Scratch
from corestack_cli.formats.yaml_text import load_as_text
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
    with Scratch() as scratch, reading(path):
        table = open_file(path, scratch)
        columns = list(table.columns)
        stated = [name for name in columns if name.casefold() in (value, f"{value}s")]
        others = [name for name in columns if name not in stated] if len(columns) > 1 else []
        keys = [name for name in others if name.casefold() in (key, "name")][:1] or others[:1]
        values = stated or [n for n in columns if n not in keys and table.columns[n].numbers is not None]
        if len(values) != 1:
            raise InputError(
                f"{path} needs the columns `{key}` and `{value}`. It has {listing(columns, 10)}."
            )
        numbers = table.columns[values[0]].numbers
        sizes = {math.prod(table.columns[name].shape) for name in (*keys, *values)}
        if numbers is None or (keys and sizes != {numbers.shape[0]}):
            raise InputError(f"{path} must have one number in {values[0]!r} for each {key}.")
        names = table.columns[keys[0]].cells().coded().texts() if keys else None
        return names, numbers[:].ravel().astype(np.float64)
