"""Metrics of hard labels, from counts that grow with C, not C²."""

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
    def of(cls, decisions: Ints, labels: Array, n_classes: int, weights: Floats | None = None) -> Self:
        weights = np.ones(len(labels)) if weights is None else weights
        distance = decisions.astype(np.float64) - labels
        return cls(
            hits=sum_by(labels, weights * (distance == 0), n_classes),
            actual=sum_by(labels, weights, n_classes),
            chosen=sum_by(decisions, weights, n_classes),
            squared_distance=sum_by(labels, weights * distance**2, n_classes),
        )


def accuracy(counts: Confusion) -> Floats:
    return _ratio(counts.hits.sum(axis=-1), counts.actual.sum(axis=-1), np.nan)


def recall_by_class(counts: Confusion) -> Floats:
    """NaN for a class that no row has."""
    return _ratio(counts.hits, counts.actual, np.nan)


def f1_by_class(counts: Confusion) -> Floats:
    """Also known as Dice. NaN for a class that no row has and none was given."""
    return _ratio(2 * counts.hits, counts.actual + counts.chosen, np.nan)


def iou_by_class(counts: Confusion) -> Floats:
    """Intersection over union. NaN for a class that no row has and none was given."""
    return _ratio(counts.hits, counts.actual + counts.chosen - counts.hits, np.nan)


def macro(by_class: Floats) -> Floats:
    """The mean over the last axis, of the classes for which the score is defined."""
    return _ratio(np.nansum(by_class, axis=-1), (~np.isnan(by_class)).sum(axis=-1), np.nan)


def balanced_accuracy(counts: Confusion) -> Floats:
    return macro(recall_by_class(counts))


def miou(counts: Confusion) -> Floats:
    return macro(iou_by_class(counts))


def f1(counts: Confusion) -> Floats:
    """That of the second class when there are two, else the macro mean."""
    by_class = f1_by_class(counts)
    return np.nan_to_num(by_class[..., 1]) if by_class.shape[-1] == 2 else macro(by_class)


def mcc(counts: Confusion) -> Floats:
    """Matthews' correlation, in Gorodkin's form for C classes. 0 when either side is constant."""
    actual, chosen = _shares(counts.actual), _shares(counts.chosen)
    covariance = accuracy(counts) - (actual * chosen).sum(axis=-1)
    variances = (actual * (1 - actual)).sum(axis=-1) * (chosen * (1 - chosen)).sum(axis=-1)
    return _ratio(covariance, np.sqrt(np.maximum(variances, 0)), 0.0)


def quadratic_kappa(counts: Confusion) -> Floats:
    """`1 − E(d − y)² / E(d − y′)²`, with `y′` independent of the decision `d`. Classes count in order."""
    classes = np.arange(counts.hits.shape[-1], dtype=np.float64)
    actual, chosen = _shares(counts.actual), _shares(counts.chosen)
    by_chance = (actual + chosen) @ classes**2 - 2 * (actual @ classes) * (chosen @ classes)
    observed = _ratio(counts.squared_distance.sum(axis=-1), counts.actual.sum(axis=-1), np.nan)
    return 1 - _ratio(observed, by_chance, np.nan)


def _shares(counts: Floats) -> Floats:
    return _ratio(counts, counts.sum(axis=-1, keepdims=True), 0.0)


def _ratio(top: Array, bottom: Array, undefined: float) -> Floats:
    return np.asarray(np.divide(top, bottom, out=np.full(np.shape(top), undefined), where=bottom > 0))
