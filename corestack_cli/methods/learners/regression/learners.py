"""The regression learners: a mean of the models with fitted shares, plus a bounded correction."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.learners.regression.basis import Features, trusting
from corestack_cli.methods.learners.regression.solvers import GroupRidge, simplex_least_squares
from corestack_cli.methods.table import Sample

_MOST_ROWS = 40_000
"""For a correction. Its few hundred coefficients gain little from more."""
_CHUNK_ROWS = 4096
_MEDIAN_ROUNDS = 4
_MEDIAN_SOFTNESS = 0.5
_AFFINE = ("deviations", "offset", "slope", "noise")


@dataclass(frozen=True)
class Simplex:
    """Least squares with positive shares that sum to 1. Subclasses name the groups of a correction."""

    groups: ClassVar[tuple[str, ...]] = ()

    shares: Floats
    correction: Floats

    @property
    def log_evidence(self) -> None:
        """The learners weight the rows differently, so their evidences could not be compared."""

    @staticmethod
    def trust(features: Features) -> Floats:
        """`(n,)` how much each row counts, up to a factor."""
        return 1 / features.spread

    @classmethod
    def fit(cls, features: Features, sample: Sample, seed: int) -> Self:
        basis = features.basis
        errors = features.values - basis.standardise(sample.labels)
        trust = cls.trust(features)
        if basis.seeks_median:
            # Weighted so, the consensus's squared error is its absolute error.
            trust = trust / (np.abs(basis.shares @ errors) + _MEDIAN_SOFTNESS * features.noise)
        shares = simplex_least_squares(errors, trusting(sample.weights, trust))
        if not cls.groups:
            return cls(shares, np.zeros(0))
        rows = np.sort(np.random.default_rng(seed).permutation(len(sample))[:_MOST_ROWS])
        fit_correction = cls._to_median if basis.seeks_median else cls._to_mean
        return cls(
            shares, fit_correction(features.take(rows), -shares @ errors[:, rows], sample.weights[rows])
        )

    def predict(self, features: Features) -> Floats:
        output = self.shares @ features.values
        for start in range(0, len(output) if self.groups else 0, _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            chunk = features.take(rows)
            # A linear correction would otherwise run wild on a row unlike any that it was fitted on.
            limit = chunk.spread + chunk.basis.mean_noise
            output[rows] += np.clip(self.correction @ chunk.design(self.groups)[0], -limit, limit)
        return features.basis.restore(output)[:, None]

    @classmethod
    def _to_mean(cls, features: Features, residuals: Floats, weights: Floats) -> Floats:
        ridge = GroupRidge.of(*features.design(cls.groups), trusting(weights, cls.trust(features)))
        return ridge.solve(residuals)

    @classmethod
    def _to_median(cls, features: Features, residuals: Floats, weights: Floats) -> Floats:
        """Fisher scoring of a smoothed absolute error: each round is least squares on a bounded residual."""
        design, groups = features.design(cls.groups)
        ridge = GroupRidge.of(design, groups, trusting(weights, cls.trust(features) / features.noise))
        width = _MEDIAN_SOFTNESS * features.noise
        correction: Floats = np.zeros(len(design))
        for _ in range(_MEDIAN_ROUNDS):
            fitted = correction @ design
            signs = np.tanh((residuals - fitted) / width)
            slope = max(np.average(1 - signs**2, weights=weights), 0.25)
            correction = ridge.solve(fitted + width * signs / slope)
        return correction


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
class WeightedKernel(Linear):
    """The same, with the row weights of `Linear`, which heavy tails disturb less."""

    groups: ClassVar[tuple[str, ...]] = Kernel.groups


@dataclass(frozen=True)
class Gated(Simplex):
    """Also lets each model's share vary from row to row. Noisy rows count for less."""

    groups: ClassVar[tuple[str, ...]] = (*Kernel.groups, "by_level", "by_spread", "gates")

    @staticmethod
    def trust(features: Features) -> Floats:
        return 1 / features.noise
