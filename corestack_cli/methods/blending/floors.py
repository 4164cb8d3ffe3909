"""The least that a blend may predict, where its metric has no bound at zero."""

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.table import Sample

_LOWEST_SHARE = 0.03


def fit_floors(sample: Sample) -> Floats:
    """`(T,)`: half of the mean label where the models predict least, or nothing at all."""
    return np.array([_floor(own) for _, own in sample.by_target()])


def _floor(sample: Sample) -> float:
    consensus = np.median(sample.table.predictions[..., 0], axis=0)
    lowest = consensus <= max(float(np.quantile(consensus, _LOWEST_SHARE)), 0)
    weights, positive = sample.weights[lowest], sample.labels[sample.labels > 0]
    # Those rows may all be 0 by luck, so one more has the smallest label that is not.
    unit = positive.min() if len(positive) else 1.0
    return float((weights @ sample.labels[lowest] + unit) / (weights.sum() + 1) / 2)
