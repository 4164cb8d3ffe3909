"""What a row task's blend does for the options of `predict`, from what `blend` stored for them."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.predict import PredictSettings
from corestack_cli.core.targets import Values
from corestack_cli.methods.balance import Balance
from corestack_cli.methods.filling import Filler
from corestack_cli.methods.layout import Layout
from corestack_cli.tasks.rows.extra_outputs import ExtraOutput, Intervals, Sets, Uncertainty
from corestack_cli.tasks.rows.state import Blended

T = TypeVar("T")


@dataclass(frozen=True)
class RowOptions:
    layout: Layout
    blended: Blended

    @property
    def balance(self) -> Balance:
        return _stored(self.blended.balance, "--prior")

    @property
    def filler(self) -> Filler:
        return _stored(self.blended.filler, "--fill-missing")

    def extra_outputs(self, settings: PredictSettings, factors: Floats | None = None) -> list[ExtraOutput]:
        """`factors` are those by which the balance of classes is changed."""
        outputs: list[ExtraOutput] = [Uncertainty(self.layout)] if settings.uncertainty else []
        return outputs if settings.coverage is None else [*outputs, self.covering(settings.coverage, factors)]

    def covering(self, coverage: float, factors: Floats | None = None) -> Sets | Intervals:
        target = self.layout.target
        if isinstance(target, Values):
            calibrations = _stored(self.blended.intervals or None, "--coverage")
            return Intervals(target, calibrations, [own.reach(coverage) for own in calibrations])
        by_class = np.ones(len(target.names)) if factors is None else factors[0]
        return Sets(_stored(self.blended.sets, "--coverage").least(coverage, by_class), by_class)


def _stored(part: T | None, flag: str) -> T:
    if part is None:
        raise InputError(
            f"This blend is from an earlier release, and lacks what {flag} needs. "
            "Run `corestack blend` again."
        )
    return part
