"""The mean, over the positives, of the precision down to their score."""

from dataclasses import replace

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.targets import Classes, Multilabel
from corestack_cli.methods.metrics.confusion import ratio
from corestack_cli.methods.metrics.metric import Metric, always
from corestack_cli.methods.metrics.ranking import Ranks


def _of_levels(positives: Floats, negatives: Floats) -> Floats:
    found, taken = np.cumsum(positives, axis=-1), np.cumsum(positives + negatives, axis=-1)
    return ratio((ratio(found, taken, 0.0) * positives).sum(axis=-1), found[..., -1], np.nan)


def _slopes(value: float, positives: Floats, negatives: Floats) -> tuple[Floats, Floats]:
    taken = np.cumsum(positives + negatives)
    precision = ratio(np.cumsum(positives), taken, 0.0)
    raised, lowered = (
        np.cumsum((ratio(positives, taken, 0.0) * change)[::-1])[::-1]
        for change in (1 - precision, precision)
    )
    return (precision - value + raised) / positives.sum(), -lowered / positives.sum()


_AP = Metric(
    name="average_precision",
    label="average precision",
    targets=(Classes,),
    accumulator=Ranks(_of_levels, _slopes),
    higher_is_better=True,
    reported=lambda n_classes: n_classes == 2,
    position=120,
    learners="classes.RANKED",
)
METRICS = [_AP, replace(_AP, label="mAP", targets=(Multilabel,), reported=always, position=20)]
