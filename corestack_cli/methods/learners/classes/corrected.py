"""The consensus plus a linear correction of its logits, shared by all classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.learners.classes.basis import Forecasts
from corestack_cli.methods.learners.classes.contenders import Contenders
from corestack_cli.methods.logit import combine, floored_log
from corestack_cli.methods.newton import Prior, minimise
from corestack_cli.methods.table import Sample

_FIRST_PRECISION = 10.0


@dataclass(frozen=True)
class Corrected:
    coefficients: Floats
    log_evidence: float

    @classmethod
    def fit(cls, features: Forecasts, sample: Sample, seed: int) -> Self:
        contenders = features.contenders
        terms, groups = _terms(contenders)
        terms -= terms.mean(axis=1, keepdims=True)
        spreads = np.sqrt(np.einsum("fmn,fmn->f", terms, terms) / terms[0].size)
        scales = (spreads > 1e-4) / np.maximum(spreads, 1e-4)
        terms *= scales[:, None, None]
        posterior = minimise(
            contenders.truth(sample).linear(terms, contenders.consensus),
            Prior.gaussian([_FIRST_PRECISION] * len(terms)),
            groups=groups,
        )
        return cls(posterior.mode * scales, posterior.log_evidence)

    def predict(self, features: Forecasts) -> Floats:
        contenders = features.contenders
        return contenders.widen(contenders.consensus + combine(self.coefficients, _terms(contenders)[0]))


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
