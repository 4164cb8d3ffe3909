"""Saying what the guards found."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np

from corestack_cli.core.pool import Pool
from corestack_cli.core.settings.shared import EVERY_MODEL
from corestack_cli.guards.record import Repair
from corestack_cli.guards.sample import has_several_targets
from corestack_cli.methods.alignment.consensus import Fault, Finding
from corestack_cli.methods.alignment.gauges import scale_of

TRUST_ADVICE = f"If a file is right as it is, pass --trust MODEL, or --trust '{EVERY_MODEL}' for all."

_MOST_NAMED = 8
_MOST_LINES = 50

_DOUBTS = {
    "shuffled": "{who} agrees with {others} no better than chance ({agreement:.2f}, where {expected:.2f} is "
    "expected): its rows{or_classes} seem to be in another order.",
    "low_agreement": "{who} hardly agrees with {others} ({agreement:.2f}, where {expected:.2f} is "
    "expected). Check that all its rows{or_classes} are in order.",
    "contrary": "{who} runs against {others} (agreement {agreement:.2f}, where {expected:.2f} is expected). "
    "Check that it is not flipped.",
    "undecided": "{who} disagree about {orientation}, and neither a majority nor the class balance says "
    "which is right, so --align cannot mend it. Correct the file, or add the other models' test files.",
    "chance": "No model predicts the labels better than chance: {who}. The labels seem to be in another row "
    "order, or to be another column{label_flag}.",
    "balance": "The mean predictions of {who} look like the out-of-fold ones turned round. Either the data "
    "have changed, or every file is wrong about {orientation}.",
    "by_balance": "Only the out-of-fold class balance says that the fault is in {who}. If the balance has "
    "really changed, that is wrong.",
    "as_oof": "Nothing could confirm {orientation} in {who}, so the out-of-fold repair is presumed to apply.",
}


@dataclass(frozen=True)
class Wording:
    pool: Pool
    files: Mapping[str, str]
    labelled: bool
    joined_by_id: bool = False
    given: Collection[str] = ()
    """The names of the settings that the user gave, which no message may advise."""
    target: str | None = None
    """The one of several that is spoken of."""

    @property
    def for_manifest(self) -> "Wording":
        """Without the files' folders, so that moving the files changes no byte of a store."""
        return replace(self, files={model: PurePath(file).name for model, file in self.files.items()})

    def who(self, models: Iterable[int], fold: int | None = None) -> str:
        names = [self.pool.models[model] for model in models]
        text = listed([f"{n!r} ({self.files[n]})" if n in self.files else repr(n) for n in names])
        text += "" if self.target is None else f" for the target {self.target!r}"
        return text if fold is None else f"Fold {fold} of {text}"

    def repair(self, fault: Fault) -> Repair:
        gauge = fault.gauge
        name, predicate = self._describe(fault)
        return Repair(
            model=self.pool.models[fault.model],
            fold=fault.fold,
            fault=name,
            text=predicate,
            order=gauge.order if len(gauge.moved) else (),
            negated=np.flatnonzero(gauge.negated).tolist(),
        )

    def fault(self, fault: Fault) -> str:
        return f"{self.who([fault.model], fault.fold)} {self._describe(fault)[1]}."

    def ambiguous_order(self, fault: Fault) -> str:
        return (
            f"{self.who([fault.model], fault.fold)} barely tells {self._classes(fault.unsure)} apart, so the "
            "order that --align found for them may be wrong."
        )

    def finding(self, finding: Finding) -> str:
        has_order = scale_of(self.pool.target) in ("classes", "labels")
        return _DOUBTS[finding.doubt].format(
            who=self.who(finding.models, finding.fold),
            others="the labels and the other models" if self.labelled else "the other models",
            or_classes=" (or its classes)" if has_order else "",
            orientation="the order of the classes" if has_order else "which way is up",
            label_flag="" if "label_col" in self.given else " (--label-col)",
            agreement=finding.agreement,
            expected=finding.expected,
        )

    def refusal(self, faults: Sequence[Fault], findings: Sequence[Finding]) -> str:
        lines = [*map(self.fault, faults), *map(self.finding, findings)]
        advice = []
        if self.labelled and len({f.model for f in faults}) == len(self.pool.models) > 1:
            advice.append("Every model is affected, so check how the labels are coded too.")
        if any(finding.certain and finding.doubt != "undecided" for finding in findings):
            advice.append(self._row_order_advice())
        if faults and not has_several_targets(self.pool):
            advice.append("Pass --align to mend flipped columns and permuted classes.")
        return refusal(lines, [*advice, TRUST_ADVICE])

    def _row_order_advice(self) -> str:
        if self.joined_by_id:
            return "The rows were joined by id, so check that each was saved with its own id."
        # New predictions are read with the pool's id columns, and `predict` has no such option.
        flag = " (--id-col)" if self.labelled and "id_col" not in self.given else ""
        return f"Save the rows in one order, or with ids in every file to join them by{flag}."

    def _describe(self, fault: Fault) -> tuple[str, str]:
        gauge, classes = fault.gauge, self.pool.classes
        if gauge.is_identity:
            return "none", "is the right way round, unlike the model's other folds"
        if len(gauge.moved) == 2:
            return "permuted", f"has the columns of the classes {self._classes(gauge.moved)} swapped"
        if len(gauge.moved):
            moves = [f"{classes[c]!r} is in the column of {classes[gauge.order[c]]!r}" for c in gauge.moved]
            return "permuted", f"has its classes permuted: {listed(moves, most=4)}"
        if scale_of(self.pool.target) == "binary":
            return "flipped", f"is flipped: it scores the class {classes[0]!r} in place of {classes[1]!r}"
        if scale_of(self.pool.target) == "labels":
            absent = self._classes(np.flatnonzero(gauge.negated))
            return "flipped", f"is flipped: it scores the absence of {absent}"
        return "negated", "is negated: its scores fall where they should rise"

    def _classes(self, indices: Iterable[int]) -> str:
        return listed([repr(self.pool.classes[index]) for index in indices])


def refusal(lines: Sequence[str], advice: Sequence[str]) -> str:
    more = [f"... and {len(lines) - _MOST_LINES} more."] if len(lines) > _MOST_LINES else []
    return "\n".join([*lines[:_MOST_LINES], *more, *advice])


def listed(items: Sequence[str], most: int = _MOST_NAMED) -> str:
    if len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
