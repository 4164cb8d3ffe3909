"""Fitting a weighted average of ranks, for metrics that see only the order of the rows."""

import numpy as np

from corestack_cli.methods.forward.classes import Forecasts, RankAverage, rank_curve, rank_terms
from corestack_cli.methods.numerics.likelihood import Truth
from corestack_cli.methods.numerics.newton import Prior, minimise
from corestack_cli.methods.table import Sample

_KNOTS = 257
_PSEUDO_ROWS = 4.0
_LINK_PRECISION = 0.1


def fit_rank_average(features: Forecasts, sample: Sample, seed: int) -> RankAverage | None:
    if not (sample.table.is_binary or sample.table.is_multilabel):
        return None
    quantiles = np.quantile(features.candidates.probabilities[:, 1], np.linspace(0, 1, _KNOTS), axis=1).T
    prior = Prior.gamma(len(quantiles), _PSEUDO_ROWS) + Prior.gaussian([_LINK_PRECISION])
    terms = rank_terms(features, list(map(rank_curve, quantiles)))
    posterior = minimise(Truth.of(sample).linear(terms), prior)
    return RankAverage(quantiles, posterior.mode, posterior.evidence.log)
