"""Penalised least squares with a free intercept, solved from the normal equations alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.numerics.moments import mean_and_scatter

_FOLDS = 5
PENALTIES = np.logspace(-3, 5, 33)
_SMALLEST_VARIANCE = 1e-12


@dataclass(frozen=True)
class NormalEquations:
    """The weighted moments of d columns and, last, their target."""

    count: float
    mean: Floats
    scatter: Floats

    @classmethod
    def of(cls, columns: Floats, targets: Floats, weights: Floats) -> Self:
        """From `(d, n)` columns, `(n,)` targets and `(n,)` weights."""
        stacked = np.vstack([columns, targets], dtype=columns.dtype)
        return cls(float(weights.sum()), *mean_and_scatter(stacked, weights))

    def __add__(self, other: "NormalEquations") -> "NormalEquations":
        count, gap = self.count + other.count, other.mean - self.mean
        between = np.outer(gap, gap) * (self.count * other.count / count)
        mean = self.mean + gap * (other.count / count)
        return NormalEquations(count, mean, self.scatter + other.scatter + between)

    @property
    def gram(self) -> Floats:
        return self.scatter[:-1, :-1]

    def solve(self, l1: float, l2: float) -> Floats:
        """The w that minimises `½ ‖y − Xw − b‖² + l1 ‖w‖₁ + ½ l2 ‖w‖²`."""
        hessian, pull = self.gram + l2 * np.eye(len(self.gram)), self.scatter[:-1, -1]
        if l1 == 0:
            return np.linalg.solve(hessian, pull)
        return _solve_lasso(hessian / self.count, pull / self.count, l1 / self.count)

    def intercept(self, weights: Floats) -> float:
        return float(self.mean[-1] - self.mean[:-1] @ weights)

    def squared_error(self, weights: Floats, intercept: float) -> float:
        """`‖y − Xw − b‖²`."""
        residual = np.append(-weights, 1)
        about_mean = max(float(residual @ self.scatter @ residual), 0)
        return about_mean + self.count * (self.intercept(weights) - intercept) ** 2

    def residual_variance(self, weights: Floats) -> float:
        """Never zero, so that an exact fit has a finite likelihood."""
        return max(self.squared_error(weights, self.intercept(weights)) / self.count, _SMALLEST_VARIANCE)


def cross_validated_penalty(
    columns: Floats, targets: Floats, weights: Floats, groups: Ints, seed: int
) -> float:
    """The ridge penalty, on a logarithmic grid, with the least squared error over five grouped folds."""
    names, members = np.unique(groups, return_inverse=True)
    if len(names) == 1:
        return 1.0
    folds = (np.random.default_rng(seed).permutation(len(names)) % _FOLDS)[members]
    masks = (folds == fold for fold in range(min(_FOLDS, len(names))))
    parts = [NormalEquations.of(columns[:, mask], targets[mask], weights[mask]) for mask in masks]
    errors = np.zeros(len(PENALTIES))
    for held_out in parts:
        first, *others = (part for part in parts if part is not held_out)
        training = sum(others, first)
        eigenvalues, vectors = np.linalg.eigh(training.gram)
        pull = vectors.T @ training.scatter[:-1, -1]
        for index, penalty in enumerate(PENALTIES):
            fitted = vectors @ (pull / (eigenvalues + penalty))
            errors[index] += held_out.squared_error(fitted, training.intercept(fitted))
    return float(PENALTIES[errors.argmin()])


def _solve_lasso(hessian: Floats, pull: Floats, l1: float) -> Floats:
    """Minimise `½ wᵀHw − pullᵀw + l1 ‖w‖₁` exactly, also where H is singular.

    The dual is a least-distance problem, which is one non-negative least squares (Lawson and Hanson's LDP),
    and its multipliers are the positive and negative parts of w. Coordinate descent would crawl here: the
    columns are nearly collinear and the penalty is slight.
    """
    from scipy.optimize import nnls  # Slow to import, and only these learners need it.

    eigenvalues, vectors = np.linalg.eigh(hessian)
    root = np.sqrt(np.maximum(eigenvalues, 0))[:, None] * vectors.T
    margins = np.concatenate([pull - l1, -pull - l1])
    system = np.vstack([np.hstack([root, -root]), margins])
    multipliers, _ = nnls(system, np.eye(len(system))[-1], maxiter=100 * len(margins))
    positive, negative = np.split(multipliers / (1 - margins @ multipliers), 2)
    return np.asarray(positive - negative)
