"""The share of the labels' variance that the values explain."""

from corestack_cli.core.arrays import Floats
from corestack_cli.core.targets import Values
from corestack_cli.methods.metrics.covariances import Covariances, Estimate, Variable, covariance, mean
from corestack_cli.methods.metrics.metric import Metric


def _r2(values: Variable, labels: Variable, weights: Floats) -> Estimate:
    return 1 - mean((values.values - labels.values) ** 2, weights) / covariance(labels, labels, weights)


METRICS = [
    Metric(
        name="r2",
        label="R²",
        targets=(Values,),
        accumulator=Covariances(_r2),
        higher_is_better=True,
        position=30,
        steers=False,
    )
]
