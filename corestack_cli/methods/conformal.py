"""Sets and intervals that hold the label in a chosen share of rows, from cross-fitted predictions."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Bools, Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.methods.forward.regression import RANK_KNOTS, SPREAD_FLOOR, centred_rank, hats
from corestack_cli.methods.learners.regression.solvers import fit_noise
from corestack_cli.methods.numerics.operations import deviation_of
from corestack_cli.methods.table import Sample


def conformal_limit(scores: Floats, weights: Floats, coverage: float) -> float:
    """With equal weights, the `⌈(n + 1) × coverage⌉`-th smallest of n scores."""
    order = np.argsort(scores)
    reached = weights[order].cumsum(dtype=np.float64)
    rows = reached[-1] ** 2 / np.square(weights, dtype=np.float64).sum()
    share = coverage * (rows + 1) / rows - 1e-9
    if share > 1:
        needed = math.ceil(coverage / (1 - coverage) - 1e-6)
        raise InputError(
            f"A coverage of {coverage:g} needs {needed:,} out-of-fold rows, and the blend's are worth "
            f"{rows:,.0f}. Ask for less."
        )
    return float(scores[order[np.searchsorted(reached, share * reached[-1])]])


@dataclass(frozen=True)
class SetCalibration:
    """A set has the classes that are as likely as the true class mostly was, and always the likeliest."""

    likelihoods: Floats
    """`(n,)` the probability that each row's true class got."""
    classes: Ints
    weights: Floats

    @classmethod
    def fit(cls, likelihoods: Floats, sample: Sample) -> Self:
        order = np.argsort(likelihoods, kind="stable")  # So that no label can be traced to its row.
        classes, weights = sample.true_classes.astype(np.int32), sample.weights.astype(np.float32)
        return cls(likelihoods.astype(np.float32)[order], classes[order], weights[order])

    def least(self, coverage: float, factors: Floats) -> float:
        """Of `p_c w_c` in a set, where the `factors` w turn the old balance of classes into the new."""
        own = factors[self.classes]
        return -conformal_limit(-self.likelihoods * own, self.weights * own, coverage)


def sets_of(probabilities: Floats, least: float, factors: Floats) -> Bools:
    """`(n, C)` from probabilities at the new balance, which are `p w` but for their sum."""
    limits = least * (probabilities @ (1 / factors))
    return np.asarray(probabilities >= np.minimum(limits, probabilities.max(axis=1))[:, None])


@dataclass(frozen=True)
class Noise:
    """The size of a regression's error, `σ = exp(x·b)`, from the prediction's rank and the models' spread."""

    unit: float
    levels: Floats
    """Quantiles of the predictions, in that unit."""
    mean_spread: float
    coefficients: Floats

    def design(self, values: Floats, models: Floats) -> Floats:
        """`(5, n)` from the blend's `(n,)` and the models' `(K, n)`."""
        spreads = np.log(deviation_of(models) / self.mean_spread + SPREAD_FLOOR)
        return np.vstack([hats(centred_rank(values / self.unit, self.levels)), spreads])

    def sizes(self, values: Floats, models: Floats) -> Floats:
        return self.unit * np.exp(self.coefficients @ self.design(values, models))


@dataclass(frozen=True)
class IntervalCalibration:
    """For one target. An interval reaches as many σ either way as the errors mostly did."""

    noise: Noise
    errors: Floats
    """`(n,)` in units of σ."""
    weights: Floats
    is_never_negative: bool

    @classmethod
    def fit(cls, values: Floats, sample: Sample) -> Self:
        models, errors = sample.table.predictions[..., 0], np.abs(sample.labels - values)
        unit = float(np.average(errors, weights=sample.weights)) or 1.0
        spread = float(np.average(deviation_of(models), weights=sample.weights)) or 1.0
        noise = Noise(unit, np.quantile(values / unit, RANK_KNOTS), spread, np.zeros(0))
        noise = replace(noise, coefficients=fit_noise(noise.design(values, models), errors, sample.weights))
        relative = (errors / noise.sizes(values, models)).astype(np.float32)
        return cls(noise, relative, sample.weights.astype(np.float32), bool(sample.labels.min() >= 0))

    def reach(self, coverage: float) -> float:
        return conformal_limit(self.errors, self.weights, coverage)

    def ends(self, values: Floats, models: Floats, reach: float) -> tuple[Floats, Floats]:
        widths = reach * self.noise.sizes(values, models)
        floor = np.minimum(values, 0) if self.is_never_negative else -np.inf
        return np.maximum(values - widths, floor), values + widths
