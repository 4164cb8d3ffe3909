"""The `auto` recipe's score for a cluster: the logit of the mean probability, plus a logistic correction."""

from dataclasses import replace

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.detection.boxes import Boxes, BoxSample, iou
from corestack_cli.methods.detection.clustering import Clusters
from corestack_cli.methods.detection.logistic import Logistic, Rows, logit, probability
from corestack_cli.methods.detection.matching import match
from corestack_cli.methods.detection.sweep import overlaps

_PRECISION = 40.0
_FAINT_LOGIT = -4.5
_MOST_FAINT_ROWS = 10_000
_RIVAL_SCORE = 0.02
_RIVAL_IOU = 0.3
_CONFUSED_IOU = 0.6


def rows_of(clusters: Clusters, sample: BoxSample) -> Rows:
    boxes = clusters.boxes
    matches = match(boxes, sample.truth, sample.metric)
    return Rows(features_of(clusters), logit(boxes.scores), boxes.classes, matches.targets, matches.weights)


def fit_correction(rows: Rows, n_classes: int) -> Logistic:
    """Most clusters are faint misses, which say little each. A few of them stand for the rest."""
    faint = np.flatnonzero((rows.offsets < _FAINT_LOGIT) & (rows.targets == 0))
    stride = 1 + len(faint) // _MOST_FAINT_ROWS
    counts = np.ones(len(rows.targets))
    counts[faint] = 0
    counts[faint[::stride]] = stride
    return Logistic.fit(replace(rows, weights=rows.weights * counts).take(counts > 0), n_classes, _PRECISION)


def corrected(correction: Logistic, features: Floats, boxes: Boxes) -> Floats:
    return probability(logit(boxes.scores) + correction.logits(features, boxes.classes))


def features_of(clusters: Clusters) -> Floats:
    """`(clusters, 3K + 9)`: who is there, how sure and how well placed; the consensus; the neighbours."""
    boxes, scores = clusters.boxes, clusters.members.scores
    fit = iou(clusters.members.corners, boxes.corners.take(clusters.cluster, axis=0))
    present, sure = clusters.by_detector(np.ones(len(scores))), clusters.by_detector(scores)
    consensus = [
        logit(boxes.scores),
        logit(sure.max(axis=0)),
        clusters.total(scores * (1 - fit)) / clusters.total(scores),
        present.sum(axis=0) == 1,
    ]
    return np.vstack(
        [present, sure, clusters.by_detector(scores * fit**2), *consensus, *_neighbours(boxes)]
    ).T


def _neighbours(boxes: Boxes) -> list[Floats]:
    """What a cluster's surroundings say: is it an echo, is it of another class, is its class in the image."""
    scores = boxes.scores
    rivals = np.flatnonzero(scores >= _RIVAL_SCORE)

    def largest(clusters: Ints, values: Floats) -> Floats:
        found = np.zeros(len(boxes))
        np.maximum.at(found, clusters, values)
        return found

    pairs = overlaps(boxes, boxes.take(rivals), _RIVAL_IOU)
    own, theirs = scores[pairs.first], scores[rivals[pairs.second]]
    stronger = largest(pairs.first, pairs.iou * (theirs > own))
    weaker = largest(pairs.first, pairs.iou * (theirs < own) * theirs / own)

    pairs = overlaps(boxes.classless, boxes.take(rivals).classless, _CONFUSED_IOU)
    others = rivals[pairs.second]
    confused = largest(pairs.first, scores[others] * (boxes.classes[others] != boxes.classes[pairs.first]))

    group = np.unique(boxes.groups, return_inverse=True)[1]
    company = np.bincount(group, scores)[group] - scores
    return [stronger, weaker, confused, np.log1p(confused / scores), np.log(company + 0.1)]
