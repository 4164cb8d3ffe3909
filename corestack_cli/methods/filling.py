"""Standing in for models that did not answer, by a linear regression on those that did.

The out-of-fold products of all the models' terms are kept, so that any set of them can be missing.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Bools, Floats
from corestack_cli.core.targets import Classes, Multilabel, Target
from corestack_cli.methods.numerics.moments import mean_and_scatter
from corestack_cli.methods.numerics.probabilities import FLOOR, two_columns
from corestack_cli.methods.table import Table

_POWERS = (0.25, 0.5, 1.0)
"""Of a probability, of which the first is predicted. Unlike a logarithm, a power keeps a zero at zero."""
_RIDGE = 1e-5
_MOST_VALUES = 2**21


@dataclass(frozen=True)
class Moments:
    """Of the P terms of each of K models, a power at a time."""

    means: Floats
    """`(P K,)`."""
    products: Floats

    def missing(self, terms: Floats, are_present: Bools) -> Floats:
        """The first term of each missing model, from the `(terms, cells)` of the others."""
        known = np.tile(are_present, len(self.means) // len(are_present))
        wanted, products = np.flatnonzero(~are_present), self.products[np.ix_(known, known)]
        ridge = _RIDGE * products.diagonal() + np.finfo(np.float64).tiny ** 0.5
        weights = np.linalg.solve(products + np.diag(ridge), self.products[np.ix_(known, wanted)])
        return self.means[wanted, None] + weights.T @ (terms - self.means[known, None])


@dataclass(frozen=True)
class Filler:
    moments: tuple[Moments, ...]
    """For each regression target, or one for all the classes."""

    @classmethod
    def fit(cls, table: Table) -> Self:
        if table.is_regression:
            targets = (own.predictions[..., 0] for _, own in table.by_target())
            return cls(tuple(Moments(*mean_and_scatter(values)) for values in targets))
        terms = _terms(table.predictions[:, :: 1 + table.predictions.size // _MOST_VALUES])
        # With no intercept, what was fitted on a shortlist serves whole rows.
        return cls((Moments(np.zeros(len(terms)), terms @ terms.T),))

    def filled(self, predictions: Floats, target: Target) -> Floats:
        """`(K, n, C)` with its rows of NaN replaced. Each row needs some model."""
        are_present = ~np.isnan(predictions[..., 0])
        gaps, result = np.flatnonzero(~are_present.all(axis=0)), predictions.copy()
        patterns, pattern_of = np.unique(are_present[:, gaps].T, axis=0, return_inverse=True)
        for at, present in enumerate(patterns):
            rows = gaps[pattern_of.ravel() == at]
            given = predictions[np.ix_(present, rows)]
            result[np.ix_(~present, rows)] = self._missing(given, present, target)
        return result

    def _missing(self, given: Floats, are_present: Bools, target: Target) -> Floats:
        if not isinstance(target, Classes | Multilabel):
            return np.stack(
                [own.missing(given[..., at], are_present) for at, own in enumerate(self.moments)], axis=2
            )
        given = two_columns(given) if isinstance(target, Multilabel) else given
        roots = self.moments[0].missing(_terms(given), are_present).reshape(-1, *given.shape[1:])
        probabilities = np.maximum(roots, 0) ** (1 / _POWERS[0]) + FLOOR**2
        probabilities /= probabilities.sum(axis=-1, keepdims=True)
        return probabilities[..., 1] if isinstance(target, Multilabel) else probabilities


def _terms(probabilities: Floats) -> Floats:
    cells = probabilities.reshape(len(probabilities), -1)
    return np.concatenate([cells**power for power in _POWERS], dtype=np.float64)
