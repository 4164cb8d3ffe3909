"""The published learners: a linear head on the predictions and their gated aggregators (equation 4)."""

from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.targets import Target, Values
from corestack_cli.methods.forward.aggregators import aggregate
from corestack_cli.methods.numerics.moments import Standardiser
from corestack_cli.methods.numerics.network import Network, sigmoid
from corestack_cli.methods.numerics.operations import joined, pieces
from corestack_cli.methods.numerics.probabilities import renormalised
from corestack_cli.methods.table import Table

_STRIP_CELLS = 2**14


@dataclass(frozen=True)
class Gate:
    """g: ℝᴷ → (0, 1)ᴬ, one network for all classes."""

    standardiser: Standardiser
    network: Network

    def attention(self, predictions: Floats) -> Floats:
        """The `(A, n, m)` share of each aggregator that passes, for `(K, n, m)` predictions."""
        inputs = predictions.reshape(len(predictions), -1)
        strips = (self.standardiser(inputs[:, cells]) for cells in pieces(inputs.shape[1], _STRIP_CELLS))
        attention = joined([sigmoid(self.network(strip.T)).T for strip in strips], axis=1)
        return attention.astype(predictions.dtype, copy=False).reshape(len(attention), *predictions.shape[1:])


@dataclass(frozen=True)
class TargetUnits:
    """Between users' values and numbers of about unit size. Probabilities stay as they are."""

    origin: float = 0.0
    unit: float = 1.0

    def predictions(self, table: Table) -> Floats:
        if not table.is_regression:
            return table.predictions
        return (table.predictions.astype(np.float64) - self.origin) / self.unit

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


@dataclass(frozen=True)
class PaperBasis:
    units: TargetUnits
    aggregators: tuple[str, ...]
    best_model: int
    gate: Gate | None
    standardiser: Standardiser
    penalty: float
    """λ in `XᵀX + λI`."""
    mean_attention: dict[str, float]
    """The share of each aggregator that the gate let through on the fitted rows. Empty without a gate."""

    def features(self, table: Table) -> MetaFeatures:
        predictions = self.units.predictions(table)
        aggregators = aggregate(predictions, self.aggregators, self.best_model)
        if self.gate is not None:
            aggregators *= self.gate.attention(predictions)
        columns = flat(np.concatenate([predictions, aggregators]))
        self.standardiser(columns, out=columns)
        columns = columns.reshape(len(columns), *predictions.shape[1:])
        return MetaFeatures(columns, table.target, self.units, self.penalty)


@dataclass(frozen=True)
class LinearHead:
    """A ridge, a lasso or an elastic net."""

    weights: Floats
    intercept: float
    log_evidence: float
    degrees_of_freedom: float
    """Of the linear head, with the gate held fixed."""

    def predict(self, features: MetaFeatures) -> Floats:
        # Nearly collinear columns get large weights of opposite sign, which float32 would not cancel.
        fitted = np.einsum("d,dnm->nm", self.weights.astype(np.float64), features.columns)
        return features.units.restore(fitted + self.intercept, features.target)


def flat(columns: Floats) -> Floats:
    """`(d, n, m)` as `(d, cells)`."""
    return columns.reshape(len(columns), -1)
