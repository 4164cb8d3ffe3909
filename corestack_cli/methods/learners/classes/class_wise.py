"""The corrected forecast, plus a correction that differs from class to class."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.learners.classes.basis import Forecasts
from corestack_cli.methods.learners.classes.per_class import Terms, fit_per_class
from corestack_cli.methods.numerics.logit import Truth, by_row
from corestack_cli.methods.table import Sample

_COMPONENTS = 32
_MOST_VIEWED = 512
"""Models × classes, above which the components are taken of the models' mean."""
_SOFT_FLOOR = 1e-3
_LEAST_VARIANCE = 1e-8


@dataclass(frozen=True)
class Components:
    """The leading principal components of `(V, n)` values, scaled so that their variances sum to 1."""

    centre: Floats
    axes: Floats

    @classmethod
    def fit(cls, values: Floats) -> Self:
        centre = values.mean(axis=1, keepdims=True)
        centred = values - centre
        variances, axes = np.linalg.eigh((centred @ centred.T).astype(np.float64) / values.shape[1])
        scale = np.sqrt(max(variances[-_COMPONENTS:].sum(), _LEAST_VARIANCE))
        return cls(centre, (axes[:, -_COMPONENTS:] / scale).astype(np.float32))

    def of(self, values: Floats) -> Floats:
        """`(n, components)`."""
        return (values - self.centre).T @ self.axes


@dataclass(frozen=True)
class ClassWise:
    """Each class has a bias, a sharpness and a trust in each model. Where every row lists the same classes,
    it also sees the whole row, so that what one model says of class a can move class b.
    """

    views: tuple[Components, ...]
    coefficients: Floats
    """`(classes, D)`."""
    log_evidence: float

    @classmethod
    def fit(cls, features: Forecasts, sample: Sample, seed: int) -> Self:
        table = sample.table
        views = tuple(map(Components.fit, _views(features))) if table.class_ids is None else ()
        n_classes = table.n_classes + table.is_shortlist
        coefficients, evidence = fit_per_class(
            *_terms(features, views), n_classes, features.corrected, Truth.of(sample)
        )
        return cls(
            views, coefficients.astype(np.float32), evidence.after(features.basis.evidence.complexity).log
        )

    def predict(self, features: Forecasts) -> Floats:
        return by_row(features.corrected + _terms(features, self.views)[0].logits(self.coefficients))


def _views(features: Forecasts) -> Iterator[Floats]:
    """Two `(V, n)` views of a whole row: roots show its likely classes, logarithms its unlikely ones."""
    given = features.candidates.probabilities
    n_models, width, n_rows = given.shape

    def flattened(view: Floats) -> Floats:
        return view.mean(axis=0) if n_models * width > _MOST_VIEWED else view.reshape(-1, n_rows)

    yield flattened(np.sqrt(given))
    yield flattened(np.log(given + _SOFT_FLOOR))


def _terms(features: Forecasts, views: tuple[Components, ...]) -> tuple[Terms, Ints]:
    """The terms, each group of them about 1 in length, and the `(D,)` group of each."""
    candidates, level = features.candidates, features.corrected
    n_models = len(candidates.logs)
    own = np.concatenate([[np.ones_like(level), level / 3], candidates.probabilities, candidates.logs])
    gaps, log_gaps = np.split(own[2:], 2)
    gaps -= np.exp(level)
    gaps *= 3 / n_models**0.5
    log_gaps -= level
    log_gaps /= 2 * n_models**0.5
    scores = list(map(Components.of, views, _views(features)))
    sizes = [1, 1, n_models, n_models, *(score.shape[1] for score in scores)]
    whole = np.hstack([np.empty((level.shape[1], 0), np.float32), *scores])
    return Terms(own, whole, candidates.class_ids), np.repeat(np.arange(len(sizes)), sizes)
