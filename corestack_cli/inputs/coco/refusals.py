"""Which checks the detectors' files must pass, out of fold and at `predict`. `--trust` waives them all."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.manifest import OofSection
from corestack_cli.core.settings.shared import EVERY_MODEL
from corestack_cli.core.trust import is_trusted
from corestack_cli.core.wording import listing
from corestack_cli.inputs.coco import checks, reference, scores
from corestack_cli.inputs.coco.joining import JoinedBoxes
from corestack_cli.methods.detection.boxes import Boxes, GroundTruth, concatenate
from corestack_cli.methods.detection.precision import PrecisionCurves

_PEERS = 5
_PEER_BOXES = 5000
_SCORED_IMAGES = 500
_FEWEST_OBJECTS = 20
_LEAKED_AP = 0.9
_LEAK_RATIO = 4.0
_USELESS_AP = 0.005


def check_oof(joined: JoinedBoxes, corner_share: float, trusted: Collection[str]) -> None:
    """Against the annotations, or without them against each other."""
    checker = _Checker(joined, trusted, can_drop=len(joined.detections) > 1)
    checker.swapped_corners()
    if joined.truth is None:
        checker.layouts(corner_share)
        checker.by_peers({name: checks.surest(b, len(b) // 4) for name, b in joined.detections.items()})
        return
    objects = joined.truth.objects
    if cause := unseen_images(joined, trusted) or _annotation_layout(joined, objects, trusted):
        raise InputError(f"{cause} If the files are right, give --trust '{EVERY_MODEL}'.")
    checker.each(lambda _, boxes: checks.other_layout(boxes, objects, corner_share))
    checker.each(lambda _, boxes: checks.resized(boxes, objects))
    checker.each(lambda _, boxes: checks.other_categories(boxes, objects))
    checker.each(lambda _, boxes: checks.missing_images(boxes, objects))
    checker.each(lambda _, boxes: checks.other_images(boxes, objects))
    if len(objects) >= _FEWEST_OBJECTS:
        checker.precisions(joined.truth)


def check_new(
    joined: JoinedBoxes, oof: OofSection, image_size: Floats | None, trusted: Collection[str]
) -> None:
    """Against each detector's own out-of-fold boxes, and then against each other."""
    checker = _Checker(joined, trusted, can_drop=False)
    checker.swapped_corners()
    usual = {name: oof.detectors[name].score_quantiles for name in joined.detections}
    checker.each(lambda name, boxes: scores.other_scale(boxes, usual[name]))
    checker.layouts(oof.corner_share)
    checker.each(lambda name, boxes: reference.unlike_oof(name, boxes, oof, image_size))
    checker.by_peers(
        {
            name: boxes.take(boxes.scores >= usual[name][scores.UPPER_QUARTILE]) if usual[name] else boxes
            for name, boxes in joined.detections.items()
        }
    )


def unseen_images(joined: JoinedBoxes, trusted: Collection[str]) -> str | None:
    """Why the annotations seem to be of more images than any detector was run on."""
    assert joined.truth is not None
    if all(is_trusted(name, trusted) for name in joined.detections):
        return None
    annotated, objects = np.unique(joined.truth.objects.images, return_counts=True)
    counts = np.max([joined.boxes_by_image(name)[annotated] for name in joined.detections], axis=0)
    if not checks.are_missing(counts, objects):
        return None
    return (
        f"No detector has a box for {np.sum(counts == 0):,} of the {len(counts):,} images with objects in "
        f"{joined.images.source}, and those objects would count as missed. If the detectors never saw "
        'these images, take them out of "images".'
    )


def _annotation_layout(joined: JoinedBoxes, objects: Boxes, trusted: Collection[str]) -> str | None:
    if all(is_trusted(name, trusted) for name in joined.detections):
        return None
    sure = [checks.surest(boxes, len(objects)) for boxes in list(joined.detections.values())[:_PEERS]]
    cause = checks.other_annotation_layout(objects, concatenate(sure))
    return cause and f"{joined.images.source}: {cause}"


@dataclass(frozen=True)
class _Checker:
    joined: JoinedBoxes
    trusted: Collection[str]
    can_drop: bool

    def each(self, cause_of: Callable[[str, Boxes], str | None], judged_by: str = "") -> None:
        """Refuse the first detector for which there is a cause, and name all that have one."""
        causes = {
            name: cause
            for name, boxes in self.joined.detections.items()
            if not is_trusted(name, self.trusted) and (cause := cause_of(name, boxes))
        }
        if not causes:
            return
        first, *others = causes
        message = f"{self.joined.paths[first]}: {judged_by}{causes[first]}"
        if others:
            message += f" The same check fails for {listing(others)}."
        if others and len(causes) == len(self.joined.detections):
            raise InputError(f"{message} If the files are right, give --trust '{EVERY_MODEL}'.")
        leave_out = f"; --drop {first} leaves it out" if self.can_drop else ""
        raise InputError(f"{message} If the file is right, give --trust {first}{leave_out}.")

    def swapped_corners(self) -> None:
        def cause_of(name: str, boxes: Boxes) -> str | None:
            swapped = self.joined.counts[name].get("swapped", 0)
            return checks.swapped_corners(swapped, swapped + len(boxes)) if swapped else None

        self.each(cause_of)

    def layouts(self, corner_share: float) -> None:
        self.each(lambda name, boxes: checks.other_layout(boxes, self._peers_joined(name), corner_share))

    def by_peers(self, sure: Mapping[str, Boxes]) -> None:
        """Without annotations, an object is where other detectors have one of their `sure` boxes."""
        by_others = "judged by the other detectors, "
        self.each(lambda name, boxes: checks.other_split(boxes, _others(self.joined.detections, name)))
        self.each(lambda name, boxes: checks.missing_images(boxes, _others(sure, name)), by_others)
        self.each(lambda name, boxes: checks.resized(boxes, self._peers_joined(name)), by_others)
        self.each(self._other_categories, by_others)
        self.each(
            lambda name, boxes: checks.other_images(boxes, _others(self.joined.detections, name)), by_others
        )

    def precisions(self, truth: GroundTruth) -> None:
        """Refuse a detector that is too good to be out of fold, or a pool that finds nothing."""
        annotated = np.unique(truth.objects.images)
        images = np.zeros(len(self.joined.images), bool)
        images[annotated[:: math.ceil(len(annotated) / _SCORED_IMAGES)]] = True
        aps = {
            name: PrecisionCurves.of(boxes.within(images), truth.within(images)).score()
            for name, boxes in self.joined.detections.items()
        }
        rest = max((ap for ap in aps.values() if ap < _LEAKED_AP), default=1.0)

        def cause_of(name: str, _: Boxes) -> str | None:
            if max(aps.values()) < _USELESS_AP:
                return (
                    f"no detector has an AP above {_USELESS_AP}. Check that the boxes are in the pixels of "
                    "the annotated images, and that the image and category ids are the annotations'."
                )
            if aps[name] >= _LEAKED_AP and 1 - rest > _LEAK_RATIO * (1 - aps[name]):
                return (
                    f"{name} looks leaked: its AP is {aps[name]:.3f}, against {rest:.3f} for the next best. "
                    "Its boxes must come from models that were not trained on these images."
                )
            return None

        self.each(cause_of)

    def _other_categories(self, name: str, boxes: Boxes) -> str | None:
        """Unlike most of the others, in the classes that both name."""
        peers = self._peers(name)
        shared = (boxes.take(np.isin(boxes.classes, peer.classes)) for peer in peers)
        causes = list(filter(None, map(checks.other_categories, shared, peers)))
        return causes[0] if len(causes) > len(peers) / 2 else None

    def _peers(self, name: str) -> list[Boxes]:
        return [checks.surest(boxes, _PEER_BOXES) for boxes in _few_others(self.joined.detections, name)]

    def _peers_joined(self, name: str) -> Boxes:
        return concatenate([self.joined.detections[name].take(slice(0)), *self._peers(name)])


def _few_others(detections: Mapping[str, Boxes], name: str) -> list[Boxes]:
    return [boxes for other, boxes in detections.items() if other != name and len(boxes)][:_PEERS]


def _others(detections: Mapping[str, Boxes], name: str) -> Boxes:
    return concatenate([detections[name].take(slice(0)), *_few_others(detections, name)])
