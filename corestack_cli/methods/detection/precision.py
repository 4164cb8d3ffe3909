"""COCO's average precision, with a weight for each image so that images can be resampled cheaply."""

from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.detection.boxes import Boxes, Truth, ranks_within
from corestack_cli.methods.detection.matching import IOU_THRESHOLDS, METRICS, match

MOST_BOXES = 100
"""COCO scores this many boxes of each image and class."""

_RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Ranking:
    """One set of boxes, matched once and ordered by class and falling score.

    A *curve* is one class at one threshold, numbered `threshold * n_classes + class`.
    """

    images: Ints
    class_starts: Ints
    """`(n_classes,)` where each class begins, for the classes that have objects."""
    hit_rows: Ints
    hit_curves: Ints
    ignored_rows: Ints
    ignored_curves: Ints
    object_images: Ints
    object_classes: Ints
    classes: Ints

    @classmethod
    def of(cls, boxes: Boxes, truth: Truth) -> "Ranking":
        classes, object_classes = np.unique(truth.objects.classes, return_inverse=True)
        counted = (ranks_within(boxes.groups, boxes.scores) < MOST_BOXES) & np.isin(boxes.classes, classes)
        boxes = boxes.take(counted)
        boxes = boxes.take(np.lexsort((boxes.images, -boxes.scores, boxes.classes)))
        matches = match(boxes, truth)
        position = np.searchsorted(classes, boxes.classes)
        hit_thresholds, hit_rows = np.nonzero(matches.hits.T)
        ignored_thresholds, ignored_rows = np.nonzero(matches.ignored.T)
        return cls(
            boxes.images,
            np.searchsorted(boxes.classes, classes),
            hit_rows,
            hit_thresholds * len(classes) + position[hit_rows],
            ignored_rows,
            ignored_thresholds * len(classes) + position[ignored_rows],
            truth.objects.images,
            object_classes,
            classes,
        )

    def by_class(self, weights: Floats | None = None) -> Floats:
        """`(10, classes)` AP at each threshold; NaN for a class whose objects all have weight 0."""
        n_classes = len(self.classes)
        n_curves = len(IOU_THRESHOLDS) * n_classes
        box_weights = np.ones(len(self.images)) if weights is None else weights[self.images]
        object_weights = None if weights is None else weights[self.object_images]
        objects = np.bincount(self.object_classes, object_weights, n_classes)
        curves, rows = self.hit_curves, self.hit_rows
        classes = curves % max(n_classes, 1)

        found = _running_sums(box_weights[rows], np.arange(len(rows)), np.searchsorted(curves, curves))
        tried = _running_sums(box_weights, rows, self.class_starts[classes]) - self._ignored(box_weights)
        precision = found / np.maximum(tried, 1e-12)
        # Lowering each later curve by 2 lets one pass take the running maximum of them all.
        envelope = np.maximum.accumulate((precision - 2 * curves)[::-1])[::-1] + 2 * curves

        reached = np.searchsorted(_RECALLS, found / np.maximum(objects[classes], 1e-12), side="right")
        gained = np.where(np.diff(curves, prepend=-1) > 0, reached, np.diff(reached, prepend=0))
        totals = np.bincount(curves, envelope * gained, n_curves).reshape(len(IOU_THRESHOLDS), n_classes)
        return np.where(objects > 0, totals / len(_RECALLS), np.nan)

    def score(self, metric: str = "ap", weights: Floats | None = None) -> float:
        return mean_precision(self.by_class(weights), metric)

    def _ignored(self, box_weights: Floats) -> Floats:
        """The weight of the ignored boxes that come before each hit on its curve."""
        keys = self.ignored_curves * len(self.images) + self.ignored_rows
        origins = self.hit_curves * len(self.images)
        last, first = np.searchsorted(keys, origins + self.hit_rows) - 1, np.searchsorted(keys, origins)
        return _running_sums(box_weights[self.ignored_rows], last, first)


def mean_precision(by_class: Floats, metric: str) -> float:
    """Over the metric's thresholds and the classes that have objects; 0 when none has."""
    table = by_class[METRICS[metric]]
    known = table[~np.isnan(table)]
    return float(known.mean()) if len(known) else 0.0


def _running_sums(values: Floats, last: Ints, first: Ints) -> Floats:
    """The sum of `values[first : last + 1]` for each pair of ends."""
    before = np.concatenate([[0.0], np.cumsum(values)])
    sums: Floats = before[last + 1] - before[first]
    return sums
