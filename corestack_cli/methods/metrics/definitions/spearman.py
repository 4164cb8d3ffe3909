"""The correlation of the values' ranks with the labels'."""

from corestack_cli.core.arrays import Floats
from corestack_cli.core.targets import Values
from corestack_cli.methods.metrics.covariances import Covariances, Estimate, Variable, correlation
from corestack_cli.methods.metrics.metric import Metric


def _spearman(values: Variable, labels: Variable, weights: Floats) -> Estimate:
    return correlation(values.ranks, labels.ranks, weights)


METRICS = [
    Metric(
        name="spearman",
        label="Spearman's rho",
        targets=(Values,),
        accumulator=Covariances(_spearman),
        higher_is_better=True,
        position=80,
    )
]
