"""Means and products of long columns, summed in float64 a strip at a time so that no copy is large."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats

_STRIP_VALUES = 2**19
_ROUNDING_SPREAD = 1e-6


@dataclass(frozen=True)
class Standardiser:
    """Gives `(d, n)` columns of about unit size a mean of 0 and a variance of 1."""

    centre: Floats
    factor: Floats
    """0 for a column that varies by no more than rounding, which must not be magnified into a feature."""

    @classmethod
    def fit(cls, columns: Floats, weights: Floats) -> Self:
        shares = weights / weights.sum(dtype=np.float64)
        centre = np.array([column @ shares for column in columns])
        spread = np.sqrt(
            [(column - mean) ** 2 @ shares for column, mean in zip(columns, centre, strict=True)]
        )
        factor = 1 / np.where(spread > _ROUNDING_SPREAD, spread, np.inf)
        return cls(centre.astype(columns.dtype), factor.astype(columns.dtype))

    def __call__(self, columns: Floats, out: Floats | None = None) -> Floats:
        centred: Floats = np.subtract(columns, self.centre[:, None], out=out)
        centred *= self.factor[:, None]
        return centred


def mean_and_scatter(columns: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """The `(d,)` mean and `(d, d)` Σ w (x − mean)(x − mean)ᵀ of `(d, n)` columns with `(n,)` weights.

    A constant column has a scatter of exactly zero.
    """
    width, length = columns.shape
    weights = np.ones(length) if weights is None else weights
    step = max(256, _STRIP_VALUES // width)
    # Measuring from one of the values keeps the precision of columns near 1e9.
    origin = columns[:, :1].astype(np.float64)
    total, scatter = np.zeros(width), np.zeros((width, width))
    for start in range(0, length, step):
        roots = np.sqrt(weights[start : start + step], dtype=np.float64)
        strip = columns[:, start : start + step] - origin
        strip *= roots
        total += strip @ roots
        scatter += strip @ strip.T
    shift = total / weights.sum()
    return origin[:, 0] + shift, scatter - np.outer(total, shift)


def correlation_matrix(predictions: Floats) -> Floats:
    """Pearson's `(K, K)` correlations of flattened predictions. A constant model has 0, also with itself."""
    return cosines(mean_and_scatter(predictions.reshape(len(predictions), -1))[1])


def cosines(products: Floats) -> Floats:
    """Inner products divided by the norms on their diagonal. A vector of no length has 0 throughout."""
    norms = np.sqrt(np.maximum(np.diag(products), 0))
    norms[norms == 0] = np.inf
    return np.asarray(np.clip(products / norms / norms[:, None], -1, 1))
