"""The three fits that the regression learners are made of. Row weights sum to the independent rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.numerics.newton import Prior, minimise, quadratic_in_shares

TINY = 1e-12

_SIMPLEX_PSEUDO_ROWS = 1.0
_FIRST_PRECISION = 100.0
_PRECISION_RANGE = (0.01, 1e6)
_RETUNINGS = 8
_NOISE_PRECISION = 5.0
_NOISE_STEPS = 8


@dataclass(frozen=True)
class Solution:
    coefficients: Floats
    occam: float
    """The log likelihood at the mode less the log evidence: what the fit's freedom costs, in nats."""


def simplex_least_squares(errors: Floats, weights: Floats) -> Solution:
    """The `(K,)` shares, positive and summing to 1, whose mix of `(K, n)` errors has the least square."""
    products = (errors * weights) @ errors.T
    variance = min(products.diagonal().min(), products.mean()) / weights.sum()
    products /= max(variance, TINY * products.diagonal().max(), TINY**2)
    posterior = minimise(quadratic_in_shares(products), Prior.gamma(len(errors), _SIMPLEX_PSEUDO_ROWS))
    return Solution(posterior.mode / posterior.mode.sum(), posterior.evidence.complexity)


def fit_noise(design: Floats, residuals: Floats, weights: Floats) -> Floats:
    """`(P,)` coefficients of `log E|residual|`, relative to its mean, on a `(P, n)` design.

    The likelihood is Laplace's, and is maximised by Fisher scoring with bounded steps.
    """
    sizes = np.abs(residuals) / max(np.average(np.abs(residuals), weights=weights), TINY)
    information = (design * weights) @ design.T + _NOISE_PRECISION * np.eye(len(design))
    coefficients = np.zeros(len(design))
    for _ in range(_NOISE_STEPS):
        gradient = design @ (weights * (sizes * np.exp(-coefficients @ design) - 1))
        step = np.linalg.solve(information, gradient - _NOISE_PRECISION * coefficients)
        coefficients += step / max(1.25, np.abs(step).max())
    return coefficients


@dataclass(frozen=True)
class GroupRidge:
    """Weighted ridge regression in which each group of features has its own penalty, set by the evidence."""

    weighted: Floats
    """`(P, n)` the design times the row weights, each group scaled to a unit mean square."""
    products: Floats
    scales: Floats
    groups: Ints
    weights: Floats

    @classmethod
    def of(cls, design: Floats, groups: Ints, weights: Floats) -> Self:
        weighted = design * weights
        products = weighted @ design.T
        squares = np.bincount(groups, products.diagonal()) / np.bincount(groups) / weights.sum()
        # A group of rounding errors, as copies of one model leave, must not be blown up into a signal.
        scales = np.where(squares > TINY**2, np.sqrt(squares), np.inf)[groups]
        weighted /= scales[:, None]
        return cls(weighted, products / np.outer(scales, scales), scales, groups, weights)

    def solve(self, targets: Floats) -> Solution:
        """`(P,)` coefficients, after MacKay's updates `α ← (well-determined parameters) / ‖θ‖²`."""
        noise = max(np.sqrt(np.average(targets**2, weights=self.weights)), TINY)
        pull = self.weighted @ targets / noise
        precision = np.full(len(pull), _FIRST_PRECISION)
        for _ in range(_RETUNINGS):
            covariance = np.linalg.inv(self.products + np.diag(precision))
            determined = np.bincount(self.groups, 1 - precision * covariance.diagonal())
            norms = np.bincount(self.groups, (covariance @ pull) ** 2)
            precision = np.clip(determined / np.maximum(norms, TINY**2), *_PRECISION_RANGE)[self.groups]
        curvature = self.products + np.diag(precision)
        mode = np.linalg.solve(curvature, pull)
        occam = (np.linalg.slogdet(curvature)[1] - np.log(precision).sum() + precision @ mode**2) / 2
        return Solution(mode * noise / self.scales, float(occam))


def trusting(weights: Floats, trust: Floats) -> Floats:
    """The row weights in proportion to `trust` too, with the same sum."""
    return np.asarray(weights * trust / np.average(trust, weights=weights))
