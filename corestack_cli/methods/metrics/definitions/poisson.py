"""The mean Poisson deviance, `2 (y log(y / p) − y + p)`, with p at least 1e-15."""

import numpy as np

from corestack_cli.core.arrays import Array, Floats
from corestack_cli.core.targets import Values
from corestack_cli.methods.metrics.accumulators import TargetMeans
from corestack_cli.methods.metrics.metric import Metric

_SMALLEST_RATE = 1e-15
_LEAST_VARIANCE = 0.1


def _deviance(values: Floats, labels: Array) -> Floats:
    rates = np.maximum(values, _SMALLEST_RATE)
    return np.asarray(2 * (labels * np.log(np.where(labels > 0, labels, 1) / rates) - labels + rates))


def _emphasis(consensus: Floats, labels: Floats) -> Floats:
    """Near its least, the deviance is the squared error over the rate."""
    return np.asarray(1 / (np.maximum(consensus, 0) + _LEAST_VARIANCE * (labels.mean() or 1)))


METRICS = [
    Metric(
        name="poisson",
        label="Poisson deviance",
        targets=(Values,),
        accumulator=TargetMeans((_deviance,)),
        position=60,
        steers=False,
        emphasis=_emphasis,
        non_negative=True,
        positive=True,
    )
]
