"""The share of rows whose true class is among the five likeliest."""

import numpy as np

from corestack_cli.core.arrays import Array, Floats
from corestack_cli.core.targets import Classes
from corestack_cli.methods.metrics.accumulators import Means
from corestack_cli.methods.metrics.metric import Metric


def _in_top_five(probabilities: Floats, labels: Array) -> Floats:
    """Ties go by class order, as in `argmax`."""
    truth = probabilities[np.arange(len(labels)), labels][:, None]
    earlier = np.arange(probabilities.shape[1]) < labels[:, None]
    ahead = (probabilities > truth) | ((probabilities == truth) & earlier)
    return np.asarray(ahead.sum(axis=1) < 5, dtype=np.float64)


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
