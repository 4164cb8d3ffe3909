"""The mean, over the classes, of intersection over union."""

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.forward.thresholds import Thresholds
from corestack_cli.methods.metrics.accumulators import Counts
from corestack_cli.methods.metrics.confusion import Confusion, iou_by_class, macro
from corestack_cli.methods.metrics.metric import Metric, Pixels, always


def _miou(counts: Confusion) -> Floats:
    return macro(iou_by_class(counts))


def _rule(counts: Confusion) -> Thresholds:
    """`(p_c (1 + IoU_c) − IoU_c) / union_c`."""
    iou = np.nan_to_num(iou_by_class(counts))
    union = np.maximum(counts.actual + counts.chosen - counts.hits, 1)
    return Thresholds((1 + iou) / union, -iou / union)


METRICS = [
    Metric(
        name="miou",
        label="mIoU",
        targets=(Pixels,),
        accumulator=Counts(_miou),
        higher_is_better=True,
        reported=always,
        position=10,
        threshold_rule=_rule,
    )
]
