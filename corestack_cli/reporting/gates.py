"""The conditions that make `report` exit with status 1."""

import operator
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from corestack_cli.core.errors import InputError
from corestack_cli.core.report import BLEND, GateCheck, Report, Scored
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
        holds = _OPERATORS[self.comparison](value, float(self.limit))
        return GateCheck(str(self), holds, f"it is {value:.6g} {where}")

    def _refuse_unknown(self, metrics: Collection[str]) -> None:
        if self.quantity not in metrics and self.quantity not in _BESIDE_METRICS:
            known = ", ".join([*metrics, *_BESIDE_METRICS])
            raise InputError(
                f"--require {self}: this report does not measure {self.quantity}. It has {known}. "
                "It also measures the blend's --metric."
            )


def check_gates(report: Report, conditions: Sequence[Condition]) -> list[GateCheck]:
    """A condition must hold on every test pool, or without any on the out-of-fold rows."""
    places = {f"on {name}": scored for name, scored in report.tests.items()} or {
        "out of fold": report.out_of_fold
    }
    gates = [condition.check(scored, where) for condition in conditions for where, scored in places.items()]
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
