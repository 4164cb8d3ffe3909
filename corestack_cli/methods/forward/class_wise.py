"""The corrected forecast, plus a correction that differs from class to class."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.forward.classes import Forecasts
from corestack_cli.methods.numerics.logit import by_row
from corestack_cli.methods.numerics.operations import joined, look_up, mean_of

_MOST_VIEWED = 512
"""Models × classes, above which the components are taken of the models' mean."""
_SOFT_FLOOR = 1e-3


@dataclass(frozen=True)
class Terms:
    """What a class's D coefficients multiply: its own candidate's terms, then those of the whole row."""

    own: Floats
    """`(D - V, m, n)`."""
    whole: Floats
    """`(n, V)`. V is 0 unless the candidates are the classes in order."""
    class_ids: Ints
    """As in `Candidates`."""

    def logits(self, coefficients: Floats) -> Floats:
        """`(m, n)` from `(C, D)`."""
        own, whole = coefficients[:, : len(self.own)], coefficients[:, len(self.own) :]
        logits: Floats = np.einsum("dmn,dmn->mn", look_up(self.class_ids, own.T), self.own)
        if whole.size:
            logits += whole @ self.whole.T
        return logits


@dataclass(frozen=True)
class Components:
    """The leading principal components of `(V, n)` values, scaled so that their variances sum to 1."""

    centre: Floats
    axes: Floats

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

    def predict(self, features: Forecasts) -> Floats:
        return by_row(features.corrected + class_terms(features, self.views).logits(self.coefficients))


def row_views(features: Forecasts) -> Iterator[Floats]:
    """Two `(V, n)` views of a whole row: roots show its likely classes, logarithms its unlikely ones."""
    given = features.candidates.probabilities
    n_models, width, _ = given.shape

    def flattened(view: Floats) -> Floats:
        return mean_of(view) if n_models * width > _MOST_VIEWED else view.reshape(n_models * width, -1)

    yield flattened(np.sqrt(given))
    yield flattened(np.log(given + _SOFT_FLOOR))


def class_terms(features: Forecasts, views: tuple[Components, ...]) -> Terms:
    """Each group of them is about 1 in length."""
    candidates, level = features.candidates, features.corrected
    root = len(candidates.logs) ** 0.5
    gaps, log_gaps = candidates.probabilities - np.exp(level), candidates.logs - level
    gaps *= 3 / root
    log_gaps /= 2 * root
    own = np.concatenate([np.ones_like(level)[None], level[None] / 3, gaps, log_gaps])
    scores = list(map(Components.of, views, row_views(features)))
    return Terms(own, joined(scores or [level.T[:, :0]], axis=1), candidates.class_ids)
