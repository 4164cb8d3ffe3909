"""COCO's average precision, with a weight for each image so that images can be resampled cheaply."""

from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.detection.boxes import Boxes, GroundTruth, ranks_within
from corestack_cli.methods.detection.matching import AP_METRICS, IOU_THRESHOLDS, match

MOST_BOXES = 100
"""COCO scores this many boxes of each image and class."""

_RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class _Runs:
    """Runs `images[start:stop]` of a list of boxes, one for each hit."""

    images: Ints
    starts: Ints
    stops: Ints

    def totals(self, weights: Floats | None) -> Floats:
        if weights is None:
            return (self.stops - self.starts).astype(np.float64)
        before = np.zeros(len(self.images) + 1)
        np.cumsum(weights.take(self.images), out=before[1:])
        totals: Floats = before.take(self.stops) - before.take(self.starts)
        return totals


@dataclass(frozen=True)
class PrecisionCurves:
    """One set of boxes, matched once. Its hits are listed by curve and then by falling score.

    A *curve* is one class at one threshold, numbered `threshold * n_classes + class`. Only the classes that
    have objects are counted.
    """

    curves: Ints
    found: _Runs
    """The hits of each hit's curve, down to it."""
    tried: _Runs
    """All the boxes down to it."""
    ignored: _Runs
    """Those of them that lie in a crowd."""
    object_images: Ints
    object_classes: Ints

    @classmethod
    def of(cls, boxes: Boxes, truth: GroundTruth) -> "PrecisionCurves":
        classes, object_classes = np.unique(truth.objects.classes, return_inverse=True)
        counted = (ranks_within(boxes.groups, boxes.scores) < MOST_BOXES) & np.isin(boxes.classes, classes)
        boxes = boxes.take(counted)
        boxes = boxes.take(np.lexsort((boxes.images, -boxes.scores, boxes.classes)))
        matches = match(boxes, truth)
        hits, ignored = np.flatnonzero(matches.hits.T), np.flatnonzero(matches.ignored.T)
        thresholds, rows = np.divmod(hits, max(len(boxes), 1))
        first_rows = np.searchsorted(boxes.classes, boxes.classes[rows])

        def runs(cells: Ints) -> _Runs:
            starts, stops = np.searchsorted(cells, [hits - rows + first_rows, hits + 1])
            return _Runs(boxes.images[cells % max(len(boxes), 1)], starts, stops)

        curves = thresholds * len(classes) + np.searchsorted(classes, boxes.classes[rows])
        tried = _Runs(boxes.images, first_rows, rows + 1)
        return cls(curves, runs(hits), tried, runs(ignored), truth.objects.images, object_classes)

    def __len__(self) -> int:
        return len(self.tried.images)

    def by_class(self, weights: Floats | None = None) -> Floats:
        """`(10, classes)` AP at each threshold; NaN for a class whose objects all have weight 0."""
        objects = np.bincount(self.object_classes, None if weights is None else weights[self.object_images])
        curves, shape = self.curves, (len(IOU_THRESHOLDS), len(objects))
        found = self.found.totals(weights)
        precision = found / np.maximum(self.tried.totals(weights) - self.ignored.totals(weights), 1e-12)
        # Lowering each later curve by 2 lets one pass take the running maximum of them all.
        envelope = np.maximum.accumulate((precision - 2 * curves)[::-1])[::-1] + 2 * curves

        recall = found / np.tile(np.maximum(objects, 1e-12), shape[0]).take(curves)
        reached = np.searchsorted(_RECALLS, recall, side="right")
        gained = np.where(np.diff(curves, prepend=-1) > 0, reached, np.diff(reached, prepend=0))
        totals = np.bincount(curves, envelope * gained, shape[0] * shape[1]).reshape(shape)
        return np.where(objects > 0, totals / len(_RECALLS), np.nan)

    def score(self, metric: str = "ap", weights: Floats | None = None) -> float:
        return mean_precision(self.by_class(weights), metric)


def mean_precision(by_class: Floats, metric: str) -> float:
    """Over the metric's thresholds and the classes that have objects; 0 when none has."""
    table = by_class[AP_METRICS[metric]]
    known = table[~np.isnan(table)]
    return float(known.mean()) if len(known) else 0.0
