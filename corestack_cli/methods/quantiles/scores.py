"""The pinball loss and the coverage of quantile forecasts."""

import numpy as np

from corestack_cli.core.arrays import Bools, Floats
from corestack_cli.methods.forward.quantiles import median_of_present

PINBALL = "pinball"


def pinball(forecasts: Floats, labels: Floats, levels: Floats) -> Floats:
    """`(..., n, Q)` to `(..., n)`: the mean over the levels of `max(τ e, (τ − 1) e)`, for `e = y − q`."""
    errors = labels[:, None] - forecasts
    return np.asarray((errors * (levels - (errors < 0))).mean(axis=-1))


def model_losses(forecasts: Floats, labels: Floats, levels: Floats) -> Floats:
    """`(K, n)`. Where a model has no forecast it gets the median model's loss, so that all compare."""
    losses = pinball(forecasts, labels, levels)
    return np.where(np.isnan(losses), median_of_present(losses), losses)


def central_intervals(levels: Floats) -> list[tuple[int, int]]:
    """The pairs of levels that lie as far below one half as above it, from the narrowest."""
    lows, highs = np.nonzero(np.isclose(levels[:, None] + levels, 1) & (levels[:, None] < levels))
    return list(zip(lows[::-1].tolist(), highs[::-1].tolist(), strict=True))


def is_covered(forecasts: Floats, labels: Floats, levels: Floats) -> Bools:
    """`(n, intervals)`. A label on an interval's end is within it."""
    lows, highs = np.array(central_intervals(levels), np.intp).reshape(-1, 2).T
    return np.asarray((forecasts[:, lows] <= labels[:, None]) & (labels[:, None] <= forecasts[:, highs]))
