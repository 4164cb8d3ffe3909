"""The mean squared error of probabilities."""

from dataclasses import replace

import numpy as np

from corestack_cli.core.arrays import Array, Floats
from corestack_cli.core.targets import Classes, Multilabel
from corestack_cli.methods.metrics.accumulators import Means
from corestack_cli.methods.metrics.metric import Metric, Pixels, always, never


def _brier(probabilities: Floats, labels: Array) -> Floats:
    """`Σ_c (p_c − [c = y])²`, halved for two classes so that it is the usual `(p − y)²`."""
    errors = probabilities.astype(np.float64)
    errors[np.arange(len(labels)), labels] -= 1
    total: Floats = np.einsum("nc,nc->n", errors, errors)
    return total / 2 if probabilities.shape[1] == 2 else total


_BRIER = Metric(
    name="brier",
    label="Brier score",
    targets=(Classes, Multilabel),
    accumulator=Means((_brier,)),
    reported=always,
    position=40,
)
METRICS = [_BRIER, replace(_BRIER, targets=(Pixels,), reported=never)]
