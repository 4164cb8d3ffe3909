"""Why a file's boxes are wrong, going by the annotations or by other detectors' boxes on the same images."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.methods.detection.boxes import Boxes, sides
from corestack_cli.methods.detection.sweep import commonest_scale, overlaps

COCO_LAYOUT = "COCO's bbox is [x, y, width, height] in pixels, from the top left."
CENTRES = "centres [cx, cy, width, height]"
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
_FEWEST_RENAMED = 10
_NEARLY_ALWAYS = 0.8
_FEWEST_IMAGES = 5
_FEW_BOXES = 3
_MANY_IMAGES = 0.1
_FEW_SWAPPED, _FEW_SWAPPED_SHARE = 2, 0.02

_OTHER_READINGS: dict[str, Callable[[Floats], Floats]] = {
    _CORNERS: lambda bbox: bbox,
    CENTRES: lambda bbox: np.hstack([bbox[:, :2] - bbox[:, 2:] / 2, bbox[:, :2] + bbox[:, 2:] / 2]),
    "rows first [y1, x1, y2, x2]": lambda bbox: bbox[:, [1, 0, 3, 2]],
    "swapped corners [x2, y2, x1, y1]": lambda bbox: bbox[:, [2, 3, 0, 1]],
    "ranges [x1, x2, y1, y2]": lambda bbox: bbox[:, [0, 2, 1, 3]],
}
"""From the four numbers as written to corners."""


def refuse_fractions(bboxes: Floats, path: str) -> None:
    if len(bboxes) and 0 < np.abs(bboxes).max() <= _LARGEST_FRACTION:
        raise InputError(
            f"{path}: its boxes look like fractions of the image, as no number is above "
            f"{np.abs(bboxes).max():.3g}. {COCO_LAYOUT} Multiply by the image's width and height."
        )


def swapped_corners(count: int, total: int) -> str | None:
    """A detector may turn a few of its smallest boxes inside out. More are a slip in saving them."""
    if count < total and count <= max(_FEW_SWAPPED, _FEW_SWAPPED_SHARE * total):
        return None
    return (
        f"{count:,} of its {total:,} boxes have swapped corners: x2 < x1 or y2 < y1, so that the width or "
        f"the height is negative. {COCO_LAYOUT}"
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
            f"image. {COCO_LAYOUT}"
        )


def surest(boxes: Boxes, count: int = _SURE_BOXES) -> Boxes:
    return boxes if len(boxes) <= count else boxes.take(np.argpartition(-boxes.scores, count)[:count])


def other_layout(boxes: Boxes, reference: Boxes, usual_corner_share: float) -> str | None:
    """Why these boxes are not COCO's, judged by the annotations or by other detectors' boxes."""
    if cause := _misread(boxes, reference, "an object"):
        return cause
    # The boxes of one image may repeat one object, so only a few of them count as separate evidence.
    chances = min(len(boxes), 3 * len(np.unique(boxes.images)))
    unusual = usual_corner_share < 0.8 and max(usual_corner_share, 0.2) ** chances < _BY_CHANCE
    if unusual and corner_share(boxes) >= _NEARLY_ALL:
        return (
            f"its boxes look like {_CORNERS}: in all of them the third and fourth numbers exceed the first "
            f"and second, as in only {usual_corner_share:.0%} of the annotations. {COCO_LAYOUT}"
        )
    return None


def other_annotation_layout(objects: Boxes, detections: Boxes) -> str | None:
    """Why the annotations are not COCO's, judged by the detectors' boxes."""
    return _misread(objects, detections, "a detector's box")


def _misread(boxes: Boxes, reference: Boxes, referent: str) -> str | None:
    sure = surest(boxes)
    as_written = _matched(sure, reference)
    if not _is_better(len(sure), as_written, len(sure)):
        return None
    matched = {
        layout: _matched(replace(sure, corners=to_corners(sure.bboxes)), reference)
        for layout, to_corners in _OTHER_READINGS.items()
    }
    layout = max(matched, key=matched.__getitem__)
    if not _is_better(matched[layout], as_written, len(sure)):
        return None
    return (
        f"its boxes look like {layout}: read so, {matched[layout]:,} of {len(sure):,} lie on {referent}, "
        f"against {as_written:,} as they are. {COCO_LAYOUT}"
    )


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
    named, true = sure.classes[placed], reference.classes[pairs.second[order[best]]]
    alike = np.count_nonzero(named == true)
    if len(placed) < max(_FEWEST_PLACED, 0.2 * len(sure)):
        return None
    if alike > 0.2 * len(placed) and _renamed_classes(named, true) < 2:
        return None
    return (
        f"{len(placed):,} of its surest boxes lie on an object, but only {alike:,} of them name its "
        "category. Its category ids may be shifted, or in another order."
    )


def _renamed_classes(named: Ints, true: Ints) -> int:
    """How many classes nearly always get the name of another, which nearly nothing else gets."""
    (names, classes), counts = np.unique([named, true], axis=1, return_counts=True)
    most = np.maximum(np.bincount(named)[names], np.bincount(true)[classes])
    return int(np.sum((names != classes) & (counts >= _FEWEST_RENAMED) & (counts >= _NEARLY_ALWAYS * most)))


def resized(boxes: Boxes, reference: Boxes) -> str | None:
    """Why these boxes seem to be of resized images: scaled back, many more lie on the reference's."""
    sure = surest(boxes, _TOP_BOXES)
    sure = sure.take(np.isin(sure.images, reference.images))
    as_written = _matched(sure, reference)
    if not _is_better(len(sure), as_written, len(sure)):
        return None
    factors = commonest_scale(sure, reference)
    matched = _matched(replace(sure, corners=sure.corners / np.tile(factors, 2)), reference)
    # The factors were chosen to make matches, so twice as many are needed.
    if matched < 2 * _FEWEST_MATCHES or not _is_better(matched, as_written, len(sure)):
        return None
    return (
        f"its boxes look like those of resized images: divided by {factors[0]:.2f} across and "
        f"{factors[1]:.2f} down, {matched:,} of its {len(sure):,} surest lie on an object, against "
        f"{as_written:,} as they are. Scale them to the pixels of the original images."
    )


def other_images(boxes: Boxes, reference: Boxes) -> str | None:
    """Why these boxes seem to be of other images: even the surest, one an image, lie on nothing."""
    # A detector of other classes than the reference's has other objects.
    boxes = boxes.take(np.isin(boxes.classes, reference.classes))
    sure = surest(boxes, min(_TOP_BOXES, len(np.unique(boxes.images))))
    nearby = reference.take(np.isin(reference.images, sure.images))
    sure = sure.take(np.isin(sure.images, nearby.images))
    if len(sure) < _FEWEST_TOP:
        return None
    if (matched := _matched(sure.classless, nearby.classless)) > _RARELY * len(sure):
        return None
    return (
        f"only {matched:,} of its {len(sure):,} surest boxes lie on an object. Check that they are in the "
        "pixels of the original images, that each has its own image's id, and that higher scores are surer."
    )


def other_split(boxes: Boxes, others: Boxes) -> str | None:
    """Why these boxes seem to be of another split than the other detectors'."""
    own, theirs = np.unique(boxes.images), np.unique(others.images)
    if min(len(own), len(theirs)) < _FEWEST_IMAGES or np.isin(own, theirs).any():
        return None
    return f"it shares none of its {len(own):,} images with the other detectors. Are they of the same split?"


def missing_images(boxes: Boxes, objects: Boxes) -> str | None:
    """Why the file seems to lack images, going by those that hold objects of the classes that it names."""
    if len(boxes):
        objects = objects.take(np.isin(objects.classes, boxes.classes))
    wanted, present = np.unique(objects.images, return_counts=True)
    counts = np.bincount(boxes.images, minlength=wanted.max(initial=0) + 1)[wanted]
    if not are_missing(counts, present):
        return None
    return (
        f"it has no box for {np.sum(counts == 0):,} of the {len(counts):,} images with objects. Check that "
        "the file is whole and has every fold."
    )


def are_missing(boxes: Ints, objects: Ints) -> bool:
    """From the counts in each image with objects, whether those without a box were never looked at.

    They were not if they are clearly the most. Nor if they are many and hardly any image comes near to
    empty, as a detector that truly finds nothing in some finds little in others.
    """

    def stand_apart(counts: Ints, few: Ints | int) -> bool:
        nearly_empty = np.sum((counts > 0) & (counts <= few))
        return bool(np.sum(counts == 0) >= max(_MANY_IMAGES * len(boxes), 3 * nearly_empty + _FEWEST_IMAGES))

    most = np.sum(boxes == 0) >= max(_FEWEST_IMAGES, len(boxes) / 2 + 1.5 * np.sqrt(len(boxes)))
    busy = objects >= _FEW_BOXES
    return bool(most) or stand_apart(boxes, _FEW_BOXES) or stand_apart(boxes[busy], objects[busy] // 2)


def _is_better(matched: int, as_written: int, count: int) -> bool:
    """Whether undoing a slip puts so many more of `count` boxes on objects that it cannot be chance."""
    return matched >= max(
        _FEWEST_MATCHES, min(2 * as_written, as_written + 0.4 * count), as_written + 0.15 * count
    )


def _matched(boxes: Boxes, reference: Boxes) -> int:
    real = boxes.take(sides(boxes.corners).min(axis=1) > 0)
    return len(np.unique(overlaps(real, reference, 0.5).first))
