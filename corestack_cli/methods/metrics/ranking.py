"""Metrics of how well scores put the positive rows first."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats, Ints
from corestack_cli.methods.metrics.confusion import macro


@dataclass(frozen=True)
class Ranking:
    """Rows sorted once by falling score, to be judged under any number of weightings."""

    order: Ints
    is_positive: Bools
    """In that order."""
    tie_starts: Ints
    """Where each run of equal scores begins."""

    @classmethod
    def of(cls, scores: Floats, is_positive: Bools) -> Self:
        order = np.argsort(-scores, kind="stable")
        ranked = scores[order]
        return cls(order, is_positive[order], np.flatnonzero(np.r_[True, ranked[1:] != ranked[:-1]]))

    def levels(self, weights: Array | None = None) -> tuple[Floats, Floats]:
        """The weight of the positives and of the negatives at each score, for `(..., n)` row weights."""
        ranked = np.ones(len(self.order)) if weights is None else weights[..., self.order].astype(np.float64)
        positives, negatives = ranked * self.is_positive, ranked * ~self.is_positive
        if len(self.tie_starts) == len(self.order):
            return positives, negatives
        return (
            np.add.reduceat(positives, self.tie_starts, axis=-1),
            np.add.reduceat(negatives, self.tie_starts, axis=-1),
        )


def auc_from_levels(positives: Floats, negatives: Floats) -> Floats:
    """The chance that a positive outranks a negative, ties counting half. Levels are `(..., L)`, falling."""
    ahead = np.cumsum(positives, axis=-1) - positives / 2
    pairs = positives.sum(axis=-1) * negatives.sum(axis=-1)
    return np.asarray((ahead * negatives).sum(axis=-1) / np.where(pairs > 0, pairs, np.nan))


def average_precision_from_levels(positives: Floats, negatives: Floats) -> Floats:
    """The mean, over the positives, of the precision down to their level."""
    found, taken = np.cumsum(positives, axis=-1), np.cumsum(positives + negatives, axis=-1)
    precision = found / np.where(taken > 0, taken, 1)
    total = found[..., -1]
    return np.asarray((precision * positives).sum(axis=-1) / np.where(total > 0, total, np.nan))


def roc_auc(probabilities: Floats, labels: Array, weights: Floats | None = None) -> float:
    return _one_against_rest(auc_from_levels, probabilities, labels, weights)


def average_precision(probabilities: Floats, labels: Array, weights: Floats | None = None) -> float:
    return _one_against_rest(average_precision_from_levels, probabilities, labels, weights)


def _one_against_rest(
    from_levels: Callable[[Floats, Floats], Floats],
    probabilities: Floats,
    labels: Array,
    weights: Floats | None,
) -> float:
    """That of the second class when there are two, else the mean over the classes among the labels."""
    classes = [1] if probabilities.shape[1] == 2 else np.unique(labels).tolist()
    scores = [from_levels(*Ranking.of(probabilities[:, c], labels == c).levels(weights)) for c in classes]
    return float(macro(np.array(scores)))
