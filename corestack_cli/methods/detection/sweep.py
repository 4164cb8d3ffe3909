"""Finding the boxes that overlap, without trying every pair."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.methods.detection.boxes import Boxes, areas, intersections, iou

_SWEEP_STEPS = 2**16
_PAIRS_AT_ONCE = 2**14
_MOST_OVERLAPS_A_BOX = 200
_OVERLAPS_ALWAYS_ALLOWED = 2**22
_SIZE_ERROR, _SCALE_STEP = 0.3, 0.04
"""In logarithms."""


@dataclass(frozen=True)
class Overlaps:
    """Pairs of boxes from two sets, in no particular order."""

    first: Ints
    second: Ints
    iou: Floats


def overlaps(first: Boxes, second: Boxes, at_least: float) -> Overlaps:
    """Every pair of one image and class whose IoU is `at_least` or more.

    An IoU of t keeps the other box's left edge from (1 − t) / t widths before this one's to 1 − t widths
    after it, so a sweep along x finds the pairs without trying them all.
    """
    left = first.corners[:, 0]
    reach = (first.corners[:, 2] - left) * (1 - at_least + 1e-9)
    found, allowed = [], max(_OVERLAPS_ALWAYS_ALLOWED, _MOST_OVERLAPS_A_BOX * len(first))
    for ours, theirs in _pairs_in_windows(first, second, left - reach / at_least, left + reach):
        overlap = iou(first.corners.take(ours, axis=0), second.corners.take(theirs, axis=0))
        close = np.flatnonzero(overlap >= at_least)
        found.append((ours[close], theirs[close], overlap[close]))
        allowed -= len(close)
        if allowed < 0:
            raise InputError(
                f"The average box lies on more than {_MOST_OVERLAPS_A_BOX} others. "
                "Save each detector's boxes after its non-maximum suppression."
            )
    return Overlaps(*map(np.concatenate, zip(*found, strict=True)))


def coverage(boxes: Boxes, regions: Boxes) -> Floats:
    """The largest share of each box that lies in one region of its image and class."""
    covered = np.zeros(len(boxes))
    for ours, theirs in _pairs_in_windows(boxes, regions, np.full(len(boxes), -np.inf), boxes.corners[:, 2]):
        corners = boxes.corners[ours]
        np.maximum.at(covered, ours, intersections(corners, regions.corners[theirs]) / areas(corners))
    return covered


def commonest_scale(first: Boxes, second: Boxes) -> Floats:
    """The factors, across and down, that most often take a box of `second` to one of its group in `first`.

    A pair has a vote when its centres and its sizes are in about the same ratio.
    """
    anywhere = np.full(len(first), np.inf)
    votes = []
    for ours, theirs in _pairs_in_windows(first, second, -anywhere, anywhere):
        changes = _log_geometry(first.corners[ours]) - _log_geometry(second.corners[theirs])
        places, sizes = np.hsplit(changes, 2)
        votes.append(places[(np.abs(places - sizes) < _SIZE_ERROR).all(axis=1)])
    ratios = np.concatenate(votes)
    if not len(ratios):
        return np.ones(2)
    cells, counts = np.unique(np.round(ratios / _SCALE_STEP), axis=0, return_counts=True)
    near = (np.abs(ratios / _SCALE_STEP - cells[counts.argmax()]) < 1).all(axis=1)
    factors: Floats = np.exp(np.median(ratios[near], axis=0))
    return factors


def _log_geometry(corners: Floats) -> Floats:
    centres, sizes = (corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]
    geometry: Floats = np.log(np.maximum(np.hstack([centres, sizes]), 1))
    return geometry


def _pairs_in_windows(first: Boxes, second: Boxes, low: Floats, high: Floats) -> Iterator[tuple[Ints, Ints]]:
    """Batches that hold every pair of one group where the second's left edge is in the first's window.

    Edges are cut into steps, so that group and edge sort as one integer. That lets a few more pairs through.
    """
    edges = second.corners[:, 0]
    origin = edges.min(initial=0)
    step = (edges.max(initial=1) - origin) / _SWEEP_STEPS

    def keys(groups: Ints, x: Floats) -> Ints:
        steps: Ints = np.clip((x - origin) / step, 0, _SWEEP_STEPS - 1).astype(np.int64)
        return groups * _SWEEP_STEPS + steps

    their_keys, groups = keys(second.groups, edges), first.groups
    lowest, highest = keys(groups, low), keys(groups, high)
    # A binary search is several times faster when its queries come in order.
    ours, theirs = np.argsort(lowest), np.argsort(their_keys)
    starts = np.searchsorted(their_keys[theirs], lowest[ours], side="left")
    counts = np.searchsorted(their_keys[theirs], highest[ours], side="right") - starts
    before = np.concatenate([[0], np.cumsum(counts)])
    shifts = starts - before[:-1]
    cuts = np.searchsorted(before, np.arange(_PAIRS_AT_ONCE, before[-1], _PAIRS_AT_ONCE))
    for start, stop in pairwise([0, *cuts, len(first)]):
        places = np.arange(before[start], before[stop]) + np.repeat(shifts[start:stop], counts[start:stop])
        yield np.repeat(ours[start:stop], counts[start:stop]), theirs[places]
