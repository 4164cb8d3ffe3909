"""The corrected forecast, plus a correction that differs from class to class."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.learners.classes.basis import Forecasts
from corestack_cli.methods.learners.classes.per_class import fit_per_class
from corestack_cli.methods.logit import Truth, by_row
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
    """`(n_classes + 1, D)`."""
    log_evidence: float | None = None

    @classmethod
    def fit(cls, features: Forecasts, sample: Sample, seed: int) -> Self:
        whole_rows = sample.table.class_ids is None
        views = tuple(map(Components.fit, _views(features))) if whole_rows else ()
        coefficients = fit_per_class(
            *_terms(features, views),
            features.candidates.class_ids,
            sample.table.n_classes + 1,
            features.corrected,
            Truth.of(sample),
        )
        return cls(views, coefficients.astype(np.float32))

    def predict(self, features: Forecasts) -> Floats:
        own = self.coefficients[features.candidates.class_ids]
        return by_row(features.corrected + np.einsum("mnd,mnd->mn", _terms(features, self.views)[0], own))


def _views(features: Forecasts) -> list[Floats]:
    """Two `(V, n)` views of a whole row: roots show its likely classes, logarithms its unlikely ones."""
    given = features.candidates.probabilities
    n_models, width, n_rows = given.shape
    views = [np.sqrt(given), np.log(given + _SOFT_FLOOR)]
    if n_models * width > _MOST_VIEWED:
        return [view.mean(axis=0) for view in views]
    return [view.reshape(-1, n_rows) for view in views]


def _terms(features: Forecasts, views: tuple[Components, ...]) -> tuple[Floats, Ints]:
    """`(m, n, D)` terms, each group of them about 1 in length, and the `(D,)` group of each."""
    candidates = features.candidates
    level, root = features.corrected, len(candidates.logs) ** 0.5
    own = [
        np.ones_like(level)[None],
        level[None] / 3,
        (candidates.probabilities - np.exp(level)) * (3 / root),
        (candidates.logs - level) / (2 * root),
    ]
    groups = [np.moveaxis(group, 0, -1) for group in own]
    for components, values in zip(views, _views(features) if views else (), strict=True):
        scores = components.of(values)
        groups.append(np.broadcast_to(scores, (len(level), *scores.shape)))
    sizes = [group.shape[-1] for group in groups]
    terms = np.concatenate(groups, axis=-1, out=np.empty((*level.shape, sum(sizes)), np.float32))
    return terms, np.repeat(np.arange(len(groups)), sizes)
