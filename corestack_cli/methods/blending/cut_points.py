"""The cut points that turn a regression's values into the grades of the best quadratic kappa.

The best grade is the one nearest to `μ + (E y − μ) / κ`: the expected grade, stretched about the mean one. So
only a line and κ are estimated, where a search over every cut would fit the rows' noise.
"""

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.forward.thresholds import Thresholds
from corestack_cli.methods.table import Sample

_ROUNDS = 6
_LEAST_KAPPA = 0.05
_LEAST_SLOPE = 1e-6


def fit_cut_points(values: Floats, sample: Sample) -> Thresholds:
    """From cross-fitted `(n, 1)` values. The grades are the distinct labels."""
    grades = np.unique(sample.labels)
    cuts = [_cuts(values[rows, 0], own.labels, own.weights, grades) for rows, own in sample.by_target()]
    return Thresholds(cuts=np.array(cuts), grades=grades if (grades % 1).any() else grades.astype(np.int64))


def _cuts(values: Floats, labels: Floats, weights: Floats, grades: Floats) -> Floats:
    shares, midpoints = weights / weights.sum(), (grades[1:] + grades[:-1]) / 2
    centre, mean = shares @ values, shares @ labels
    covariance, variance = shares @ ((values - centre) * (labels - mean)), shares @ (values - centre) ** 2
    if covariance <= 0:
        return midpoints
    slope = max(covariance / variance, _LEAST_SLOPE)
    kappa = np.sqrt(slope * covariance / (shares @ (labels - mean) ** 2))
    for _ in range(_ROUNDS):
        cuts: Floats = centre + (midpoints - mean) * max(kappa, _LEAST_KAPPA) / slope
        chosen = grades[np.searchsorted(cuts, values)]
        by_chance = shares @ ((chosen - mean) ** 2 + (labels - mean) ** 2)
        kappa = 1 - shares @ (chosen - labels) ** 2 / by_chance
    return cuts
