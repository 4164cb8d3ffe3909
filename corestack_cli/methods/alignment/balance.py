"""What the mean prediction says about a gauge, when there are no labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.alignment import limits
from corestack_cli.methods.alignment.agreement import spread
from corestack_cli.methods.alignment.gauges import ColumnKind, Gauge


@dataclass(frozen=True)
class OofProfile:
    """How a model's out-of-fold predictions were distributed."""

    mean: Floats
    """`(C,)`."""
    spread: float
    offset: float = 0.0
    """How many spreads the model's own mean lay from `mean`, where that is the whole pool's."""

    def fits(self, predictions: Floats) -> bool:
        """Whether these rows and columns, in whatever order, could come from the same kind of input."""
        distance = np.linalg.norm(np.sort(predictions.mean(axis=0)) - np.sort(self.mean))
        offset = distance / self.spread - self.offset
        widening = spread(predictions) / self.spread
        is_as_wide = limits.LEAST_SPREAD_RATIO <= widening <= limits.MOST_SPREAD_RATIO
        return bool(is_as_wide and offset <= _tolerance(predictions, limits.PROFILE_DRIFT))


def likeliest_by_balance(
    turns: Sequence[Gauge], models: Sequence[Floats], profiles: Sequence[OofProfile], scale: ColumnKind
) -> Gauge | None:
    """The turn of all the models that alone restores their out-of-fold means."""
    offsets = np.array([_offset(turn, models, profiles, scale) for turn in turns])
    best, second = np.sort(offsets)[:2]
    restores = best <= _tolerance(models[0], limits.BALANCE_DRIFT)
    is_alone = second >= limits.RUNNER_UP_RATIO * best + _tolerance(models[0], limits.EXACT_DRIFT)
    return turns[int(offsets.argmin())] if restores and is_alone else None


def looks_mirrored(
    models: Sequence[Floats], profiles: Sequence[OofProfile], scale: ColumnKind
) -> Literal["no", "perhaps", "surely"]:
    """Whether the models are all upside down.

    A change of class balance moves the means too. It gives the very mirror image, spread included, only
    for models that are nearly always sure, so those are never more than suspected.
    """
    columns = len(profiles[0].mean)
    as_given = _offset(Gauge.identity(columns), models, profiles, scale)
    mirrored = _offset(Gauge.negation(columns), models, profiles, scale)
    if as_given < limits.MIRRORED_RATIO * mirrored + _tolerance(models[0], limits.MIRRORED_DRIFT):
        return "no"
    widths = np.median(
        [spread(model) / profile.spread for model, profile in zip(models, profiles, strict=True)]
    )
    sureness = np.median(
        [profile.spread**2 / (profile.mean * (1 - profile.mean) + 1e-9).sum() for profile in profiles]
    )
    narrowest, widest = limits.MIRRORED_SPREAD_RATIOS
    exact = (
        mirrored <= _tolerance(models[0], limits.EXACT_DRIFT)
        and narrowest <= widths <= widest
        and as_given >= limits.MIRRORED_OFFSET
    )
    nearly_hard = scale != "values" and sureness > limits.NEARLY_HARD_SHARE
    ambiguous = len(models[0]) < limits.ROWS_TO_TRUST_BALANCE or nearly_hard
    return "surely" if exact and not ambiguous else "perhaps"


def looks_permuted(models: Sequence[Floats], profiles: Sequence[OofProfile]) -> bool:
    """Whether the class balance is the out-of-fold one in another order."""
    now = np.mean([model.mean(axis=0) for model in models], axis=0)
    before = np.mean([profile.mean for profile in profiles], axis=0)
    unit = np.mean([profile.spread for profile in profiles])
    reordered = np.linalg.norm(np.sort(now) - np.sort(before)) / unit
    as_given = np.linalg.norm(now - before) / unit
    return bool(as_given >= limits.PERMUTED_RATIO * reordered + _tolerance(models[0], limits.BALANCE_DRIFT))


def _offset(
    turn: Gauge, models: Sequence[Floats], profiles: Sequence[OofProfile], scale: ColumnKind
) -> float:
    """The median distance of the turned models' means from their profiles, in spreads."""
    distances = [
        np.linalg.norm(turn.apply(model, scale).mean(axis=0) - profile.mean) / profile.spread
        for model, profile in zip(models, profiles, strict=True)
    ]
    return float(np.median(distances))


def _tolerance(predictions: Floats, drift: float) -> float:
    """How many spreads a batch's mean may move: the luck of the rows, and some drift."""
    return drift + limits.PLAUSIBLE_ERRORS / float(np.sqrt(len(predictions)))
