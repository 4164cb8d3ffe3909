"""The mean absolute error as a share of the label. 0.1 is 10%."""

import numpy as np

from corestack_cli.core.arrays import Array, Floats
from corestack_cli.core.targets import Values
from corestack_cli.methods.metrics.accumulators import TargetMeans
from corestack_cli.methods.metrics.metric import Metric
from corestack_cli.methods.metrics.rows import absolute_error

_SMALLEST = float(np.finfo(np.float64).eps)


def _relative_error(values: Floats, labels: Array) -> Floats:
    return np.asarray(absolute_error(values, labels) / np.maximum(np.abs(labels), _SMALLEST))


def _emphasis(_consensus: Floats, labels: Floats) -> Floats:
    """The best prediction is the median under these weights, which lies below the plain one."""
    return np.asarray(1 / np.abs(labels))


def _fault(labels: Array) -> str | None:
    return None if labels.all() else "divides by the label, and some are 0. Try smape or mae."


METRICS = [
    Metric(
        name="mape",
        label="MAPE",
        targets=(Values,),
        accumulator=TargetMeans((_relative_error,)),
        position=40,
        learners="regression.RELATIVE",
        emphasis=_emphasis,
        fault_of_labels=_fault,
    )
]
