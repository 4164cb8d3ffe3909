"""S3: the ridge penalty λ* from the spectrum of the models' correlation matrix (equations 5 and 6)."""

from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.numerics.moments import correlation_matrix

LAMBDA_FLOOR = 1e-3
"""λ* when one side of the edge is empty, as with one model or exact copies."""

_ROUNDING = 1e-10


@dataclass(frozen=True)
class Spectrum:
    eigenvalues: Floats
    """In falling order, one for each model that is not constant."""
    length: int
    """n, the length of one model's flattened predictions."""
    edge: float
    """The Marchenko-Pastur upper edge of the noise."""
    lambda_star: float
    floored: bool
    """Whether equation 5 is undefined here, so that `lambda_star` is `LAMBDA_FLOOR`."""

    @property
    def degrees_of_freedom(self) -> float:
        """Σ s / (s + λ*) over the eigenvalues s of XᵀX: near K when λ* barely shrinks anything."""
        gram_eigenvalues = self.length * self.eigenvalues
        return float((gram_eigenvalues / (gram_eigenvalues + self.lambda_star)).sum())

    @property
    def summary(self) -> dict[str, float | bool]:
        """What `fit` records of it, in every task."""
        return {
            "lambda_star": self.lambda_star,
            "lambda_floored": self.floored,
            "degrees_of_freedom": self.degrees_of_freedom,
        }


def spectrum_of(predictions: Floats) -> Spectrum:
    """λ* = λmax / SNR for `(K, n, C)` predictions.

    SNR is the sum of the eigenvalues above the edge σ²(1 + √(K / nC))² over the sum of the others, and σ² is
    the median of the smaller half of them.
    """
    correlation = correlation_matrix(predictions)
    varying = np.flatnonzero(np.diag(correlation))
    eigenvalues = np.linalg.eigvalsh(correlation[np.ix_(varying, varying)])[::-1].copy()
    eigenvalues[eigenvalues < _ROUNDING] = 0
    count, length = len(eigenvalues), predictions[0].size
    noise_variance = np.median(eigenvalues[count - count // 2 :]) if count > 1 else 0.0
    edge = float(noise_variance * (1 + np.sqrt(count / length)) ** 2)
    signal, noise = eigenvalues[eigenvalues > edge].sum(), eigenvalues[eigenvalues <= edge].sum()
    if signal == 0 or noise == 0:
        return Spectrum(eigenvalues, length, edge, LAMBDA_FLOOR, floored=True)
    return Spectrum(eigenvalues, length, edge, float(eigenvalues[0] * noise / signal), floored=False)
