"""The counts that metrics of hard labels need, which grow with C, not C²."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints


def sum_by(bins: Array, weights: Array, n_bins: int) -> Floats:
    """`(n_bins,)` total weight of the rows in each bin."""
    return np.asarray(np.bincount(bins, weights, n_bins), dtype=np.float64)


@dataclass(frozen=True)
class Confusion:
    """The diagonal and margins of a weighted confusion matrix. Each is `(..., C)`."""

    hits: Floats
    actual: Floats
    chosen: Floats
    squared_distance: Floats
    """`Σ (decision − label)²` over the rows of each true class."""

    @classmethod
    def of(cls, decisions: Ints, labels: Array, n_classes: int, weights: Floats) -> Self:
        distance = decisions.astype(np.float64) - labels
        return cls(
            hits=sum_by(labels, weights * (distance == 0), n_classes),
            actual=sum_by(labels, weights, n_classes),
            chosen=sum_by(decisions, weights, n_classes),
            squared_distance=sum_by(labels, weights * distance**2, n_classes),
        )


def accuracy(counts: Confusion) -> Floats:
    return ratio(counts.hits.sum(axis=-1), counts.actual.sum(axis=-1), np.nan)


def f1_by_class(counts: Confusion) -> Floats:
    """Also known as Dice. NaN for a class that no row has and none was given."""
    return ratio(2 * counts.hits, counts.actual + counts.chosen, np.nan)


def iou_by_class(counts: Confusion) -> Floats:
    """Intersection over union. NaN for a class that no row has and none was given."""
    return ratio(counts.hits, counts.actual + counts.chosen - counts.hits, np.nan)


def macro(by_class: Floats) -> Floats:
    """The mean over the last axis, of the classes for which the score is defined."""
    return ratio(np.nansum(by_class, axis=-1), (~np.isnan(by_class)).sum(axis=-1), np.nan)


def shares(counts: Floats) -> Floats:
    return ratio(counts, counts.sum(axis=-1, keepdims=True), 0.0)


def ratio(top: Array, bottom: Array, undefined: float) -> Floats:
    return np.asarray(np.divide(top, bottom, out=np.full(np.shape(top), undefined), where=bottom > 0))
