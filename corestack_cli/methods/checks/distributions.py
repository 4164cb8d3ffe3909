"""How one model's predictions are distributed, in a few numbers that a manifest can keep."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.alignment.gauges import ColumnKind

LEVELS = np.array([0, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 1])

_SLACK = 0.04
"""How far a quantile may move for free, as a share of the range from the 1% one to the 99% one."""
_DIGITS = 6


def scores_of(predictions: Floats, scale: ColumnKind) -> Floats:
    """One number for each of the `(n, C)` rows: the lone score, or the highest probability."""
    scores = predictions.max(axis=1) if scale in ("classes", "labels") else predictions[:, -1]
    return scores.astype(np.float64)


def hard_share(predictions: Floats) -> float:
    """The share of the rows that hold only zeros and ones."""
    return float(((predictions == 0) | (predictions == 1)).all(axis=1).mean())


@dataclass(frozen=True)
class Distribution:
    quantiles: Sequence[float]
    """Of the rows' scores, at `LEVELS`."""
    tied: float
    """The share of the rows that have the commonest score."""
    hard: float

    @classmethod
    def of(cls, predictions: Floats, scale: ColumnKind) -> Self:
        scores = scores_of(predictions, scale)
        quantiles = np.quantile(scores, LEVELS, method="nearest")
        decimals = _DIGITS - math.ceil(math.log10(_width(quantiles) or abs(quantiles[0]) or 1))
        tied = np.unique(scores, return_counts=True)[1].max() / len(scores)
        return cls(
            [round(value, decimals) for value in quantiles.tolist()],
            round(float(tied), 4),
            round(hard_share(predictions), 4),
        )

    @property
    def median(self) -> float:
        return self.quantiles[len(LEVELS) // 2]

    @property
    def width(self) -> float:
        """The range of all but the most extreme scores."""
        return _width(self.quantiles)

    def distance(self, scores: Floats) -> float:
        """How unlike these the scores are: from 0 to about 1.5, with a standard error of `1 / (2 √n)`.

        It is the largest gap between a level and the share of the scores below its quantile, after
        `arcsin √share`, which makes a tail count as much as the middle.
        """
        ordered, levels = np.sort(scores), LEVELS[1:-1]
        quantiles = np.array(self.quantiles[1:-1])
        slack = _SLACK * self.width + 10.0**-_DIGITS * np.abs(quantiles) * (not self.width)
        below = np.searchsorted(ordered, quantiles - slack, side="left") / len(scores)
        within = np.searchsorted(ordered, quantiles + slack, side="right") / len(scores)
        nearest = np.clip(levels, below, within)
        return float(np.abs(np.arcsin(np.sqrt(nearest)) - np.arcsin(np.sqrt(levels))).max())


def _width(quantiles: Sequence[float] | Floats) -> float:
    return float(quantiles[-2] - quantiles[1] or quantiles[-1] - quantiles[0])
