"""The images and categories that boxes refer to, and turning a file's boxes into indices of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from corestack_cli.core import limits
from corestack_cli.core.arrays import Bools, Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.inputs.coco.decode import Dataset, Id, IdColumn, Listing, key_of
from corestack_cli.methods.detection.boxes import Boxes, GroundTruth

MOST_BOXES_AN_IMAGE = 10_000
_THINNEST = 1e-4
_HASH_FACTORS = np.random.default_rng(0).integers(2**64, size=6, dtype=np.uint64) | np.uint64(1)
_ADVICE = {
    "image": "Are they of the same split?",
    "category": "Write the annotations' category ids, not the model's class indices.",
}


@dataclass(frozen=True)
class Catalogue:
    """Images or categories, with their ids as they came."""

    kind: str
    ids: list[Id]
    source: str
    """Where the list comes from, for messages."""

    @classmethod
    def of(cls, kind: str, ids: Iterable[Id], source: str) -> "Catalogue":
        """In order of id, so that the order within the files never matters. Of two spellings, the first."""
        distinct: dict[str, Id] = {}
        for identifier in ids:
            distinct.setdefault(key_of(identifier), identifier)
        return cls(kind, sorted(distinct.values(), key=lambda each: (isinstance(each, str), each)), source)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {key_of(identifier): position for position, identifier in enumerate(self.ids)}

    def __len__(self) -> int:
        return len(self.ids)

    def lacking(self, column: IdColumn) -> list[Id]:
        return [identifier for identifier in column.ids if key_of(identifier) not in self.positions]

    def indices(self, column: IdColumn, path: str) -> Ints:
        if unknown := self.lacking(column):
            raise InputError(
                f"{path}: {len(unknown):,} of its {len(column.ids):,} {self.kind} ids are not in "
                f"{self.source}, such as {unknown[0]!r}. {_ADVICE[self.kind]}"
            )
        return np.array([self.positions[key_of(each)] for each in column.ids], np.int64)[column.codes]


@dataclass(frozen=True)
class Annotations:
    path: str
    images: Catalogue
    categories: Catalogue
    names: list[str]
    """Of the categories, in their order."""
    entries: list[dict[str, Any]]
    """What the file says of each image, in their order."""
    truth: GroundTruth
    without_area: int

    @classmethod
    def of(cls, dataset: Dataset, results: Sequence[Listing], categories: Catalogue | None) -> "Annotations":
        """Where the file does not list its images or categories, they are those that any file mentions."""
        listing, everyone = dataset.listing, [dataset.listing, *results]
        entries = _by_id(dataset.images, listing.path)
        image_ids = [entry["id"] for entry in entries.values()] or [i for e in everyone for i in e.images.ids]
        images = Catalogue.of("image", image_ids, listing.path)
        names = {key_of(identifier): name for identifier, name in dataset.categories}
        if categories is None:
            listed = [identifier for identifier, _ in dataset.categories]
            mentioned = (identifier for each in everyone for identifier in each.categories.ids)
            categories = Catalogue.of("category", listed or mentioned, listing.path)
            limits.at_most(len(categories), limits.CLASSES, "categories", listing.path)
        boxes, real = _indexed(listing, images, categories)
        return cls(
            listing.path,
            images,
            categories,
            [names.get(key, key) for key in categories.positions],
            [entries.get(key, {}) for key in images.positions],
            GroundTruth(
                *(_in_one_order(boxes.take(real & kind)) for kind in (~dataset.crowd, dataset.crowd))
            ),
            int(np.count_nonzero(~real)),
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
        distinct = Catalogue.of(key, known, self.path)
        return np.array([distinct.positions[key_of(value)] for value in known], np.int32)


def image_sizes(entries: Sequence[dict[str, Any]]) -> Floats:
    """`(images, 2)` width and height, infinite where an entry does not say."""
    sides = [[entry.get(side) for side in ("width", "height")] for entry in entries]
    known = [[s if isinstance(s, int | float) and 0 < s < 2**53 else np.inf for s in pair] for pair in sides]
    return np.array(known, float).reshape(-1, 2)


@dataclass(frozen=True)
class Cleaned:
    boxes: Boxes
    """Ranked by image and score."""
    without_area: int
    repeated: int


def clean(listing: Listing, images: Catalogue, categories: Catalogue) -> Cleaned:
    """Drop the boxes of no area, and those that repeat a box of their class that scored as high."""
    boxes, real = _indexed(listing, images, categories)
    counts = np.bincount(boxes.images)
    if counts.max(initial=0) > MOST_BOXES_AN_IMAGE:
        where = f"Image {images.ids[counts.argmax()]!r} of {listing.path}"
        limits.at_most(int(counts.max()), MOST_BOXES_AN_IMAGE, "boxes", where)
    boxes = _in_one_order(boxes.take(real))
    repeats = _repeats(boxes)
    return Cleaned(boxes.take(~repeats), int(np.count_nonzero(~real)), int(np.count_nonzero(repeats)))


def _indexed(listing: Listing, images: Catalogue, categories: Catalogue) -> tuple[Boxes, Bools]:
    """The boxes, and which of them have an area."""
    boxes = Boxes.from_coco(
        images.indices(listing.images, listing.path),
        categories.indices(listing.categories, listing.path),
        listing.bboxes,
        listing.scores,
    )
    return boxes, (listing.bboxes[:, 2] >= _THINNEST) & (listing.bboxes[:, 3] >= _THINNEST)


def _in_one_order(boxes: Boxes) -> Boxes:
    """By image and falling score, with ties settled by class and place rather than by the file's order."""
    boxes = boxes.ranked()
    runs = np.cumsum((np.diff(boxes.images, prepend=-1) != 0) | (np.diff(boxes.scores, prepend=np.inf) != 0))
    tied = np.flatnonzero(np.bincount(runs)[runs] > 1)
    order = np.arange(len(boxes))
    order[tied] = tied[np.lexsort((*boxes.corners[tied].T, boxes.classes[tied], runs[tied]))]
    return boxes.take(order)


def _repeats(boxes: Boxes) -> Bools:
    """A hash finds the few boxes that may be repeats, and only those are compared in full."""
    rows = np.column_stack([boxes.images, boxes.classes, boxes.corners + 0.0])
    bits = rows.view(np.uint64)
    hashes = (bits ^ (bits >> np.uint64(32))) @ _HASH_FACTORS
    ordered = np.sort(hashes)
    suspects = np.flatnonzero(np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]]))
    repeats = np.zeros(len(boxes), bool)
    repeats[suspects] = True
    repeats[suspects[np.unique(rows[suspects], axis=0, return_index=True)[1]]] = False
    return repeats


def _by_id(entries: Sequence[dict[str, Any]], path: str) -> dict[str, dict[str, Any]]:
    by_id: dict[str, dict[str, Any]] = {}
    for place, entry in enumerate(entries, start=1):
        if not isinstance(entry.get("id"), int | float | str):
            raise InputError(f'{path}: entry {place:,} under "images" has no id.')
        if by_id.setdefault(key_of(entry["id"]), entry) != entry:
            raise InputError(f"{path} gives the id {entry['id']!r} to two different images.")
    return by_id
