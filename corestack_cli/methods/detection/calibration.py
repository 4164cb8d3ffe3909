"""Putting one detector on the common scale: corners without their lean, and scores as probabilities."""

from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.detection.boxes import Boxes, BoxSample, sides
from corestack_cli.methods.detection.logistic import Logistic, Rows, logit, probability
from corestack_cli.methods.detection.matching import Matches, match, pair_up

_KNOTS = 200
_BIN_WIDTH = 0.1
_BINS = 1024
_STEPS = np.array([-2.0, 0.0, 2.0, 4.0, 6.0])
_LEAST_SLOPE = 0.05
"""Of the logit on the rank. It keeps a detector's own order within each class, whatever the fit finds."""
_SLOPE_PRECISION = 1.0
_PSEUDO_MATCHES = 10
_TYPICAL_VARIANCE = 0.02
_MOST_LEAN = 0.25


@dataclass(frozen=True)
class Ranks:
    """From a score to the logit of its out-of-fold quantile, which no rising rescaling changes."""

    scores: Floats
    ranks: Floats

    @classmethod
    def fit(cls, scores: Floats) -> "Ranks":
        if not len(scores):
            return cls(np.zeros(1), np.zeros(1))
        values, counts = np.unique(scores, return_counts=True)
        ranks = logit((np.cumsum(counts) - counts / 2) / len(scores))
        knots = np.unique(np.searchsorted(ranks, np.linspace(ranks[0], ranks[-1], _KNOTS)))
        return cls(values[knots], ranks[knots])

    def __call__(self, scores: Floats) -> Floats:
        """Past the fitted range the rank goes on rising, slowly, so that such scores keep their order."""
        low, high = self.scores[0], self.scores[-1]
        beyond = (scores - np.clip(scores, low, high)) / (high - low or abs(high) or 1.0)
        ranks: Floats = np.interp(scores, self.scores, self.ranks) + np.arcsinh(beyond)
        return ranks


@dataclass(frozen=True)
class DetectorCalibration:
    lean: Floats
    """`(4,)` mean error of each corner, in box sizes."""
    variance: float
    """Of the corner errors that are left."""
    ranks: Ranks
    curve: Logistic
    """To the expected share of IoU thresholds passed: a sum of rising steps, and an intercept a class."""

    @classmethod
    def fit(cls, sample: BoxSample, detector: int, *, moving: bool = True) -> "DetectorCalibration":
        boxes, objects = sample.detections[detector], sample.truth.objects
        found, targets = pair_up(boxes, objects, 0.5)
        errors = (boxes.corners[found] - objects.corners[targets]) / sides(boxes.corners[found])
        count = len(errors) + _PSEUDO_MATCHES
        lean = np.clip(errors.sum(axis=0) / count, -_MOST_LEAN, _MOST_LEAN) if moving else np.zeros(4)
        variance = (np.square(errors - lean).sum() / 4 + _PSEUDO_MATCHES * _TYPICAL_VARIANCE) / count

        ranks = Ranks.fit(boxes.scores)
        matches = match(replace(boxes, corners=_upright(boxes.corners, lean)), sample.truth, sample.metric)
        rows = _binned(ranks(boxes.scores), boxes.classes, matches)
        return cls(lean, float(variance), ranks, _fit_rising(rows, sample.n_classes))

    def __call__(self, boxes: Boxes) -> Boxes:
        rank = self.ranks(boxes.scores)
        logits = _LEAST_SLOPE * rank + self.curve.logits(_steps(rank), boxes.classes)
        return replace(boxes, corners=_upright(boxes.corners, self.lean), scores=probability(logits))


def _upright(corners: Floats, lean: Floats) -> Floats:
    """Less the lean, but never across the image's left or top edge."""
    moved: Floats = np.maximum(corners - lean * sides(corners), np.minimum(corners, 0))
    return moved


def _steps(ranks: Floats) -> Floats:
    steps: Floats = np.tanh((ranks[:, None] - _STEPS) / 2)
    return steps


def _binned(ranks: Floats, classes: Ints, matches: Matches) -> Rows:
    """Boxes of one class and nearly one rank make one row, so that the fit's cost does not grow with them."""
    keys = classes * _BINS + np.round(ranks / _BIN_WIDTH).astype(np.int64) + _BINS // 2
    bins, row = np.unique(keys, return_inverse=True)
    weights = np.bincount(row, matches.weights).astype(np.float64)
    hits = np.bincount(row, matches.weights * matches.targets)
    centres = (bins % _BINS - _BINS // 2) * _BIN_WIDTH
    targets = hits / np.maximum(weights, 1e-12)
    return Rows(_steps(centres), _LEAST_SLOPE * centres, bins // _BINS, targets, weights)


def _fit_rising(rows: Rows, n_classes: int) -> Logistic:
    """Refit without the steps that fall, until none does."""
    used = np.ones(rows.features.shape[1], bool)
    while True:
        curve = Logistic.fit(replace(rows, features=rows.features[:, used]), n_classes, _SLOPE_PRECISION)
        slopes = np.zeros(len(used))
        slopes[used] = curve.slopes
        if (slopes >= 0).all():
            return replace(curve, slopes=slopes)
        used &= slopes >= 0
