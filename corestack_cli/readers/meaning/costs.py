"""Each model's cost to run, from a table of `model, cost` or a YAML mapping."""

from collections.abc import Mapping, Sequence
from contextlib import closing

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.readers.decode.formats import decode
from corestack_cli.readers.decode.lazy import Scratch
from corestack_cli.readers.discover import stem_of, suffix_of
from corestack_cli.readers.meaning.yaml_text import load_as_text
from corestack_cli.readers.naming import without_role


def read_costs(path: str, models: Sequence[str]) -> Floats:
    """The `(K,)` costs of `models`. The file may list others too."""
    pairs = _from_yaml(path) if suffix_of(path) in (".yaml", ".yml", ".json") else _from_table(path)
    costs: dict[str, float] = {}
    for name, cost in pairs:
        if name in costs:
            raise InputError(f"{path} gives two costs for {name!r}.")
        if not 0 <= cost < np.inf:
            raise InputError(f"{path}: the cost of {name!r} must be a number, 0 or more.")
        costs[name] = cost
    known = {without_role(stem_of(name)): cost for name, cost in costs.items()}
    known |= {without_role(name): cost for name, cost in costs.items()} | costs
    if missing := [model for model in models if model not in known]:
        raise InputError(
            f"{path} has no cost for {', '.join(map(repr, missing[:10]))}. Add a row for each model."
        )
    return np.array([known[model] for model in models])


def _from_yaml(path: str) -> list[tuple[str, float]]:
    content = load_as_text(path)
    if isinstance(content, list) and all(isinstance(row, Mapping) for row in content):
        return [(str(row.get("model")), _number(row.get("cost"))) for row in content]
    if not isinstance(content, Mapping):
        raise InputError(f"{path} must map each model to its cost, as in `lightgbm: 0.4`.")
    return [(name, _number(cost)) for name, cost in content.items()]


def _number(text: object) -> float:
    try:
        return float(str(text))
    except ValueError:
        return np.nan


def _from_table(path: str) -> list[tuple[str, float]]:
    with closing(Scratch()) as scratch:
        table = decode(path, scratch)
        names = list(table.columns)
        model = next((name for name in names if name.casefold() in ("model", "name")), names[0])
        numeric = [name for name in names if name != model and table.columns[name].numeric]
        named = [name for name in names if name != model and name.casefold() == "cost"] or numeric
        if len(named) != 1 or table.columns[named[0]].width > 1:
            raise InputError(f"{path} needs the columns `model` and `cost`. It has {', '.join(names[:10])}.")
        loaded = table.load([named], [model], scratch)
        coded = loaded.cells[model].coded()
        spelt = [*coded.values, ""]
        return [
            (spelt[code], float(cost))
            for code, cost in zip(coded.codes, loaded.numbers[0][:][:, 0], strict=True)
        ]
