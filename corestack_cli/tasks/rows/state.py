"""What `fit` and `blend` store for a row task."""

from dataclasses import dataclass
from typing import Any

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.targets import Target
from corestack_cli.methods.balance import Balance
from corestack_cli.methods.conformal import IntervalCalibration, SetCalibration
from corestack_cli.methods.filling import Filler
from corestack_cli.methods.forward.equation import Rule
from corestack_cli.methods.learners.family import Family
from corestack_cli.methods.recipes import RECIPES
from corestack_cli.methods.table import Sample, Table
from corestack_cli.tasks.rows.fit_sample import FitSample
from corestack_cli.tasks.rows.shift_detector import ShiftReference


@dataclass(frozen=True)
class Fits:
    """The learners, fitted on all the rows and without each fold."""

    recipe: str
    metric: str
    is_regression: bool
    """Part of the format. Code asks the target instead."""
    width: int | None
    """Of the shortlist that they were fitted on."""
    final: bytes
    by_fold: tuple[bytes | None, ...]
    folds: Ints
    """Of each item of the pool."""
    time_ordered: bool
    familiar: tuple[ShiftReference, ...]
    """The retained models, and then all the pool's if `prune` saw them."""

    def family(self, target: Target) -> Family:
        return RECIPES[self.recipe].family(target, self.metric)


@dataclass(frozen=True)
class Fitted:
    fits: Fits
    drawn: dict[str, Any]
    """A `FitSample`, from `without_target`."""
    held_out: Floats
    """`(L, n, m)` cross-fitted predictions for the drawn rows."""
    true_shares: Floats | None
    """On a shortlist, the `(n,)` cross-fitted share of its candidate that the true class gets."""


@dataclass(frozen=True)
class Blended:
    fits: Fits
    final: Rule
    by_fold: tuple[Rule, ...]
    """Each chosen without its fold's rows."""
    balance: Balance | None = None
    """Of the cross-fitted predictions, for classes. Format 1 has none."""
    filler: Filler | None = None
    """Format 1 has none, nor the next two."""
    sets: SetCalibration | None = None
    intervals: tuple[IntervalCalibration, ...] = ()
    """For each regression target."""


def without_target(drawn: FitSample) -> dict[str, Any]:
    """The fields to store. The target is not among them, since the manifest names it."""
    table = drawn.sample.table
    arrays = {"predictions": table.predictions, "n_classes": table.n_classes, "class_ids": table.class_ids}
    return vars(drawn) | {"sample": vars(drawn.sample) | {"table": arrays}}


def with_target(drawn: dict[str, Any], target: Target) -> FitSample:
    arrays = drawn["sample"]["table"]
    table = Table(arrays["predictions"], target, arrays["class_ids"])
    sample = Sample(**drawn["sample"] | {"table": table})
    return FitSample(sample, drawn["items"], drawn["true_probabilities"], drawn["rows"])
