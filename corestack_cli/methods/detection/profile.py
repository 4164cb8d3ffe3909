"""A short profile of a detector's boxes, and the slips that would turn it into that of new ones.

A slip is found only when the new boxes misfit beyond chance, and fit once it is undone. Images are the
independent units. Sizes and places are logarithms of pixels, across and then down.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.detection.boxes import Boxes

_FEWEST_IMAGES = 5
_STANDARD_ERRORS = 3.0
_OTHER_SIZE = np.log(1.4)
"""Images or objects this much larger or smaller are within reason."""
_DISTORTION = np.log(1.15)
_SAME_SIZE = np.log(1.2)
_SAME_CLASS_SIZES = _OTHER_SIZE / 2
_BETTER = 3.0
"""How many times better than as written the boxes must fit with a slip undone."""
_SAME_SHARES = 0.15
_MOST_CLASSES = 200
_FEWEST_AT_EDGES = 8
_BOXES_AN_IMAGE = 3
"""That count as independent."""


@dataclass(frozen=True)
class Profile:
    """Of the boxes that score `sure_score` or more, so that the detector's own threshold hardly matters."""

    sure_score: float
    reach: tuple[float, ...]
    """The farthest centre in an image, on average."""
    reach_spread: tuple[float, ...]
    """Its standard deviation over the images."""
    size_spread: tuple[float, ...]
    """Of widths and heights within a class."""
    shape_spread: float
    """Of their ratio."""
    edge_share: float
    """Of the boxes that are nearer to the left or top edge than half their size."""
    images: int
    classes: tuple[int, ...]
    """Those that have boxes. The rest is by class."""
    class_images: tuple[int, ...]
    shares: tuple[float, ...]
    widths: tuple[float, ...]
    heights: tuple[float, ...]

    @classmethod
    def of(cls, boxes: Boxes, sure_score: float) -> Self | None:
        """`None` for too few images to tell anything by."""
        boxes = boxes.take(boxes.scores >= sure_score)
        images, image = np.unique(boxes.images, return_inverse=True)
        if len(images) < _FEWEST_IMAGES:
            return None
        centres = np.log(np.maximum((boxes.corners[:, :2] + boxes.corners[:, 2:]) / 2, 1))
        reaches = np.zeros((len(images), 2))
        np.maximum.at(reaches, image, centres)
        classes, own, counts = np.unique(boxes.classes, return_inverse=True, return_counts=True)
        sizes = np.log(boxes.bboxes[:, 2:])
        means = np.column_stack([np.bincount(own, side) / counts for side in sizes.T])
        return cls(
            sure_score,
            _rounded(reaches.mean(axis=0)),
            _rounded(reaches.std(axis=0)),
            _rounded((sizes - means[own]).std(axis=0)),
            round(float(np.diff(sizes - means[own]).std()), 3),
            round(_edge_share(boxes, 0.5), 4),
            len(images),
            tuple(classes.tolist()),
            tuple(np.bincount(own[np.unique(boxes.groups, return_index=True)[1]]).tolist()),
            _rounded(counts / len(boxes), 5),
            _rounded(means[:, 0]),
            _rounded(means[:, 1]),
        )

    @property
    def sizes(self) -> Floats:
        """`(classes, 2)`."""
        return np.column_stack([self.widths, self.heights])


@dataclass(frozen=True)
class _Change:
    value: Floats
    error: Floats
    """Its standard error."""

    def beyond(self, limit: float) -> Floats:
        """Its sign where it is clear of both the limit and chance, else 0."""
        least = np.maximum(limit + self.error, _STANDARD_ERRORS * self.error)
        signs: Floats = np.sign(self.value) * (np.abs(self.value) > least)
        return signs


def resizing(new: Profile, usual: Profile, image_growth: Floats | None, image_spread: float) -> Floats | None:
    """The two factors by which places and sizes alike have changed, if other images do not explain them.

    `image_growth` is how much larger the new images are, where that is known, and `image_spread` how much
    the out-of-fold ones differed in size. No change of camera stretches objects along with their frame.
    """
    known = 0.0 if image_growth is None else image_growth
    limit = max(_OTHER_SIZE, image_spread) if image_growth is None else _DISTORTION
    growth, count = _growth(new, usual)
    sizes = _Change(growth - known, np.divide(usual.size_spread, np.sqrt(count)))
    spread = np.maximum(new.reach_spread, usual.reach_spread)
    places = _Change(
        _reach_change(new, usual) - known, spread / np.sqrt(_pair_counts(new.images, usual.images))
    )
    alike = np.abs(sizes.value - places.value) < _SAME_SIZE + np.hypot(sizes.error, places.error)
    scaled = alike & (sizes.beyond(limit) * places.beyond(limit) > 0)
    shapes = _Change(np.diff(sizes.value), usual.shape_spread / np.sqrt(count))
    stretched = alike & (shapes.beyond(_DISTORTION) * np.diff(places.value) > _DISTORTION)
    return np.exp((sizes.value + places.value) / 2) if scaled.any() or stretched.all() else None


def are_centres(boxes: Boxes, new: Profile, usual: Profile) -> bool:
    """Whether boxes of the usual sizes keep clear of the left and top edges, as centres do."""
    expected = usual.edge_share * _BOXES_AN_IMAGE * _pair_counts(new.images, usual.images)
    undone = _edge_share(boxes.take(boxes.scores >= usual.sure_score), 1.0)
    changes = np.abs(np.append(_growth(new, usual)[0], _reach_change(new, usual)))
    return bool(
        expected > _FEWEST_AT_EDGES
        and new.edge_share < usual.edge_share / 10
        and undone > usual.edge_share / 2
        and changes.max() < _OTHER_SIZE
    )


def class_offset(boxes: Boxes, new: Profile, usual: Profile) -> int:
    """The step by which every class has moved, leaving one empty and filling one that was; else 0."""
    unused = np.setdiff1d(new.classes, usual.classes)
    for step, vacated in ((1, usual.classes[0]), (-1, usual.classes[-1])):
        if len(unused) and vacated not in boxes.classes:
            undone = np.subtract(new.classes, step)
            fits = _BETTER * _share_gap(new, undone, usual) < _share_gap(new, np.array(new.classes), usual)
            if fits and _size_gap(new, undone, usual) < _SAME_CLASS_SIZES:
                return step
    return 0


def class_swaps(new: Profile, usual: Profile) -> dict[int, int]:
    """For each class whose boxes have another's size and share, that other. Shares alone prove nothing."""
    as_written = np.array(new.classes)
    if _size_gap(new, as_written, usual) < _SAME_CLASS_SIZES:
        return {}
    from scipy.optimize import linear_sum_assignment  # Slow to import, and seldom reached.

    ours, theirs = (np.argsort(each.shares)[::-1][:_MOST_CLASSES] for each in (new, usual))
    costs = np.square(new.sizes[ours, None] - usual.sizes[theirs]).sum(axis=2)
    costs += np.square(np.sqrt(new.shares)[ours, None] - np.sqrt(usual.shares)[theirs])
    rows, columns = linear_sum_assignment(costs)
    undone = as_written.copy()
    undone[ours[rows]] = np.take(usual.classes, theirs[columns])
    sizes_fit = _BETTER * _size_gap(new, undone, usual) < _size_gap(new, as_written, usual)
    allowed_gap = max(_SAME_SHARES, _share_gap(new, as_written, usual))
    if not sizes_fit or _share_gap(new, undone, usual) > allowed_gap:
        return {}
    return {new.classes[own]: int(undone[own]) for own in ours if undone[own] != new.classes[own]}


def _share_gap(new: Profile, classes: Ints, usual: Profile) -> float:
    """The total variation between the class shares, were the new classes these."""
    _, ours, theirs = np.intersect1d(classes, usual.classes, return_indices=True)
    return float(1 - np.minimum(np.take(new.shares, ours), np.take(usual.shares, theirs)).sum())


def _size_changes(new: Profile, classes: Ints, usual: Profile) -> tuple[Floats, Floats]:
    """For each class of both, were the new classes these: its change in size, and the images behind that."""
    _, ours, theirs = np.intersect1d(classes, usual.classes, return_indices=True)
    if not len(ours):
        return np.zeros((1, 2)), np.ones(1)
    counts = _pair_counts(np.take(new.class_images, ours), np.take(usual.class_images, theirs))
    return new.sizes[ours] - usual.sizes[theirs], counts


def _reach_change(new: Profile, usual: Profile) -> Floats:
    change: Floats = np.subtract(new.reach, usual.reach)
    return change


def _growth(new: Profile, usual: Profile) -> tuple[Floats, float]:
    """The change in size that the classes share, which their balance does not move, and its count."""
    changes, counts = _size_changes(new, np.array(new.classes), usual)
    return np.average(changes, axis=0, weights=counts), float(counts.sum())


def _size_gap(new: Profile, classes: Ints, usual: Profile) -> float:
    """The typical change in a class's size beyond chance, and beyond the change that all classes share."""
    changes, counts = _size_changes(new, classes, usual)
    noise = _STANDARD_ERRORS * np.divide(usual.size_spread, np.sqrt(counts)[:, None])
    gaps = np.maximum(np.abs(changes - np.average(changes, axis=0, weights=counts)) - noise, 0)
    return float(np.sqrt(np.average(np.square(gaps).mean(axis=1), weights=counts)))


def _pair_counts(first: ArrayLike, second: ArrayLike) -> Floats:
    """The count whose mean is as noisy as the difference of two means with these counts."""
    counts: Floats = np.multiply(first, second) / np.add(first, second)
    return counts


def _edge_share(boxes: Boxes, sizes: float) -> float:
    return float((boxes.corners[:, :2] < sizes * boxes.bboxes[:, 2:]).any(axis=1).mean())


def _rounded(values: Floats, digits: int = 3) -> tuple[float, ...]:
    return tuple(values.round(digits).tolist())
