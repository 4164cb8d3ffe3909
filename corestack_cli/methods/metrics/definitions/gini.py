"""The normalised Gini coefficient: the area between the Lorenz curve and the diagonal, over its most."""

from corestack_cli.core.arrays import Floats
from corestack_cli.core.targets import Classes, Values
from corestack_cli.methods.metrics.covariances import Covariances, Estimate, Variable, covariance
from corestack_cli.methods.metrics.definitions.roc_auc import AUC
from corestack_cli.methods.metrics.metric import Metric
from corestack_cli.methods.metrics.ranking import Ranks


def _of_values(values: Variable, labels: Variable, weights: Floats) -> Estimate:
    return covariance(values.ranks, labels, weights) / covariance(labels.ranks, labels, weights)


def _of_levels(positives: Floats, negatives: Floats) -> Floats:
    """For classes it is 2 AUC − 1."""
    return 2 * AUC.of_levels(positives, negatives) - 1


def _slopes(value: float, positives: Floats, negatives: Floats) -> tuple[Floats, Floats]:
    by_positives, by_negatives = AUC.slopes((value + 1) / 2, positives, negatives)
    return 2 * by_positives, 2 * by_negatives


METRICS = [
    Metric(
        name="gini",
        label="Gini",
        targets=(Classes,),
        accumulator=Ranks(_of_levels, _slopes),
        higher_is_better=True,
        position=130,
        learners="classes.RANKED",
    ),
    Metric(
        name="gini",
        label="Gini",
        targets=(Values,),
        accumulator=Covariances(_of_values),
        higher_is_better=True,
        position=90,
    ),
]
