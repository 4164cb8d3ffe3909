"""S2: training the gate, which decides for each row and class how much of each aggregator to let through."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.forward.paper import Gate
from corestack_cli.methods.numerics.adam import Schedule, hold_out, minimise
from corestack_cli.methods.numerics.moments import Standardiser, mean_and_scatter
from corestack_cli.methods.numerics.network import Network, sigmoid

MAX_PARAMETERS = 15_000

_HIDDEN_UNITS = 32
_SCHEDULE = Schedule(batch=256, max_steps=2000, check_every=100, patience=4)
_MAX_TRAINING_CELLS = 2**17
_MAX_HELD_OUT_CELLS = 2**15
_STARTING_PENALTY = 1e-4


@dataclass(frozen=True)
class GateCells:
    """What the gate is trained on. A cell is one candidate of one row."""

    inputs: Floats
    """`(cells, K)` standardised predictions."""
    aggregators: Floats
    """`(cells, A)`."""
    targets: Floats
    weights: Floats

    def take(self, cells: Ints) -> "GateCells":
        arrays = (self.inputs, self.aggregators, self.targets, self.weights)
        return GateCells(*(array.take(cells, axis=0) for array in arrays))


@dataclass(frozen=True)
class GatedRegression:
    """The gate with the linear head that it is trained through: `[p ‖ g(p) ⊙ 𝒜] · w + b` (equation 4)."""

    network: Network
    input_weights: Floats
    aggregator_weights: Floats
    bias: Floats

    @classmethod
    def of(cls, parameters: list[Floats]) -> Self:
        return cls(Network(*parameters[:-3]), *parameters[-3:])

    @property
    def parameters(self) -> list[Floats]:
        return [*self.network.parameters, self.input_weights, self.aggregator_weights, self.bias]

    def loss(self, cells: GateCells) -> float:
        """Half the mean of the weighted squared errors."""
        errors = self._errors(cells, sigmoid(self.network(cells.inputs)) * cells.aggregators)
        return float(np.mean(cells.weights * errors**2, dtype=np.float64)) / 2

    def gradients(self, cells: GateCells) -> list[Floats]:
        """Of `loss`, for each of `parameters`."""
        hidden, logits = self.network.forward(cells.inputs)
        attention = sigmoid(logits)
        gated = attention * cells.aggregators
        slope = self._errors(cells, gated) * cells.weights / len(gated)
        logit_slope = np.outer(slope, self.aggregator_weights) * gated * (1 - attention)
        through_gate = self.network.backward(cells.inputs, hidden, logit_slope)
        return [*through_gate, slope @ cells.inputs, slope @ gated, slope.sum(keepdims=True)]

    def _errors(self, cells: GateCells, gated: Floats) -> Floats:
        return cells.inputs @ self.input_weights + gated @ self.aggregator_weights + self.bias - cells.targets


def fit_gate(
    predictions: Floats, aggregators: Floats, targets: Floats, weights: Floats, groups: Ints, seed: int
) -> Gate:
    """From `(K, n, m)` predictions, `(A, n, m)` aggregators and `(n, m)` targets of about unit size."""
    rng = np.random.default_rng(seed)
    n_models, n_aggregators, width = len(predictions), len(aggregators), targets.shape[1]
    inputs, aggregators = predictions.reshape(n_models, -1), aggregators.reshape(n_aggregators, -1)
    cell_weights = np.repeat(weights / weights.mean(), width)
    standardiser = Standardiser.fit(inputs, cell_weights)
    # Scaling commutes with the gate, and centring would not.
    scale = Standardiser.fit(aggregators, cell_weights).factor[:, None]

    def cells_of(rows: Ints, limit: int) -> GateCells:
        cells = (rows[:, None] * width + np.arange(width)).ravel()
        if len(cells) > limit:
            cells = np.sort(rng.choice(cells, limit, replace=False))
        columns = (standardiser(inputs[:, cells]).T, (aggregators[:, cells] * scale).T)
        arrays = (*columns, targets.ravel()[cells], cell_weights[cells])
        return GateCells(*(np.ascontiguousarray(array, np.float32) for array in arrays))

    affordable = (MAX_PARAMETERS - n_aggregators) // (n_models + 1 + n_aggregators)
    network = Network.initial(n_models, min(_HIDDEN_UNITS, max(affordable, 1)), n_aggregators, rng)
    training_rows, held_rows = hold_out(groups, rng)
    if len(held_rows) == 0:
        return Gate(standardiser, network)
    training = cells_of(training_rows, _MAX_TRAINING_CELLS)
    held_out = cells_of(held_rows, _MAX_HELD_OUT_CELLS)
    trained = minimise(
        _ungated_ridge(network, training).parameters,
        lambda parameters, batch: GatedRegression.of(parameters).gradients(training.take(batch)),
        lambda parameters: GatedRegression.of(parameters).loss(held_out),
        np.arange(len(training.targets)),
        _SCHEDULE,
        rng,
    )
    return Gate(standardiser, GatedRegression.of(trained).network)


def _ungated_ridge(network: Network, cells: GateCells) -> GatedRegression:
    """The best head for an untrained gate, which passes half of everything. Training starts here."""
    columns = np.vstack([cells.inputs.T, cells.aggregators.T / 2, cells.targets])
    mean, scatter = mean_and_scatter(columns, cells.weights)
    penalty = _STARTING_PENALTY * len(cells.targets) * np.eye(len(columns) - 1)
    head = np.linalg.solve(scatter[:-1, :-1] + penalty, scatter[:-1, -1])
    pieces = (*np.split(head, [cells.inputs.shape[1]]), mean[-1:] - mean[:-1] @ head)
    return GatedRegression(network, *(piece.astype(np.float32) for piece in pieces))
