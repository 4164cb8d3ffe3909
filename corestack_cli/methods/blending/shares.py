"""Each model's share in a blend: how much the output follows when that model alone moves."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.table import Table

_STEP = 0.05
_MOST_ROWS = 512
_MOST_CELLS = 2**21


def model_shares(blend: Callable[[Table], Floats], table: Table, seed: int) -> Floats:
    """`(K,)` non-negative shares that sum to 1. For a weighted mean they are its weights.

    One model at a time takes a small random step. Its share is the size of the slope of the output's
    change on its own change, so a model that is subtracted counts as much as one that is added.
    """
    rng = np.random.default_rng(seed)
    n_models, n_rows, width = table.predictions.shape
    wanted = max(16, min(_MOST_ROWS, _MOST_CELLS // (n_models**2 * width)))
    table = table.take(np.sort(rng.permutation(n_rows)[:wanted]))
    predictions = table.predictions.astype(np.float64)
    step = _STEP * rng.normal(size=predictions.shape[1:])
    units = np.ones((len(step), 1))
    if table.is_regression:
        for rows, own in table.by_target():
            if len(rows):
                units[rows] = own.predictions.std(axis=0).mean() or own.predictions.std() or 1.0
        moved = predictions + step * units
    else:
        moved = predictions * np.exp(step)
        moved /= moved.sum(axis=2, keepdims=True)
    before = blend(replace(table, predictions=predictions))
    slopes = np.zeros(n_models)
    for model in range(n_models):
        change = moved[model] - predictions[model]
        if not change.any():
            # Hard labels do not move when rescaled, so they step towards the uniform instead.
            change = _STEP * (1 / width - predictions[model])
        trial = predictions.copy()
        trial[model] += change
        response = blend(replace(table, predictions=trial)) - before
        response, change = response / units, change / units
        slopes[model] = abs(np.vdot(response, change)) / np.vdot(change, change)
    return slopes / slopes.sum() if slopes.any() else np.full(n_models, 1 / n_models)
