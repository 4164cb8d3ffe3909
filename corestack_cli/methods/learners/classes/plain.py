"""The forecasts that the basis already holds, as learners in their own right."""

from dataclasses import dataclass
from typing import ClassVar, Self

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.learners.classes.basis import Forecasts
from corestack_cli.methods.logit import by_row
from corestack_cli.methods.table import Sample


@dataclass(frozen=True)
class _Pooled:
    position: ClassVar[int]
    log_evidence: float | None = None

    @classmethod
    def fit(cls, features: Forecasts, sample: Sample, seed: int) -> Self:
        return cls()

    def predict(self, features: Forecasts) -> Floats:
        return by_row(features.pooled[self.position])


class PooledMixture(_Pooled):
    position = 0


class PooledLogLinear(_Pooled):
    position = 2


@dataclass(frozen=True)
class Corrected:
    log_evidence: float

    @classmethod
    def fit(cls, features: Forecasts, sample: Sample, seed: int) -> Self:
        return cls(features.correction.log_evidence)

    def predict(self, features: Forecasts) -> Floats:
        return by_row(features.corrected)
