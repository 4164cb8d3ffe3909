"""Telling boxes that are not COCO's pixels, and scores that changed scale, from honest ones."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.methods.detection.boxes import Boxes, concatenate, sides
from corestack_cli.methods.detection.sweep import overlaps

_COCO = "COCO's bbox is [x, y, width, height] in pixels, from the top left."
_CORNERS = "corners [x1, y1, x2, y2]"
_LARGEST_FRACTION = 2.0
_NEARLY_ALL = 0.99
_BY_CHANCE = 1e-4
_SURE_BOXES = 1000
_FEWEST_MATCHES = 5
_FEWEST_PLACED = 25
_TOP_BOXES = 200
_FEWEST_TOP = 15
_RARELY = 0.15
_QUANTILES = np.array([0, 0.05, 0.25, 0.5, 0.75, 0.9, 0.97, 0.995, 1])
_FEWEST_SCORES = 50

_OTHER_READINGS: dict[str, Callable[[Floats], Floats]] = {
    _CORNERS: lambda bbox: bbox,
    "centres [cx, cy, width, height]": lambda bbox: np.hstack(
        [bbox[:, :2] - bbox[:, 2:] / 2, bbox[:, :2] + bbox[:, 2:] / 2]
    ),
    "rows first [y1, x1, y2, x2]": lambda bbox: bbox[:, [1, 0, 3, 2]],
}
"""From the four numbers as written to corners."""


def refuse_fractions(bboxes: Floats, path: str) -> None:
    if len(bboxes) and 0 < np.abs(bboxes).max() <= _LARGEST_FRACTION:
        raise InputError(
            f"{path}: its boxes look like fractions of the image, as no number is above "
            f"{np.abs(bboxes).max():.3g}. {_COCO} Multiply by the image's width and height."
        )


def corner_share(boxes: Boxes) -> float:
    """The share of boxes whose last two numbers exceed their first two, as a far corner's must."""
    bboxes = boxes.bboxes
    return (
        float(((bboxes[:, 2] > bboxes[:, 0]) & (bboxes[:, 3] > bboxes[:, 1])).mean()) if len(boxes) else 0.0
    )


def refuse_cornered_annotations(objects: Boxes, sizes: Floats, path: str) -> None:
    """As corners they would all fit their images; as they are, many overrun."""
    limits = 1.05 * sizes[objects.images]
    overrun = (objects.corners[:, 2:] > limits).any(axis=1)
    fitting = (objects.bboxes[:, 2:] <= limits).all(axis=1)
    if corner_share(objects) >= _NEARLY_ALL and overrun.mean() > 0.2 and fitting.mean() >= _NEARLY_ALL:
        raise InputError(
            f"{path}: its boxes look like {_CORNERS}, and read as COCO's {overrun.mean():.0%} overrun their "
            f"image. {_COCO}"
        )


def surest(boxes: Boxes, count: int = _SURE_BOXES) -> Boxes:
    return boxes if len(boxes) <= count else boxes.take(np.argpartition(-boxes.scores, count)[:count])


def other_layout(boxes: Boxes, reference: Boxes, usual_corner_share: float) -> str | None:
    """Why these boxes are not COCO's, judged by the annotations or by other detectors' boxes."""
    sure = surest(boxes)
    as_written = _matched(sure, reference)
    for layout, to_corners in _OTHER_READINGS.items():
        other = replace(sure, corners=to_corners(sure.bboxes))
        matched = _matched(other.take(sides(other.corners).min(axis=1) > 0), reference)
        if matched >= max(_FEWEST_MATCHES, 2 * as_written, as_written + 0.15 * len(sure)):
            return (
                f"its boxes look like {layout}: read so, {matched:,} of its {len(sure):,} surest lie on an "
                f"object, against {as_written:,} as they are. {_COCO}"
            )
    # The boxes of one image may repeat one object, so only a few of them count as separate evidence.
    chances = min(len(boxes), 3 * len(np.unique(boxes.images)))
    unusual = usual_corner_share < 0.8 and max(usual_corner_share, 0.2) ** chances < _BY_CHANCE
    if unusual and corner_share(boxes) >= _NEARLY_ALL:
        return (
            f"its boxes look like {_CORNERS}: in all of them the third and fourth numbers exceed the first "
            f"and second, as in only {usual_corner_share:.0%} of the annotations. {_COCO}"
        )
    return None


def other_categories(boxes: Boxes, reference: Boxes) -> str | None:
    """Why these boxes seem to number their categories otherwise than the reference does."""
    sure = surest(boxes, min(_SURE_BOXES, len(boxes) // 2))
    # Only a detector's first guess at each place counts: with many classes, most of its others are wrong.
    own = overlaps(sure.classless, sure.classless, 0.5)
    outscored = own.first[sure.scores[own.second] > sure.scores[own.first]]
    sure = sure.take(np.setdiff1d(np.arange(len(sure)), outscored))
    pairs = overlaps(sure.classless, reference.classless, 0.5)
    order = np.lexsort((-pairs.iou, -reference.scores[pairs.second]))
    placed, best = np.unique(pairs.first[order], return_index=True)
    alike = np.count_nonzero(sure.classes[placed] == reference.classes[pairs.second[order[best]]])
    if len(placed) < max(_FEWEST_PLACED, 0.2 * len(sure)) or alike > 0.2 * len(placed):
        return None
    return (
        f"{len(placed):,} of its surest boxes lie on an object, but only {alike:,} of them name its "
        "category. Its category ids may be shifted."
    )


def astray(boxes: Boxes, references: Sequence[Boxes]) -> str | None:
    """Why these boxes seem to be of other images or sizes: even the surest, one an image, lie on nothing."""
    sure = surest(boxes, min(_TOP_BOXES, len(np.unique(boxes.images))))
    nearby = concatenate([each.take(np.isin(each.images, sure.images)) for each in references])
    sure = sure.take(np.isin(sure.images, nearby.images))
    if len(sure) < _FEWEST_TOP:
        return None
    if (matched := _matched(sure.classless, nearby.classless)) > _RARELY * len(sure):
        return None
    return (
        f"only {matched:,} of its {len(sure):,} surest boxes lie on an object. Check that they are in the "
        "pixels of the original images, that each has its own image's id, and that higher scores are surer."
    )


def score_quantiles(scores: Floats) -> list[float]:
    """A detector's scale, short enough for the manifest."""
    return [float(f"{value:.6g}") for value in np.quantile(scores, _QUANTILES)] if len(scores) else []


def on_another_scale(scores: Floats, usual: Sequence[float]) -> bool:
    """Whether most scores are outside their usual range, or are probabilities where they were not."""
    if len(scores) < _FEWEST_SCORES or not usual or usual[0] == usual[-1]:
        return False
    outside = ((scores < usual[0]) | (scores > usual[-1])).mean() > 0.5
    usually_fractions = 0 <= usual[len(usual) // 2] <= 1 and usual[1] >= 0
    return bool(outside or (not usually_fractions and 0 <= scores.min() <= scores.max() <= 1))


def to_usual_scale(scores: Floats, usual: Sequence[float]) -> Floats:
    """Give each score the usual one of its quantile."""
    _, inverse, counts = np.unique(scores, return_inverse=True, return_counts=True)
    return np.interp((np.cumsum(counts) - counts / 2) / len(scores), _QUANTILES, usual)[inverse]


def _matched(boxes: Boxes, reference: Boxes) -> int:
    return len(np.unique(overlaps(boxes, reference, 0.5).first))
