"""Holding a detector's new scores against the quantiles of its out-of-fold ones."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.detection.boxes import Boxes
from corestack_cli.methods.detection.logistic import logit, probability

_QUANTILES = np.array([0, 0.05, 0.25, 0.5, 0.75, 0.9, 0.97, 0.995, 1])
UPPER_QUARTILE = 4
"""Its place among them."""
_FEWEST_IMAGES = 10
"""Fewer say nothing about the shape of the scores: they may all be easy, or all be empty."""
_FITS, _MISFITS = 0.2, 0.35
"""Kolmogorov distances."""
_FRACTIONS = (-0.05, 1.5)
"""Scores that were fused or summed once may pass 1 a little."""
_FEW = 0.01
_LEAST_FACTOR = 1.9

_CONVERSIONS: dict[str, Callable[[Floats], Floats]] = {
    "percentages": lambda scores: scores / 100,
    "fractions of the out-of-fold percentages": lambda scores: scores * 100,
    "logits": probability,
    "sigmoids of the out-of-fold kind": logit,
}
"""From each other scale to the usual one."""


def score_quantiles(scores: Floats) -> list[float]:
    """A detector's scale, short enough for the manifest."""
    return [float(f"{value:.6g}") for value in np.quantile(scores, _QUANTILES)] if len(scores) else []


def converted(boxes: Boxes, usual: Sequence[float]) -> tuple[Boxes, str | None]:
    """The boxes on the usual scale and the one they were on, if the usual is ruled out and only that fits."""
    if _is_ruled_out(boxes, usual) and len(scales := _fitting_scales(boxes, usual)) == 1:
        return replace(boxes, scores=_CONVERSIONS[scales[0]](boxes.scores)), scales[0]
    return boxes, None


def other_scale(boxes: Boxes, usual: Sequence[float]) -> str | None:
    """Why no change of images, or of the detector's threshold, explains these scores."""
    if not len(boxes) or not usual or usual[0] == usual[-1]:
        return None
    scores = boxes.scores
    slip = _slip(boxes, usual) if _has_shape(boxes) and _distance(scores, usual) > _MISFITS else None
    if slip is None and not _is_ruled_out(boxes, usual):
        return None
    return (
        f"its scores run from {scores.min():.4g} to {scores.max():.4g}, but out of fold from {usual[0]:.4g} "
        f"to {usual[-1]:.4g}{f', and they look {slip}' if slip else ''}. Save them as they were saved out of "
        "fold."
    )


def _slip(boxes: Boxes, usual: Sequence[float]) -> str | None:
    scores = boxes.scores
    if np.ptp(scores) == 0:
        return "like a placeholder"
    if scales := _fitting_scales(boxes, usual):
        return f"like {scales[0]}"
    factor = np.quantile(scores, _QUANTILES[-2]) / usual[-2] if usual[-2] > 0 else 0
    if factor > 0 and max(factor, 1 / factor) > _LEAST_FACTOR and _distance(scores / factor, usual) < _FITS:
        return f"{factor:.2g} times as large"
    return None


def _is_ruled_out(boxes: Boxes, usual: Sequence[float]) -> bool:
    """Scores below the usual range are not: the new files may have been cut at a lower threshold."""
    if not len(boxes) or not usual:
        return False
    scores, (low, high) = boxes.scores, _FRACTIONS
    if low <= usual[0] and usual[-1] <= high:
        return bool(((scores < low) | (scores > high)).mean() > _FEW)
    were_fractions = low <= usual[1] and usual[-3] <= high
    are_fractions = scores.min() >= 0 and scores.max() <= 1
    return _has_shape(boxes) and bool((are_fractions and not were_fractions) or np.median(scores) > usual[-1])


def _fitting_scales(boxes: Boxes, usual: Sequence[float]) -> list[str]:
    if not _has_shape(boxes):
        return []
    return [scale for scale, undo in _CONVERSIONS.items() if _distance(undo(boxes.scores), usual) < _FITS]


def _has_shape(boxes: Boxes) -> bool:
    return len(np.unique(boxes.images)) >= _FEWEST_IMAGES


def _distance(scores: Floats, usual: Sequence[float]) -> float:
    """Kolmogorov's, at the stored quantiles. Scores equal to one, as rounded, count on either side."""
    ordered, margin = np.sort(scores), 1e-5 * np.abs(usual)
    below = np.searchsorted(ordered, usual - margin, side="left") / len(scores)
    up_to = np.searchsorted(ordered, usual + margin, side="right") / len(scores)
    return float(np.maximum(below - _QUANTILES, _QUANTILES - up_to).max())
