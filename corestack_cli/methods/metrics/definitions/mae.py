"""The mean absolute error."""

from corestack_cli.core.targets import Values
from corestack_cli.methods.metrics.accumulators import TargetMeans
from corestack_cli.methods.metrics.metric import Metric, always
from corestack_cli.methods.metrics.rows import absolute_error

METRICS = [
    Metric(
        name="mae",
        label="MAE",
        targets=(Values,),
        accumulator=TargetMeans((absolute_error,)),
        reported=always,
        position=10,
        learners="regression.ABSOLUTE",
    )
]
