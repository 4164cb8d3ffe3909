"""The learners for values: a mean of the models with fitted shares, plus a bounded correction."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.methods.table import Table

SPREAD_FLOOR = 0.3
"""Of the mean spread, so that a row on which the models happen to agree is not trusted without limit."""
DIVERGED = 3
"""A model is this many times worse than both a constant and the best; a value, this many `scale`s off."""
WAVES = 64
RANK_KNOTS = np.linspace(0, 1, 33)
_NOISE_HATS = 4
_CHUNK_ROWS = 4096
_AFFINE = ("deviations", "offset", "slope", "noise")


@dataclass(frozen=True)
class RegressionBasis:
    """What the learners share: a common scale, a consensus and a noise model.

    Everything but `centre` and `scale` is on the standardised scale, with the models in `order`.
    """

    centre: float
    scale: float
    order: Ints
    """`(K,)` from the best model down, so that the random features do not depend on the order given."""
    shares: Floats
    """`(K,)` of the consensus."""
    leaders: Ints
    """`(k,)` the models with the largest shares. Only they enter the nonlinear features."""
    levels: Floats
    """Quantiles of the consensus."""
    spreads: Floats
    """Quantiles of the models' standard deviation."""
    mean_spread: float
    noise_weights: Floats
    mean_noise: float
    pattern_scale: float
    value_scales: Floats
    """`(k + 1,)` the length scales of the leaders' deviations and of the consensus."""
    frequencies: Floats
    """`(3, 64, k + 3)` for three sets of waves. The first entry of each wave is its phase."""
    reaches: Floats | None = None
    """`(K,)` how far each model may stray from a row's median, where time order sets a closer bound."""

    def features(self, table: Table) -> "Features":
        values = _near_median(self.standardise(table.predictions[self.order, :, 0]))
        if self.reaches is not None:
            median, reaches = np.median(values, axis=0), self.reaches[:, None]
            values = np.clip(values, median - reaches, median + reaches)
        return Features(self, values)

    def standardise(self, values: Array) -> Floats:
        return (self.transform(values) - self.centre) / self.scale

    def restore(self, standardised: Floats) -> Floats:
        return standardised * self.scale + self.centre

    @staticmethod
    def transform(values: Array) -> Floats:
        return np.asarray(values, dtype=np.float64)


class LogBasis(RegressionBasis):
    """For RMSLE, which is RMSE of `log(1 + y)`. Outputs are never negative."""

    def restore(self, standardised: Floats) -> Floats:
        return np.asarray(np.expm1(np.maximum(super().restore(standardised), 0)))

    @staticmethod
    def transform(values: Array) -> Floats:
        return log_scale(values)


@dataclass(frozen=True)
class RelativeBasis(RegressionBasis):
    """For errors relative to the label. Their best prediction is a share of the mean, at every level."""

    factor: float = 1.0

    def features(self, table: Table) -> "Features":
        return super().features(replace(table, predictions=self.factor * table.predictions))


@dataclass(frozen=True)
class Features:
    """Rows as the learners see them. Each property is `(n,)`, or `(P, n)` for a group of features."""

    basis: RegressionBasis
    values: Floats
    """`(K, n)` the standardised predictions."""

    def take(self, rows: Ints | slice) -> "Features":
        return Features(self.basis, self.values[:, rows])

    def design(self, names: Sequence[str]) -> tuple[Floats, Ints]:
        """The named groups as one `(P, n)` array, and the group of each of its rows."""
        groups = [np.atleast_2d(_GROUPS[name](self)) for name in names]
        return np.concatenate(groups), np.repeat(np.arange(len(groups)), [len(group) for group in groups])

    @cached_property
    def consensus(self) -> Floats:
        return np.asarray(self.basis.shares @ self.values)

    @cached_property
    def spread(self) -> Floats:
        """The models' standard deviation `d`, plus 0.3 of its mean."""
        return np.asarray(self.values.std(axis=0) + SPREAD_FLOOR * self.basis.mean_spread)

    @cached_property
    def level_rank(self) -> Floats:
        return _centred_rank(self.consensus, self.basis.levels)

    @cached_property
    def spread_rank(self) -> Floats:
        return _centred_rank(self.values.std(axis=0), self.basis.spreads)

    @cached_property
    def deviations(self) -> Floats:
        """Of the leaders from the consensus."""
        return np.asarray(self.values[self.basis.leaders] - self.consensus)

    @property
    def pattern(self) -> Floats:
        """Who is above the consensus and who below, whatever the size of the spread."""
        return self.deviations / self.spread

    @property
    def noise_design(self) -> Floats:
        steps = (self.level_rank + 0.5) * (_NOISE_HATS - 1) - np.arange(_NOISE_HATS)[:, None]
        relative = self.spread / ((1 + SPREAD_FLOOR) * self.basis.mean_spread)
        return np.vstack([np.maximum(1 - np.abs(steps), 0), np.log(relative)])

    @cached_property
    def noise(self) -> Floats:
        """The expected size of the consensus's error."""
        return np.asarray(self.basis.mean_noise * np.exp(self.basis.noise_weights @ self.noise_design))

    def pattern_waves(self, which: int) -> Floats:
        inputs = [*self.pattern / self.basis.pattern_scale, 3 * self.level_rank, 1.5 * self.spread_rank]
        return _waves(self.basis.frequencies[which], inputs)

    def value_waves(self) -> Floats:
        inputs = np.vstack([self.deviations, self.consensus]) / self.basis.value_scales[:, None]
        return _waves(self.basis.frequencies[2], list(inputs))


_GROUPS: Mapping[str, Callable[[Features], Floats]] = {
    "deviations": lambda of: of.values - of.consensus,
    "offset": lambda of: np.ones_like(of.consensus),
    "slope": lambda of: of.consensus,
    "noise": lambda of: of.noise,
    "by_level": lambda of: of.deviations * of.level_rank,
    "by_spread": lambda of: of.deviations * of.spread_rank,
    "value_waves": Features.value_waves,
    "pattern_waves": lambda of: of.pattern_waves(0) * of.spread,
    "gates": lambda of: of.pattern_waves(1) * of.deviations[np.arange(WAVES) % len(of.deviations)],
}


def log_scale(values: Array) -> Floats:
    """`log(1 + max(x, 0))`, the scale on which RMSLE is RMSE."""
    return np.asarray(np.log1p(np.maximum(values, 0, dtype=np.float64)))


def _near_median(values: Floats) -> Floats:
    """Bound how far a model may stray from the row's median, as a linear one does on a freak input."""
    rows = np.flatnonzero(np.ptp(values, axis=0) > DIVERGED)
    # Of an even number of models, the best one has the casting vote.
    voters = values[:, rows] if len(values) % 2 else np.vstack([values[:1, rows], values[:, rows]])
    median = np.median(voters, axis=0)
    values[:, rows] = np.clip(values[:, rows], median - DIVERGED, median + DIVERGED)
    return values


def _centred_rank(values: Floats, quantiles: Floats) -> Floats:
    """From −½ to ½. Tied quantiles are drawn apart, so that rounding cannot make a rank jump."""
    return np.asarray(np.interp(values, quantiles + 1e-6 * RANK_KNOTS, RANK_KNOTS - 0.5))


def _waves(frequencies: Floats, inputs: Sequence[Floats]) -> Floats:
    """Random Fourier features, which stand in for a Gaussian process on `inputs` with unit length scales."""
    return np.asarray(np.cos(frequencies[:, :1] + frequencies[:, 1 : len(inputs) + 1] @ np.array(inputs)))


@dataclass(frozen=True)
class Simplex:
    """Positive shares that sum to 1. Subclasses name the groups of a correction."""

    groups: ClassVar[tuple[str, ...]] = ()

    shares: Floats
    correction: Floats
    log_evidence: float | None
    """Under Gaussian noise of variance ∝ 1 / trust. `None` for a median, which has no such likelihood."""

    def predict(self, features: Features) -> Floats:
        output = self.shares @ features.values
        for start in range(0, len(output) if self.groups else 0, _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            chunk = features.take(rows)
            # A linear correction would otherwise run wild on a row unlike any that it was fitted on.
            limit = chunk.spread + chunk.basis.mean_noise
            output[rows] += np.clip(self.correction @ chunk.design(self.groups)[0], -limit, limit)
        return features.basis.restore(output)[:, None]


class Linear(Simplex):
    """Lets a share be negative."""

    groups: ClassVar[tuple[str, ...]] = ("deviations",)


class Surface(Simplex):
    """Adds a smooth function of the models' values."""

    groups: ClassVar[tuple[str, ...]] = (*_AFFINE, "value_waves")


class Kernel(Simplex):
    """Adds a smooth function of how the models disagree, in proportion to how much."""

    groups: ClassVar[tuple[str, ...]] = (*_AFFINE, "pattern_waves")


class Gated(Simplex):
    """Also lets each model's share vary from row to row."""

    groups: ClassVar[tuple[str, ...]] = (*Kernel.groups, "by_level", "by_spread", "gates")
