"""How far the confidence in the likeliest class is from how often that class is right."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.methods.metrics.confusion import sum_by

BINS = 15


@dataclass(frozen=True)
class Reliability:
    """Weighted sums over the rows in each of 15 equal bins of confidence. Each is `(..., 15)`."""

    rows: Floats
    confidence: Floats
    correct: Floats

    @classmethod
    def of(cls, confidence: Floats, correct: Array, weights: Floats | None = None) -> Self:
        """From each row's largest probability, and whether that class was the true one."""
        weights = np.ones(len(confidence)) if weights is None else weights
        bins = bin_of(confidence)
        return cls(*(sum_by(bins, weights * summed, BINS) for summed in (1, confidence, correct)))

    @property
    def ece(self) -> Floats:
        """The expected calibration error, `Σ_b |confidence_b − correct_b| / Σ_b rows_b`."""
        return np.asarray(np.abs(self.confidence - self.correct).sum(axis=-1) / self.rows.sum(axis=-1))


def bin_of(confidence: Floats) -> Ints:
    return np.minimum((confidence.astype(np.float64) * BINS).astype(np.intp), BINS - 1)


def ece(probabilities: Floats, labels: Array, weights: Floats | None = None) -> float:
    correct = probabilities.argmax(axis=1) == labels
    return float(Reliability.of(probabilities.max(axis=1), correct, weights).ece)
