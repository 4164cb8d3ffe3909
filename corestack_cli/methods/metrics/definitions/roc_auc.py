"""The chance that a positive outranks a negative, ties counting half."""

from dataclasses import replace

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.targets import Classes, Multilabel
from corestack_cli.methods.metrics.confusion import ratio
from corestack_cli.methods.metrics.metric import Metric, always
from corestack_cli.methods.metrics.ranking import Ranks


def auc_of_levels(positives: Floats, negatives: Floats) -> Floats:
    ahead = np.cumsum(positives, axis=-1) - positives / 2
    pairs = positives.sum(axis=-1) * negatives.sum(axis=-1)
    return ratio((ahead * negatives).sum(axis=-1), pairs, np.nan)


def _slopes(value: float, positives: Floats, negatives: Floats) -> tuple[Floats, Floats]:
    all_positives, all_negatives = positives.sum(), negatives.sum()
    positives_ahead = (np.cumsum(positives) - positives / 2) / all_positives
    negatives_behind = 1 - (np.cumsum(negatives) - negatives / 2) / all_negatives
    return (negatives_behind - value) / all_positives, (positives_ahead - value) / all_negatives


AUC = Ranks(auc_of_levels, _slopes)
_METRIC = Metric(
    name="roc_auc",
    label="ROC AUC",
    targets=(Classes,),
    accumulator=AUC,
    higher_is_better=True,
    aliases=("auc",),
    reported=always,
    position=110,
    learners="classes.RANKED",
)
METRICS = [_METRIC, replace(_METRIC, label="macro AUC", targets=(Multilabel,), position=10)]
