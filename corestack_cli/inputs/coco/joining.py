"""Detectors' boxes on one list of images, on their way to a pool."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import msgspec
import numpy as np

from corestack_cli.core.arrays import Array, Ints
from corestack_cli.core.feedback import log
from corestack_cli.core.pool import Pool
from corestack_cli.inputs.coco import checks
from corestack_cli.inputs.coco.annotations import Annotations
from corestack_cli.inputs.coco.cleaning import DROPPED_FOR, clean
from corestack_cli.inputs.coco.id_index import IdIndex
from corestack_cli.inputs.coco.raw_boxes import Id, RawBoxes
from corestack_cli.methods.detection import slots
from corestack_cli.methods.detection.boxes import Boxes, GroundTruth


@dataclass(frozen=True)
class JoinedBoxes:
    images: IdIndex
    categories: IdIndex
    category_names: Sequence[str]
    truth: GroundTruth | None
    detections: dict[str, Boxes]
    paths: Mapping[str, str]
    counts: dict[str, dict[str, Any]]
    """By detector: its boxes, those that were dropped, and any scale that its scores were converted from."""

    @classmethod
    def of(
        cls, results: Mapping[str, RawBoxes], annotations: Annotations | None, categories: IdIndex | None
    ) -> Self:
        """Without annotations, the images and any categories not given are those that the results mention."""
        files = results.values()
        if annotations is not None:
            images, categories, names = annotations.images, annotations.categories, annotations.names
        else:
            images = IdIndex.of("image", (i for each in files for i in each.images.ids), "the results")
            if categories is None:
                mentioned = (i for each in files for i in each.categories.ids)
                categories = IdIndex.of("category", mentioned, "the results")
            names = list(categories.positions)
        detections, counts = {}, {}
        for name, raw in results.items():
            checks.refuse_fractions(raw.bboxes, raw.path)
            detections[name], dropped = clean(raw, images, categories)
            counts[name] = {"boxes": len(detections[name])} | dropped
        paths = {name: raw.path for name, raw in results.items()}
        truth = None if annotations is None else annotations.truth
        return cls(images, categories, names, truth, detections, paths, counts)

    def annotated(self, annotations: Annotations) -> Self:
        """The same boxes on the images of the annotations, which must have them all."""
        places = np.array([annotations.images.positions[key] for key in self.images.positions], np.int64)
        detections = {
            name: replace(boxes, images=places[boxes.images]).ranked()
            for name, boxes in self.detections.items()
        }
        return replace(self, images=annotations.images, truth=annotations.truth, detections=detections)

    def boxes_by_image(self, name: str) -> Ints:
        return np.bincount(self.detections[name].images, minlength=len(self.images))

    def log_repairs(self) -> None:
        for name, counts in self.counts.items():
            for key, why in DROPPED_FOR.items():
                if key in counts:
                    log.info(f"{self.paths[name]}: dropped {counts[key]:,} of its boxes for {why}.")
            if "scale" in counts:
                log.info(f"{self.paths[name]}: its scores are {counts['scale']}, and were converted.")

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


def _as_json(ids: Sequence[Id]) -> Array:
    return np.array([msgspec.json.encode(identifier).decode() for identifier in ids], object)
