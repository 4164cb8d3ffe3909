"""The learners of the `auto` recipe for classes, but for `class_wise`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.forward.pooling import Candidates, Pooling
from corestack_cli.methods.numerics.evidence import Evidence
from corestack_cli.methods.numerics.logit import CANDIDATES, by_row, combine, floored_log
from corestack_cli.methods.numerics.probabilities import log_softmax
from corestack_cli.methods.table import Table

_RARE = 0.01
"""A forest's or a neighbour vote's zero means "rare", not "one in a million"."""
_LOGIT_PER_RANK = 6.0


@dataclass(frozen=True)
class Correction:
    """The pools' consensus, plus a linear correction of its logits that all classes share."""

    coefficients: tuple[Floats, ...]
    """Of each group."""
    evidence: Evidence

    def logits(self, candidates: Candidates, pooled: Floats) -> Floats:
        """`(m, n)` log-probabilities."""
        consensus = log_softmax(pooled.mean(axis=0), CANDIDATES)
        terms = map(combine, self.coefficients, correction_terms(candidates, consensus))
        return log_softmax(sum(terms, consensus), CANDIDATES)


def correction_terms(candidates: Candidates, level: Floats) -> Iterator[Floats]:
    """`(terms, m, n)` arrays. `level` is the consensus's log-probability."""
    logs, given, base = candidates.logs, candidates.probabilities, np.exp(level)
    yield np.concatenate([level[None], candidates.tilts[1:]])
    yield logs - level
    yield _soft_log_ratio(given, base)
    yield given - base
    mean, spread, highest = given.mean(axis=0), given.std(axis=0), given.max(axis=0)
    yield np.stack([mean, spread, highest - given.min(axis=0), mean * spread, mean**2, spread**2])
    log_mean = floored_log(mean)
    entropy = -(base * level).sum(axis=0)
    disagreement = np.einsum("kmn,kmn->n", given, logs) / len(given) - (mean * log_mean).sum(axis=0)
    extremes = [floored_log(highest) - level, log_mean - level, logs.std(axis=0)]
    yield np.stack([level * entropy, level * disagreement, *extremes])


def _soft_log_ratio(given: Floats, base: Floats) -> Floats:
    ratios: Floats = given + _RARE
    ratios /= base + _RARE
    return np.log(ratios, out=ratios)


@dataclass(frozen=True)
class ClassBasis:
    """What the learners share: the pooled forecasts, and their consensus once corrected."""

    class_tilts: Floats
    """`(T, n_classes + 1)`."""
    pooling: Pooling
    correction: Correction

    @property
    def evidence(self) -> Evidence:
        """Of the corrected forecast."""
        return self.correction.evidence.after(self.pooling.complexity)

    def features(self, table: Table) -> "Forecasts":
        return Forecasts(Candidates.of(table, self.class_tilts), self)

    def tail_logits(self, predictions: Floats) -> Floats:
        """`(n, C)` logits of the log-linear pool on whole rows, `(K, n, C)`."""
        weights, tilts = np.split(self.pooling.log_linear.coefficients.astype(np.float32), [len(predictions)])
        logits = np.tile(tilts @ self.class_tilts[:, :-1], (predictions.shape[1], 1))
        for weight, model in zip(weights, predictions, strict=True):
            logs = floored_log(model)
            logs *= weight
            logits += logs
        return logits


@dataclass(frozen=True)
class Forecasts:
    """A table's rows under a fitted basis."""

    candidates: Candidates
    basis: ClassBasis

    @cached_property
    def corrected(self) -> Floats:
        """`(m, n)` log-probabilities."""
        return self.basis.correction.logits(self.candidates, self.basis.pooling.logits(self.candidates))


@dataclass(frozen=True)
class PooledMixture:
    log_evidence: float

    def predict(self, features: Forecasts) -> Floats:
        own = features.candidates
        return by_row(features.basis.pooling.mixture.logits(own.probabilities, own.tilts))


@dataclass(frozen=True)
class PooledLogLinear:
    log_evidence: float

    def predict(self, features: Forecasts) -> Floats:
        own = features.candidates
        return by_row(features.basis.pooling.log_linear.logits(own.logs, own.tilts))


@dataclass(frozen=True)
class Corrected:
    log_evidence: float

    def predict(self, features: Forecasts) -> Floats:
        return by_row(features.corrected)


@dataclass(frozen=True)
class RankAverage:
    """A logistic link on Σ w_k rank_k, w > 0, for two candidates.

    A rank is read off the quantiles of the rows fitted on, so a row's result does not depend on its batch.
    """

    quantiles: Floats
    """`(K, knots)` of each model's probability of the second candidate."""
    coefficients: Floats
    log_evidence: float

    def predict(self, features: Forecasts) -> Floats:
        return by_row(combine(self.coefficients, rank_terms(features, self.quantiles)))


def rank_terms(features: Forecasts, quantiles: Floats) -> Floats:
    """`(K + 1, 2, n)`: each model's centred rank, then a constant, on the second candidate."""
    n_models, _, n_rows = features.candidates.probabilities.shape
    terms = np.zeros((n_models + 1, 2, n_rows), dtype=np.float32)
    for model, knots in enumerate(quantiles):
        # Tied values share the middle of the ranks they span.
        values, first, count = np.unique(knots, return_index=True, return_counts=True)
        ranks = (first + (count - 1) / 2) / (len(knots) - 1)
        terms[model, 1] = _LOGIT_PER_RANK * np.interp(
            features.candidates.probabilities[model, 1], values, ranks - 0.5
        )
    terms[-1, 1] = 1
    return terms
