"""Telling, without labels, that the classes of new rows have another balance.

Arrays of shares are `(L, C)`: one distribution over C classes, or for multilabel L of absence and presence.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.table import Sample

_LEVEL = 0.999
"""Above the usual, as a blend that is a little miscalibrated makes the test too eager."""
_LEAST_FACTOR = 1e-9
_MOST_STEPS = 300
_SETTLED = 1e-3
"""A step's gain in log likelihood."""


@dataclass(frozen=True)
class Balance:
    """The mean prediction for each class."""

    shares: Floats
    rows: float
    """How many independent rows it rests on."""

    @classmethod
    def of(cls, predicted: Floats, sample: Sample) -> Self:
        """From `(n, m)` cross-fitted predictions for the sample's candidates."""
        table, mass = sample.table, predicted * sample.weights[:, None]
        totals = np.bincount(table.candidate_classes.ravel(), mass.ravel(), minlength=table.n_classes + 1)
        # What shortlists left out is spread evenly, and no class has a share of 0.
        totals = totals[:-1] + (totals[-1] + 1) / table.n_classes
        totals = totals.reshape(-1, 2 if table.is_multilabel else table.n_classes)
        return cls(totals / totals.sum(axis=1, keepdims=True), float(sample.weights.sum() / len(totals)))

    def factors_for(self, shares: Floats) -> Floats:
        """None is 0, as a row may be sure of a class that is said to be absent."""
        return np.maximum(shares / self.shares, _LEAST_FACTOR)

    def changed_to(self, predicted: Floats, rows: int) -> Floats | None:
        """The shares of new rows, if they differ from these by more than chance.

        `predicted` is `(n, L, C)`, and worth `rows` independent ones. With `w = q / π`, EM repeats
        `q_c ← (Σ_i p_ic w_c / (p_i·w) + C π_c) / (n + C)`, and the likelihood ratio is held against χ².
        """
        n_labels, n_classes = self.shares.shape
        shares, worth, gain = self.shares, rows / len(predicted), 0.0
        for _ in range(_MOST_STEPS):
            factors = (shares / self.shares).astype(predicted.dtype)
            likelihoods = np.einsum("nlc,lc->nl", predicted, factors)
            gain, before = worth * float(np.log(likelihoods).sum(dtype=np.float64)), gain
            if before and gain - before < _SETTLED:
                break
            counts = worth * factors * np.einsum("nlc,nl->lc", predicted, 1 / likelihoods)
            shares = (counts + n_classes * self.shares) / (rows + n_classes)
        is_changed = 2 * gain / (1 + rows / self.rows) > _chi_squared_limit(n_labels * (n_classes - 1))
        return shares if is_changed else None


def at_balance(values: Floats, factors: Floats) -> Floats:
    """`(n, C)` probabilities times the `(1, C)` ratios of new shares to old, or multilabel's `(L, 2)`."""
    if factors.shape == (1, values.shape[1]):
        weighted = values * factors
        return np.asarray(weighted / weighted.sum(axis=1, keepdims=True), values.dtype)
    present = values * factors[:, 1]
    return np.asarray(present / (present + (1 - values) * factors[:, 0]), values.dtype)


def _chi_squared_limit(freedom: int) -> float:
    """By Wilson and Hilferty's cube, which is within 4% and spares the import of SciPy."""
    variance = 2 / (9 * freedom)
    return float(freedom * (1 - variance + NormalDist().inv_cdf(_LEVEL) * variance**0.5) ** 3)
