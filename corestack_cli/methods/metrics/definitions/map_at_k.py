"""Mean average precision at k: one over the place of the true class, or 0 if it is not among the first k."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from corestack_cli.core.arrays import Array, Floats
from corestack_cli.core.targets import Classes
from corestack_cli.methods.metrics.accumulators import Means
from corestack_cli.methods.metrics.metric import Metric
from corestack_cli.methods.metrics.rows import classes_ahead


def _precision(k: int, probabilities: Floats, labels: Array) -> Floats:
    places = classes_ahead(probabilities, labels) + 1
    return np.asarray((places <= k) / places)


@cache
def _at(k: int) -> Metric:
    return Metric(
        name=f"map@{k}",
        label=f"MAP@{k}",
        targets=(Classes,),
        accumulator=Means((partial(_precision, k),)),
        higher_is_better=True,
        position=140,
        names_classes=True,
    )


METRICS = [replace(_at(1), name="map@k", at=_at)]
