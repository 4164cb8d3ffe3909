"""Each model's cost to run, from a table of `model, cost` or a YAML mapping."""

from collections.abc import Sequence

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing
from corestack_cli.inputs.auxiliary.named_numbers import read_named_numbers
from corestack_cli.inputs.discover import stem_of
from corestack_cli.inputs.naming import without_role


def read_costs(path: str, models: Sequence[str]) -> Floats:
    """The `(K,)` costs of `models`. The file may list others too."""
    names, numbers = read_named_numbers(path, "model", "cost")
    if names is None:
        raise InputError(f"{path} must name each model with its cost, as in `lightgbm: 0.4`.")
    costs: dict[str, float] = {}
    for name, cost in zip(names, numbers.tolist(), strict=True):
        if name in costs:
            raise InputError(f"{path} gives two costs for {name!r}.")
        if not 0 <= cost < np.inf:
            raise InputError(f"{path}: the cost of {name!r} must be a number, 0 or more.")
        costs[name] = cost
    known = {without_role(stem_of(name)): cost for name, cost in costs.items()}
    known |= {without_role(name): cost for name, cost in costs.items()} | costs
    if missing := [model for model in models if model not in known]:
        raise InputError(f"{path} has no cost for {listing(missing, 10)}. Add a row for each model.")
    return np.array([known[model] for model in models])
