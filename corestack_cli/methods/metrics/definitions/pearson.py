"""Pearson's correlation of the values with the labels."""

from corestack_cli.core.targets import Values
from corestack_cli.methods.metrics.covariances import Covariances, correlation
from corestack_cli.methods.metrics.metric import Metric

METRICS = [
    Metric(
        name="pearson",
        label="Pearson's r",
        targets=(Values,),
        accumulator=Covariances(correlation),
        higher_is_better=True,
        position=70,
        steers=False,
    )
]
