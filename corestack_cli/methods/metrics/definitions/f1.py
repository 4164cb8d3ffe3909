"""The harmonic mean of precision and recall. For pixels it is called Dice."""

from dataclasses import replace

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.targets import Classes, Multilabel
from corestack_cli.methods.forward.thresholds import Thresholds
from corestack_cli.methods.metrics.accumulators import Counts, LabelCounts
from corestack_cli.methods.metrics.confusion import Confusion, f1_by_class, macro
from corestack_cli.methods.metrics.metric import Metric, Pixels, always, with_few_classes

_FEWEST_EXPECTED = 0.5


def _f1(counts: Confusion) -> Floats:
    """That of the second class when there are two, else the macro mean."""
    by_class = f1_by_class(counts)
    return np.nan_to_num(by_class[..., 1]) if by_class.shape[-1] == 2 else macro(by_class)


def _f1_of_labels(counts: Confusion) -> Floats:
    """The macro mean over the labels that some row has."""
    return macro(np.where(counts.actual > 0, f1_by_class(counts), np.nan)[..., 1::2])


def _rule(counts: Confusion) -> Thresholds:
    """`(p_c − F_c / 2) / (actual_c + chosen_c)`."""
    if len(counts.hits) == 2:
        return _rule_of_labels(counts)
    scale = 1 / np.maximum(counts.actual + counts.chosen, 1)
    return Thresholds(scale, -scale * np.nan_to_num(f1_by_class(counts)) / 2)


def _rule_of_labels(counts: Confusion) -> Thresholds:
    """Classes pair up as absent and present, and present is chosen above half of its own F1."""
    present = (np.arange(len(counts.hits)) % 2).astype(np.float64)
    # A label that is not expected even once has no F1 to go by.
    cuts = np.where(counts.actual >= _FEWEST_EXPECTED, f1_by_class(counts) / 2, 0.5)
    return Thresholds(present, -present * cuts)


_F1 = Metric(
    name="f1",
    label="F1",
    targets=(Classes,),
    accumulator=Counts(_f1),
    higher_is_better=True,
    reported=with_few_classes,
    position=80,
    threshold_rule=_rule,
)
METRICS = [
    _F1,
    replace(_F1, name="dice", label="Dice", targets=(Pixels,), reported=always, position=20),
    replace(
        _F1,
        label="macro F1",
        targets=(Multilabel,),
        accumulator=LabelCounts(_f1_of_labels),
        reported=always,
        position=30,
        threshold_rule=_rule_of_labels,
    ),
]
