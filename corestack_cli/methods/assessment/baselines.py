"""The blends that people already use, each a weighted sum of the models and at most one more step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.blending.laplace import inverse_loss_weights
from corestack_cli.methods.metrics.rows import SMALLEST_PROBABILITY
from corestack_cli.methods.numerics.least_squares import PENALTIES, NormalEquations
from corestack_cli.methods.numerics.probabilities import renormalised
from corestack_cli.methods.shift import Fallback
from corestack_cli.methods.table import Sample

GREEDY_STEPS = 50


@dataclass(frozen=True)
class Stack:
    weights: Floats
    """`(K,)`."""
    intercept: float | None = None
    """Given when the sum may leave the simplex, so that probabilities must be clipped and renormalised."""
    temperature: Fallback | None = None

    def predict(self, predictions: Floats) -> Floats:
        """`(K, n, m)` to `(n, m)`."""
        used = np.flatnonzero(self.weights)
        if len(used) == 1 and self.intercept is None:
            values: Floats = predictions[used[0]]
        else:
            values = np.tensordot(self.weights.astype(predictions.dtype), predictions, 1)
        if self.intercept is not None:
            values += self.intercept
            if values.shape[1] > 1:
                values = renormalised(values)
        return values if self.temperature is None else self.temperature.tempered(values)


@dataclass(frozen=True)
class Errors:
    """One number for each model and row, in which a weighted mean of the models is linear."""

    values: Floats
    """`(K, n)`: the probability of the true class, or the residual."""
    weights: Floats
    are_residuals: bool

    def losses(self, values: Floats) -> Floats:
        """The log loss or RMSE of each of `(k, n)` such values."""
        shares = (self.weights / self.weights.sum()).astype(values.dtype)
        if self.are_residuals:
            return np.asarray(np.sqrt(np.square(values) @ shares))
        return np.asarray(-np.log(np.maximum(values, SMALLEST_PROBABILITY)) @ shares)


def performance_weights(errors: Errors) -> Floats:
    """In proportion to one over each model's loss. Perfect models share all the weight."""
    return inverse_loss_weights(errors.losses(errors.values))


def greedy_weights(errors: Errors, steps: int = GREEDY_STEPS) -> Floats:
    """Caruana's selection with replacement: add the model that helps most, and keep the best prefix."""
    total = np.zeros_like(errors.values[0])
    chosen, losses = [], []
    for size in range(1, steps + 1):
        candidates = errors.losses((total + errors.values) / size)
        chosen.append(int(candidates.argmin()))
        losses.append(candidates.min())
        total += errors.values[chosen[-1]]
    best = chosen[: int(np.argmin(losses)) + 1]
    return np.bincount(best, minlength=len(errors.values)) / len(best)


def least_squares(sample: Sample) -> NormalEquations:
    """Of the one-hot or real targets on the models, with a cell for each candidate of each row."""
    n_models, _, width = sample.table.predictions.shape
    columns = sample.table.predictions.reshape(n_models, -1)
    return NormalEquations.of(columns, sample.targets.ravel(), np.repeat(sample.weights, width))


def ridge(equations: NormalEquations, models: Sequence[int] | None = None) -> Stack:
    """Ridge stacking of `models` on standardised columns, at the penalty of least generalised CV error."""
    used = np.arange(len(equations.gram)) if models is None else np.asarray(models)
    deviations = np.sqrt(np.maximum(np.diag(equations.gram)[used], 0) / equations.count)
    scale = np.divide(1, deviations, out=np.zeros(len(used)), where=deviations > 0)
    eigenvalues, vectors = np.linalg.eigh(equations.gram[np.ix_(used, used)] * np.outer(scale, scale))
    eigenvalues = np.maximum(eigenvalues, 0)
    pull = vectors.T @ (equations.scatter[used, -1] * scale)
    inverse = 1 / (eigenvalues + PENALTIES[:, None])
    explained = (pull**2 * inverse * (2 - eigenvalues * inverse)).sum(axis=1)
    residual = np.maximum(equations.scatter[-1, -1] - explained, 0)
    free = np.maximum(equations.count - 1 - inverse @ eigenvalues, 1e-3)
    weights = np.zeros(len(equations.gram))
    weights[used] = scale * (vectors @ (pull * inverse[np.argmin(residual / free**2)]))
    return Stack(weights, equations.intercept(weights))
