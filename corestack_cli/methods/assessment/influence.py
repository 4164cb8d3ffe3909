"""Ranking metrics to first order in the row weights, so that resampling them needs no sorting.

For ROC AUC the variance that follows is DeLong's.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from corestack_cli.core.arrays import Bools, Floats
from corestack_cli.methods.metrics.ranking import Ranking, auc_from_levels, average_precision_from_levels

Slopes = tuple[float, Floats, Floats]
"""A score, and its derivatives by the weight of the positives and of the negatives at each level."""


def linearised(
    metrics: Sequence[str], scores: Floats, is_positive: Bools, weights: Floats
) -> dict[str, tuple[float, Floats]]:
    """Each metric's mean over the `(n, c)` columns that define it, and its `(n,)` slope by row weight."""
    values: dict[str, list[float]] = {metric: [] for metric in metrics}
    slopes = {metric: np.zeros(len(scores)) for metric in metrics}
    for column, positive in zip(scores.T, is_positive.T, strict=True):
        if not positive.any():
            continue
        ranking = Ranking.of(column, positive)
        positives, negatives = ranking.levels(weights)
        for metric in metrics:
            if metric == "roc_auc" and positive.all():
                continue
            value, if_positive, if_negative = _SLOPES[metric](positives, negatives)
            values[metric].append(value)
            slopes[metric][ranking.order] += _by_row(ranking, if_positive, if_negative)
            del if_positive, if_negative  # As long as the rows, and the next metric needs the room.
    return {
        metric: (float(np.mean(found)), slopes[metric] / len(found)) if found else (np.nan, slopes[metric])
        for metric, found in values.items()
    }


def _by_row(ranking: Ranking, if_positive: Floats, if_negative: Floats) -> Floats:
    """From a value for each level's positives and negatives to one for each ranked row."""
    ties = np.diff(ranking.tie_starts, append=len(ranking.order))
    return np.where(ranking.is_positive, if_positive.repeat(ties), if_negative.repeat(ties))


def _auc(positives: Floats, negatives: Floats) -> Slopes:
    value = float(auc_from_levels(positives, negatives))
    all_positives, all_negatives = positives.sum(), negatives.sum()
    positives_ahead = (np.cumsum(positives) - positives / 2) / all_positives
    negatives_behind = 1 - (np.cumsum(negatives) - negatives / 2) / all_negatives
    return value, (negatives_behind - value) / all_positives, (positives_ahead - value) / all_negatives


def _average_precision(positives: Floats, negatives: Floats) -> Slopes:
    value = float(average_precision_from_levels(positives, negatives))
    taken = np.cumsum(positives + negatives)
    precision = np.cumsum(positives) / taken
    raised, lowered = (
        np.cumsum((positives / taken * change)[::-1])[::-1] for change in (1 - precision, precision)
    )
    return value, (precision - value + raised) / positives.sum(), -lowered / positives.sum()


_SLOPES: Mapping[str, Callable[[Floats, Floats], Slopes]] = {
    "roc_auc": _auc,
    "average_precision": _average_precision,
}
