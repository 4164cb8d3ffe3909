"""The learners for values: a mean of the models with fitted shares, plus a bounded correction."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.core.caching import cached
from corestack_cli.methods.numerics.operations import deviation_of, joined, median_of, pieces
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
        values = _near_median(self.standardise(table.predictions[..., 0][self.order]))
        if self.reaches is not None:
            values = _within(values, median_of(values), self.reaches[:, None])
        return Features(self, values)

    def standardise(self, values: Array) -> Floats:
        return (self.transform(values) - self.centre) / self.scale

    def restore(self, standardised: Floats) -> Floats:
        return standardised * self.scale + self.centre

    @staticmethod
    def transform(values: Array) -> Floats:
        return values.astype(np.float64, copy=False)


class LogBasis(RegressionBasis):
    """For RMSLE, which is RMSE of `log(1 + y)`. Outputs are never negative."""

    def restore(self, standardised: Floats) -> Floats:
        return np.expm1(np.maximum(super().restore(standardised), 0))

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

    def in_pieces(self) -> Iterator["Features"]:
        """Of a few rows each. A lone piece is these themselves, so that learners share what is cached."""
        parts = pieces(self.values.shape[1], _CHUNK_ROWS)
        return iter([self]) if len(parts) == 1 else map(self.take, parts)

    def groups(self, names: Sequence[str]) -> list[Floats]:
        """The named groups of features, each `(P, n)`."""
        return [_GROUPS[name](self) for name in names]

    @cached
    def consensus(self) -> Floats:
        return self.basis.shares @ self.values

    @cached
    def standard_deviation(self) -> Floats:
        return deviation_of(self.values)

    @cached
    def spread(self) -> Floats:
        """The models' standard deviation, plus 0.3 of its mean."""
        return self.standard_deviation + SPREAD_FLOOR * self.basis.mean_spread

    @cached
    def level_rank(self) -> Floats:
        return centred_rank(self.consensus, self.basis.levels)

    @cached
    def spread_rank(self) -> Floats:
        return centred_rank(self.standard_deviation, self.basis.spreads)

    @cached
    def deviations(self) -> Floats:
        """Of the leaders from the consensus."""
        return self.values[self.basis.leaders] - self.consensus

    @property
    def pattern(self) -> Floats:
        """Who is above the consensus and who below, whatever the size of the spread."""
        return self.deviations / self.spread

    @property
    def noise_design(self) -> Floats:
        relative = self.spread / ((1 + SPREAD_FLOOR) * self.basis.mean_spread)
        return np.concatenate([hats(self.level_rank), np.log(relative)[None]])

    @cached
    def noise(self) -> Floats:
        """The expected size of the consensus's error."""
        return self.basis.mean_noise * np.exp(self.basis.noise_weights @ self.noise_design)

    @cached
    def pattern_inputs(self) -> Floats:
        ranks = [3 * self.level_rank[None], 1.5 * self.spread_rank[None]]
        return np.concatenate([self.pattern / self.basis.pattern_scale, *ranks])

    def pattern_waves(self, which: int) -> Floats:
        return _waves(self.basis.frequencies[which], self.pattern_inputs)

    def value_waves(self) -> Floats:
        inputs = np.concatenate([self.deviations, self.consensus[None]]) / self.basis.value_scales[:, None]
        return _waves(self.basis.frequencies[2], inputs)


_GROUPS: Mapping[str, Callable[[Features], Floats]] = {
    "deviations": lambda of: of.values - of.consensus,
    "offset": lambda of: np.ones_like(of.consensus)[None],
    "slope": lambda of: of.consensus[None],
    "noise": lambda of: of.noise[None],
    "by_level": lambda of: of.deviations * of.level_rank,
    "by_spread": lambda of: of.deviations * of.spread_rank,
    "value_waves": lambda of: of.value_waves(),
    "pattern_waves": lambda of: of.pattern_waves(0) * of.spread,
    "gates": lambda of: of.pattern_waves(1) * of.deviations[np.arange(WAVES) % len(of.deviations)],
}


def log_scale(values: Array) -> Floats:
    """`log(1 + max(x, 0))`, the scale on which RMSLE is RMSE."""
    return np.log1p(np.maximum(values.astype(np.float64, copy=False), 0))


def centred_rank(values: Floats, quantiles: Floats) -> Floats:
    """From −½ to ½. Tied quantiles are drawn apart, so that rounding cannot make a rank jump."""
    return np.interp(values, quantiles + 1e-6 * RANK_KNOTS, RANK_KNOTS - 0.5)


def hats(ranks: Floats) -> Floats:
    """`(4, n)` triangles that cover the centred ranks, and sum to 1."""
    heights: Floats = np.maximum(
        1 - np.abs((ranks + 0.5) * (_NOISE_HATS - 1) - np.arange(_NOISE_HATS)[:, None]), 0
    )
    return heights


def _near_median(values: Floats) -> Floats:
    """Bound how far a model may stray from the row's median, as a linear one does on a freak input."""
    # Of an even number of models, the best one has the casting vote.
    voters = values if len(values) % 2 else np.concatenate([values[:1], values])
    return _within(values, median_of(voters), DIVERGED)


def _within(values: Floats, centre: Floats | float, reach: Floats | float) -> Floats:
    return np.minimum(np.maximum(values, centre - reach), centre + reach)


def _waves(frequencies: Floats, inputs: Floats) -> Floats:
    """Random Fourier features, which stand in for a Gaussian process on `inputs` with unit length scales."""
    return np.cos(frequencies[:, :1] + frequencies[:, 1 : len(inputs) + 1] @ inputs)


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
        if self.groups:
            output += joined([self._correction(part) for part in features.in_pieces()])
        return features.basis.restore(output)[:, None]

    def _correction(self, features: Features) -> Floats:
        # A linear correction would otherwise run wild on a row unlike any that it was fitted on.
        limit = features.spread + features.basis.mean_noise
        return _within(self.correction @ np.concatenate(features.groups(self.groups)), 0, limit)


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
