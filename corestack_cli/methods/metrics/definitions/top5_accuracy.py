"""The share of rows whose true class is among the five likeliest."""

import numpy as np

from corestack_cli.core.arrays import Array, Floats
from corestack_cli.core.targets import Classes
from corestack_cli.methods.metrics.accumulators import Means
from corestack_cli.methods.metrics.metric import Metric
from corestack_cli.methods.metrics.rows import classes_ahead


def _in_top_five(probabilities: Floats, labels: Array) -> Floats:
    return np.asarray(classes_ahead(probabilities, labels) < 5, dtype=np.float64)


METRICS = [
    Metric(
        name="top5_accuracy",
        label="top-5 accuracy",
        targets=(Classes,),
        accumulator=Means((_in_top_five,)),
        higher_is_better=True,
        reported=lambda n_classes: n_classes > 5,
        position=60,
        fittable=False,
    )
]
