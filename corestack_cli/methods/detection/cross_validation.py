"""The cross-validated average precision of a design, cheap enough to ask of many."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from corestack_cli.core.arrays import Bools, Ints
from corestack_cli.methods.detection.boxes import Boxes, BoxSample, concatenate
from corestack_cli.methods.detection.calibration import DetectorCalibration
from corestack_cli.methods.detection.clustering import Clusters, gather
from corestack_cli.methods.detection.correction import corrected, fit_correction, rows_of
from corestack_cli.methods.detection.fusion import Design
from corestack_cli.methods.detection.placement import BoxPlacement, with_pulls
from corestack_cli.methods.detection.precision import PrecisionCurves
from corestack_cli.methods.detection.selection import Estimate
from corestack_cli.methods.folds import training_mask

IOUS = (0.5, 0.4, 0.6, 0.7)
"""The first is the default, and wins ties."""

_FAINT = 0.01
"""Boxes under this share of the highest probability hardly move AP, yet are most of the work."""
_RESAMPLES = 40


@dataclass(frozen=True)
class Splits:
    """The folds of the images."""

    folds: Ints
    time_ordered: bool
    groups: Ints
    """Numbered from 0. Images of one group are not independent."""
    seed: int

    def __iter__(self) -> Iterator[tuple[Bools, Bools]]:
        """Each fold's training images and its own."""
        for fold in range(int(self.folds.max()) + 1):
            yield training_mask(self.folds, fold, self.time_ordered), self.folds == fold

    def estimate(self, boxes: Boxes, sample: BoxSample) -> Estimate:
        """The boxes' score, and its value under the same Bayesian bootstrap of the groups on every call."""
        curves, rng = PrecisionCurves.of(boxes, sample.truth), np.random.default_rng(self.seed)
        weights = (rng.exponential(size=self.groups.max() + 1)[self.groups] for _ in range(_RESAMPLES))
        return Estimate(
            curves.score(sample.metric), np.array([curves.score(sample.metric, w) for w in weights])
        )


@dataclass(frozen=True)
class CrossValidator:
    """Each detector is calibrated once for each fold, and each design is clustered once."""

    sample: BoxSample
    """Calibrated, each image by the other folds."""
    variances: tuple[float, ...]
    splits: Splits
    _estimates: dict[Design, Estimate] = field(default_factory=dict)

    @classmethod
    def of(
        cls, sample: BoxSample, splits: Splits, calibrated: Sequence[tuple[Boxes, float]]
    ) -> "CrossValidator":
        """`calibrated` is `cross_calibrate` of each detector."""
        floor = _FAINT * max(boxes.scores.max(initial=0) for boxes, _ in calibrated)
        detections = tuple(boxes.take(boxes.scores >= floor) for boxes, _ in calibrated)
        return cls(replace(sample, detections=detections), tuple(v for _, v in calibrated), splits)

    def clusters(self, design: Design) -> Clusters:
        detections = self.sample.select(design.detectors).detections
        return gather(detections, [self.variances[index] for index in design.detectors], design.iou)

    def estimate(self, design: Design) -> Estimate:
        if design not in self._estimates:
            self._estimates[design] = self.splits.estimate(self._fused(design), self.sample)
        return self._estimates[design]

    def _fused(self, design: Design) -> Boxes:
        clusters = self.clusters(design)
        pulls = np.empty(len(clusters.members))
        for training, own in self.splits:
            members = own[clusters.members.images]
            placement = BoxPlacement.fit(clusters, self.sample.truth.objects.within(training))
            pulls[members] = placement(clusters).pulls[members]
        clusters = with_pulls(clusters, pulls)
        boxes, rows, scores = clusters.boxes, rows_of(clusters, self.sample), np.empty(len(clusters))
        for training, own in self.splits:
            correction = fit_correction(rows.take(training[boxes.images]), self.sample.n_classes)
            held_out = own[boxes.images]
            scores[held_out] = corrected(correction, rows.features[held_out], boxes.take(held_out))
        return replace(boxes, scores=scores)


def cross_calibrate(sample: BoxSample, splits: Splits, detector: int) -> tuple[Boxes, float]:
    """A detector's boxes, each calibrated without its fold, and the variance of its corners."""
    alone = sample.select([detector])
    fits = [(DetectorCalibration.fit(alone.within(training), 0), own) for training, own in splits]
    boxes = concatenate([calibration(alone.detections[0].within(own)) for calibration, own in fits])
    return boxes, fits[-1][0].variance
