"""A file's boxes as indexed arrays, in an order that does not depend on the file's."""

import numpy as np

from corestack_cli.core import limits
from corestack_cli.core.arrays import Bools, Floats
from corestack_cli.inputs.coco.id_index import IdIndex
from corestack_cli.inputs.coco.raw_boxes import RawBoxes
from corestack_cli.methods.detection.boxes import Boxes

MOST_BOXES_AN_IMAGE = 10_000
DROPPED_FOR = {
    "swapped": "having swapped corners, and so a negative width or height",
    "without_area": "having no area",
    "repeated": "repeating another",
}
_THINNEST = 1e-4
_HASH_FACTORS = np.random.default_rng(0).integers(2**64, size=6, dtype=np.uint64) | np.uint64(1)


def indexed(raw: RawBoxes, images: IdIndex, categories: IdIndex) -> Boxes:
    owners, classes = images.indices(raw.images, raw.path), categories.indices(raw.categories, raw.path)
    return Boxes.from_coco(owners, classes, raw.bboxes, raw.scores)


def are_swapped(bboxes: Floats) -> Bools:
    """A negative width or height comes of subtracting the far corner from the near one."""
    swapped: Bools = (bboxes[:, 2] < 0) | (bboxes[:, 3] < 0)
    return swapped


def clean(raw: RawBoxes, images: IdIndex, categories: IdIndex) -> tuple[Boxes, dict[str, int]]:
    """A detector's boxes, ranked by image and score, and how many were dropped for each of `DROPPED_FOR`."""
    boxes = indexed(raw, images, categories)
    counts = np.bincount(boxes.images)
    if counts.max(initial=0) > MOST_BOXES_AN_IMAGE:
        where = f"Image {images.ids[counts.argmax()]!r} of {raw.path}"
        limits.at_most(int(counts.max()), MOST_BOXES_AN_IMAGE, "boxes", where)
    swapped = are_swapped(raw.bboxes)
    flat = ((raw.bboxes[:, 2] < _THINNEST) | (raw.bboxes[:, 3] < _THINNEST)) & ~swapped
    boxes = in_one_order(boxes.take(~flat & ~swapped))
    repeated = _repeats(boxes)
    dropped = {"swapped": swapped, "without_area": flat, "repeated": repeated}
    return boxes.take(~repeated), {why: int(each.sum()) for why, each in dropped.items() if each.any()}


def in_one_order(boxes: Boxes) -> Boxes:
    """By image and falling score, with ties settled by class and place rather than by the file's order."""
    boxes = boxes.ranked()
    runs = np.cumsum((np.diff(boxes.images, prepend=-1) != 0) | (np.diff(boxes.scores, prepend=np.inf) != 0))
    tied = np.flatnonzero(np.bincount(runs)[runs] > 1)
    order = np.arange(len(boxes))
    order[tied] = tied[np.lexsort((*boxes.corners[tied].T, boxes.classes[tied], runs[tied]))]
    return boxes.take(order)


def _repeats(boxes: Boxes) -> Bools:
    """Those that repeat an earlier box of their class.

    A hash finds the few boxes that may be repeats, and only those are compared in full.
    """
    rows = np.column_stack([boxes.images, boxes.classes, boxes.corners + 0.0])
    bits = rows.view(np.uint64)
    hashes = (bits ^ (bits >> np.uint64(32))) @ _HASH_FACTORS
    ordered = np.sort(hashes)
    suspects = np.flatnonzero(np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]]))
    repeats = np.zeros(len(boxes), bool)
    repeats[suspects] = True
    repeats[suspects[np.unique(rows[suspects], axis=0, return_index=True)[1]]] = False
    return repeats
