"""COCO's greedy one-to-one matching of boxes to objects, for all images at once."""

from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Bools, Floats, Ints
from corestack_cli.methods.detection.boxes import Boxes, GroundTruth
from corestack_cli.methods.detection.sweep import coverage, overlaps

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
AP_METRICS = {"ap": slice(None), "ap50": slice(0, 1), "ap75": slice(5, 6)}
"""The IoU thresholds that each metric averages over."""

_MOST_ROUNDS = 8


@dataclass(frozen=True)
class Matches:
    hits: Bools
    """`(n, T)` whether the box takes an object at each IoU threshold."""
    ignored: Bools
    """`(n, T)` whether it takes none but lies in a crowd."""

    @property
    def weights(self) -> Floats:
        """The share of the thresholds at which each box counts."""
        shares: Floats = 1 - self.ignored.mean(axis=1)
        return shares

    @property
    def targets(self) -> Floats:
        """The share of those thresholds that each box passes. Ranking by its expectation maximises AP."""
        shares: Floats = self.hits.sum(axis=1) / np.maximum((~self.ignored).sum(axis=1), 1)
        return shares


def match(boxes: Boxes, truth: GroundTruth, metric: str = "ap") -> Matches:
    """By falling score, each box takes the free object that it overlaps most, at each threshold."""
    thresholds = IOU_THRESHOLDS[AP_METRICS[metric]]
    box, target, overlap = _choices(boxes, truth.objects, thresholds[0])
    hits = np.zeros((len(boxes), len(thresholds)), bool)
    for column, threshold in enumerate(thresholds):
        close = overlap >= threshold
        box, target, overlap = box[close], target[close], overlap[close]
        hits[box[take_turns(box, target)], column] = True
    return Matches(hits, ~hits & (coverage(boxes, truth.crowds)[:, None] >= thresholds))


def pair_up(boxes: Boxes, objects: Boxes, at_least: float) -> tuple[Ints, Ints]:
    """The boxes that take an object at one IoU threshold, and the objects that they take."""
    box, target, _ = _choices(boxes, objects, at_least)
    taken = take_turns(box, target)
    return box[taken], target[taken]


def take_turns(choosers: Ints, choices: Ints) -> Ints:
    """The pairs that stand when each chooser in turn takes the first of its choices that is still free.

    The pairs are listed by turn, then by preference. One that is the first left for both its ends is
    certain, so each round settles all of those together.
    """
    gone_choosers = np.zeros(choosers.max(initial=0) + 1, bool)
    gone_choices = np.zeros(choices.max(initial=0) + 1, bool)
    first_pair = np.empty(len(gone_choices), np.int64)
    taken = np.zeros(len(choosers), bool)
    pairs = np.arange(len(choosers))
    for _ in range(_MOST_ROUNDS):
        first_pair[choices] = len(taken)
        np.minimum.at(first_pair, choices, pairs)
        certain = first_pair[choices] == pairs
        certain[1:] &= choosers[1:] != choosers[:-1]
        taken[pairs[certain]] = gone_choosers[choosers[certain]] = gone_choices[choices[certain]] = True
        undecided = ~(gone_choosers[choosers] | gone_choices[choices])
        pairs, choosers, choices = pairs[undecided], choosers[undecided], choices[undecided]
        if not len(pairs):
            break
    # Only piles of boxes are left, of which a round would settle one pair each.
    for pair, chooser, choice in zip(pairs.tolist(), choosers.tolist(), choices.tolist(), strict=True):
        if not (gone_choosers[chooser] or gone_choices[choice]):
            taken[pair] = gone_choosers[chooser] = gone_choices[choice] = True
    return np.flatnonzero(taken)


def _choices(boxes: Boxes, objects: Boxes, at_least: float) -> tuple[Ints, Ints, Floats]:
    pairs = overlaps(boxes, objects, at_least)
    # Of two objects that overlap a box equally, COCO's evaluator takes the later.
    order = np.lexsort((-pairs.second, -pairs.iou, pairs.first, -boxes.scores[pairs.first]))
    return pairs.first[order], pairs.second[order], pairs.iou[order]
