"""Telling whether the columns of several regression targets are in their order."""

import numpy as np

from corestack_cli.core.arrays import Floats, Ints

_MOST_ROWS = 1024
_FAR_CLOSER = 0.6
_STANDARD_ERRORS = 4.0
_TINY = 1e-300


def closer_order(values: Floats, reference: Floats) -> Ints | None:
    """For each column of the `(n, T)` reference, that of `values` which is its own, if they have moved.

    The order minimises the product of the mean distances, so no unit decides, and neither does a forecast
    that is closest to the first horizon in every column.
    """
    step = 1 + len(values) // _MOST_ROWS
    values, reference = values[::step], reference[::step]
    distances = np.array([np.abs(values - column[:, None]).mean(axis=0) for column in reference.T]) + _TINY
    if (distances.min(axis=1) > _FAR_CLOSER * distances.diagonal()).all():
        return None
    from scipy.optimize import linear_sum_assignment  # Slow to load, and seldom needed.

    order: Ints = linear_sum_assignment(np.log(distances))[1]
    moved = np.flatnonzero(order != np.arange(len(order)))
    ratios = distances[moved, order[moved]] / distances[moved, moved]
    if not len(moved) or np.log(ratios).mean() > np.log(_FAR_CLOSER):
        return None
    before, after = (np.abs(values[:, columns] - reference[:, moved]) for columns in (moved, order[moved]))
    gains = ((before - after) / (before + after + _TINY)).mean(axis=1)
    return order if gains.mean() * np.sqrt(len(gains) - 1) > _STANDARD_ERRORS * gains.std() else None


def best_predicted(predictions: Floats, truth: Floats) -> int:
    """The target with which `(K, n, T)` predictions are most correlated, on average."""
    deviations, centred = predictions - predictions.mean(axis=1, keepdims=True), truth - truth.mean(axis=0)
    scales = deviations.std(axis=1) * centred.std(axis=0) + _TINY
    return int((np.abs((deviations * centred).mean(axis=1)) / scales).mean(axis=0).argmax())
