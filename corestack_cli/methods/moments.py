"""Means and products of long columns, summed in float64 a strip at a time so that no copy is large."""

import numpy as np

from corestack_cli.core.arrays import Floats

_STRIP_VALUES = 2**19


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
