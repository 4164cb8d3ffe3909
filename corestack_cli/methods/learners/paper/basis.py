"""The columns that the published learners regress on, and the penalty that they share."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.targets import Target, Values
from corestack_cli.methods.learners.paper.aggregators import (
    CLASS_AGGREGATORS,
    PROTOTYPE_AGGREGATORS,
    REGRESSION_AGGREGATORS,
    aggregate,
)
from corestack_cli.methods.learners.paper.gate import Gate
from corestack_cli.methods.learners.spectrum import spectrum_of
from corestack_cli.methods.numerics.least_squares import NormalEquations, cross_validated_penalty
from corestack_cli.methods.numerics.moments import Standardiser
from corestack_cli.methods.numerics.probabilities import FLOOR, renormalised
from corestack_cli.methods.table import Sample, Table


@dataclass(frozen=True)
class TargetUnits:
    """Between users' values and numbers of about unit size. Probabilities stay as they are."""

    origin: float = 0.0
    unit: float = 1.0

    @classmethod
    def fit(cls, sample: Sample) -> Self:
        if not sample.table.is_regression:
            return cls()
        offsets = sample.labels.astype(np.float64) - sample.labels[0]
        shift = np.average(offsets, weights=sample.weights)
        spread = np.sqrt(np.average((offsets - shift) ** 2, weights=sample.weights))
        return cls(float(sample.labels[0] + shift), float(spread or abs(sample.labels[0]) or 1))

    def predictions(self, table: Table) -> Floats:
        if not table.is_regression:
            return table.predictions
        return (table.predictions.astype(np.float64) - self.origin) / self.unit

    def targets(self, sample: Sample) -> Floats:
        """`(n, m)`: one-hot for classes."""
        if sample.table.is_regression:
            return (sample.targets.astype(np.float64) - self.origin) / self.unit
        return sample.targets.astype(np.float32)

    def restore(self, fitted: Floats, target: Target) -> Floats:
        """`(n, m)` outputs of a regression as values, or as probabilities."""
        if isinstance(target, Values):
            return self.origin + self.unit * fitted
        return renormalised(fitted)


@dataclass(frozen=True)
class MetaFeatures:
    """The standardised `X_meta` of equation 4, with a cell for each candidate of each row."""

    columns: Floats
    """`(K + A, n, m)`."""
    target: Target
    units: TargetUnits
    penalty: float

    def normal_equations(self, sample: Sample) -> NormalEquations:
        weights = np.repeat(sample.weights, self.columns.shape[2])
        return NormalEquations.of(_flat(self.columns), self.units.targets(sample).ravel(), weights)


@dataclass(frozen=True)
class PaperBasis:
    """The gate and λ*. Subclasses put back the prototype's fixed aggregators, its search for λ, or both."""

    gated: ClassVar[bool] = True
    spectral: ClassVar[bool] = True

    units: TargetUnits
    aggregators: tuple[str, ...]
    best_model: int
    gate: Gate | None
    standardiser: Standardiser
    penalty: float
    """λ in `XᵀX + λI`."""
    mean_attention: dict[str, float]
    """The share of each aggregator that the gate let through on the fitted rows. Empty without a gate."""

    @classmethod
    def fit(cls, sample: Sample, seed: int) -> Self:
        units = TargetUnits.fit(sample)
        predictions, targets = units.predictions(sample.table), units.targets(sample)
        names: tuple[str, ...] = REGRESSION_AGGREGATORS if sample.table.is_regression else CLASS_AGGREGATORS
        names = names if cls.gated else PROTOTYPE_AGGREGATORS
        best = _best_model(sample)
        aggregators = aggregate(predictions, names, best)
        weights = np.repeat(sample.weights, targets.shape[1])

        gate, mean_attention = None, {}
        if cls.gated:
            gate = Gate.fit(predictions, aggregators, targets, sample.weights, sample.groups, seed)
            attention = gate.attention(predictions)
            aggregators *= attention
            for name, shares in zip(names, _flat(attention), strict=True):
                mean_attention[name] = float(shares @ weights / weights.sum())

        columns = _flat(np.concatenate([predictions, aggregators]))
        standardiser = Standardiser.fit(columns, weights)
        if cls.spectral:
            penalty = spectrum_of(predictions).lambda_star
        else:
            groups = np.repeat(sample.groups, targets.shape[1])
            standardiser(columns, out=columns)
            penalty = cross_validated_penalty(columns, targets.ravel(), weights, groups, seed)
        return cls(units, names, best, gate, standardiser, penalty, mean_attention)

    def features(self, table: Table) -> MetaFeatures:
        predictions = self.units.predictions(table)
        aggregators = aggregate(predictions, self.aggregators, self.best_model)
        if self.gate is not None:
            aggregators *= self.gate.attention(predictions)
        columns = _flat(np.concatenate([predictions, aggregators]))
        self.standardiser(columns, out=columns)
        columns = columns.reshape(len(columns), *predictions.shape[1:])
        return MetaFeatures(columns, table.target, self.units, self.penalty)


class _SearchedBasis(PaperBasis):
    spectral = False


class _UngatedBasis(PaperBasis):
    gated = False


class _PrototypeBasis(PaperBasis):
    gated = False
    spectral = False


BASES = {
    (basis.gated, basis.spectral): basis
    for basis in (PaperBasis, _SearchedBasis, _UngatedBasis, _PrototypeBasis)
}


def _best_model(sample: Sample) -> int:
    """k* of equation 3, by log loss. Regression has no aggregator that needs it."""
    if sample.table.is_regression:
        return 0
    of_truth = sample.table.predictions[:, np.arange(len(sample)), sample.labels]
    return int(np.argmax(np.log(of_truth + FLOOR) @ sample.weights))


def _flat(columns: Floats) -> Floats:
    return columns.reshape(len(columns), -1)
