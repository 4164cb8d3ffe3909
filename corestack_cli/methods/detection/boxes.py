"""Boxes of many images as flat arrays, and which of them overlap."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from corestack_cli.core.arrays import Bools, Floats, Ints
from corestack_cli.core.errors import InputError

_CLASS_BITS = 17
_SWEEP_STEPS = 2**16
_PAIRS_AT_ONCE = 2**14
_MOST_OVERLAPS_A_BOX = 200
_OVERLAPS_ALWAYS_ALLOWED = 2**22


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


@dataclass(frozen=True)
class Overlaps:
    """Pairs of boxes from two sets, in no particular order."""

    first: Ints
    second: Ints
    iou: Floats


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


def overlaps(first: Boxes, second: Boxes, at_least: float) -> Overlaps:
    """Every pair of one image and class whose IoU is `at_least` or more.

    An IoU of t keeps the other box's left edge from (1 − t) / t widths before this one's to 1 − t widths
    after it, so a sweep along x finds the pairs without trying them all.
    """
    left = first.corners[:, 0]
    reach = (first.corners[:, 2] - left) * (1 - at_least + 1e-9)
    found, allowed = [], max(_OVERLAPS_ALWAYS_ALLOWED, _MOST_OVERLAPS_A_BOX * len(first))
    for ours, theirs in _pairs_in_windows(first, second, left - reach / at_least, left + reach):
        overlap = iou(first.corners.take(ours, axis=0), second.corners.take(theirs, axis=0))
        close = np.flatnonzero(overlap >= at_least)
        found.append((ours[close], theirs[close], overlap[close]))
        allowed -= len(close)
        if allowed < 0:
            raise InputError(
                f"The average box lies on more than {_MOST_OVERLAPS_A_BOX} others. "
                "Save each detector's boxes after its non-maximum suppression."
            )
    return Overlaps(*map(np.concatenate, zip(*found, strict=True)))


def coverage(boxes: Boxes, regions: Boxes) -> Floats:
    """The largest share of each box that lies in one region of its image and class."""
    covered = np.zeros(len(boxes))
    for ours, theirs in _pairs_in_windows(boxes, regions, np.full(len(boxes), -np.inf), boxes.corners[:, 2]):
        corners = boxes.corners[ours]
        np.maximum.at(covered, ours, intersections(corners, regions.corners[theirs]) / areas(corners))
    return covered


def ranks_within(groups: Ints, scores: Floats) -> Ints:
    """Each box's place in its group by falling score, from 0. Ties keep their order."""
    order = np.lexsort((-scores, groups))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _pairs_in_windows(first: Boxes, second: Boxes, low: Floats, high: Floats) -> Iterator[tuple[Ints, Ints]]:
    """Batches that hold every pair of one group where the second's left edge is in the first's window.

    Edges are cut into steps, so that group and edge sort as one integer. That lets a few more pairs through.
    """
    edges = second.corners[:, 0]
    origin = edges.min(initial=0)
    step = (edges.max(initial=1) - origin) / _SWEEP_STEPS

    def keys(groups: Ints, x: Floats) -> Ints:
        steps: Ints = np.clip((x - origin) / step, 0, _SWEEP_STEPS - 1).astype(np.int64)
        return groups * _SWEEP_STEPS + steps

    their_keys, groups = keys(second.groups, edges), first.groups
    lowest, highest = keys(groups, low), keys(groups, high)
    # A binary search is several times faster when its queries come in order.
    ours, theirs = np.argsort(lowest), np.argsort(their_keys)
    starts = np.searchsorted(their_keys[theirs], lowest[ours], side="left")
    counts = np.searchsorted(their_keys[theirs], highest[ours], side="right") - starts
    before = np.concatenate([[0], np.cumsum(counts)])
    shifts = starts - before[:-1]
    cuts = np.searchsorted(before, np.arange(_PAIRS_AT_ONCE, before[-1], _PAIRS_AT_ONCE))
    for start, stop in pairwise([0, *cuts, len(first)]):
        places = np.arange(before[start], before[stop]) + np.repeat(shifts[start:stop], counts[start:stop])
        yield np.repeat(ours[start:stop], counts[start:stop]), theirs[places]
