"""The root mean squared error."""

import numpy as np

from corestack_cli.core.targets import Values
from corestack_cli.methods.metrics.accumulators import TargetMeans
from corestack_cli.methods.metrics.metric import Metric, always
from corestack_cli.methods.metrics.rows import squared_error

METRICS = [
    Metric(
        name="rmse",
        label="RMSE",
        targets=(Values,),
        accumulator=TargetMeans((squared_error,), np.sqrt),
        reported=always,
        position=0,
        steers=False,
    )
]
