"""Simulated scenes and detectors as COCO JSON, for the detection sample, tests and benchmark.

The detectors err as real ones do: they share part of their error and find the same objects hard, lean
one way, are better at some classes than others, confuse classes, repeat boxes and score on their own scales.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

WIDTH, HEIGHT = 640, 480


@dataclass(frozen=True)
class Scenes:
    image_ids: list[int]
    n_classes: int
    images: Ints
    classes: Ints
    corners: Floats
    ease: Floats
    """How visible each object is. The negative half are decoys, which are not annotated."""
    real: NDArray[np.bool_]
    shared_error: Floats
    seed: int


@dataclass(frozen=True)
class Detector:
    seed: int
    jitter: float = 0.05
    """Standard deviation of its own corner error, in box sizes."""
    skill: float = 1.0
    """Added to the logit of every real object."""
    score_noise: float = 0.8
    temperature: float = 1.0
    boxes_per_image: int | None = None
    """Fill or cut each image to this many boxes. Default: a few false boxes an image."""


def make_scenes(n_images: int, n_classes: int, seed: int, objects: float = 6.0, first_id: int = 1) -> Scenes:
    """Images with `objects` objects on average, in classes of falling frequency, and half as many decoys."""
    rng = np.random.default_rng(seed)
    images = np.repeat(np.arange(n_images), rng.poisson(1.5 * objects, n_images))
    frequencies = 1 / np.arange(1, n_classes + 1) ** 0.7
    themes = rng.choice(n_classes, (n_images, 3), p=frequencies / frequencies.sum())
    classes = themes[images, rng.integers(3, size=len(images))]
    corners = _random_corners(rng, len(images))
    real = rng.random(len(images)) < 2 / 3
    size = np.log(corners[:, 2:] - corners[:, :2]).mean(axis=1) - 4.2
    ease = rng.normal(np.where(real, 0.6 * size, -1.8), 1.1)
    ids = list(range(first_id, first_id + n_images))
    return Scenes(ids, n_classes, images, classes, corners, ease, real, rng.normal(size=corners.shape), seed)


def annotations(scenes: Scenes) -> dict[str, Any]:
    real = scenes.real
    boxes = _records(scenes, scenes.images[real], scenes.classes[real], scenes.corners[real])
    return {
        "info": {"description": "Simulated scenes"},
        "images": [{"id": image, "width": WIDTH, "height": HEIGHT} for image in scenes.image_ids],
        "categories": [{"id": index + 1, "name": f"class_{index + 1}"} for index in range(scenes.n_classes)],
        "annotations": [
            {"id": number, **box, "area": round(box["bbox"][2] * box["bbox"][3], 2), "iscrowd": 0}
            for number, box in enumerate(boxes, start=1)
        ],
    }


def detect(scenes: Scenes, detector: Detector) -> list[dict[str, Any]]:
    """One detector's COCO results. Its habits depend on its seed alone, so they hold across splits."""
    habits = np.random.default_rng(detector.seed)
    lean, flair = habits.normal(0, 0.3 * detector.jitter, 4), habits.normal(0, 0.5, scenes.n_classes)
    rng = np.random.default_rng([detector.seed, scenes.seed])

    seen = np.repeat(np.arange(len(scenes.images)), 3)
    echo = np.tile([False, True, True], len(scenes.images))
    classes = scenes.classes[seen]
    logits = scenes.ease[seen] + scenes.real[seen] * (detector.skill + flair[classes]) - 3 * echo
    logits += rng.normal(0, detector.score_noise, len(seen))
    spread = np.exp(rng.normal(-0.2 * scenes.ease[seen], 0.3))[:, None]
    own = detector.jitter * (1 + 3 * echo[:, None]) * rng.normal(size=(len(seen), 4))
    error = np.clip(lean + spread * (0.035 * scenes.shared_error[seen] + own), -0.45, 0.45)
    corners = scenes.corners[seen]
    corners = corners + error * np.tile(corners[:, 2:] - corners[:, :2], 2)
    confused = rng.random(len(seen)) < np.where(echo, 0.5, 0.04)
    classes = np.where(confused, (classes + rng.integers(1, 3, len(seen))) % scenes.n_classes, classes)
    found = logits > -2

    n_images = len(scenes.image_ids)
    clutter = np.repeat(np.arange(n_images), detector.boxes_per_image or 2)
    images = np.concatenate([scenes.images[seen][found], clutter])
    classes = np.concatenate([classes[found], rng.integers(scenes.n_classes, size=len(clutter))])
    corners = np.concatenate([corners[found], _random_corners(rng, len(clutter))])
    logits = np.concatenate([logits[found], rng.normal(-3.5, detector.score_noise, len(clutter))])

    order = np.lexsort((-logits, images))
    rank = np.arange(len(order)) - np.searchsorted(images[order], images[order])
    order = order[rank < (detector.boxes_per_image or 100)]
    scores = np.round(1 / (1 + np.exp(-logits[order] / detector.temperature)), 4).tolist()
    boxes = _records(scenes, images[order], classes[order], corners[order])
    return [{**box, "score": score} for box, score in zip(boxes, scores, strict=True)]


def _random_corners(rng: np.random.Generator, count: int) -> Floats:
    sides = np.clip(np.exp(rng.normal(4.2, 0.6, (count, 1)) + rng.normal(0, 0.25, (count, 2))), 12, 400)
    origins = rng.random((count, 2)) * ([WIDTH, HEIGHT] - sides)
    return np.concatenate([origins, origins + sides], axis=1)


def _records(scenes: Scenes, images: Ints, classes: Ints, corners: Floats) -> list[dict[str, Any]]:
    corners = np.clip(corners, 0, [WIDTH, HEIGHT, WIDTH, HEIGHT])
    bboxes = np.round(np.concatenate([corners[:, :2], corners[:, 2:] - corners[:, :2]], axis=1), 1)
    return [
        {"image_id": scenes.image_ids[image], "category_id": category + 1, "bbox": bbox}
        for image, category, bbox in zip(images.tolist(), classes.tolist(), bboxes.tolist(), strict=True)
    ]
