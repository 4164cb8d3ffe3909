"""Simulated detection jobs, and pycocotools as the oracle."""

import contextlib
import copy
import io
import json
from pathlib import Path

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from benchmarks.simulated_detectors import Detector, annotations, detect, make_scenes
from corestack_cli.methods.detection.boxes import Boxes, BoxSample, GroundTruth

TRIO = {
    "a": Detector(1, 0.04, 1.4),
    "b": Detector(2, 0.05, temperature=0.5),
    "c": Detector(3, 0.06, temperature=2),
}


def coco_evaluation(labels, results):
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = copy.deepcopy(labels)
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(copy.deepcopy(results)), "bbox")
        evaluation.params.areaRng, evaluation.params.areaRngLbl = evaluation.params.areaRng[:1], ["all"]
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation


def coco_scores(labels, results):
    return dict(zip(("ap", "ap50", "ap75"), coco_evaluation(labels, results).stats, strict=False))


def as_boxes(records):
    """Ids count from 1."""
    images, classes = (
        np.array([box[key] - 1 for box in records], int) for key in ("image_id", "category_id")
    )
    bboxes = np.array([box["bbox"] for box in records], float).reshape(-1, 4)
    return Boxes.from_coco(images, classes, bboxes, np.array([box.get("score", 1.0) for box in records]))


def as_truth(labels):
    return GroundTruth(
        *(as_boxes([a for a in labels["annotations"] if a["iscrowd"] == crowd]) for crowd in (0, 1))
    )


def simulate(detectors=TRIO, images=40, classes=3, seed=1, **options):
    scenes = make_scenes(images, classes, seed, objects=4, **options)
    return annotations(scenes), {name: detect(scenes, detector) for name, detector in detectors.items()}


def simulate_sample(detectors=TRIO, images=40, classes=3, seed=1):
    labels, results = simulate(detectors, images, classes, seed)
    return BoxSample(tuple(map(as_boxes, results.values())), as_truth(labels), classes)


def save(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(content))


def load(path):
    return json.loads(Path(path).read_text())


def save_split(folder, labels, results):
    save(f"{folder}.json", labels)
    for name, boxes in results.items():
        save(f"{folder}/{name}.json", boxes)


def changed(records, **changes):
    """Each change maps a record's old value to its new one."""
    return [record | {key: change(record[key]) for key, change in changes.items()} for record in records]


def random_boxes(labels, seed=0, each=10):
    rng = np.random.default_rng(seed)
    return [
        {
            "image_id": image["id"],
            "category_id": int(rng.integers(len(labels["categories"]))) + 1,
            "bbox": rng.uniform([0, 0, 20, 20], [500, 350, 130, 130]).tolist(),
            "score": rng.random(),
        }
        for image in labels["images"]
        for _ in range(each)
    ]
