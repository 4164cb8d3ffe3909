"""The annotations: choosing their file for some results, indexing and checking them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from corestack_cli.core import limits
from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.inputs.coco import checks
from corestack_cli.inputs.coco.cleaning import DROPPED_FOR, are_swapped, in_one_order, indexed
from corestack_cli.inputs.coco.id_index import IdIndex
from corestack_cli.inputs.coco.raw_boxes import RawAnnotations, RawBoxes, key_of
from corestack_cli.methods.detection.boxes import GroundTruth, areas


@dataclass(frozen=True)
class Annotations:
    path: str
    images: IdIndex
    categories: IdIndex
    names: list[str]
    """Of the categories, in their order."""
    entries: list[dict[str, Any]]
    """What the file says of each image, in their order."""
    truth: GroundTruth

    @classmethod
    def of(
        cls, dataset: RawAnnotations, results: Sequence[RawBoxes], categories: IdIndex | None
    ) -> "Annotations":
        """Where the file does not list its images or categories, they are those that any file mentions."""
        raw, everyone = dataset.raw, [dataset.raw, *results]
        entries = _by_id(dataset.images, raw.path)
        image_ids = [entry["id"] for entry in entries.values()] or [i for e in everyone for i in e.images.ids]
        images = IdIndex.of("image", image_ids, raw.path)
        names = {key_of(identifier): name for identifier, name in dataset.categories}
        if categories is None:
            listed = [identifier for identifier, _ in dataset.categories]
            mentioned = (identifier for each in everyone for identifier in each.categories.ids)
            categories = IdIndex.of("category", listed or mentioned, raw.path)
            limits.at_most(len(categories), limits.CLASSES, "categories", raw.path)
        boxes = indexed(raw, images, categories)
        return cls(
            raw.path,
            images,
            categories,
            [names.get(key, key) for key in categories.positions],
            [entries.get(key, {}) for key in images.positions],
            GroundTruth(*(in_one_order(boxes.take(kind)) for kind in (~dataset.crowd, dataset.crowd))),
        )

    @cached_property
    def sizes(self) -> Floats:
        return image_sizes(self.entries)

    def codes(self, key: str, option: str) -> Ints:
        """A key of the images' entries, as numbers from 0 in its sorted order."""
        values = [entry.get(key) for entry in self.entries]
        for identifier, value in zip(self.images.ids, values, strict=True):
            if not isinstance(value, int | float | str):
                raise InputError(
                    f'{option} {key}: in {self.path}, the entry of image {identifier!r} under "images" has '
                    f"no number or text under {key!r}."
                )
        known: list[Any] = values
        distinct = IdIndex.of(key, known, self.path)
        return np.array([distinct.positions[key_of(value)] for value in known], np.int32)


def image_sizes(entries: Sequence[dict[str, Any]]) -> Floats:
    """`(images, 2)` width and height, infinite where an entry does not say."""
    sides = [[entry.get(side) for side in ("width", "height")] for entry in entries]
    known = [[s if isinstance(s, int | float) and 0 < s < 2**53 else np.inf for s in pair] for pair in sides]
    return np.array(known, float).reshape(-1, 2)


def images_of(dataset: RawAnnotations) -> IdIndex:
    return IdIndex.of("image", dataset.image_ids or dataset.raw.images.ids, dataset.raw.path)


def annotations_among(
    beside: Sequence[RawAnnotations], results: Mapping[str, RawBoxes], advice: str
) -> RawAnnotations | None:
    """The one that has all the results' images. `advice` is for when several do."""
    fitting = []
    for dataset in beside:
        images = images_of(dataset)
        if len(dataset.crowd) and not any(images.lacking(raw.images) for raw in results.values()):
            fitting.append(dataset)
    if len(fitting) > 1:
        paths = " and ".join(dataset.raw.path for dataset in fitting[:2])
        raise InputError(f"{paths} both annotate these images. {advice}")
    return fitting[0] if fitting else None


def checked(
    dataset: RawAnnotations, results: Mapping[str, RawBoxes], categories: IdIndex | None
) -> Annotations:
    """An object of no area stays. Nothing can find it, so it counts as missed, as in pycocotools."""
    checks.refuse_fractions(dataset.raw.bboxes, dataset.raw.path)
    dataset = _without_swapped(_of_listed_images(dataset))
    annotations = Annotations.of(dataset, list(results.values()), categories)
    objects, path = annotations.truth.objects, annotations.path
    if not (n_real := np.count_nonzero(areas(objects.corners))):
        raise InputError(f"{path} annotates no object, apart from crowds and boxes of no area.")
    checks.refuse_cornered_annotations(objects, annotations.sizes, path)
    if n_real < len(objects):
        log.info(f"{path}: {len(objects) - n_real:,} of its objects have no area, and count as missed.")
    return annotations


def _without_swapped(dataset: RawAnnotations) -> RawAnnotations:
    swapped, path = are_swapped(dataset.raw.bboxes), dataset.raw.path
    if not swapped.any():
        return dataset
    if cause := checks.swapped_corners(int(swapped.sum()), len(swapped)):
        raise InputError(f"{path}: {cause}")
    log.info(f"{path}: dropped {swapped.sum():,} of its boxes for {DROPPED_FOR['swapped']}.")
    return dataset.take(~swapped)


def _of_listed_images(dataset: RawAnnotations) -> RawAnnotations:
    """A split is often made by cutting "images" alone, and COCO's evaluator scores only those."""
    listed, column = {key_of(each) for each in dataset.image_ids}, dataset.raw.images
    kept = np.array([key_of(each) in listed for each in column.ids], bool)[column.codes]
    if kept.all() or not kept.any():
        return dataset
    log.info(f'{dataset.raw.path}: left out {np.sum(~kept):,} boxes of images that "images" lacks.')
    return dataset.take(kept)


def _by_id(entries: Sequence[dict[str, Any]], path: str) -> dict[str, dict[str, Any]]:
    by_id: dict[str, dict[str, Any]] = {}
    for place, entry in enumerate(entries, start=1):
        if not isinstance(entry.get("id"), int | float | str):
            raise InputError(f'{path}: entry {place:,} under "images" has no id.')
        if by_id.setdefault(key_of(entry["id"]), entry) != entry:
            raise InputError(f"{path} gives the id {entry['id']!r} to two different images.")
    return by_id
