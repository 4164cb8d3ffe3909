"""Average precision from `faster-coco-eval`, where the `detection` extra has installed it."""

from importlib.util import find_spec
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.detection.boxes import Boxes, GroundTruth, areas, concatenate, ranks_within
from corestack_cli.methods.detection.precision import MOST_BOXES

_MOST_BOXES_IN_ALL = 250_000
"""It takes a dictionary for each box, and past this many they would outgrow the rest of the report."""


def why_not_evaluate(n_boxes: int) -> str | None:
    """What keeps `evaluate` from scoring this many boxes, if anything does."""
    if find_spec("faster_coco_eval") is None:
        return "faster-coco-eval is not installed (pip install 'corestack-cli[detection]')"
    if n_boxes > _MOST_BOXES_IN_ALL:
        return f"there are over {_MOST_BOXES_IN_ALL:,} boxes"
    return None


def evaluate(boxes: Boxes, truth: GroundTruth) -> Floats:
    """`(10, classes)` AP at each IoU threshold, for the classes that have objects."""
    from faster_coco_eval import COCO, COCOeval_faster

    classes = np.unique(truth.objects.classes)
    annotated = concatenate([truth.objects, truth.crowds])
    boxes = boxes.take(ranks_within(boxes.groups, boxes.scores) < MOST_BOXES)
    if not len(boxes) or not len(classes):
        return np.zeros((10, len(classes)))
    lists = {
        "images": [{"id": image} for image in np.union1d(annotated.images, boxes.images).tolist()],
        "categories": [{"id": category} for category in classes.tolist()],
    }
    annotations = COCO(lists | {"annotations": _entries(annotated, len(truth.objects))})
    results = COCO(lists | {"annotations": _entries(boxes, len(boxes))})
    evaluation = COCOeval_faster(annotations, results, "bbox", print_function=lambda *_: None)
    evaluation.params.areaRng, evaluation.params.areaRngLbl = [[0, 1e20]], ["all"]
    evaluation.params.maxDets = [MOST_BOXES]
    evaluation.evaluate()
    evaluation.accumulate()
    precision: Floats = evaluation.eval["precision"][..., 0, 0].mean(axis=1)
    return precision


def _entries(boxes: Boxes, first_crowd: int) -> list[dict[str, Any]]:
    columns = (boxes.images, boxes.classes, boxes.bboxes, areas(boxes.corners), boxes.scores)
    keys = ("image_id", "category_id", "bbox", "area", "score")
    return [
        dict(zip(keys, values, strict=True), id=index + 1, iscrowd=int(index >= first_crowd))
        for index, values in enumerate(zip(*(column.tolist() for column in columns), strict=True))
    ]
