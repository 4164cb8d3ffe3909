"""The pooled forecasts' consensus, plus a linear correction of its logits that all classes share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.learners.classes.candidates import Candidates
from corestack_cli.methods.numerics.logit import CANDIDATES, Truth, combine, floored_log
from corestack_cli.methods.numerics.newton import Evidence, Prior, minimise
from corestack_cli.methods.numerics.probabilities import log_softmax

_FIRST_PRECISION = 10.0
_SOFT_FLOOR = 0.01
"""A forest's or a neighbour vote's zero means "rare", not "one in a million"."""
_LEAST_SPREAD = 1e-4


@dataclass(frozen=True)
class Correction:
    """Its terms come in groups, each under a Gaussian prior whose width the evidence sets."""

    coefficients: tuple[Floats, ...]
    """Of each group."""
    evidence: Evidence

    @classmethod
    def fit(cls, candidates: Candidates, pooled: Floats, truth: Truth) -> Self:
        consensus = log_softmax(pooled.mean(axis=0), CANDIDATES)
        sizes = [len(group) for group in _term_groups(candidates.first_row, consensus[:, :1])]
        terms = np.empty((sum(sizes), *consensus.shape), np.float32)
        parts, groups = np.split(terms, np.cumsum(sizes)[:-1]), _term_groups(candidates, consensus)
        for part in parts:
            part[:] = next(groups)
        scales = [_standardise(part, np.exp(consensus)) for part in parts]
        posterior = minimise(
            truth.linear(terms, consensus),
            Prior.gaussian([_FIRST_PRECISION] * len(terms)),
            groups=np.repeat(np.arange(len(sizes)), sizes),
        )
        coefficients = np.split(posterior.mode * np.repeat(scales, sizes), np.cumsum(sizes)[:-1])
        return cls(tuple(coefficients), posterior.evidence)

    def logits(self, candidates: Candidates, pooled: Floats) -> Floats:
        """`(m, n)` log-probabilities."""
        consensus = log_softmax(pooled.mean(axis=0), CANDIDATES)
        terms = map(combine, self.coefficients, _term_groups(candidates, consensus))
        return log_softmax(sum(terms, consensus), CANDIDATES)


def _term_groups(candidates: Candidates, level: Floats) -> Iterator[Floats]:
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
    ratios: Floats = given + _SOFT_FLOOR
    ratios /= base + _SOFT_FLOOR
    return np.log(ratios, out=ratios)


def _standardise(group: Floats, base: Floats) -> float:
    """Centre and scale in place, to unit variance among each row's likely candidates. Gives the scale."""
    group -= np.einsum("fmn,mn->fn", group, base)[:, None]
    spread = float(np.sqrt(np.einsum("fmn,fmn->mn", group, group).ravel() @ base.ravel() / group[:, 0].size))
    scale = 1 / spread if spread > _LEAST_SPREAD else 0.0
    group *= scale
    return scale
