"""Damped Newton steps to the mode of a posterior, with Gaussian priors whose width the evidence can set.

SciPy's minimisers take longer to import than most of these fits take to run, and cannot change the prior
between steps, which is what makes MacKay's update cost no more than one fit.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.errors import ConvergenceWarning
from corestack_cli.methods.numerics.evidence import Evidence

TOLERANCE = 0.02
"""Nats. A smaller gain is far inside the posterior's own width."""
_MAX_STEPS = 100
_MAX_RETUNINGS = 12
_MAX_HALVINGS = 20
_PSEUDO_PARAMETERS = 1 / 3
_IDLE_PRECISION = 600.0
_LEAST_PRECISION = 0.01
_TO_BOUNDARY = 0.95


@dataclass(frozen=True)
class Evaluation:
    """A negative log-likelihood at one point. Its derivatives cost more, so they wait to be asked for."""

    loss: float
    derivatives: Callable[[], tuple[Floats, Floats]]
    """The gradient `(P,)` and a positive semi-definite curvature `(P, P)`."""


Objective = Callable[[Floats], Evaluation]


@dataclass(frozen=True)
class Prior:
    """The penalty Σ (rate θ − shape log θ + ½ precision θ²), all `(P,)`. A shape keeps its θ positive."""

    shape: Floats
    rate: Floats
    precision: Floats

    @classmethod
    def gamma(cls, size: int, total: float) -> Self:
        """Positive weights, equal and summing to 1 at the mode, held there by `total` pseudo-rows."""
        return cls.shares(np.full(size, total / size))

    @classmethod
    def shares(cls, counts: Floats) -> Self:
        """Positive weights that sum to 1 at the mode, each with its own count of pseudo-rows."""
        return cls(counts, np.full(len(counts), counts.sum()), np.zeros(len(counts)))

    @classmethod
    def gaussian(cls, precision: Floats | Sequence[float]) -> Self:
        zeros = np.zeros(len(precision))
        return cls(zeros, zeros, np.asarray(precision, dtype=np.float64))

    def __add__(self, other: "Prior") -> "Prior":
        """The prior of both parameter vectors, one after the other."""
        return Prior(
            np.concatenate([self.shape, other.shape]),
            np.concatenate([self.rate, other.rate]),
            np.concatenate([self.precision, other.precision]),
        )

    @property
    def mode(self) -> Floats:
        return self.shape / np.where(self.shape > 0, self.rate, 1.0)

    def penalty(self, point: Floats) -> float:
        logs = np.log(np.where(self.shape > 0, point, 1.0))
        return float(self.rate @ point - self.shape @ logs + self.precision @ point**2 / 2)

    def added_to(self, point: Floats, gradient: Floats, curvature: Floats) -> tuple[Floats, Floats]:
        """The derivatives of the loss plus the penalty."""
        positive = self.shape > 0
        inverse = positive / np.where(positive, point, 1.0)
        push, pull = gradient + self.rate, self.shape * inverse
        # The larger of the two is the primal-dual curvature: a useless weight falls to its mode in one step.
        diagonal = np.maximum(push, pull) * inverse + self.precision
        return push - pull + self.precision * point, curvature + np.diag(diagonal)


@dataclass(frozen=True)
class Posterior:
    """Laplace's approximation: a Gaussian at the mode."""

    mode: Floats
    curvature: Floats
    prior: Prior
    loss: float
    """The negative log-likelihood at the mode."""

    @property
    def evidence(self) -> Evidence:
        """log p(y | θ̂) + log p(θ̂) + (P/2) log 2π − ½ log det H, with each prior taken as Gaussian."""
        prior = self.prior
        _, width = prior.added_to(prior.mode, np.zeros_like(self.mode), np.zeros_like(self.curvature))
        narrowing = np.linalg.slogdet(self.curvature)[1] - np.log(np.diag(width)).sum()
        complexity = prior.penalty(self.mode) - prior.penalty(prior.mode) + float(narrowing) / 2
        return Evidence(self.loss, complexity)


def minimise(objective: Objective, prior: Prior, groups: Ints | None = None) -> Posterior:
    """Find the posterior's mode. Parameters with the same number in `groups` share a tuned precision."""
    point = prior.mode
    here = objective(point)
    for count in range(_MAX_STEPS):
        likelihood = here.derivatives()
        if groups is not None and count < _MAX_RETUNINGS:
            prior = _retuned(prior, groups, point, *likelihood)
        gradient, curvature = prior.added_to(point, *likelihood)
        step = -np.linalg.solve(curvature, gradient)
        moved = _line_search(objective, prior, point, here, step)
        if moved is not None:
            point, here = moved
        if moved is None or -gradient @ step / 2 < TOLERANCE:
            break
    else:
        warnings.warn(f"A fit had not converged after {_MAX_STEPS} steps.", ConvergenceWarning, stacklevel=2)
    return Posterior(point, curvature, prior, here.loss)


def quadratic_in_shares(products: Floats) -> Objective:
    """`½ wᵀ products w` of the shares w = θ / Σ θ, which a gamma prior keeps on the simplex."""

    def objective(point: Floats) -> Evaluation:
        shares = point / point.sum()
        jacobian = (np.eye(len(point)) - shares) / point.sum()
        return Evaluation(
            float(shares @ products @ shares / 2),
            lambda: (jacobian @ products @ shares, jacobian @ products @ jacobian.T),
        )

    return objective


def tuned_precision(groups: Ints, determined: Floats, squares: Floats) -> Floats:
    """MacKay's update of each group's precision: Σ γ / Σ θ², γ being how far the data determine each θ.

    A third of a pseudo-parameter of small size keeps a group from being switched off for good by one step.
    """
    counts = np.bincount(groups, determined) + _PSEUDO_PARAMETERS
    sizes = np.bincount(groups, squares) + _PSEUDO_PARAMETERS / _IDLE_PRECISION
    precision: Floats = np.maximum(counts / sizes, _LEAST_PRECISION)[groups]
    return precision


def _retuned(prior: Prior, groups: Ints, point: Floats, gradient: Floats, curvature: Floats) -> Prior:
    """A few of MacKay's updates on the loss's quadratic model, which need no pass over the rows."""
    precision = prior.precision
    pull = curvature @ point - gradient
    for _ in range(3):
        covariance = np.linalg.inv(curvature + np.diag(precision))
        precision = tuned_precision(groups, 1 - precision * np.diag(covariance), (covariance @ pull) ** 2)
    return replace(prior, precision=precision)


def _line_search(
    objective: Objective, prior: Prior, point: Floats, here: Evaluation, step: Floats
) -> tuple[Floats, Evaluation] | None:
    """Halve the step until it gains. `None` when none does, as happens within rounding of the mode."""
    falling = (prior.shape > 0) & (step < 0)
    size = min(1.0, _TO_BOUNDARY * np.min(point[falling] / -step[falling], initial=np.inf))
    value = here.loss + prior.penalty(point)
    for _ in range(_MAX_HALVINGS):
        trial = point + size * step
        there = objective(trial)
        if there.loss + prior.penalty(trial) <= value:
            return trial, there
        size /= 2
    return None
