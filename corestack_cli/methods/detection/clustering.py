"""Gathering the detectors' boxes into clusters, the rows that detectors otherwise lack."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.detection.boxes import Boxes, concatenate
from corestack_cli.methods.detection.matching import take_turns
from corestack_cli.methods.detection.sweep import overlaps

_PULL = 0.35
"""A box prefers the cluster with the highest IoU × (sum of probabilities) ** _PULL, so that a confident box
joins the object and not a faint echo of it that happens to fit better."""


@dataclass(frozen=True)
class Clusters:
    """Boxes of one image and class that mean the same object, with at most one from each detector."""

    boxes: Boxes
    """One for each cluster. Its score is the detectors' mean probability, with 0 for those absent."""
    members: Boxes
    cluster: Ints
    """Of each member."""
    detector: Ints
    pulls: Floats
    """Each member's share in its cluster's corners."""
    n_detectors: int

    def __len__(self) -> int:
        return len(self.boxes)

    def total(self, values: Floats) -> Floats:
        """The sum of a value of the members, for each cluster."""
        return np.bincount(self.cluster, values, len(self)).astype(np.float64, copy=False)

    def by_detector(self, values: Floats) -> Floats:
        """`(K, clusters)`: a value of the members, with 0 where a detector is absent."""
        table = np.zeros((self.n_detectors, len(self)))
        table[self.detector, self.cluster] = values
        return table


def gather(detections: Sequence[Boxes], variances: Sequence[float], iou: float) -> Clusters:
    """Take calibrated detectors in the order given, best first.

    By falling probability, each box joins a cluster that it overlaps by `iou` and that lacks its detector, or
    else starts one. A cluster's corners are its members' mean, weighted by probability / variance. Each step
    serves all the images at once, and no image's result depends on another.
    """
    most = sum(map(len, detections))
    images, classes = np.empty(most, np.int64), np.empty(most, np.int64)
    corners, mass, weight = np.zeros((most, 4)), np.zeros(most), np.zeros(most)
    count, homes, weights = 0, [], []
    for boxes, variance in zip(detections, variances, strict=True):
        home = _homes(boxes, Boxes(images[:count], classes[:count], corners[:count], mass[:count]), iou)
        count = max(count, int(home.max(initial=-1)) + 1)
        own = boxes.scores / variance
        images[home], classes[home] = boxes.images, boxes.classes
        mass[home] += boxes.scores
        weight[home] += own
        corners[home] += (own / weight[home])[:, None] * (boxes.corners - corners[home])
        homes.append(home)
        weights.append(own)
    cluster = np.concatenate(homes)
    return Clusters(
        Boxes(images[:count], classes[:count], corners[:count], mass[:count] / len(detections)),
        concatenate(detections),
        cluster,
        np.repeat(np.arange(len(detections)), [len(boxes) for boxes in detections]),
        np.concatenate(weights) / weight[cluster],
        len(detections),
    )


def _homes(boxes: Boxes, clusters: Boxes, iou: float) -> Ints:
    """The cluster of each box. New ones are numbered on from the last."""
    pairs = overlaps(boxes, clusters, iou)
    preference = pairs.iou * clusters.scores[pairs.second] ** _PULL
    order = np.lexsort((pairs.second, -preference, pairs.first, -boxes.scores[pairs.first]))
    box, cluster = pairs.first[order], pairs.second[order]
    joined = take_turns(box, cluster)
    home = np.full(len(boxes), -1)
    home[box[joined]] = cluster[joined]
    alone = home < 0
    home[alone] = len(clusters) + np.arange(np.count_nonzero(alone))
    return home
