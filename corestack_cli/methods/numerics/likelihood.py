"""The loss of a conditional logit and its derivatives. Arrays are laid out as in `logit`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.numerics.logit import combine
from corestack_cli.methods.numerics.newton import Evaluation, Objective
from corestack_cli.methods.numerics.probabilities import LOWEST_LOGIT
from corestack_cli.methods.table import Sample

ROUNDING = 1e-6
"""Added in proportion to the diagonal of a float32 Gram matrix, to keep it positive definite."""

_CACHED_VALUES = 2**18


@dataclass(frozen=True)
class Truth:
    """Each row's true candidate and weight, both `(n,)`."""

    labels: Ints
    weights: Floats

    @classmethod
    def of(cls, sample: Sample) -> Self:
        return cls(sample.labels.astype(np.intp), sample.weights.astype(np.float64))

    @cached_property
    def positions(self) -> Ints:
        """Where the true candidates lie in a flattened `(m, n)` array."""
        return self.labels * len(self.labels) + np.arange(len(self.labels))

    def evaluate(self, logits: Floats, jacobian: Callable[[], Floats]) -> Evaluation:
        """The weighted log loss of `(m, n)` logits, whose derivatives by the parameters are `(P, m, n)`."""
        loss, probabilities = self.score(logits)
        return Evaluation(loss, lambda: self._derivatives(probabilities, jacobian()))

    def score(self, logits: Floats) -> tuple[float, Floats]:
        """The weighted log loss, and the probabilities."""
        shifted = logits - logits.max(axis=0)
        true_logits = shifted.take(self.positions)
        probabilities = np.exp(np.maximum(shifted, LOWEST_LOGIT, out=shifted), out=shifted)
        totals = probabilities.sum(axis=0)
        probabilities /= totals
        return float(self.weights @ (np.log(totals) - true_logits)), probabilities

    def residuals(self, probabilities: Floats) -> Floats:
        """The loss's derivative by each logit: weight × (probability − truth)."""
        residuals = probabilities.copy()
        residuals.reshape(-1)[self.positions] -= 1
        residuals *= self.weights.astype(residuals.dtype)
        return residuals

    def linear(self, features: Floats, offset: Floats | float = 0.0) -> Objective:
        """The loss of the logits `offset + Σ θ_f feature_f`."""
        return lambda point: self.evaluate(offset + combine(point, features), lambda: features)

    def _derivatives(self, probabilities: Floats, jacobian: Floats) -> tuple[Floats, Floats]:
        """The gradient, and Fisher's information Σ_rows weight × Cov_p(jacobian)."""
        size, width, n_rows = jacobian.shape
        residuals = self.residuals(probabilities)
        weighted = probabilities * self.weights.astype(probabilities.dtype)
        gradient, information = np.zeros(size), np.zeros((size, size))
        stride = max(256, size, _CACHED_VALUES // (size * width))
        for start in range(0, n_rows, stride):
            rows = slice(start, start + stride)
            part = jacobian[..., rows]
            if width == 2:
                spread = part[:, 1] - part[:, 0]
                gradient += spread @ residuals[1, rows]
                spread *= np.sqrt(weighted[0, rows] * probabilities[1, rows])
            else:
                means = np.einsum("pmn,mn->pn", part, probabilities[:, rows])
                spread = (part - means[:, None]).reshape(size, -1)
                gradient += spread @ residuals[:, rows].ravel()
                spread *= np.sqrt(weighted[:, rows]).ravel()
            information += spread @ spread.T
        return gradient, information * (1 + ROUNDING * np.eye(size))
