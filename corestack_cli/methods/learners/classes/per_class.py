"""A conditional logit in which every class has coefficients of its own, under priors set by the evidence.

The full Hessian would have (C D)² entries. Its C diagonal blocks are enough for MacKay's update, and make a
preconditioner with which a few conjugate-gradient steps find Newton's direction.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.forward.class_wise import Terms
from corestack_cli.methods.numerics.evidence import Evidence
from corestack_cli.methods.numerics.likelihood import ROUNDING, Truth
from corestack_cli.methods.numerics.newton import TOLERANCE, tuned_precision

_FIRST_PRECISION = 3.0
_DISTINCT_SHARE = 0.5
"""A row's doubt lies mostly between two classes, and the blocks count that one contrast for both."""
_ROUNDS = 4
"""The precisions creep on for long after the fit has stopped changing, so the rounds are counted."""
_ROUNDS_A_CURVATURE = 3
_CONJUGATE_STEPS = 3
_STEP_SIZES = 0.5 ** np.arange(10)
_LEAST_CURVATURE = 1e-3
"""Of a candidate, over the mean, for it to enter a block. Most candidates are far too unlikely to."""


@dataclass(frozen=True)
class _Design:
    """`Terms` sorted by class, for the many products of a fit."""

    blocks: list[Floats]
    """`(D - V, candidates of the class)` for each class."""
    whole: Floats
    spans: list[slice]
    order: Ints
    shape: tuple[int, ...]

    @classmethod
    def of(cls, terms: Terms, n_classes: int) -> Self:
        class_ids = np.broadcast_to(terms.class_ids, terms.own.shape[1:])
        # NumPy sorts small integers by their digits, which is several times as fast.
        order = np.argsort(class_ids.astype(np.min_scalar_type(n_classes)).ravel(), kind="stable")
        ends = np.searchsorted(class_ids.take(order), np.arange(n_classes + 1)).tolist()
        spans = [slice(*pair) for pair in pairwise(ends)]
        flat = terms.own.reshape(len(terms.own), -1).take(order, axis=1)
        return cls([flat[:, span] for span in spans], terms.whole, spans, order, class_ids.shape)

    def forward(self, coefficients: Floats) -> Floats:
        """`(C, D)` to `(m, n)` logits."""
        own, whole = np.split(coefficients.astype(np.float32), [len(self.blocks[0])], axis=1)
        logits = np.empty(self.shape, np.float32)
        logits.reshape(-1)[self.order] = np.concatenate(list(map(np.matmul, own, self.blocks)))
        return logits + whole @ self.whole.T if self.whole.size else logits

    def backward(self, slopes: Floats) -> Floats:
        """The transpose of `forward`."""
        own = np.array(list(map(np.matmul, self.blocks, self._by_class(slopes))), dtype=np.float64)
        return np.hstack([own, slopes @ self.whole]) if self.whole.size else own

    def curvatures(self, variances: Floats) -> Floats:
        """`(C, D, D)` Σ variance × x xᵀ over each class's candidates."""
        least, products = _LEAST_CURVATURE * variances.mean(), []
        for block, variance in zip(self.blocks, self._by_class(variances), strict=True):
            felt = np.flatnonzero(variance > least)
            scaled = block.take(felt, axis=1).T
            if self.whole.size:
                scaled = np.hstack([scaled, self.whole.take(felt, axis=0)])
            scaled *= np.sqrt(variance[felt, None])
            products.append(scaled.T @ scaled)
        return np.array(products) * (1 + ROUNDING * np.eye(len(products[0])))

    def _by_class(self, values: Floats) -> list[Floats]:
        ordered = values.take(self.order)
        return [ordered[span] for span in self.spans]


def fit_per_class(
    terms: Terms, groups: Ints, n_classes: int, offset: Floats, truth: Truth
) -> tuple[Floats, Evidence]:
    """The `(n_classes, D)` θ of the logits `offset + terms.logits(θ)`, and its evidence.

    All classes' coefficients on the terms of one of the `(D,)` `groups` share a precision.
    """
    design = _Design.of(terms, n_classes)
    coefficients, precision = np.zeros((n_classes, len(groups))), np.full(len(groups), _FIRST_PRECISION)
    weights, logits = truth.weights.astype(np.float32), offset
    for count in range(_ROUNDS):
        loss, probabilities = truth.score(logits)
        if count % _ROUNDS_A_CURVATURE == 0:
            blocks = design.curvatures(weights * probabilities * (1 - probabilities))
            covariances = np.linalg.inv(blocks + np.diag(precision))
        if count:
            determined = (1 - precision * np.einsum("cdd->cd", covariances)) * _DISTINCT_SHARE
            precision = tuned_precision(groups, determined.sum(axis=0), (coefficients**2).sum(axis=0))
            covariances = np.linalg.inv(blocks + np.diag(precision))
        gradient = design.backward(truth.residuals(probabilities)) + precision * coefficients
        step = _newton_step(design, probabilities, weights, precision, covariances, gradient)
        change, value = design.forward(step), loss + np.sum(precision * coefficients**2) / 2
        for size in _STEP_SIZES.tolist():
            trial = coefficients + size * step
            if truth.score(logits + size * change)[0] + np.sum(precision * trial**2) / 2 <= value:
                coefficients, logits = trial, logits + size * change
                break
        if count and -np.vdot(gradient, step) / 2 < TOLERANCE:
            break
    narrowing = -np.linalg.slogdet(covariances * precision)[1].sum() * _DISTINCT_SHARE
    complexity = float(np.sum(precision * coefficients**2) + narrowing) / 2
    return coefficients, Evidence(truth.score(logits)[0], complexity)


def _newton_step(
    design: _Design,
    probabilities: Floats,
    weights: Floats,
    precision: Floats,
    covariances: Floats,
    gradient: Floats,
) -> Floats:
    """−H⁻¹ gradient, by preconditioned conjugate gradients."""
    step, direction, residual, last_norm = np.zeros_like(gradient), np.zeros_like(gradient), -gradient, 1.0
    for _ in range(_CONJUGATE_STEPS):
        scaled = (covariances @ residual[..., None])[..., 0]
        norm = float(np.vdot(residual, scaled))
        if norm < TOLERANCE / 100:
            break
        direction, last_norm = scaled + norm / last_norm * direction, norm
        change = design.forward(direction)
        change -= (probabilities * change).sum(axis=0)
        bent = design.backward(weights * probabilities * change) + precision * direction
        size = norm / np.vdot(direction, bent)
        step, residual = step + size * direction, residual - size * bent
    return step
