"""Matthews' correlation, in Gorodkin's form for C classes."""

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.targets import Classes
from corestack_cli.methods.forward.thresholds import Thresholds
from corestack_cli.methods.metrics.accumulators import Counts
from corestack_cli.methods.metrics.confusion import Confusion, accuracy, ratio, shares
from corestack_cli.methods.metrics.metric import Metric, with_few_classes


def _mcc(counts: Confusion) -> Floats:
    """0 when either side is constant."""
    actual, chosen = shares(counts.actual), shares(counts.chosen)
    covariance = accuracy(counts) - (actual * chosen).sum(axis=-1)
    variances = (actual * (1 - actual)).sum(axis=-1) * (chosen * (1 - chosen)).sum(axis=-1)
    return ratio(covariance, np.sqrt(np.maximum(variances, 0)), 0.0)


def _rule(counts: Confusion) -> Thresholds:
    """`p_c − a_c + q_c (accuracy − a·q) / (1 − q·q)`, for the actual shares `a` and the chosen shares `q`."""
    actual, chosen = shares(counts.actual), shares(counts.chosen)
    covariance = max(float(accuracy(counts) - actual @ chosen), 0)
    return Thresholds(
        np.ones_like(actual), chosen * covariance / max(1 - float(chosen @ chosen), 1e-9) - actual
    )


METRICS = [
    Metric(
        name="mcc",
        label="MCC",
        targets=(Classes,),
        accumulator=Counts(_mcc),
        higher_is_better=True,
        reported=with_few_classes,
        position=90,
        threshold_rule=_rule,
    )
]
