"""Matching and average precision, against pycocotools and plain loops."""

import numpy as np
import pytest
from pycocotools import mask

from corestack_cli.core.errors import InputError
from corestack_cli.methods.detection.boxes import Boxes
from corestack_cli.methods.detection.matching import AP_METRICS, match, take_turns
from corestack_cli.methods.detection.precision import PrecisionCurves, mean_precision
from corestack_cli.methods.detection.sweep import overlaps
from corestack_cli.reporting.detection.coco_eval import evaluate
from tests.detectors import as_boxes, as_truth, coco_evaluation, coco_scores


def crowded(seed, images=5, boxes=300):
    """Whole-pixel boxes in a small frame, so that scores, overlaps and thresholds often tie."""
    rng = np.random.default_rng(seed)

    def draw(count, classes):
        return [
            {
                "image_id": int(rng.integers(images)) + 1,
                "category_id": int(rng.choice(classes)),
                "bbox": rng.integers([0, 0, 6, 6], [5, 5, 11, 11]).tolist(),
            }
            for _ in range(count)
        ]

    labels = {
        "info": {},
        "images": [{"id": image + 1} for image in range(images + 1)],
        "categories": [{"id": category} for category in (1, 2, 3, 4)],
        "annotations": [
            box | {"id": number + 1, "area": 50, "iscrowd": int(rng.random() < 0.15)}
            for number, box in enumerate(draw(50, [1, 2, 3]))
        ],
    }
    return labels, [box | {"score": int(rng.integers(20)) / 20} for box in draw(boxes, [1, 1, 2, 4])]


@pytest.mark.parametrize(("seed", "images"), [(0, 5), (1, 5), (2, 12), (3, 1)])
def test_ap_is_that_of_pycocotools(seed, images):
    labels, results = crowded(seed, images)
    boxes, truth, expected = as_boxes(results), as_truth(labels), coco_scores(labels, results)
    for metric in AP_METRICS:
        assert PrecisionCurves.of(boxes, truth).score(metric) == pytest.approx(expected[metric], abs=1e-12)
        assert mean_precision(evaluate(boxes, truth), metric) == pytest.approx(expected[metric], abs=1e-12)


def test_each_box_is_matched_as_pycocotools_matches_it():
    labels, results = crowded(4)
    matches = match(as_boxes(results), as_truth(labels))
    for image in filter(None, coco_evaluation(labels, results).evalImgs):
        rows, ignored = np.array(image["dtIds"], int) - 1, image["dtIgnore"].astype(bool)
        np.testing.assert_array_equal(matches.ignored[rows].T, ignored)
        np.testing.assert_array_equal(matches.hits[rows].T, (image["dtMatches"] > 0) & ~ignored)


def test_weighting_an_image_is_repeating_it():
    labels, results = crowded(5, images=4, boxes=120)
    results = [box | {"score": 1 / (1 + rank)} for rank, box in enumerate(results)]
    counts = [2, 0, 3, 1, 1]

    def repeated(records):
        return [
            r | {"image_id": r["image_id"] + 10 * n}
            for r in records
            for n in range(counts[r["image_id"] - 1])
        ]

    resampled = labels | {
        "images": [{"id": image} for image in range(1, 30)],
        "annotations": [box | {"id": n + 1} for n, box in enumerate(repeated(labels["annotations"]))],
    }
    weighted = PrecisionCurves.of(as_boxes(results), as_truth(labels)).score("ap", np.array(counts, float))
    assert weighted == pytest.approx(coco_scores(resampled, repeated(results))["ap"], abs=1e-12)


def test_no_boxes_score_nothing():
    truth = as_truth(crowded(0)[0])
    assert PrecisionCurves.of(as_boxes([]), truth).score() == 0
    assert not evaluate(as_boxes([]), truth).any()


@pytest.mark.parametrize("at_least", [0.3, 0.5, 0.75])
def test_the_sweep_finds_every_overlap(at_least):
    first, second = as_boxes(crowded(6, 1, 900)[1]), as_boxes(crowded(7, 1, 400)[1])
    dense = mask.iou(first.bboxes, second.bboxes, [0] * len(second))
    expected = np.argwhere((dense >= at_least) & (first.classes[:, None] == second.classes))
    found = overlaps(first, second, at_least)
    assert sorted(zip(found.first, found.second, strict=True)) == list(map(tuple, expected))
    np.testing.assert_allclose(found.iou, dense[found.first, found.second])


def test_a_pile_of_boxes_is_refused_before_it_fills_the_memory():
    zeros = np.zeros(3000, int)
    pile = Boxes(zeros, zeros, np.tile([0.0, 0, 9, 9], (3000, 1)), np.ones(3000))
    with pytest.raises(InputError, match="non-maximum suppression"):
        overlaps(pile, pile, 0.5)


@pytest.mark.parametrize("density", [0.05, 0.3, 1.0])
def test_turns_are_taken_in_order(density):
    rng = np.random.default_rng(0)
    pairs = [(a, b) for a in rng.permutation(60) for b in rng.permutation(40) if rng.random() < density]
    expected, choosers, choices = [], set(), set()
    for index, (chooser, choice) in enumerate(pairs):
        if chooser not in choosers and choice not in choices:
            expected.append(index)
            choosers.add(chooser)
            choices.add(choice)
    assert take_turns(*np.array(pairs).T).tolist() == expected
