"""What the mean prediction says about a gauge, when there are no labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.alignment.agreement import spread
from corestack_cli.methods.alignment.gauges import Gauge, Scale

_ROWS_TO_TRUST_BALANCE = 100


@dataclass(frozen=True)
class OofProfile:
    """How a model's out-of-fold predictions were distributed."""

    mean: Floats
    """`(C,)`."""
    spread: float
    offset: float = 0.0
    """How many spreads the model's own mean lay from `mean`, where that is the whole pool's."""

    def is_kept_by(self, predictions: Floats) -> bool:
        """Whether these rows and columns, in whatever order, could come from the same kind of input."""
        distance = np.linalg.norm(np.sort(predictions.mean(axis=0)) - np.sort(self.mean))
        offset = distance / self.spread - self.offset
        return bool(0.7 <= spread(predictions) / self.spread <= 1.3 and offset <= _leeway(predictions, 0.15))


def likeliest_by_balance(
    turns: Sequence[Gauge], models: Sequence[Floats], profiles: Sequence[OofProfile], scale: Scale
) -> Gauge | None:
    """The turn of all the models that alone restores their out-of-fold means."""
    offsets = np.array([_offset(turn, models, profiles, scale) for turn in turns])
    best, second = np.sort(offsets)[:2]
    decisive = best <= _leeway(models[0], 0.1) and second >= 2 * best + _leeway(models[0], 0.05)
    return turns[int(offsets.argmin())] if decisive else None


def looks_mirrored(
    models: Sequence[Floats], profiles: Sequence[OofProfile], scale: Scale
) -> Literal["no", "perhaps", "surely"]:
    """Whether the models are all upside down.

    A change of class balance moves the means too. It gives the very mirror image, spread included, only
    for models that are nearly always sure, so those are never more than suspected.
    """
    columns = len(profiles[0].mean)
    as_given = _offset(Gauge.identity(columns), models, profiles, scale)
    mirrored = _offset(Gauge.negation(columns), models, profiles, scale)
    if as_given < 3 * mirrored + _leeway(models[0], 0.3):
        return "no"
    widths = np.median(
        [spread(model) / profile.spread for model, profile in zip(models, profiles, strict=True)]
    )
    sureness = np.median(
        [profile.spread**2 / (profile.mean * (1 - profile.mean) + 1e-9).sum() for profile in profiles]
    )
    exact = mirrored <= _leeway(models[0], 0.05) and 0.75 <= widths <= 1.15 and as_given >= 1
    ambiguous = len(models[0]) < _ROWS_TO_TRUST_BALANCE or (scale != "values" and sureness > 0.8)
    return "surely" if exact and not ambiguous else "perhaps"


def looks_permuted(models: Sequence[Floats], profiles: Sequence[OofProfile]) -> bool:
    """Whether the class balance is the out-of-fold one in another order."""
    now = np.mean([model.mean(axis=0) for model in models], axis=0)
    before = np.mean([profile.mean for profile in profiles], axis=0)
    unit = np.mean([profile.spread for profile in profiles])
    reordered = np.linalg.norm(np.sort(now) - np.sort(before)) / unit
    return bool(np.linalg.norm(now - before) / unit >= 4 * reordered + _leeway(models[0], 0.1))


def _offset(turn: Gauge, models: Sequence[Floats], profiles: Sequence[OofProfile], scale: Scale) -> float:
    """The median distance of the turned models' means from their profiles, in spreads."""
    distances = [
        np.linalg.norm(turn.apply(model, scale).mean(axis=0) - profile.mean) / profile.spread
        for model, profile in zip(models, profiles, strict=True)
    ]
    return float(np.median(distances))


def _leeway(predictions: Floats, drift: float) -> float:
    """How many spreads a batch's mean may stray: three standard errors, and some drift."""
    return drift + 3 / float(np.sqrt(len(predictions)))
