"""How well predictions agree: the relative metadata between the models of a pool."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.alignment import limits
from corestack_cli.methods.alignment.gauges import ColumnKind

_FACTORS = 4
_VALUES_AT_ONCE = 2**20
_TINY = 1e-30


def comparable(predictions: Floats, scale: ColumnKind) -> Floats:
    """What is correlated: the `(n, C)` probabilities, or for a single score its `(n, 1)` ranks in (0, 1)."""
    if scale in ("classes", "labels"):
        return predictions
    _, level, counts = np.unique(predictions[:, -1], return_inverse=True, return_counts=True)
    middles = (np.cumsum(counts) - counts / 2) / len(predictions)
    return np.asarray(middles, dtype=np.float32)[level, None]


def centred(values: Floats) -> Floats:
    """Each column less its mean. Shifting by the first row leaves a constant column exactly 0."""
    shifted: Floats = values - values[0]
    shifted -= np.einsum("nc->c", shifted) / len(values)
    return shifted


def spread(values: Floats) -> float:
    """The root of the summed variances of the columns."""
    deviations = centred(values)
    return float(np.sqrt(np.einsum("nc,nc->n", deviations, deviations).mean(dtype=np.float64)))


def critical_t(tests: int) -> float:
    """The t-statistic that chance passes, in any of this many tests, once in 10,000 pools."""
    return -NormalDist().inv_cdf(limits.FALSE_ALARMS / max(tests, 1))


def t_statistic(terms: Floats) -> float:
    """The mean of the rows' terms over its standard error. A few rows cannot make it large."""
    return float(terms.mean() * np.sqrt(len(terms) - 1) / (terms.std() + _TINY))


@dataclass(frozen=True)
class Agreement:
    """The correlation of two `(n, m)` arrays, flattened after each column is centred."""

    terms: Floats
    """`(n,)` each row's part of the correlation."""
    columns: int

    @classmethod
    def between(cls, values: Floats, reference: Floats) -> "Agreement":
        ours, theirs = centred(values), centred(reference)
        norms = float(np.linalg.norm(ours)) * float(np.linalg.norm(theirs))
        return cls(np.einsum("nc,nc->n", ours, theirs).astype(np.float64) / (norms + _TINY), values.shape[1])

    @property
    def value(self) -> float:
        return float(self.terms.sum())

    @property
    def t(self) -> float:
        return t_statistic(self.terms)

    @property
    def standard_error(self) -> float:
        """As measured, but no less than unrelated arrays of this shape would give."""
        rows = len(self.terms)
        return max(float(self.terms.std()) * sqrt(rows), 1 / sqrt(rows * max(self.columns - 1, 1)))

    @property
    def ceiling(self) -> float:
        """The most that the true agreement can plausibly be."""
        return max(self.value, 0) + limits.PLAUSIBLE_ERRORS * self.standard_error

    @property
    def is_chance(self) -> bool:
        """Whether rows in a random order would agree as well."""
        lowest = -limits.CHANCE_NEGATIVE_ERRORS / len(self.terms) ** 0.5
        return self.t < limits.CHANCE_T and lowest < self.value < limits.CHANCE_AGREEMENT


def pairwise(models: Sequence[Floats]) -> Floats:
    """`(K, K)` agreement of every two models. A constant model has 0 throughout."""
    means = np.stack([model.mean(axis=0, dtype=np.float64) for model in models])[:, None]
    products = np.zeros((len(models), len(models)))
    step = max(1, _VALUES_AT_ONCE // means.size)
    for start in range(0, len(models[0]), step):
        flat = (np.stack([model[start : start + step] for model in models]) - means).reshape(len(models), -1)
        products += flat @ flat.T
    norms = np.sqrt(products.diagonal())
    scales = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 1e-9)
    return products * scales * scales[:, None]


def with_the_others(pairs: Floats) -> Floats:
    """`(K,)` each model's agreement with the sum of the others, all scaled alike."""
    shared = pairs.sum(axis=1) - pairs.diagonal()
    others = pairs.sum() - 2 * shared - pairs.diagonal()
    agreement: Floats = shared / np.sqrt(np.maximum(others, 1e-9))
    return agreement


def aligned_mass(pairs: Floats) -> float:
    """The share of the signal that survives pooling: ‖Σ xₖ‖² / K² for unit vectors xₖ.

    For noiseless copies xₖ = qₖ gₖ x it is the paper's M_q / n.
    """
    return float(pairs.sum() / max(pairs.trace(), 1) ** 2)


def loadings(pairs: Floats) -> Floats:
    """`(K, r)` probabilistic-PCA factors whose products give the pairs' agreement, exactly for K ≤ 4."""
    variances, directions = np.linalg.eigh(pairs.round(4))
    noise = variances[:-_FACTORS].mean() if len(pairs) > _FACTORS else 0
    factors = (directions * np.sqrt(np.maximum(variances - noise, 0)))[:, ::-1][:, :_FACTORS]
    signed: Floats = factors * np.where(factors.T @ np.sqrt(np.arange(1, len(pairs) + 1)) < 0, -1, 1)
    return signed
