"""The RMSE of `log(1 + y)`. A negative prediction counts as 0."""

import numpy as np

from corestack_cli.core.arrays import Array, Floats
from corestack_cli.core.targets import Values
from corestack_cli.methods.forward.regression import log_scale
from corestack_cli.methods.metrics.accumulators import TargetMeans
from corestack_cli.methods.metrics.metric import Metric
from corestack_cli.methods.metrics.rows import squared_error


def _squared_log_error(values: Floats, targets: Array) -> Floats:
    return squared_error(log_scale(values), log_scale(targets))


METRICS = [
    Metric(
        name="rmsle",
        label="RMSLE",
        targets=(Values,),
        accumulator=TargetMeans((_squared_log_error,), np.sqrt),
        position=20,
        learners="regression.LOGARITHMIC",
        transform=log_scale,
        non_negative=True,
    )
]
