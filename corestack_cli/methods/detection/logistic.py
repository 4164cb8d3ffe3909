"""Penalised logistic regression on soft targets, with an intercept for each class.

`numerics.newton` solves a dense system, which a thousand classes' intercepts would make the whole cost.
"""

import warnings
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Bools, Floats, Ints
from corestack_cli.core.errors import ConvergenceWarning
from corestack_cli.methods.numerics.newton import TOLERANCE

_MOST_STEPS = 100
_INTERCEPT_PRECISION = 0.1
_CLASS_PRECISION = 2.0


def probability(logits: Floats) -> Floats:
    """Never exactly 0, so that it can be a weight and has a logarithm."""
    probabilities: Floats = 1 / (1 + np.exp(-np.clip(logits, -30, 30)))
    return probabilities


def logit(probabilities: Floats) -> Floats:
    clipped = np.clip(probabilities, 1e-15, 1 - 1e-15)
    logits: Floats = np.log(clipped / (1 - clipped))
    return logits


@dataclass(frozen=True)
class Rows:
    """What a regression is fitted on."""

    features: Floats
    """`(n, d)`."""
    offsets: Floats
    """`(n,)` logits that the regression corrects."""
    classes: Ints
    targets: Floats
    """`(n,)` from 0 to 1."""
    weights: Floats

    def take(self, rows: Bools) -> "Rows":
        return Rows(
            self.features[rows],
            self.offsets[rows],
            self.classes[rows],
            self.targets[rows],
            self.weights[rows],
        )


@dataclass(frozen=True)
class Logistic:
    """`logit = offset + features · slopes + intercepts[class]`."""

    slopes: Floats
    intercepts: Floats

    @classmethod
    def fit(cls, rows: Rows, n_classes: int, precision: float) -> "Logistic":
        """Newton's method, with a Gaussian prior of this precision on the slopes of standardised features."""
        total = max(rows.weights.sum(), 1e-12)
        centre = rows.weights @ rows.features / total
        design = np.ones((len(rows.targets), len(centre) + 1), order="F")
        np.subtract(rows.features, centre, out=design[:, :-1])
        variances = rows.weights @ design[:, :-1] ** 2 / total
        prior = np.append(precision * np.where(variances > 1e-12, variances, 1e6), _INTERCEPT_PRECISION)
        shared, own = _minimise(design, rows, prior, n_classes)
        return cls(shared[:-1], own + shared[-1] - centre @ shared[:-1])

    def logits(self, features: Floats, classes: Ints) -> Floats:
        # Unlike BLAS, einsum gives a row the same bits whatever rows are beside it.
        logits: Floats = np.einsum("nd,d->n", features, self.slopes) + self.intercepts[classes]
        return logits


def _minimise(design: Floats, rows: Rows, prior: Floats, n_classes: int) -> tuple[Floats, Floats]:
    def objective(shared: Floats, own: Floats) -> tuple[float, Floats]:
        logits = rows.offsets + design @ shared + own[rows.classes]
        softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
        penalty = (prior @ shared**2 + _CLASS_PRECISION * own @ own) / 2
        return float(rows.weights @ (softplus - rows.targets * logits) + penalty), logits

    shared, own = np.zeros(design.shape[1]), np.zeros(n_classes)
    rate = (rows.weights @ rows.targets + 1) / (rows.weights.sum() + 2)
    expected = (rows.weights @ probability(rows.offsets) + 1) / (rows.weights.sum() + 2)
    shared[-1] = logit(rate) - logit(expected)
    loss, logits = objective(shared, own)
    for _ in range(_MOST_STEPS):
        shared_step, own_step = _newton_step(design, rows, prior, shared, own, probability(logits))
        for length in 0.5 ** np.arange(30):
            trial = shared - length * shared_step, own - length * own_step
            lower, logits = objective(*trial)
            if lower <= loss:
                break
        (shared, own), gain, loss = trial, loss - lower, lower
        if gain < TOLERANCE:
            return shared, own
    warnings.warn("The box scores' regression stopped at its step limit.", ConvergenceWarning, stacklevel=2)
    return shared, own


def _newton_step(
    design: Floats, rows: Rows, prior: Floats, shared: Floats, own: Floats, fitted: Floats
) -> tuple[Floats, Floats]:
    """The classes' block of the Hessian is diagonal, so eliminating it makes many classes cost nothing."""
    errors = rows.weights * (fitted - rows.targets)
    curvature = rows.weights * fitted * (1 - fitted)
    curved = design.T * curvature
    cross = np.stack([np.bincount(rows.classes, column, len(own)) for column in curved])
    diagonal = cross[-1] + _CLASS_PRECISION
    own_gradient = np.bincount(rows.classes, errors, len(own)) + _CLASS_PRECISION * own
    hessian = curved @ design + np.diag(prior) - (cross / diagonal) @ cross.T
    step = np.linalg.solve(hessian, errors @ design + prior * shared - cross @ (own_gradient / diagonal))
    return step, (own_gradient - step @ cross) / diagonal
