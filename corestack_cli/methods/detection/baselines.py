"""What people do without fitting anything: non-maximum suppression and weighted boxes fusion.

Weighted boxes fusion is Solovyev, Wang and Gabruseva's, with the defaults of their `ensemble-boxes`.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.detection.boxes import Boxes, concatenate, ranks_within

NMS_IOU = 0.5
WBF_IOU = 0.55
_CELLS_AT_ONCE = 2**17
_LEAST_SCORE = 1e-12


def suppress(detections: Sequence[Boxes]) -> Boxes:
    """By falling score, keep each box that overlaps no kept one by more than `NMS_IOU`."""
    boxes = _pooled(detections)
    return boxes.take(np.unique(_leaders(boxes, NMS_IOU, moving=False)))


def weighted_and_plain_fusion(detections: Sequence[Boxes]) -> tuple[Boxes, Boxes]:
    """Weighted boxes fusion, and the same clusters at the unweighted mean of their corners."""
    boxes = _pooled(detections)
    leaders, cluster, sizes = np.unique(
        _leaders(boxes, WBF_IOU, moving=True), return_inverse=True, return_counts=True
    )
    scores = np.bincount(cluster, boxes.scores) / np.maximum(sizes, len(detections))

    def averaged(weights: Floats) -> Boxes:
        sums = np.column_stack([np.bincount(cluster, weights * edge) for edge in boxes.corners.T])
        return replace(
            boxes.take(leaders), corners=sums / np.bincount(cluster, weights)[:, None], scores=scores
        )

    return averaged(boxes.scores), averaged(np.ones(len(boxes)))


def _pooled(detections: Sequence[Boxes]) -> Boxes:
    """Both methods need scores from 0 to 1, so a detector with others has its range mapped there."""
    parts = []
    for boxes in detections:
        low, high = boxes.scores.min(initial=0), boxes.scores.max(initial=1)
        parts.append(replace(boxes, scores=np.maximum((boxes.scores - low) / (high - low), _LEAST_SCORE)))
    return concatenate(parts)


def _leaders(boxes: Boxes, threshold: float, *, moving: bool) -> Ints:
    """The first box of each box's cluster. Groups of like size are walked together, one rank a step."""
    _, group, sizes = np.unique(boxes.groups, return_inverse=True, return_counts=True)
    by_size = np.argsort(-sizes, kind="stable")
    place, ranks = np.argsort(by_size)[group], ranks_within(group, boxes.scores)
    order, sizes = np.argsort(place, kind="stable"), sizes[by_size]
    before = np.concatenate([[0], np.cumsum(sizes)])
    leaders, start = np.empty(len(boxes), np.int64), 0
    while start < len(sizes):
        stop = min(len(sizes), start + max(1, _CELLS_AT_ONCE // sizes[start]))
        rows = order[before[start] : before[stop]]
        grid = np.full((sizes[start], stop - start), -1)
        grid[ranks[rows], place[rows] - start] = rows
        _walk(boxes, grid, threshold, moving, leaders)
        start = stop
    return leaders


def _walk(boxes: Boxes, grid: Ints, threshold: float, moving: bool, leaders: Ints) -> None:
    """Fill `leaders` for the boxes in `grid`, `(rank, group)`, whose longest groups come first."""
    depth, n_groups = grid.shape
    corners, mass = np.zeros((4, n_groups, depth)), np.zeros((n_groups, depth))
    first, counts = np.zeros((n_groups, depth), np.int64), np.zeros(n_groups, np.int64)
    for ranked in grid:
        rows = ranked[ranked >= 0]
        groups, new = np.arange(len(rows)), boxes.corners[rows].T
        overlap = _iou_with(new[:, :, None], corners[:, : len(rows), : counts.max() + 1])
        joins = overlap.max(axis=1) > threshold
        slot = np.where(joins, overlap.argmax(axis=1), counts[groups])
        counts[groups] += ~joins
        leaders[rows] = first[groups, slot] = np.where(joins, first[groups, slot], rows)
        mass[groups, slot] += boxes.scores[rows]
        pull = boxes.scores[rows] / mass[groups, slot] if moving else ~joins
        corners[:, groups, slot] += pull * (new - corners[:, groups, slot])


def _iou_with(box: Floats, others: Floats) -> Floats:
    """With the four corners on the first axis. An empty slot has no area, and so an IoU of 0."""
    extent = np.maximum(np.minimum(box[2:], others[2:]) - np.maximum(box[:2], others[:2]), 0)
    shared = extent[0] * extent[1]
    own, theirs = ((edges[2] - edges[0]) * (edges[3] - edges[1]) for edges in (box, others))
    overlap: Floats = shared / (own + theirs - shared)
    return overlap
