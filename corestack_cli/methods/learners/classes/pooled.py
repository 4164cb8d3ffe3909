"""The basis's pooled forecasts, as learners in their own right."""

from dataclasses import dataclass
from typing import ClassVar, Self

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.learners.classes.basis import Forecasts
from corestack_cli.methods.logit import by_row
from corestack_cli.methods.table import Sample


@dataclass(frozen=True)
class _Pooled:
    name: ClassVar[str]
    log_evidence: float | None = None

    @classmethod
    def fit(cls, features: Forecasts, sample: Sample, seed: int) -> Self:
        return cls()

    def predict(self, features: Forecasts) -> Floats:
        return by_row(features.pooled[self.name])


class PooledMixture(_Pooled):
    name = "mixture"


class PooledCalibratedMixture(_Pooled):
    name = "calibrated_mixture"


class PooledLogLinear(_Pooled):
    name = "log_linear"


class Corrected(_Pooled):
    def predict(self, features: Forecasts) -> Floats:
        return features.contenders.widen(features.corrected)
