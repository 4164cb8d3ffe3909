"""Boxes of many images as flat arrays, and their geometry."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Bools, Floats, Ints

_CLASS_BITS = 17


@dataclass(frozen=True)
class Boxes:
    images: Ints
    """`(n,)` index of each box's image."""
    classes: Ints
    corners: Floats
    """`(n, 4)` left, top, right, bottom."""
    scores: Floats

    @classmethod
    def from_coco(cls, images: Ints, classes: Ints, bboxes: Floats, scores: Floats) -> "Boxes":
        """`bboxes` are `(n, 4)` x, y, width, height."""
        corners = np.concatenate([bboxes[:, :2], bboxes[:, :2] + bboxes[:, 2:]], axis=1)
        return cls(images.astype(np.int64), classes.astype(np.int64), corners, scores)

    def __len__(self) -> int:
        return len(self.images)

    @property
    def bboxes(self) -> Floats:
        return np.concatenate([self.corners[:, :2], self.corners[:, 2:] - self.corners[:, :2]], axis=1)

    @property
    def groups(self) -> Ints:
        """One number for each image and class. Only boxes of one group are ever compared."""
        return (self.images << _CLASS_BITS) + self.classes

    @property
    def classless(self) -> "Boxes":
        """The same boxes, all of one class."""
        return replace(self, classes=np.zeros_like(self.classes))

    def take(self, rows: Ints | Bools | slice) -> "Boxes":
        return Boxes(self.images[rows], self.classes[rows], self.corners[rows], self.scores[rows])

    def within(self, images: Bools) -> "Boxes":
        """The boxes of the images that the mask holds."""
        return self.take(images[self.images])

    def ranked(self) -> "Boxes":
        """By image, then by falling score. Ties keep their order."""
        return self.take(np.lexsort((-self.scores, self.images)))


@dataclass(frozen=True)
class GroundTruth:
    """The annotations. Their scores mean nothing."""

    objects: Boxes
    crowds: Boxes
    """Regions in which a box is neither right nor wrong."""

    def within(self, images: Bools) -> "GroundTruth":
        return GroundTruth(self.objects.within(images), self.crowds.within(images))


@dataclass(frozen=True)
class BoxSample:
    """Each detector's boxes on some images, with the truth about them."""

    detections: tuple[Boxes, ...]
    truth: GroundTruth
    n_classes: int
    metric: str = "ap"
    """The kind of average precision that fits aim at."""

    def within(self, images: Bools) -> "BoxSample":
        detections = tuple(boxes.within(images) for boxes in self.detections)
        return replace(self, detections=detections, truth=self.truth.within(images))

    def select(self, detectors: Iterable[int]) -> "BoxSample":
        return replace(self, detections=tuple(self.detections[detector] for detector in detectors))


def concatenate(parts: Sequence[Boxes]) -> Boxes:
    return Boxes(
        np.concatenate([part.images for part in parts]),
        np.concatenate([part.classes for part in parts]),
        np.concatenate([part.corners for part in parts]),
        np.concatenate([part.scores for part in parts]),
    )


def sides(corners: Floats) -> Floats:
    """`(n, 4)` width, height, width, height: the length that each corner's error is measured in."""
    return np.tile(corners[:, 2:] - corners[:, :2], 2)


def areas(corners: Floats) -> Floats:
    return (corners[:, 2] - corners[:, 0]) * (corners[:, 3] - corners[:, 1])


def log_sizes(corners: Floats) -> Floats:
    sizes: Floats = np.log(areas(corners)) / 2
    return sizes


def intersections(first: Floats, second: Floats) -> Floats:
    """The area that each row of `first` shares with the same row of `second`."""
    width = np.minimum(first[:, 2], second[:, 2]) - np.maximum(first[:, 0], second[:, 0])
    height = np.minimum(first[:, 3], second[:, 3]) - np.maximum(first[:, 1], second[:, 1])
    shared: Floats = np.maximum(width, 0) * np.maximum(height, 0)
    return shared


def iou(first: Floats, second: Floats) -> Floats:
    """Intersection over union, row by row."""
    shared = intersections(first, second)
    return shared / np.maximum(areas(first) + areas(second) - shared, np.finfo(float).tiny)


def ranks_within(groups: Ints, scores: Floats) -> Ints:
    """Each box's place in its group by falling score, from 0. Ties keep their order."""
    order = np.lexsort((-scores, groups))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks
