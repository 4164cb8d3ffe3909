"""DetectorCalibration, clustering, placement, scoring, selection and the baselines."""

from dataclasses import replace

import numpy as np
import pytest
from pycocotools import mask
from scipy.optimize import minimize

from benchmarks.simulated_detectors import Detector
from corestack_cli.methods.detection.baselines import suppress, weighted_and_plain_fusion
from corestack_cli.methods.detection.boxes import Boxes, BoxSample, GroundTruth, concatenate, sides
from corestack_cli.methods.detection.calibration import DetectorCalibration
from corestack_cli.methods.detection.clustering import gather
from corestack_cli.methods.detection.fusion import Design, Fusion
from corestack_cli.methods.detection.logistic import Logistic, Rows
from corestack_cli.methods.detection.matching import match
from corestack_cli.methods.detection.placement import BoxPlacement
from corestack_cli.methods.detection.precision import PrecisionCurves
from corestack_cli.methods.detection.selection import Estimate, Selection, SetLimits, enough, grow
from corestack_cli.methods.forward.equation import PLAIN_MEAN, Mix
from tests.detectors import simulate_sample


def in_one_image(*rows):
    """Each row is left, top, right, bottom, score."""
    table, zeros = np.array(rows, float), np.zeros(len(rows), int)
    return Boxes(zeros, zeros, table[:, :4], table[:, 4])


def one_object_an_image(count, rng):
    sizes = np.exp(rng.uniform(2.5, 5.5, (count, 1)))
    corners = 100 + sizes * [0, 0, 1, 1]
    return Boxes(np.arange(count), np.zeros(count, int), corners, np.full(count, 0.5))


def test_logistic_regression_reaches_the_optimum_of_its_objective():
    rng = np.random.default_rng(0)
    x, offsets, classes = rng.normal(3, [1, 5], (300, 2)), rng.normal(size=300), rng.integers(4, size=300)
    targets, weights = rng.beta(1 + classes, np.exp(x[:, 0] / 2)), rng.random(300)
    centred = x - np.average(x, axis=0, weights=weights)
    standard = centred / np.sqrt(np.average(centred**2, axis=0, weights=weights))

    def logits(point):
        return offsets + standard @ point[:2] + point[2] + point[3:][classes]

    def objective(point):
        penalty = np.array([7, 7, 0.1, 2, 2, 2, 2]) @ point**2 / 2
        return weights @ (np.logaddexp(0, logits(point)) - targets * logits(point)) + penalty

    fitted = Logistic.fit(Rows(x, offsets, classes, targets, weights), 4, precision=7)
    expected = logits(minimize(objective, np.zeros(7)).x)
    np.testing.assert_allclose(offsets + fitted.logits(x, classes), expected, atol=0.01)


def test_calibration_finds_a_planted_lean_and_spread():
    rng = np.random.default_rng(0)
    objects, lean = one_object_an_image(2000, rng), np.array([0.04, -0.02, 0.04, -0.02])
    errors = rng.normal(lean, 0.03, (2000, 4))
    boxes = replace(objects, corners=objects.corners + errors * sides(objects.corners))
    calibration = DetectorCalibration.fit(
        BoxSample((boxes,), GroundTruth(objects, objects.take(slice(0))), 1), 0
    )
    np.testing.assert_allclose(calibration.lean, lean, atol=0.003)
    assert calibration.variance == pytest.approx(0.03**2, rel=0.2)


def test_calibrated_scores_are_the_share_of_thresholds_passed_on_new_images():
    fitted, new = (simulate_sample({"a": Detector(1, temperature=3)}, 400, seed=seed) for seed in (1, 2))
    boxes = DetectorCalibration.fit(fitted, 0)(new.detections[0])
    targets = match(boxes, new.truth).targets
    for rows in np.array_split(np.argsort(boxes.scores), 5):
        assert boxes.scores[rows].mean() == pytest.approx(targets[rows].mean(), abs=0.04)


@pytest.mark.parametrize("rescale", [lambda s: 100 * s - 7, lambda s: s**4, lambda s: np.log(s / (1 - s))])
def test_calibration_ignores_the_scale_of_the_scores(rescale):
    sample = simulate_sample({"a": Detector(1)})
    (boxes,) = sample.detections
    rescaled = replace(boxes, scores=rescale(boxes.scores))
    expected = DetectorCalibration.fit(sample, 0)(boxes).scores
    found = DetectorCalibration.fit(replace(sample, detections=(rescaled,)), 0)(rescaled).scores
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("sign", [1, -1])
def test_calibration_keeps_the_order_of_scores_far_past_their_range(sign):
    sample = simulate_sample({"a": Detector(1)})
    sample = replace(sample, detections=tuple(replace(b, scores=sign * b.scores) for b in sample.detections))
    rising = np.concatenate([[-1e20, -50], np.linspace(-2, 2, 200), [50, 1e20]])
    scores = DetectorCalibration.fit(sample, 0)(
        in_one_image(*([0, 0, 9, 9, score] for score in rising))
    ).scores
    assert (np.diff(scores) > 0).all()
    assert 0 < scores[0] < scores[-1] < 1


def test_a_cluster_takes_one_box_of_each_detector_and_weighs_it_by_probability_over_variance():
    first = in_one_image([0, 0, 10, 10, 0.8], [50, 50, 60, 60, 0.4])
    second = in_one_image([0, 0, 10, 11, 0.2], [1, 0, 11, 10, 0.6])
    clusters = gather([first, second], [1.0, 3.0], 0.5)
    assert clusters.cluster.tolist() == [0, 1, 2, 0]
    np.testing.assert_allclose(clusters.boxes.scores, [0.7, 0.2, 0.1])
    np.testing.assert_allclose(clusters.boxes.corners[0], [0.2, 0, 10.2, 10])


def test_a_sure_box_joins_the_object_and_not_its_faint_echo():
    first = in_one_image([0, 0, 10, 10, 0.9], [2, 0, 12, 10, 0.01])
    assert gather([first, in_one_image([2, 0, 12, 10, 0.9])], [1, 1], 0.5).cluster[-1] == 0


def test_placement_learns_which_detector_is_exact_at_which_size():
    rng = np.random.default_rng(0)
    objects = one_object_an_image(600, rng)
    small = sides(objects.corners) < 55
    detections = [
        replace(
            objects,
            corners=objects.corners + rng.normal(0, np.where(exact, 0.01, 0.06)) * sides(objects.corners),
        )
        for exact in (small, ~small)
    ]
    clusters = gather(detections, [1, 1], 0.5)
    placed = BoxPlacement.fit(clusters, objects.take(slice(300)))(clusters)

    def error(boxes):
        truth = objects.corners[boxes.images]
        return np.abs((boxes.corners - truth) / sides(truth))[boxes.images >= 300].mean()

    assert error(placed.boxes) < 0.55 * error(clusters.boxes)


def test_an_untouched_detector_keeps_its_corners_and_its_ap():
    sample = simulate_sample()
    fusion = Fusion.fit(sample, Design((1,), 0.5, untouched=True), "auto", np.arange(40), 0)
    fused, own = fusion.fuse(sample.detections, PLAIN_MEAN), sample.detections[1]
    np.testing.assert_array_equal(np.unique(fused.corners, axis=0), np.unique(own.corners, axis=0))
    assert PrecisionCurves.of(fused, sample.truth).score() == pytest.approx(
        PrecisionCurves.of(own, sample.truth).score()
    )


def test_an_image_is_fused_alike_whatever_images_come_with_it():
    sample, mix = simulate_sample(), Mix({"corrected": 1.0}, 0.0)
    fusion = Fusion.fit(sample, Design((0, 1, 2), 0.5), "auto", np.arange(40), 0)
    whole = fusion.fuse(sample.detections, mix)
    apart = concatenate([fusion.fuse(sample.within(np.arange(40) == i).detections, mix) for i in range(40)])
    np.testing.assert_array_equal(apart.corners, whole.corners)
    np.testing.assert_array_equal(apart.scores, whole.scores)


def test_many_classes_and_unequal_detectors_beat_the_best_one_and_weighted_boxes_fusion():
    detectors = {
        "good": Detector(1, 0.03, 1.5, temperature=3),
        "fair": Detector(2, 0.07, 0.5),
        "poor": Detector(3, 0.16, -0.5, 1.5, temperature=0.3),
    }
    fitted, new = (simulate_sample(detectors, 300, classes=40, seed=seed) for seed in (1, 2))
    fusion = Fusion.fit(fitted, Design((0, 1, 2), 0.5), "auto", np.arange(300), 0)
    fused = fusion.fuse(new.detections, Mix({"corrected": 1.0}, 0.0))
    ours, best, theirs = (
        PrecisionCurves.of(boxes, new.truth).score()
        for boxes in (fused, new.detections[0], weighted_and_plain_fusion(new.detections)[0])
    )
    assert ours > max(best, theirs) + 0.03


def walk(boxes, threshold, centre):
    """Each group's boxes by falling score, as lists of members, in the plainest way."""
    for group in np.unique(boxes.groups):
        own, clusters = boxes.take(boxes.groups == group), []
        for index in np.argsort(-own.scores, kind="stable"):
            centres = [centre(own.take(np.array(members))) for members in clusters]
            overlap = [mask.iou([own.bboxes[index]], [bbox], [0])[0, 0] for bbox in centres]
            if max(overlap, default=0) > threshold:
                clusters[np.argmax(overlap)].append(index)
            else:
                clusters.append([index])
        yield from (own.take(np.array(members)) for members in clusters)


def in_order(rows):
    return sorted(np.round(rows, 8).tolist())


def test_the_baselines_are_those_of_plain_loops():
    detections = simulate_sample(images=10).detections
    pooled = concatenate(detections)

    def weighted(members):
        return np.average(members.bboxes, axis=0, weights=members.scores)

    kept = [[*c.bboxes[0], c.scores[0]] for c in walk(pooled, 0.5, lambda members: members.bboxes[0])]
    clusters = [(c, c.scores.mean() * min(len(c), 3) / 3) for c in walk(pooled, 0.55, weighted)]
    expected = (
        kept,
        [[*weighted(c), s] for c, s in clusters],
        [[*c.bboxes.mean(axis=0), s] for c, s in clusters],
    )
    for boxes, rows in zip(
        (suppress(detections), *weighted_and_plain_fusion(detections)), expected, strict=True
    ):
        np.testing.assert_allclose(in_order(np.column_stack([boxes.bboxes, boxes.scores])), in_order(rows))


def path_of(values, noise):
    draws = np.random.default_rng(0).normal(0, noise, (len(values), 40))
    return [Selection(tuple(range(n + 1)), Estimate(value, draws[n])) for n, value in enumerate(values)]


@pytest.mark.parametrize(
    ("values", "noise", "kept"),
    [
        ([0.4, 0.45, 0.451, 0.451], 0.0, 2),
        ([0.4, 0.45, 0.451, 0.452], 0.004, 4),
        ([0.4, 0.402, 0.401], 0.004, 1),
        ([0.4, 0.39], 0.0, 1),
    ],
)
def test_detectors_are_added_on_a_clear_gain_and_given_up_on_a_clearly_small_one(values, noise, kept):
    assert len(enough(path_of(values, noise)).detectors) == kept


def test_under_a_budget_two_cheap_detectors_can_displace_the_best():
    def score(detectors):
        return Estimate(1 - np.prod([[0.5, 0.6, 0.6][index] for index in detectors]), np.zeros(2))

    room = SetLimits(costs=np.array([10.0, 4, 5]), budget=10)
    assert sorted(enough(grow([0, 1, 2], score, room)).detectors) == [1, 2]
