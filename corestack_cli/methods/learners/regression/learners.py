"""Fitting the regression learners: the shares by least squares, and then the correction."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.forward.regression import Features, Gated, Kernel, Linear, Simplex, Surface
from corestack_cli.methods.learners.regression.solvers import (
    TINY,
    GroupRidge,
    Solution,
    simplex_least_squares,
    trusting,
)
from corestack_cli.methods.sampling import random_rows
from corestack_cli.methods.table import Sample

_MOST_ROWS = 40_000
"""For a correction. Its few hundred coefficients gain little from more."""
_MEDIAN_ROUNDS = 4
_MEDIAN_SOFTNESS = 0.5
_FLATTEST_SLOPE = 0.25

_TRUST: Mapping[type[Simplex], Callable[[Features], Floats]] = {
    Simplex: lambda of: 1 / of.spread,
    Linear: lambda of: of.spread**-2,
    Surface: lambda of: 1 / of.spread,
    Kernel: lambda of: np.ones_like(of.spread),
    Gated: lambda of: 1 / of.noise,
}
"""`(n,)` how much each row counts, up to a factor: less where the models disagree, or where it is noisy."""


def fit_learner(
    kind: type[Simplex], features: Features, sample: Sample, seed: int, *, seeks_median: bool
) -> Simplex:
    """For MAE it `seeks_median`, which is the best prediction there."""
    basis = features.basis
    errors = features.values - basis.standardise(sample.labels)
    trust = _TRUST[kind](features)
    # Divided by its own size, the consensus's squared error is its absolute error.
    size = np.abs(basis.shares @ errors) + _MEDIAN_SOFTNESS * features.noise if seeks_median else 1
    shares = simplex_least_squares(errors, trusting(sample.weights, trust / size))
    rows = random_rows(len(sample), _MOST_ROWS, seed)
    residuals: Floats = -shares.coefficients @ errors[:, rows]
    weights = sample.weights[rows]
    correction = Solution(np.zeros(0), occam=0.0)
    if kind.groups:
        correct = _to_median if seeks_median else _to_mean
        correction, residuals = correct(features.take(rows), kind.groups, residuals, weights, trust[rows])
    fit = _log_likelihood(residuals, weights, trust[rows]) - weights.sum() * np.log(basis.scale)
    evidence = None if seeks_median else float(fit - shares.occam - correction.occam)
    return kind(shares.coefficients, correction.coefficients, evidence)


def _to_mean(
    features: Features, groups: Sequence[str], residuals: Floats, weights: Floats, trust: Floats
) -> tuple[Solution, Floats]:
    """The correction, and the residuals that it leaves."""
    design, group_of = _design(features, groups)
    correction = GroupRidge.of(design, group_of, trusting(weights, trust)).solve(residuals)
    return correction, residuals - correction.coefficients @ design


def _to_median(
    features: Features, groups: Sequence[str], residuals: Floats, weights: Floats, trust: Floats
) -> tuple[Solution, Floats]:
    """Fisher scoring of a smoothed absolute error: each round is least squares on a bounded residual."""
    design, group_of = _design(features, groups)
    ridge = GroupRidge.of(design, group_of, trusting(weights, trust / features.noise))
    width, left = _MEDIAN_SOFTNESS * features.noise, residuals
    for _ in range(_MEDIAN_ROUNDS):
        signs = np.tanh(left / width)
        slope = max(np.average(1 - signs**2, weights=weights), _FLATTEST_SLOPE)
        correction = ridge.solve(residuals - left + width * signs / slope)
        left = residuals - correction.coefficients @ design
    return correction, left


def _log_likelihood(residuals: Floats, weights: Floats, trust: Floats) -> float:
    """Gaussian, with variances `v / trust` at the best `v`."""
    trust = trust / np.average(trust, weights=weights)
    variance = max(float(np.average(trust * residuals**2, weights=weights)), TINY**2)
    return float(weights @ (np.log(trust / (2 * np.pi * variance)) - 1) / 2)


def _design(features: Features, names: Sequence[str]) -> tuple[Floats, Ints]:
    """The named groups as one `(P, n)` array, and the group of each of its rows."""
    groups = features.groups(names)
    return np.concatenate(groups), np.repeat(np.arange(len(groups)), [len(group) for group in groups])
