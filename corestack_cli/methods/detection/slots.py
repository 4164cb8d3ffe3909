"""How boxes lie in a pool.

An item is an image. Its rows are slots, as many as any detector has boxes there and at least one; a detector
fills them by falling score and leaves the rest zero. A slot's label is the number of objects in its image;
the annotations themselves are tables in the pool's extras.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from corestack_cli.core.arrays import Bools, Floats, Ints
from corestack_cli.core.pool import Block, Pool
from corestack_cli.methods.detection.boxes import Boxes, GroundTruth

COLUMNS = ("x", "y", "width", "height", "score", "category")
"""Of a slot. A category is an index into `CATEGORY_IDS`."""

# Keys of `Pool.extras`. Ids are kept as JSON, which tells the number 7 from the text "7".
IMAGE_IDS = "image_ids"
CATEGORY_IDS = "category_ids"
CATEGORY_NAMES = "category_names"
OBJECTS = "objects"
CROWDS = "crowds"

_SLOTS_A_BLOCK = 2**14


@dataclass(frozen=True)
class Slotted:
    """Serves detectors' boxes, each ranked by image and score, as a pool's predictions."""

    rows: tuple[Ints, ...]
    detections: tuple[Boxes, ...]

    @classmethod
    def of(cls, detections: Sequence[Boxes], offsets: Ints) -> "Slotted":
        rows = tuple(
            offsets[boxes.images] + np.arange(len(boxes)) - np.searchsorted(boxes.images, boxes.images)
            for boxes in detections
        )
        return cls(rows, tuple(detections))

    def read(self, models: Sequence[int], rows: slice) -> Floats:
        block = np.zeros((len(models), rows.stop - rows.start, len(COLUMNS)))
        for slots, model in zip(block, models, strict=True):
            own = slice(*np.searchsorted(self.rows[model], [rows.start, rows.stop]))
            slots[self.rows[model][own] - rows.start] = as_table(self.detections[model].take(own))[:, :-1]
        return block


def offsets_of(detections: Sequence[Boxes], n_images: int) -> Ints:
    counts = np.max([np.bincount(boxes.images, minlength=n_images) for boxes in detections], axis=0)
    return np.concatenate([[0], np.cumsum(np.maximum(counts, 1))])


def image_spans(pool: Pool) -> list[slice]:
    """Blocks of whole images, small enough that their clusters stay in the processor's cache."""
    assert pool.offsets is not None
    step = min(pool.block_rows, _SLOTS_A_BLOCK)
    cuts = np.unique(pool.offsets[np.searchsorted(pool.offsets, [*range(0, pool.n_rows, step), pool.n_rows])])
    return [slice(*ends) for ends in pairwise(cuts.tolist())]


def detections_in(block: Block, wanted: Bools | bool = True) -> tuple[Boxes, ...]:
    """Each detector's boxes in the `wanted` rows."""
    filled = [(slots, (slots[:, 2] > 0) & wanted) for slots in block.predictions]
    return tuple(_boxes(slots[rows], block.items[rows]) for slots, rows in filled)


def detections_of(pool: Pool, model: int) -> Boxes:
    """All of one detector's boxes."""
    rows = slice(0, pool.n_rows)
    return detections_in(Block(rows, pool.predictions.read([model], rows), None, pool.items_of(rows), {}))[0]


def as_table(boxes: Boxes) -> Floats:
    """`(n, 7)`: a slot's columns, and then the image."""
    return np.column_stack([boxes.bboxes, boxes.scores, boxes.classes, boxes.images])


def from_table(table: Floats) -> Boxes:
    return _boxes(table, table[:, -1].astype(np.int64))


def truth_of(pool: Pool) -> GroundTruth | None:
    if OBJECTS not in pool.extras:
        return None
    return GroundTruth(from_table(pool.extras[OBJECTS]), from_table(pool.extras[CROWDS]))


def _boxes(slots: Floats, images: Ints) -> Boxes:
    return Boxes.from_coco(images, slots[:, 5].astype(np.int64), slots[:, :4], slots[:, 4].copy())
