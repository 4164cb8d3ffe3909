"""The PAC-Bayes bound of Theorem H.2, term by term, for the published ridge."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.forward.paper import PaperBasis
from corestack_cli.methods.learners.paper.basis import fit_basis, normal_equations, scaled_targets
from corestack_cli.methods.numerics.adam import hold_out
from corestack_cli.methods.table import Sample

_DELTA = 0.05
_FEWEST_GROUPS = 10
_CLIPPED_ERROR = 2.0
"""A regression's loss is 1 from this many standard deviations of the target."""


@dataclass(frozen=True)
class PacBayes:
    """`risk ≤ empirical_risk + complexity + redundancy` with probability `1 − delta`, for a clipped loss."""

    bound: float
    vacuous: bool
    """Whether the bound is 1 or more, which any predictor meets."""
    empirical_risk: float
    complexity: float
    """`√((KL + log(2√N / δ)) / 2(N − 1))`."""
    redundancy: float
    """`Φ = 4B √((G + d + p) (1 + (G − 1) μ + ε) / N)`, for d aggregators and p parameters of the gate."""
    kl: float
    rows: float
    """N: the independent rows that were not set aside."""
    delta: float
    lambda_star: float
    retained: int
    """G."""
    aggregators: int
    gate_parameters: int
    weight_norm: float
    """B."""
    mu: float
    epsilon: float


def pac_bayes_bound(
    sample: Sample, retained_cka: Floats, keeper_cka: Sequence[float], seed: int
) -> PacBayes | None:
    """The bound for a sample of the retained models, or `None` with too few rows to set any aside.

    `retained_cka` is their `(G, G)` matrix, and `keeper_cka` each dropped model's CKA with its keeper.
    The prior N(0, I / λ*) must not depend on the rows it is scored on, so λ*, the gate and the intercept come
    from a fifth set aside. A row's loss is half its Brier score, or its squared error, clipped at 1.
    """
    if len(np.unique(sample.groups)) < _FEWEST_GROUPS:
        return None
    scored, aside = (sample.take(rows) for rows in hold_out(sample.groups, np.random.default_rng(seed)))
    rows = min(float(scored.weights.sum()), len(np.unique(scored.groups)))
    if rows < 2:
        return None
    basis = fit_basis(aside, seed)
    weights, covariance, empirical_risk = _posterior(basis, aside, scored)
    kl = gaussian_kl(weights, covariance, basis.penalty)
    complexity = math.sqrt((kl + math.log(2 * math.sqrt(rows) / _DELTA)) / (2 * (rows - 1)))

    retained, gate_parameters = len(retained_cka), basis.gate.network.size if basis.gate else 0
    mu = float(retained_cka[np.triu_indices(retained, 1)].max(initial=0))
    epsilon = 1 - min(keeper_cka, default=1.0)
    weight_norm = float(np.linalg.norm(weights))
    dimension = retained + len(basis.aggregators) + gate_parameters
    redundancy = 4 * weight_norm * math.sqrt(dimension * (1 + (retained - 1) * mu + epsilon) / rows)
    bound = empirical_risk + complexity + redundancy
    return PacBayes(
        bound=bound,
        vacuous=bound >= 1,
        empirical_risk=empirical_risk,
        complexity=complexity,
        redundancy=redundancy,
        kl=kl,
        rows=rows,
        delta=_DELTA,
        lambda_star=basis.penalty,
        retained=retained,
        aggregators=len(basis.aggregators),
        gate_parameters=gate_parameters,
        weight_norm=weight_norm,
        mu=mu,
        epsilon=epsilon,
    )


def gaussian_kl(mean: Floats, covariance: Floats, precision: float) -> float:
    """`KL(N(mean, covariance) ‖ N(0, I / precision))`."""
    scaled = precision * covariance
    log_determinant = np.linalg.slogdet(scaled).logabsdet
    return float(precision * mean @ mean + np.trace(scaled) - len(mean) - log_determinant) / 2


def _posterior(basis: PaperBasis, aside: Sample, scored: Sample) -> tuple[Floats, Floats, float]:
    """The mean and covariance of the ridge's posterior Q on `scored`, and a ceiling on Q's risk there."""
    design = basis.features(scored.table)
    equations = normal_equations(design, scored)
    weights = equations.solve(0, basis.penalty)
    precision = equations.gram + basis.penalty * np.eye(len(weights))
    covariance = equations.residual_variance(weights) * np.linalg.inv(precision)

    intercept = np.average(scaled_targets(basis.units, aside).mean(axis=1), weights=aside.weights)
    errors = np.tensordot(weights, design.columns, 1) + intercept - scaled_targets(basis.units, scored)
    spread = (design.columns * np.tensordot(covariance, design.columns, 1)).sum(axis=0)
    losses = (errors**2 + spread).sum(axis=1) / (_CLIPPED_ERROR**2 if scored.table.is_regression else 2)
    # Clipping is concave, so clipping the expected loss can only overstate the expected clipped loss.
    return weights, covariance, float(np.average(np.minimum(losses, 1), weights=scored.weights))
