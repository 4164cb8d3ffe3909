"""Finding a code for "missing", such as −999, among regression targets."""

import re

import numpy as np

from corestack_cli.core.arrays import Floats

_CODE = re.compile(r"-1|-9|-?99+(\.9+)?")
_FEWEST_VALUES = 10
"""Among fewer distinct targets, such as grades, none stands apart."""
_FEWEST_REPEATS = 3
_PULL_SHARE = 0.25
"""Of the value's pull on the labels' mean. Models that were trained on it follow nearly all of that."""


def find_sentinel(targets: Floats, sampled: Floats, predicted: Floats) -> float | None:
    """The lowest or highest target, if it stands apart and is a usual code or unknown to the models.

    `predicted` is what the models make of the `sampled` targets.
    """
    values = np.unique(targets)
    if len(values) <= _FEWEST_VALUES:
        return None
    for value, rest in ((values[0], values[1:]), (values[-1], values[:-1])):
        gap = max(rest[0] - value, value - rest[-1])
        stands_apart = gap > rest[-1] - rest[0] or value < 0 <= rest[0]
        if stands_apart and (_CODE.fullmatch(f"{value:.15g}") or _is_unknown(value, sampled, predicted)):
            return float(value)
    return None


def _is_unknown(value: float, targets: Floats, predicted: Floats) -> bool:
    """Whether the models were trained without a repeated value, as it pulls no prediction its way."""
    has_it = targets == value
    if not _FEWEST_REPEATS <= has_it.sum() < len(targets):
        return False
    pull = targets.mean() - targets[~has_it].mean()
    return bool((predicted.mean() - targets[~has_it].mean()) / pull < _PULL_SHARE)
