"""The conditions that make `report` exit with status 1."""

import operator
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from corestack_cli.core.errors import InputError
from corestack_cli.core.report import BLEND, GateCheck, Report, Scored
from corestack_cli.core.wording import listing
from corestack_cli.methods.assessment.bootstrap import FEWEST_UNITS
from corestack_cli.methods.metrics import metric_key

_OPERATORS: Mapping[str, Callable[[float, float], bool]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}
_CONDITION = re.compile(
    r"\s*([\w@-]+)\s*(<=|>=|<|>)\s*([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)\s*", re.IGNORECASE
)
_BESIDE_METRICS: Mapping[str, Callable[[Scored], float]] = {
    "gain": lambda scored: scored.gain.estimate,
    "gain_low": lambda scored: scored.gain.interval[0],
    "models": lambda scored: len(scored.about[BLEND].models),
    "cost": lambda scored: scored.about[BLEND].relative_cost,
}
_OF_SLICES = ("worst_slice", "worst_slice_gain", "slices_behind")


@dataclass(frozen=True)
class Condition:
    quantity: str
    comparison: str
    limit: str

    @classmethod
    def parse(cls, text: str, metrics: Collection[str] | None = None) -> Self:
        """Without `metrics`, any name passes."""
        match = _CONDITION.fullmatch(text)
        if match is None:
            raise InputError(
                f"--require {text!r} is not a condition. Give a name, one of <=, >=, < and >, and a number, "
                "in quotes so that the shell leaves it alone: --require 'log_loss<=0.2'."
            )
        condition = cls(metric_key(match[1]), match[2], match[3])
        if metrics is not None:
            condition._refuse_unknown(metrics)
        return condition

    def __str__(self) -> str:
        return f"{self.quantity} {self.comparison} {self.limit}"

    def check_slices(self, scored: Scored, where: str, higher_is_better: bool) -> GateCheck:
        judged = [(own, own.score, own.gain) for own in scored.slices if own.score is not None and own.gain]
        if not judged:
            raise InputError(
                f"--require {self} needs a slice of {FEWEST_UNITS} independent rows, and there is none "
                f"{where}. Those rows need the column that --slice-col names."
            )
        if self.quantity == "slices_behind":
            behind = [own.name for own in scored.slices if own.is_behind]
            return self._held(len(behind), f"{where}: {listing(behind)}" if behind else where)
        if self.quantity == "worst_slice_gain":
            value, name = min((gain.estimate, own.name) for own, _, gain in judged)
        else:
            value, name = (min if higher_is_better else max)((score, own.name) for own, score, _ in judged)
        return self._held(value, f"for {name}, {where}")

    def check(self, scored: Scored, where: str) -> GateCheck:
        scores = scored.methods[BLEND]
        self._refuse_unknown(scores)
        if self.quantity == "gain_low" and scored.units < FEWEST_UNITS:
            raise InputError(
                f"--require {self}: an interval needs {FEWEST_UNITS} independent rows, images or groups, and "
                f"there are {scored.units} {where}. Score on more, or set a limit on the score itself."
            )
        value = scores[self.quantity] if self.quantity in scores else _BESIDE_METRICS[self.quantity](scored)
        if value is None:
            return GateCheck(str(self), False, f"it is undefined {where}")
        return self._held(value, where)

    def _held(self, value: float, where: str) -> GateCheck:
        holds = _OPERATORS[self.comparison](value, float(self.limit))
        return GateCheck(str(self), holds, f"it is {value:.6g} {where}")

    def _refuse_unknown(self, metrics: Collection[str]) -> None:
        if self.quantity not in (names := [*metrics, *_BESIDE_METRICS, *_OF_SLICES]):
            known = ", ".join(names)
            raise InputError(
                f"--require {self}: this report does not measure {self.quantity}. It has {known}. "
                "It also measures the blend's --metric."
            )


def check_gates(report: Report, conditions: Sequence[Condition]) -> list[GateCheck]:
    """A condition must hold on every test pool, or without any on the out-of-fold rows."""
    tests = {f"on {name}": scored for name, scored in report.tests.items()}
    places = tests or {"out of fold": report.out_of_fold}
    gates: list[GateCheck] = []
    for condition in conditions:
        if condition.quantity in _OF_SLICES:
            is_rising = report.metrics[report.gain.metric].higher_is_better
            gates += [condition.check_slices(scored, where, is_rising) for where, scored in places.items()]
        else:
            gates += [condition.check(scored, where) for where, scored in places.items()]
    if against := report.against:
        found = (
            f"{report.metrics[against.gain.metric].label} went from {against.old:.6g} to {against.new:.6g}"
        )
        gates.append(
            GateCheck(
                "must not be significantly worse than the earlier blend",
                against.gain.finding != "worse",
                found,
            )
        )
    return gates
