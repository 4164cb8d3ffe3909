"""S3's three learners, each with the Laplace evidence that S4 weighs it by."""

import math

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.blending.laplace import log_evidence
from corestack_cli.methods.forward.paper import LinearHead, MetaFeatures
from corestack_cli.methods.learners.paper.basis import normal_equations
from corestack_cli.methods.numerics.least_squares import NormalEquations
from corestack_cli.methods.table import Sample


def fit_head(features: MetaFeatures, sample: Sample, seed: int, l1_share: float) -> LinearHead:
    """Minimises `½ ‖y − Xw − b‖² + ρ σ √(2λ) ‖w‖₁ + ½ (1 − ρ) λ ‖w‖²`, with ρ = `l1_share`.

    σ² is the ridge's residual variance. The ridge's prior on a weight has the variance σ² / λ, and σ √(2λ) is
    the L1 penalty whose Laplace prior has that same variance.
    """
    equations = normal_equations(features, sample)
    ridge_variance = equations.residual_variance(equations.solve(0, features.penalty))
    l1 = l1_share * math.sqrt(2 * features.penalty * ridge_variance)
    l2 = (1 - l1_share) * features.penalty
    weights = equations.solve(l1, l2)
    free = np.flatnonzero(weights) if l1 else np.arange(len(weights))
    eigenvalues = np.linalg.eigvalsh(equations.gram[np.ix_(free, free)])
    # An L1 prior adds no curvature, so copies would make H singular and the evidence infinite.
    # The posterior is therefore never taken to be wider than the prior.
    curvatures = np.maximum(eigenvalues + l2, features.penalty)
    return LinearHead(
        weights,
        equations.intercept(weights),
        _evidence(equations, weights, curvatures, l1, l2),
        float((eigenvalues / curvatures).sum()),
    )


def _evidence(equations: NormalEquations, weights: Floats, curvatures: Floats, l1: float, l2: float) -> float:
    """With a Gaussian likelihood at the residual variance, `curvatures` being the eigenvalues of σ²H."""
    variance = equations.residual_variance(weights)
    squared_error = equations.squared_error(weights, equations.intercept(weights))
    log_likelihood = -(equations.count * math.log(2 * math.pi * variance) + squared_error / variance) / 2
    penalty = float(l1 * np.abs(weights).sum() + l2 * (weights @ weights) / 2)
    log_prior = -penalty / variance - len(curvatures) * _log_normaliser(l1 / variance, l2 / variance)
    return log_evidence(log_likelihood, log_prior, np.diag(curvatures / variance))


def _log_normaliser(rate: float, precision: float) -> float:
    """`log ∫ exp(−rate |w| − ½ precision w²) dw`."""
    if precision == 0:
        return math.log(2 / rate)
    gaussian = math.log(2 * math.pi / precision) / 2
    if rate == 0:
        return gaussian
    from scipy.special import erfcx  # Slow to import, and the ridge does without it.

    return gaussian + math.log(erfcx(rate / math.sqrt(2 * precision)))
