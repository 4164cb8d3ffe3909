"""The forecasts that the basis already holds, as learners in their own right."""

from dataclasses import dataclass
from typing import Self

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.learners.classes.basis import Forecasts
from corestack_cli.methods.numerics.logit import by_row
from corestack_cli.methods.table import Sample


@dataclass(frozen=True)
class PooledMixture:
    log_evidence: float

    @classmethod
    def fit(cls, features: Forecasts, sample: Sample, seed: int) -> Self:
        return cls(features.basis.pooling.mixture.evidence.log)

    def predict(self, features: Forecasts) -> Floats:
        return by_row(features.pooled[0])


@dataclass(frozen=True)
class PooledLogLinear:
    log_evidence: float

    @classmethod
    def fit(cls, features: Forecasts, sample: Sample, seed: int) -> Self:
        return cls(features.basis.pooling.log_linear.evidence.log)

    def predict(self, features: Forecasts) -> Floats:
        return by_row(features.pooled[-1])


@dataclass(frozen=True)
class Corrected:
    log_evidence: float

    @classmethod
    def fit(cls, features: Forecasts, sample: Sample, seed: int) -> Self:
        return cls(features.basis.evidence.log)

    def predict(self, features: Forecasts) -> Floats:
        return by_row(features.corrected)
