"""A detection pool's store, seen as the files that it was made from."""

from dataclasses import replace

import msgspec
import numpy as np

from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.trust import check_trusted
from corestack_cli.inputs.coco import reference, refusals
from corestack_cli.inputs.coco.annotations import checked
from corestack_cli.inputs.coco.id_index import IdIndex
from corestack_cli.inputs.coco.joining import JoinedBoxes
from corestack_cli.inputs.coco.raw_boxes import Id, IdColumn, RawAnnotations, RawBoxes
from corestack_cli.inputs.reader import Reading, stored_pool
from corestack_cli.methods.detection import slots
from corestack_cli.methods.detection.boxes import Boxes, concatenate
from corestack_cli.storage.store import Store, open_store


class StoredBoxes:
    def __init__(self, address: str) -> None:
        self.address = address
        self.pool = stored_pool(address, "detection")
        self.images, self.categories = self._ids(slots.IMAGE_IDS), self._ids(slots.CATEGORY_IDS)

    def results(self, model: str) -> RawBoxes:
        boxes = slots.detections_of(self.pool, self.pool.models.index(model))
        return self._raw_boxes(boxes, f"{self.address} ({model})")

    def annotations(self) -> RawAnnotations | None:
        if (truth := slots.truth_of(self.pool)) is None:
            return None
        boxes = concatenate([truth.objects, truth.crowds])
        crowd = np.arange(len(boxes)) >= len(truth.objects)
        # The pool keeps only the images' typical size, which is all that is asked of new ones.
        size = dict(zip(("width", "height"), open_store(self.address).sections.oof.image_size, strict=False))
        return RawAnnotations(
            self._raw_boxes(boxes, self.address), crowd, [{"id": each} | size for each in self.images], []
        )

    def _ids(self, key: str) -> list[Id]:
        return [msgspec.json.decode(token) for token in self.pool.extras[key].tolist()]

    def _raw_boxes(self, boxes: Boxes, path: str) -> RawBoxes:
        columns = IdColumn(self.images, boxes.images), IdColumn(self.categories, boxes.classes)
        images, categories = (column.take(slice(None)) for column in columns)
        return RawBoxes(path, images, categories, boxes.bboxes, boxes.scores)


def guard_boxes(reading: Reading, store: Store, settings: OofSettings, runtime: Runtime) -> Reading:
    """Put a pool of format 1 through the checks that its files would get now, and profile its detectors."""
    stored, oof = StoredBoxes(store.address), store.sections.oof
    check_trusted(settings.trust, reading.pool.models)
    results, dataset = {name: stored.results(name) for name in reading.pool.models}, stored.annotations()
    categories = IdIndex("category", stored.categories, store.address)
    annotations = None if dataset is None else checked(dataset, results, categories)
    joined = JoinedBoxes.of(results, annotations, categories)
    refusals.check_oof(joined, oof.corner_share, settings.trust)
    detectors = {
        name: reading.understood["detectors"][name] | reference.of_detector(boxes, joined.truth)
        for name, boxes in joined.detections.items()
    }
    return replace(reading, understood={**reading.understood, "detectors": detectors})
