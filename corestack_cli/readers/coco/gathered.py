"""Detectors' boxes on one list of images, with all that was noticed about them, on their way to a pool."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.core.pool import Pool
from corestack_cli.methods.detection import slots
from corestack_cli.methods.detection.boxes import Boxes, GroundTruth, concatenate
from corestack_cli.readers.coco import checks
from corestack_cli.readers.coco.catalogue import Catalogue, clean
from corestack_cli.readers.coco.decode import Id, Listing

_FEWEST_IMAGES = 5
_PEERS = 5
_PEER_BOXES = 5000


@dataclass(frozen=True)
class Gathered:
    images: Catalogue
    categories: Catalogue
    category_names: Sequence[str]
    truth: GroundTruth | None
    detections: dict[str, Boxes]
    paths: Mapping[str, str]
    counts: dict[str, dict[str, int]] = field(default_factory=dict)
    """By detector: its boxes, and those that were dropped."""

    def with_results(self, results: Mapping[str, Listing]) -> "Gathered":
        detections, counts = {}, {}
        for name, listing in results.items():
            checks.refuse_fractions(listing.bboxes, listing.path)
            cleaned = clean(listing, self.images, self.categories)
            dropped = {"without_area": cleaned.without_area, "repeated": cleaned.repeated}
            if cleaned.without_area:
                log.info(f"{listing.path}: dropped {cleaned.without_area:,} of its boxes for having no area.")
            if cleaned.repeated:
                log.info(f"{listing.path}: dropped {cleaned.repeated:,} of its boxes for repeating another.")
            detections[name] = cleaned.boxes
            counts[name] = {"boxes": len(cleaned.boxes)} | {
                why: count for why, count in dropped.items() if count
            }
        paths = {name: listing.path for name, listing in results.items()}
        return replace(self, detections=detections, paths=paths, counts=counts)

    def refuse_other_categories(self, trusted: Collection[str]) -> None:
        """A detector that numbers its categories unlike most of the others."""
        for name, boxes in self.detections.items():
            peers = self._peers_of(name)
            causes = [cause for peer in peers if (cause := checks.other_categories(boxes, peer))]
            if len(causes) > len(peers) / 2 and name not in trusted:
                raise InputError(
                    f"{self.paths[name]}: judged by the other detectors, {causes[0]} If the file is right, "
                    f"give --trust {name}."
                )

    def refuse_other_layouts(
        self, usual_corner_share: float, trusted: Collection[str], truth: GroundTruth | None
    ) -> None:
        """Boxes are held against `truth`, or without it against each other."""
        for name, boxes in self.detections.items():
            peers = [boxes.take(slice(0)), *self._peers_of(name)]
            reference = concatenate(peers) if truth is None else truth.objects
            if name not in trusted and (cause := checks.other_layout(boxes, reference, usual_corner_share)):
                raise InputError(f"{self.paths[name]}: {cause} If the file is right, give --trust {name}.")

    def refuse_strangers(self, trusted: Collection[str]) -> None:
        """A detector whose images are all unknown to the others was run on another split."""
        seen = self._images_seen()
        for name, own in zip(self.detections, seen, strict=True):
            others = seen.sum(axis=0) > own
            if (
                min(own.sum(), others.sum()) >= _FEWEST_IMAGES
                and not (own & others).any()
                and name not in trusted
            ):
                raise InputError(
                    f"{self.paths[name]} shares none of its {own.sum():,} images with the other "
                    f"detectors' files. Are they of the same split? If they are, give --trust {name}."
                )

    def gaps(self) -> list[str]:
        """Warnings for the detectors that have boxes for few of the images, as when a fold is missing."""
        covered = self._images_seen().sum(axis=1)
        return [
            f"{name} has boxes for only {count:,} images, where another detector has them for "
            f"{covered.max():,}. On the rest it counts as having found nothing."
            for name, count in zip(self.detections, covered, strict=True)
            if count < covered.max() / 2 and (covered.max() >= _FEWEST_IMAGES or not count)
        ]

    def strays(self, trusted: Collection[str], truth: GroundTruth | None) -> list[str]:
        """Warnings for the detectors whose boxes miss `truth`, or without it the other detectors' boxes."""
        warnings = []
        for name, boxes in self.detections.items():
            peers = [each for other, each in self.detections.items() if other != name and len(each)]
            references = peers[:_PEERS] if truth is None else [truth.objects]
            if references and name not in trusted and (cause := checks.astray(boxes, references)):
                warnings.append(f"{name}: {'' if truth else 'judged by the other detectors, '}{cause}")
        return warnings

    def pool(self, **fields: Any) -> Pool:
        detections = list(self.detections.values())
        offsets = slots.offsets_of(detections, len(self.images))
        extras: dict[str, Array] = {
            slots.IMAGE_IDS: _as_json(self.images.ids),
            slots.CATEGORY_IDS: _as_json(self.categories.ids),
            slots.CATEGORY_NAMES: np.array(self.category_names, object),
        }
        labels = None
        if self.truth is not None:
            objects = np.bincount(self.truth.objects.images, minlength=len(self.images))
            labels = np.repeat(objects.astype(np.int32), np.diff(offsets))
            extras[slots.OBJECTS] = slots.as_table(self.truth.objects)
            extras[slots.CROWDS] = slots.as_table(self.truth.crowds)
        return Pool(
            task="detection",
            models=tuple(self.detections),
            classes=slots.COLUMNS,
            n_rows=int(offsets[-1]),
            predictions=slots.Slotted.of(detections, offsets),
            labels=labels,
            ids={"image_id": np.array(list(self.images.positions), object)},
            offsets=offsets,
            extras=extras,
            **fields,
        )

    def _peers_of(self, name: str) -> list[Boxes]:
        """The surest boxes of a few other detectors."""
        others = [boxes for other, boxes in self.detections.items() if other != name and len(boxes)]
        return [checks.surest(boxes, _PEER_BOXES) for boxes in others[:_PEERS]]

    def _images_seen(self) -> Array:
        """`(K, images)`."""
        return np.array(
            [np.bincount(b.images, minlength=len(self.images)) > 0 for b in self.detections.values()]
        )


def _as_json(ids: Sequence[Id]) -> Array:
    return np.array([msgspec.json.encode(identifier).decode() for identifier in ids], object)
