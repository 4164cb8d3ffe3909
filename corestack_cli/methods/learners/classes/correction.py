"""A linear correction of the consensus's logits, shared by all classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.learners.classes.contenders import Contenders
from corestack_cli.methods.logit import Truth, combine, floored_log
from corestack_cli.methods.newton import Prior, minimise

_FIRST_PRECISION = 10.0
_SOFT_FLOOR = 0.01
"""A forest's or a neighbour vote's zero means "rare", not "one in a million"."""
_LEAST_SPREAD = 1e-4


@dataclass(frozen=True)
class Correction:
    """Its terms come in groups, each with a Gaussian prior whose width the evidence sets, often to nothing."""

    coefficients: Floats
    log_evidence: float

    @classmethod
    def fit(cls, contenders: Contenders, truth: Truth) -> Self:
        terms, groups = _terms(contenders)
        base = np.exp(contenders.consensus)
        terms -= np.einsum("fmn,mn->fn", terms, base)[:, None]
        variances = np.einsum("fmn,fmn,mn->f", terms, terms, base) / len(truth.labels)
        spreads = np.sqrt(np.bincount(groups, variances) / np.bincount(groups))[groups]
        scales = (spreads > _LEAST_SPREAD) / np.maximum(spreads, _LEAST_SPREAD)
        terms *= scales.astype(np.float32)[:, None, None]
        prior = Prior.gaussian([_FIRST_PRECISION] * len(terms))
        posterior = minimise(truth.linear(terms, contenders.consensus), prior, groups=groups)
        return cls(posterior.mode * scales, posterior.log_evidence)

    def logits(self, contenders: Contenders) -> Floats:
        return contenders.consensus + combine(self.coefficients, _terms(contenders)[0])


def _terms(contenders: Contenders) -> tuple[Floats, Ints]:
    """`(F, M, n)` terms, and the `(F,)` group of each."""
    logs, given, level = contenders.logs, contenders.probabilities, contenders.consensus
    base, mean, spread = np.exp(level), given.mean(axis=0), given.std(axis=0)
    highest, lowest = given.max(axis=0), given.min(axis=0)
    entropy = -(base * level).sum(axis=0)
    disagreement = (given * logs).mean(axis=0).sum(axis=0) - (mean * floored_log(mean)).sum(axis=0)
    groups = [
        np.stack([level, contenders.class_ids == contenders.n_classes], dtype=np.float32),
        logs - level,
        np.log((given + _SOFT_FLOOR) / (base + _SOFT_FLOOR)),
        given - base,
        np.stack([mean, spread, highest - lowest, mean * spread, mean**2, spread**2]),
        np.stack(
            [
                level * entropy,
                level * disagreement,
                floored_log(highest) - level,
                floored_log(mean) - level,
                logs.std(axis=0),
            ]
        ),
    ]
    return np.concatenate(groups), np.repeat(np.arange(len(groups)), [len(group) for group in groups])
