"""The learners of the `auto` recipe for classes, but for `class_wise`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.caching import cached
from corestack_cli.methods.forward.pooling import Candidates, Pooled, Pooling
from corestack_cli.methods.numerics.evidence import Evidence
from corestack_cli.methods.numerics.logit import CANDIDATES, by_row, combine, floored_log
from corestack_cli.methods.numerics.operations import deviation_of, mean_of, stacked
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

    def logits(self, candidates: Candidates, consensus: Floats) -> Floats:
        """`(m, n)` log-probabilities."""
        terms = map(combine, self.coefficients, correction_terms(candidates, consensus))
        return log_softmax(sum(terms, consensus), CANDIDATES)


def correction_terms(candidates: Candidates, level: Floats) -> Iterator[Floats]:
    """`(terms, m, n)` arrays. `level` is the consensus's log-probability."""
    logs, given, base = candidates.logs, candidates.probabilities, np.exp(level)
    yield np.concatenate([level[None], candidates.tilts[1:]])
    yield logs - level
    yield _soft_log_ratio(given, base)
    yield given - base
    mean, spread, most = mean_of(given), deviation_of(given), given.max(axis=0)
    yield stacked([mean, spread, most - given.min(axis=0), mean * spread, mean**2, spread**2])
    log_mean = floored_log(mean)
    entropy = -(base * level).sum(axis=0)
    disagreement = np.einsum("kmn,kmn->n", given, logs) / len(given) - (mean * log_mean).sum(axis=0)
    extremes = [floored_log(most) - level, log_mean - level, deviation_of(logs)]
    yield stacked([level * entropy, level * disagreement, *extremes])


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
        return Forecasts(Pooled(Candidates.of(table, self.class_tilts), self.pooling), self)

    def tail_logits(self, predictions: Floats) -> Floats:
        """`(n, C)` logits of the log-linear pool on whole rows, `(K, n, C)`."""
        coefficients = self.pooling.log_linear.coefficients.astype(np.float32)
        logits: Floats = coefficients[len(predictions) :] @ self.class_tilts[:, :-1]
        for model in range(len(predictions)):
            logs = floored_log(predictions[model])
            logs *= coefficients[model]
            logits = np.add(logs, logits, out=logs)
        return logits


@dataclass(frozen=True)
class Forecasts:
    """A table's rows under a fitted basis."""

    pooled: Pooled
    basis: ClassBasis

    @property
    def candidates(self) -> Candidates:
        return self.pooled.candidates

    @cached
    def corrected(self) -> Floats:
        """`(m, n)` log-probabilities."""
        return self.basis.correction.logits(self.candidates, self.pooled.consensus())


@dataclass(frozen=True)
class PooledMixture:
    log_evidence: float

    def predict(self, features: Forecasts) -> Floats:
        return by_row(features.pooled.mixture)


@dataclass(frozen=True)
class PooledLogLinear:
    log_evidence: float

    def predict(self, features: Forecasts) -> Floats:
        return by_row(features.pooled.log_linear)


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

    @cached
    def curves(self) -> list[tuple[Floats, Floats]]:
        return list(map(rank_curve, self.quantiles))

    def predict(self, features: Forecasts) -> Floats:
        return by_row(combine(self.coefficients, rank_terms(features, self.curves)))


def rank_curve(quantiles: Floats) -> tuple[Floats, Floats]:
    """The distinct values and their centred ranks. Tied ones share the middle of the ranks they span."""
    values, first, count = np.unique(quantiles, return_index=True, return_counts=True)
    return values, (first + (count - 1) / 2) / (len(quantiles) - 1) - 0.5


def rank_terms(features: Forecasts, curves: Sequence[tuple[Floats, Floats]]) -> Floats:
    """`(K + 1, 2, n)`: each model's centred rank, then a constant, on the second candidate."""
    given = features.candidates.probabilities[:, 1]
    ranks = [_LOGIT_PER_RANK * np.interp(given[model], *curve) for model, curve in enumerate(curves)]
    terms = stacked([*ranks, np.ones_like(ranks[0])]).astype(np.float32)[:, None]
    return np.concatenate([np.zeros_like(terms), terms], axis=1)
