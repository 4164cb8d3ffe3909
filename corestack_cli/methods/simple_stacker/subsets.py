"""Least squares on any subset of the models, from the products of their terms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats, Ints

_ROUNDING = 1e-12
"""Added in proportion to the diagonal, so that copies of a model leave it positive definite."""


@dataclass(frozen=True)
class Subsets:
    """G problems at once, each with coefficients of its own. A residual is half a sum of squares, in nats."""

    products: Floats
    """`(G, P, P)` of each model's `width` terms, then of those that belong to no model, and last the aim."""
    n_models: int
    width: int

    def with_ridge(self, precision: float) -> "Subsets":
        products, terms = self.products.copy(), np.arange(self.products.shape[1] - 1)
        products[:, terms, terms] += precision + _ROUNDING * products[:, terms, terms]
        return Subsets(products, self.n_models, self.width)

    def coefficients(self, models: Sequence[int]) -> Floats:
        """`(G, p)`, of the `models` in their order, and then of the other terms."""
        return self._solved(models, np.array([-1]))[..., 0]

    def residuals(self, models: Sequence[int]) -> Floats:
        """`(G,)`."""
        explained = self.products[:, self._columns(models), -1] * self.coefficients(models)
        return np.asarray((self.products[:, -1, -1] - explained.sum(axis=1)) / 2)

    def gains(self, models: Sequence[int]) -> Floats:
        """`(K,)` how far adding each model lowers the residuals' sum; 0 for those that are there."""
        others = np.setdiff1d(np.arange(self.n_models), models)
        own = others[:, None] * self.width + np.arange(self.width)
        across = self.products[:, self._columns(models)][:, :, own]
        solved = self._solved(models, own.ravel()).reshape(across.shape)
        explained = np.einsum("gpki,gpkj->gkij", across, solved)
        blocks = self.products[:, own[:, :, None], own[:, None]] - explained
        pulls = self.products[:, own, -1] - np.einsum("gpki,gp->gki", across, self.coefficients(models))
        gains = np.zeros(self.n_models)
        gains[others] = _half_squares(pulls, blocks)
        return gains

    def losses(self, models: Sequence[int]) -> Floats:
        """`(k,)` how far removing each of the `models` raises that sum."""
        own = np.arange(len(models) * self.width).reshape(-1, self.width)
        inverse = np.linalg.inv(self._among(models))
        return _half_squares(self.coefficients(models)[:, own], inverse[:, own[:, :, None], own[:, None]])

    def parts_in(self, model: int, models: Sequence[int]) -> Floats:
        """`(k,)` the weight of each of the `models` in the fit that best reproduces `model`."""
        solved = self._solved(models, np.array([model * self.width]))[:, : len(models) * self.width]
        return np.asarray(solved.reshape(len(solved), len(models), self.width).sum(axis=2).mean(axis=0))

    def _columns(self, models: Sequence[int]) -> Ints:
        own = np.array(models, np.intp)[:, None] * self.width + np.arange(self.width)
        return np.append(own, np.arange(self.n_models * self.width, self.products.shape[1] - 1))

    def _among(self, models: Sequence[int]) -> Floats:
        columns = self._columns(models)
        return self.products[:, columns[:, None], columns]

    def _solved(self, models: Sequence[int], aims: Ints) -> Floats:
        return np.linalg.solve(self._among(models), self.products[:, self._columns(models)[:, None], aims])


def _half_squares(vectors: Floats, blocks: Floats) -> Floats:
    """`½ vᵀ B⁻¹ v` of `(G, k, J)` and `(G, k, J, J)`, summed over G."""
    return np.asarray((vectors * np.linalg.solve(blocks, vectors[..., None])[..., 0]).sum(axis=(0, 2)) / 2)
