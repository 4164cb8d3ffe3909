"""Where a cluster's box goes: a mean of its members' corners, with weights fitted to the annotations."""

from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.detection.boxes import Boxes, iou, log_sizes, sides
from corestack_cli.methods.detection.clustering import Clusters
from corestack_cli.methods.detection.matching import pair_up
from corestack_cli.methods.numerics.probabilities import softmax

_STEPS = 6
_PRECISION = 2.0
_LONGEST_STEP = 2.0
_TRAIT_SCALES = np.array([1.0, 0.5, 0.5, 5.0])
_IN_COMMON = np.array([0.0, 0.0, 2.0, 1.0])
_OWN_TRAITS = 3


@dataclass(frozen=True)
class BoxPlacement:
    """Multiplies a member's weight by `exp(slopes[detector] · traits)`.

    The traits are 1, the cluster's size, the member's log probability and its IoU with the others' mean. So
    one detector can lead on small objects and another on large, and an outlier counts for little.
    """

    slopes: Floats
    """`(K, 4)`."""
    size_centre: float
    size_spread: float

    @classmethod
    def fit(cls, clusters: Clusters, objects: Boxes) -> "BoxPlacement":
        """Gauss-Newton on a smoothed absolute corner error, over the clusters that match an object."""
        found, targets = pair_up(clusters.boxes, objects, 0.5)
        n_detectors = clusters.n_detectors
        if n_detectors == 1 or not len(found):
            return cls(np.zeros((n_detectors, len(_TRAIT_SCALES))), 0.0, 1.0)
        sizes = log_sizes(clusters.boxes.corners[found])
        start = cls(np.zeros(0), float(sizes.mean()), float(sizes.std()) + 0.1)

        row_of = np.full(len(clusters), -1)
        row_of[found] = np.arange(len(found))
        members = np.flatnonzero(row_of[clusters.cluster] >= 0)
        rows, detectors = row_of[clusters.cluster[members]], clusters.detector[members]
        truth = objects.corners[targets[rows]]
        log_pulls = np.full((len(found), n_detectors), -np.inf)
        traits, errors = np.zeros((2, len(found), n_detectors, 4))
        log_pulls[rows, detectors] = np.log(clusters.pulls[members])
        traits[rows, detectors] = start._traits(clusters, members)
        errors[rows, detectors] = (clusters.members.corners[members] - truth) / sides(truth)
        return replace(start, slopes=_best_slopes(log_pulls, traits, errors))

    def __call__(self, clusters: Clusters) -> Clusters:
        traits = self._traits(clusters, np.arange(len(clusters.members)))
        boost = np.einsum("nd,nd->n", traits, self.slopes[clusters.detector])
        return with_pulls(clusters, clusters.pulls * np.exp(np.clip(boost, -100, 100)))

    def _traits(self, clusters: Clusters, members: Ints) -> Floats:
        centres = clusters.boxes.corners.take(clusters.cluster[members], axis=0)
        size = np.clip((log_sizes(centres) - self.size_centre) / self.size_spread, -3, 3)
        fit = iou(clusters.members.corners.take(members, axis=0), centres)
        sureness = np.log(clusters.members.scores[members])
        traits: Floats = np.column_stack([np.ones(len(size)), size, sureness, fit]) * _TRAIT_SCALES
        return traits


def with_pulls(clusters: Clusters, weights: Floats) -> Clusters:
    """The same clusters, each at the mean of its members under these weights."""
    pulls = weights / clusters.total(weights)[clusters.cluster]
    corners = np.column_stack([clusters.total(pulls * edge) for edge in clusters.members.corners.T])
    return replace(clusters, boxes=replace(clusters.boxes, corners=corners), pulls=pulls)


def _best_slopes(log_pulls: Floats, traits: Floats, errors: Floats) -> Floats:
    """From `(m, K)` starting weights and `(m, K, 4)` traits and corner errors."""
    n_detectors = log_pulls.shape[1]
    # The detectors share their slopes on probability and IoU, and each departs from all but the last.
    own = np.kron(np.eye(n_detectors), np.eye(4, _OWN_TRAITS))
    to_slopes = np.column_stack([own, np.tile(np.diag(_IN_COMMON)[:, _IN_COMMON > 0], (n_detectors, 1))])
    point = np.zeros(to_slopes.shape[1])
    for _ in range(_STEPS):
        logs = log_pulls + np.einsum("mkd,kd->mk", traits, (to_slopes @ point).reshape(-1, 4))
        pulls = softmax(logs, axis=1)
        residuals = np.einsum("mk,mkc->mc", pulls, errors)
        swings = pulls[:, :, None] * (errors - residuals[:, None])
        jacobian = np.einsum("mkc,mkd->mckd", swings, traits).reshape(residuals.size, -1)
        residuals = residuals.ravel()
        scale = np.abs(residuals).mean() + 1e-6
        weighted = jacobian.T / (scale * np.hypot(residuals, scale / 2))
        curvature = to_slopes.T @ (weighted @ jacobian) @ to_slopes + _PRECISION * np.eye(len(point))
        step = np.linalg.solve(curvature, to_slopes.T @ (weighted @ residuals) + _PRECISION * point)
        point -= step / max(1.0, np.abs(step).max() / _LONGEST_STEP)
    slopes: Floats = (to_slopes @ point).reshape(-1, 4)
    return slopes
