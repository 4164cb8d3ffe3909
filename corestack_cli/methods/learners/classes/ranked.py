"""A weighted average of ranks, for metrics that see only the order of the rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.learners.classes.basis import Forecasts
from corestack_cli.methods.numerics.logit import Truth, by_row, combine
from corestack_cli.methods.numerics.newton import Prior, minimise
from corestack_cli.methods.table import Sample

_KNOTS = 257
_PSEUDO_ROWS = 4.0
_LINK_PRECISION = 0.1
_LOGIT_PER_RANK = 6.0


@dataclass(frozen=True)
class RankAverage:
    """A logistic link on Σ w_k rank_k, w > 0, for two candidates.

    A rank is read off the quantiles of the rows fitted on, so a row's result does not depend on its batch.
    """

    quantiles: Floats
    """`(K, knots)` of each model's probability of the second candidate."""
    coefficients: Floats
    log_evidence: float

    @classmethod
    def fit(cls, features: Forecasts, sample: Sample, seed: int) -> Self | None:
        n_models, width, _ = features.candidates.probabilities.shape
        if width != 2:
            return None
        quantiles = np.quantile(features.candidates.probabilities[:, 1], np.linspace(0, 1, _KNOTS), axis=1).T
        prior = Prior.gamma(n_models, _PSEUDO_ROWS) + Prior.gaussian([_LINK_PRECISION])
        posterior = minimise(Truth.of(sample).linear(_terms(features, quantiles)), prior)
        return cls(quantiles, posterior.mode, posterior.evidence.log)

    def predict(self, features: Forecasts) -> Floats:
        return by_row(combine(self.coefficients, _terms(features, self.quantiles)))


def _terms(features: Forecasts, quantiles: Floats) -> Floats:
    """`(K + 1, 2, n)`: each model's centred rank, then a constant, on the second candidate."""
    n_models, _, n_rows = features.candidates.probabilities.shape
    terms = np.zeros((n_models + 1, 2, n_rows), dtype=np.float32)
    for model, knots in enumerate(quantiles):
        # Tied values share the middle of the ranks they span.
        values, first, count = np.unique(knots, return_index=True, return_counts=True)
        ranks = (first + (count - 1) / 2) / (_KNOTS - 1)
        terms[model, 1] = _LOGIT_PER_RANK * np.interp(
            features.candidates.probabilities[model, 1], values, ranks - 0.5
        )
    terms[-1, 1] = 1
    return terms
