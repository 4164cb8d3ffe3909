"""Finding new predictions that no honest change of data explains, and the slip that does.

New rows may be distributed in almost any way, so being unlike the out-of-fold ones proves nothing. A file is
at fault if its values could not have come from the model, if undoing one slip brings the old distribution
back, or if it alone has changed while it still ranks the rows as the other models do.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.alignment.gauges import ColumnKind
from corestack_cli.methods.alignment.limits import FEWEST_ROWS
from corestack_cli.methods.checks.distributions import LEVELS, Distribution, hard_share, scores_of
from corestack_cli.methods.numerics.probabilities import softmax, two_columns

Cause = Literal[
    "hard",
    "constant",
    "far",
    "multiplied",
    "divided",
    "logits multiplied",
    "logits divided",
    "squashed",
    "not logits",
    "exponentiated",
    "logged",
    "standardised",
    "rescaled",
    "alone",
]

_BY_CHANCE = 1e-4
_CHANGE_OF_BALANCE = 0.25
"""If a share s of the old rows has some trait, up to this power of s may have it in an honest batch."""
_STANDARD_ERRORS = 3.0
_DRIFT = 0.15
"""The distance that refitting a model, or averaging its folds, can cause."""
_DRIFT_OF_ONE = 0.35
"""The same for one model among many."""
_UNDONE = 0.3
"""The share of its distance that may remain after a slip is undone."""
_UNSQUASHED = 0.6
"""More may remain of this one, which the narrow range of the values has shown already."""
_LEAST_FACTOR = 3.5
"""Prices double and treble, so a smaller factor is suspected only if it is the number of folds."""
_LEAST_STRETCH = 2.5
_USUAL_FOLDS = 5
_FAR_RANGES = 10
_FAR_WIDTHS = 30
_LEAST_AGREEMENT = 0.25
_DISAGREEMENT_GROWTH = 1.5
"""What sets a model apart from the others may grow this much on new rows, beside chance."""
_VARIED_SPREAD = 0.5
"""Where the other models keep this share of their spread, the rows are not all alike."""
_STANDARD_MEAN, _STANDARD_DEVIATIONS = 0.3, (0.3, 1.2)
"""Predictions of a standardised target have a mean near 0, and a deviation that is their skill."""
_LEAST_MOVE = 0.25
"""A change of units that keeps the range of the values must move them by this share of it."""
_ROUNDING = 0.02


@dataclass(frozen=True)
class Slip:
    model: int
    cause: Cause
    factor: float = 1.0


@dataclass(frozen=True)
class NewPredictions:
    """One file's new rows, beside what its model did out of fold."""

    values: Floats
    """`(n, C)`."""
    before: Distribution
    spread_ratio: float
    """Their spread over what it was."""
    agrees: bool | None
    """Whether they agree with the other models' as well as they did. `None` where that cannot be told."""
    from_logits: bool
    rescaled: bool
    """Whether the file was read on another scale than the out-of-fold one, which then needs proof."""


@dataclass(frozen=True)
class Batch:
    models: Sequence[NewPredictions]
    scale: ColumnKind
    rows: int
    """How many independent rows it is worth."""
    oof_rows: int
    folds: int

    @property
    def noise(self) -> float:
        """The distance that the luck of the rows can cause."""
        return _STANDARD_ERRORS / 2 * float(np.sqrt(1 / self.rows + 1 / self.oof_rows))


def keeps_agreement(now: float, before: float, rows: int) -> bool | None:
    """Whether what sets a model apart from the others has grown by no more than half, and chance."""
    if rows < FEWEST_ROWS or before < _LEAST_AGREEMENT:
        return None
    growth = _DISAGREEMENT_GROWTH + 2 * _STANDARD_ERRORS / np.sqrt(rows)
    return bool(1 - now <= (1 - before) * growth + _ROUNDING / 4)


def find_slips(batch: Batch) -> list[Slip]:
    models = batch.models
    distances = np.array([one.before.distance(scores_of(one.values, batch.scale)) for one in models])
    changed = np.flatnonzero(distances > _DRIFT + batch.noise).tolist()
    undone = {m: slip for m in changed if (slip := _best_undoing(batch, m, float(distances[m])))}
    slips = {m: undone.get(m, Slip(m, "far")) for m in range(len(models)) if _is_far(batch, m)}
    are_few = len(changed) <= len(models) / 2
    if are_few and batch.scale != "classes":
        alone = [m for m in changed if distances[m] > _DRIFT_OF_ONE + batch.noise and models[m].agrees]
        slips = {m: Slip(m, "alone") for m in alone} | slips
    # Where most models have changed in ways that no slip explains, it is the rows that have changed.
    is_plausible = are_few or len(undone) > len(changed) / 2
    slips |= {m: slip for m, slip in undone.items() if _is_believed(slip, models[m].agrees, is_plausible)}
    slips |= {m: Slip(m, "rescaled") for m in changed if models[m].rescaled}
    slips |= {m: slip for m in range(len(models)) if (slip := _without_variety(batch, m))}
    return [slips[model] for model in sorted(slips)]


def _is_believed(slip: Slip, agrees: bool | None, is_plausible: bool) -> bool:
    """Strange rows, or rows of one kind, shrink the predictions too. But on those the models agree less."""
    if slip.cause == "logits divided" or (slip.cause in ("divided", "logged") and agrees is not None):
        return bool(agrees)
    return bool(agrees) or is_plausible


def _without_variety(batch: Batch, model: int) -> Slip | None:
    """Constant values or hard labels, in more rows than the model could give them by chance."""
    new = batch.models[model]

    def is_unlikely(share: float) -> bool:
        return bool(max(share, _BY_CHANCE) ** (_CHANGE_OF_BALANCE * batch.rows) < _BY_CHANCE / 2)

    if (new.values == new.values[0]).all() and is_unlikely(new.before.tied):
        # Rows that are alike may get one answer from a model, but then no model varies much.
        others = [one for one in batch.models if one is not new]
        is_placeholder = new.values[0, -1] == 0 or all(np.array_equal(o.values, new.values) for o in others)
        if is_placeholder or np.median([one.spread_ratio for one in others]) > _VARIED_SPREAD:
            return Slip(model, "constant")
    is_hard = batch.scale != "values" and hard_share(new.values) == 1
    return Slip(model, "hard") if is_hard and is_unlikely(new.before.hard) else None


def _is_far(batch: Batch, model: int) -> bool:
    """Whether values lie further from all the old ones than any trend takes them."""
    values, before = batch.models[model].values, batch.models[model].before
    if batch.scale != "values":
        return False
    median, (lowest, *_, highest) = float(np.median(values)), before.quantiles
    narrow, wide = sorted([_width(values), before.width])
    has_other_width = batch.rows >= FEWEST_ROWS and 0 < _FAR_WIDTHS * narrow < wide
    allowed = 0 if has_other_width else _FAR_RANGES * (highest - lowest)
    return max(lowest - median, median - highest) > allowed


def _best_undoing(batch: Batch, model: int, distance: float) -> Slip | None:
    new = batch.models[model]
    with np.errstate(all="ignore"):
        left = [
            (new.before.distance(scores), Slip(model, cause, factor))
            for cause, factor, scores in _undoings(batch, new)
            if np.isfinite(scores).all()
        ]
    remaining, slip = min(left, key=lambda pair: pair[0], default=(np.inf, None))
    share = _UNSQUASHED if slip and slip.cause in ("squashed", "not logits") else _UNDONE
    return slip if remaining <= share * (distance - batch.noise) else None


def _undoings(batch: Batch, new: NewPredictions) -> Iterator[tuple[Cause, float, Floats]]:
    """Each slip that could have given these values, its factor, and the scores without it."""
    scores, scale = scores_of(new.values, batch.scale), batch.scale
    for factor in _factors(scores, new.before, batch) if scale != "classes" else ():
        if scale == "values" or scores.max() <= factor * (1 + _ROUNDING):
            yield "multiplied" if factor > 1 else "divided", max(factor, 1 / factor), scores / factor
    if scale == "values":
        for cause, restored in _in_other_units(scores, new.before):
            # Near 1, a logarithm does no more than a change of level does.
            narrow, wide = sorted([_width(scores), _width(restored)])
            move = abs(np.median(restored) - np.median(scores))
            if wide > _LEAST_STRETCH * narrow or move > _LEAST_MOVE * wide:
                yield cause, 1.0, restored
        return
    yield "not logits" if new.from_logits else "squashed", 1.0, _unsquashed(new.values, scale)
    if new.from_logits:
        folds = batch.folds or _USUAL_FOLDS
        yield "logits multiplied", folds, _tempered(new.values, 1 / folds, scale)
        yield "logits divided", folds, _tempered(new.values, folds, scale)


def _factors(scores: Floats, before: Distribution, batch: Batch) -> list[float]:
    """Those by which the scores may have been multiplied."""
    now, then = (np.abs(of[1:-1]) for of in (np.quantile(scores, LEVELS), before.quantiles))
    measured = [np.trapezoid(now, LEVELS[1:-1]) / np.trapezoid(then, LEVELS[1:-1]), now.max() / then.max()]
    large = [float(one) for one in measured if _LEAST_FACTOR <= max(one, 1 / one) < np.inf]
    # No change of data scales probabilities, which have a ceiling.
    counts = {batch.folds or _USUAL_FOLDS, *(() if batch.scale == "values" else range(3, 11))}
    return [*counts, *(1 / count for count in counts), *large]


def _in_other_units(values: Floats, before: Distribution) -> Iterator[tuple[Cause, Floats]]:
    yield from (("exponentiated", undo(values)) for undo in (np.log, np.log1p, np.log10))
    yield from (("logged", power) for power in (np.exp(values), np.expm1(values), 10**values))
    least, most = _STANDARD_DEVIATIONS
    if abs(values.mean()) < _STANDARD_MEAN and least < values.std() < most:
        yield "standardised", before.median + (values - np.median(values)) * before.width / _width(values)


def _unsquashed(probabilities: Floats, scale: ColumnKind) -> Floats:
    """The scores before a second sigmoid or softmax; NaN where one cannot have given them."""
    logs = np.log(probabilities, dtype=np.float64)
    if scale == "labels":
        restored = logs - np.log1p(-probabilities)
    elif scale == "binary" and probabilities[:, 1].min() >= 0.5:
        restored = logs[:, 1:] - logs[:, :1]
    else:
        restored = logs - logs.mean(axis=1, keepdims=True) + 1 / logs.shape[1]
    is_possible = restored.min() >= -_ROUNDING and restored.max() <= 1 + _ROUNDING
    return scores_of(restored, scale) * (1 if is_possible else np.nan)


def _tempered(probabilities: Floats, power: float, scale: ColumnKind) -> Floats:
    """The scores after the logits are multiplied by `power`."""
    rows = two_columns(probabilities) if scale == "labels" else probabilities
    tempered = softmax(power * np.log(np.maximum(rows, np.finfo(np.float32).tiny)), axis=-1)
    return scores_of(tempered[..., 1] if scale == "labels" else tempered, scale)


def _width(values: Floats) -> float:
    return float(np.ptp(np.quantile(values, LEVELS[[1, -2]])))
