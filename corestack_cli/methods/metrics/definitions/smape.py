"""The mean of `2 |p − y| / (|p| + |y|)`, from 0 to 2. A row where both are 0 has no error."""

import numpy as np

from corestack_cli.core.arrays import Array, Floats
from corestack_cli.core.targets import Values
from corestack_cli.methods.metrics.accumulators import TargetMeans
from corestack_cli.methods.metrics.confusion import ratio
from corestack_cli.methods.metrics.metric import Metric
from corestack_cli.methods.metrics.rows import absolute_error

_LEAST_SIZE = 0.01


def _symmetric_error(values: Floats, labels: Array) -> Floats:
    return ratio(2 * absolute_error(values, labels), np.abs(values) + np.abs(labels), 0.0)


def _emphasis(consensus: Floats, labels: Floats) -> Floats:
    """The slope of the loss at the consensus, `4 |y| / (|p| + |y|)²`, kept from 0 and from infinity."""
    sizes = np.abs(labels) + _LEAST_SIZE * (np.abs(labels).mean() or 1)
    slopes = sizes / (np.abs(consensus) + sizes) ** 2
    # A consensus of 0 is kept whatever the learners say.
    return np.where(consensus == 0, slopes.min(), slopes)


METRICS = [
    Metric(
        name="smape",
        label="sMAPE",
        targets=(Values,),
        accumulator=TargetMeans((_symmetric_error,)),
        position=50,
        learners="regression.RELATIVE",
        emphasis=_emphasis,
        keeps_zeros=True,
    )
]
