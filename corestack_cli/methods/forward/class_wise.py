"""The corrected forecast, plus a correction that differs from class to class."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.forward.classes import Forecasts
from corestack_cli.methods.numerics.logit import by_row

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
        own, whole = np.split(coefficients, [len(self.own)], axis=1)
        logits: Floats = whole @ self.whole.T if self.whole.size else np.zeros_like(self.own[0])
        for by_class, term in zip(own.T, self.own, strict=True):
            logits += by_class.take(self.class_ids) * term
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
        return by_row(features.corrected + class_terms(features, self.views)[0].logits(self.coefficients))


def row_views(features: Forecasts) -> Iterator[Floats]:
    """Two `(V, n)` views of a whole row: roots show its likely classes, logarithms its unlikely ones."""
    given = features.candidates.probabilities
    n_models, width, n_rows = given.shape

    def flattened(view: Floats) -> Floats:
        return view.mean(axis=0) if n_models * width > _MOST_VIEWED else view.reshape(-1, n_rows)

    yield flattened(np.sqrt(given))
    yield flattened(np.log(given + _SOFT_FLOOR))


def class_terms(features: Forecasts, views: tuple[Components, ...]) -> tuple[Terms, Ints]:
    """The terms, each group of them about 1 in length, and the `(D,)` group of each."""
    candidates, level = features.candidates, features.corrected
    n_models = len(candidates.logs)
    own = np.concatenate([[np.ones_like(level), level / 3], candidates.probabilities, candidates.logs])
    gaps, log_gaps = np.split(own[2:], 2)
    gaps -= np.exp(level)
    gaps *= 3 / n_models**0.5
    log_gaps -= level
    log_gaps /= 2 * n_models**0.5
    scores = list(map(Components.of, views, row_views(features)))
    sizes = [1, 1, n_models, n_models, *(score.shape[1] for score in scores)]
    whole = np.hstack([np.empty((level.shape[1], 0), np.float32), *scores])
    return Terms(own, whole, candidates.class_ids), np.repeat(np.arange(len(sizes)), sizes)
