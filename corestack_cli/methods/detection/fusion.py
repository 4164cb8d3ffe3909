"""One fitted way from the detectors' boxes to fused boxes: calibrate, cluster, place and score."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.targets import Classes, Values
from corestack_cli.methods.detection.boxes import Boxes, BoxSample
from corestack_cli.methods.detection.calibration import DetectorCalibration
from corestack_cli.methods.detection.clustering import Clusters, gather
from corestack_cli.methods.detection.correction import corrected, features_of, fit_correction, rows_of
from corestack_cli.methods.detection.logistic import Logistic
from corestack_cli.methods.detection.matching import match
from corestack_cli.methods.detection.placement import BoxPlacement
from corestack_cli.methods.forward.equation import Mix
from corestack_cli.methods.learners.family import Family
from corestack_cli.methods.numerics.probabilities import two_columns
from corestack_cli.methods.recipes import RECIPES
from corestack_cli.methods.sampling import random_rows
from corestack_cli.methods.table import Sample, Table

MISS_OR_HIT = Classes(("miss", "hit"))
"""What the learners predict of a cluster."""
MEAN_LEARNER = "calibrated_mean"
_MOST_PUBLISHED_ROWS = 2**17
_FEWEST_PUBLISHED_ROWS = 4


@dataclass(frozen=True)
class Design:
    """What is chosen by cross-validation and not fitted."""

    detectors: tuple[int, ...]
    """Best first."""
    iou: float
    untouched: bool = False
    """One detector with its own corners and order, and only its scores calibrated."""


@dataclass(frozen=True)
class Fusion:
    design: Design
    calibrations: tuple[DetectorCalibration, ...]
    placement: BoxPlacement
    recipe: str
    correction: Logistic | None = None
    published: bytes | None = None
    """The fitted learners of the `paper` or `prototype` recipe."""

    @classmethod
    def fit(cls, sample: BoxSample, design: Design, recipe: str, groups: Ints, seed: int) -> "Fusion":
        """`groups` has one number for each image, shared by images that are not independent."""
        moving = not design.untouched
        calibrations = tuple(
            DetectorCalibration.fit(sample, index, moving=moving) for index in design.detectors
        )
        clusters = _gathered(sample.detections, design, calibrations)
        fusion = cls(design, calibrations, BoxPlacement.fit(clusters, sample.truth.objects), recipe)
        if design.untouched:
            return fusion
        clusters = fusion.placement(clusters)
        if recipe == "auto":
            return replace(fusion, correction=fit_correction(rows_of(clusters, sample), sample.n_classes))
        matches = match(clusters.boxes, sample.truth, sample.metric)
        rows = as_sample(table_of(clusters), matches.targets, matches.weights, groups[clusters.boxes.images])
        rows = rows.take(random_rows(len(rows), _MOST_PUBLISHED_ROWS, seed))
        if len(rows) < _FEWEST_PUBLISHED_ROWS:
            return fusion
        return replace(fusion, published=Family.pack(fusion._family.fit(rows, seed)))

    @property
    def evidence(self) -> dict[str, float | None]:
        """Each learner's Laplace log evidence, where it has one."""
        if self.published is not None:
            learners = self._family.unpack(self.published).learners
            return {name: learner.log_evidence for name, learner in learners.items()}
        return dict.fromkeys([MEAN_LEARNER] if self.correction is None else [MEAN_LEARNER, "corrected"])

    def clusters(self, detections: Sequence[Boxes]) -> Clusters:
        return self.placement(_gathered(detections, self.design, self.calibrations))

    def scores(self, clusters: Clusters, learners: Iterable[str]) -> dict[str, Floats]:
        """Each learner's score of each cluster. One that had nothing to be fitted on gives the mean."""
        scores = dict.fromkeys(learners, clusters.boxes.scores)
        if self.published is not None:
            fitted = self._family.unpack(self.published).only(scores)
            scores = {name: values[:, 1] for name, values in fitted.predict(table_of(clusters)).items()}
        elif self.correction is not None and "corrected" in scores:
            scores["corrected"] = corrected(self.correction, features_of(clusters), clusters.boxes)
        return scores

    def fuse(self, detections: Sequence[Boxes], mix: Mix) -> Boxes:
        clusters = self.clusters(detections)
        return mixed(clusters.boxes, self.scores(clusters, mix.active), mix).ranked()

    @property
    def _family(self) -> Family:
        return RECIPES[self.recipe].family(MISS_OR_HIT, "log_loss")


def mixed(boxes: Boxes, scores: Mapping[str, Floats], mix: Mix) -> Boxes:
    """Rescore clusters' boxes, whose scores are the mean probability, by the mix of the learners' scores."""
    columns = {name: values[:, None] for name, values in scores.items()}
    return replace(boxes, scores=mix.apply(columns, Table(boxes.scores[None, :, None], Values()))[:, 0])


def table_of(clusters: Clusters) -> Table:
    return Table(two_columns(clusters.by_detector(clusters.members.scores).astype(np.float32)), MISS_OR_HIT)


def hits_and_misses(targets: Floats, weights: Floats) -> tuple[Ints, Ints, Floats]:
    """Rows, labels and weights: a row of target t is a hit of weight t and a miss of weight 1 − t."""
    split = two_columns(targets) * weights[:, None]
    rows, labels = np.nonzero(split)
    return rows, labels, split[rows, labels]


def as_sample(table: Table, targets: Floats, weights: Floats, groups: Ints) -> Sample:
    rows, labels, split = hits_and_misses(targets, weights)
    return Sample(table.take(rows), labels, split, groups[rows])


def _gathered(
    detections: Sequence[Boxes], design: Design, calibrations: Sequence[DetectorCalibration]
) -> Clusters:
    calibrated = [
        calibration(detections[index])
        for index, calibration in zip(design.detectors, calibrations, strict=True)
    ]
    return gather(calibrated, [calibration.variance for calibration in calibrations], design.iou)
