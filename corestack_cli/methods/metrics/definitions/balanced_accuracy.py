"""The mean recall of the classes among the labels."""

from dataclasses import replace

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.targets import Classes
from corestack_cli.methods.forward.thresholds import Thresholds
from corestack_cli.methods.metrics.accumulators import Counts
from corestack_cli.methods.metrics.confusion import Confusion, macro, ratio
from corestack_cli.methods.metrics.metric import Metric, Pixels, never, with_few_classes


def _balanced_accuracy(counts: Confusion) -> Floats:
    return macro(ratio(counts.hits, counts.actual, np.nan))


def _rule(counts: Confusion) -> Thresholds:
    """`p_c` over the class's size."""
    return Thresholds(1 / np.maximum(counts.actual, 1), np.zeros_like(counts.actual))


_BALANCED = Metric(
    name="balanced_accuracy",
    label="balanced accuracy",
    targets=(Classes,),
    accumulator=Counts(_balanced_accuracy),
    higher_is_better=True,
    reported=with_few_classes,
    position=70,
    threshold_rule=_rule,
)
METRICS = [_BALANCED, replace(_BALANCED, targets=(Pixels,), reported=never)]
