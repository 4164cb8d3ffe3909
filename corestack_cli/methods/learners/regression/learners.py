"""The regression learners: a mean of the models with fitted shares, plus a bounded correction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.learners.regression.basis import Features, trusting
from corestack_cli.methods.learners.regression.solvers import (
    TINY,
    GroupRidge,
    Solution,
    simplex_least_squares,
)
from corestack_cli.methods.table import Sample

_MOST_ROWS = 40_000
"""For a correction. Its few hundred coefficients gain little from more."""
_CHUNK_ROWS = 4096
_MEDIAN_ROUNDS = 4
_MEDIAN_SOFTNESS = 0.5
_FLATTEST_SLOPE = 0.25
_AFFINE = ("deviations", "offset", "slope", "noise")


@dataclass(frozen=True)
class Simplex:
    """Least squares with positive shares that sum to 1. Subclasses name the groups of a correction."""

    groups: ClassVar[tuple[str, ...]] = ()

    shares: Floats
    correction: Floats
    log_evidence: float | None
    """Under Gaussian noise of variance ∝ 1 / trust. `None` for a median, which has no such likelihood."""

    @staticmethod
    def trust(features: Features) -> Floats:
        """`(n,)` how much each row counts, up to a factor."""
        return 1 / features.spread

    @classmethod
    def fit(cls, features: Features, sample: Sample, seed: int) -> Self:
        basis = features.basis
        errors = features.values - basis.standardise(sample.labels)
        trust = cls.trust(features)
        # Divided by its own size, the consensus's squared error is its absolute error.
        size = np.abs(basis.shares @ errors) + _MEDIAN_SOFTNESS * features.noise if basis.seeks_median else 1
        shares = simplex_least_squares(errors, trusting(sample.weights, trust / size))
        rows = np.sort(np.random.default_rng(seed).permutation(len(sample))[:_MOST_ROWS])
        residuals: Floats = -shares.coefficients @ errors[:, rows]
        weights = sample.weights[rows]
        correction = Solution(np.zeros(0), occam=0.0)
        if cls.groups:
            correct = _to_median if basis.seeks_median else _to_mean
            correction, residuals = correct(features.take(rows), cls.groups, residuals, weights, trust[rows])
        fit = _log_likelihood(residuals, weights, trust[rows]) - weights.sum() * np.log(basis.scale)
        evidence = None if basis.seeks_median else float(fit - shares.occam - correction.occam)
        return cls(shares.coefficients, correction.coefficients, evidence)

    def predict(self, features: Features) -> Floats:
        output = self.shares @ features.values
        for start in range(0, len(output) if self.groups else 0, _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            chunk = features.take(rows)
            # A linear correction would otherwise run wild on a row unlike any that it was fitted on.
            limit = chunk.spread + chunk.basis.mean_noise
            output[rows] += np.clip(self.correction @ chunk.design(self.groups)[0], -limit, limit)
        return features.basis.restore(output)[:, None]


@dataclass(frozen=True)
class Linear(Simplex):
    """Lets a share be negative. Listens most to the rows on which the models agree."""

    groups: ClassVar[tuple[str, ...]] = ("deviations",)

    @staticmethod
    def trust(features: Features) -> Floats:
        return features.spread**-2


@dataclass(frozen=True)
class Surface(Simplex):
    """Adds a smooth function of the models' values."""

    groups: ClassVar[tuple[str, ...]] = (*_AFFINE, "value_waves")


@dataclass(frozen=True)
class Kernel(Simplex):
    """Adds a smooth function of how the models disagree, in proportion to how much. All rows count alike."""

    groups: ClassVar[tuple[str, ...]] = (*_AFFINE, "pattern_waves")

    @staticmethod
    def trust(features: Features) -> Floats:
        return np.ones_like(features.spread)


@dataclass(frozen=True)
class Gated(Simplex):
    """Also lets each model's share vary from row to row. Noisy rows count for less."""

    groups: ClassVar[tuple[str, ...]] = (*Kernel.groups, "by_level", "by_spread", "gates")

    @staticmethod
    def trust(features: Features) -> Floats:
        return 1 / features.noise


def _to_mean(
    features: Features, groups: Sequence[str], residuals: Floats, weights: Floats, trust: Floats
) -> tuple[Solution, Floats]:
    """The correction, and the residuals that it leaves."""
    design, group_of = features.design(groups)
    correction = GroupRidge.of(design, group_of, trusting(weights, trust)).solve(residuals)
    return correction, residuals - correction.coefficients @ design


def _to_median(
    features: Features, groups: Sequence[str], residuals: Floats, weights: Floats, trust: Floats
) -> tuple[Solution, Floats]:
    """Fisher scoring of a smoothed absolute error: each round is least squares on a bounded residual."""
    design, group_of = features.design(groups)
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
