"""New boxes against the out-of-fold ones, when every file has the same slip, and the test annotations."""

from pathlib import Path

import numpy as np
import pytest

from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.inputs.coco.reader import READER
from tests.detectors import changed, save, save_split
from tests.support import typed_oof_section


def scenes(seed, images=40, frame=(640, 480), size=1.0, shares=(0.6, 0.3, 0.1)):
    """Category 1 is small, 3 large, and 0 is listed but has no objects."""
    rng = np.random.default_rng(seed)
    objects = []
    for image in np.repeat(np.arange(images), rng.integers(2, 9, images)).tolist():
        category = int(rng.choice([1, 2, 3], p=shares))
        sides = size * 20 * 2**category * np.exp(rng.normal(0, 0.15, 2))
        bbox = [*(rng.random(2) * np.maximum(frame - sides, 0)), *sides]
        objects.append({"image_id": 1000 * seed + image, "category_id": category, "bbox": bbox})
    return {
        "images": [{"id": 1000 * seed + i, "width": frame[0], "height": frame[1]} for i in range(images)],
        "categories": [{"id": category} for category in range(4)],
        "annotations": objects,
    }


def detected(labels):
    rng = np.random.default_rng(0)
    return {
        name: [
            box | {"bbox": (box["bbox"] + rng.normal(size=4)).tolist(), "score": rng.uniform(0.2, 1)}
            for box in labels["annotations"]
        ]
        for name in "ab"
    }


@pytest.fixture(scope="module")
def oof(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profile") / "oof"
    save_split(folder, labels := scenes(0, 60), detected(labels))
    with READER.read_oof([str(folder)], OofSettings(labels=f"{folder}.json"), Runtime()) as reading:
        return {**reading.understood, "models": reading.pool.models}


@pytest.fixture
def read(oof):

    def run(results, required="ab", trust=(), oof=oof):
        save_split("new", {}, results)
        expected = Expected(
            typed_oof_section(**oof), list(required), sorted(set("ab") - set(required)), trust=trust
        )
        with READER.read_new(["new"], expected, Runtime()) as reading:
            return reading

    return run


def scaled(across, down):
    return {"bbox": lambda box: (np.array(box) * [across, down, across, down]).tolist()}


@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        ({"category_id": lambda category: category - 1}, "shifted by -1"),
        ({"category_id": {1: 3, 2: 1, 3: 2}.get}, "in another order"),
        (scaled(0.6, 0.6), "resized images"),
        (scaled(2, 2), "resized images"),
        (scaled(1, 4 / 3), "resized images"),
        ({"bbox": lambda b: [b[0] + b[2] / 2, b[1] + b[3] / 2, b[2], b[3]]}, "centres"),
    ],
)
def test_a_slip_in_every_file_is_named(read, slip, cause):
    results = {name: changed(boxes, **slip) for name, boxes in detected(scenes(1)).items()}
    with pytest.raises(InputError, match=rf"{cause}.*--trust '\*'"):
        read(results)
    read(results, trust=["*"])


@pytest.mark.parametrize("seed", range(1, 31))
def test_other_frames_sizes_balances_thresholds_and_small_batches_pass(read, seed):
    rng = np.random.default_rng(seed)
    change = [
        {"frame": (1920, 1080)},
        {"frame": (480, 640)},
        {"size": 0.4},
        {"size": 1.7},
        {"frame": (800, 600), "size": 1.25},
        {},
    ][seed % 6]
    labels = scenes(seed, int(rng.choice([1, 5, 12, 60])), shares=rng.dirichlet([0.5] * 3), **change)
    cut = rng.choice([0, 0.5])
    results = {name: [b for b in boxes if b["score"] > cut] for name, boxes in detected(labels).items()}
    assert read(results).understood["detectors"]["a"] == {"boxes": len(results["a"])}


def test_listed_image_sizes_tell_larger_images_from_resized_boxes(read):
    labels = scenes(1, frame=(1280, 960), size=2)
    save("new/images.json", labels | {"annotations": []})
    assert read(detected(labels)).label_fault is None
    with pytest.raises(InputError, match="for the size of their images"):
        read(detected(scenes(1)))


def test_a_blend_without_profiles_still_reads(read, oof):
    bare = {name: {"score_quantiles": own["score_quantiles"]} for name, own in oof["detectors"].items()}
    assert read(detected(scenes(1)), oof=oof | {"detectors": bare}).pool.models == ("a", "b")


def test_a_fault_in_a_dropped_detector_only_leaves_it_out(read):
    save("new/labels.json", labels := scenes(1))
    results = detected(labels)
    assert read(results, required="a").pool.models == ("a", "b")
    for spoilt in (changed(results["b"], **scaled(0.5, 0.5)), [{"bbox": "none"}]):
        pool = read(results | {"b": spoilt}, required="a").pool
        assert (pool.models, pool.labels is None) == (("a",), False)


LABELS = scenes(1)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (LABELS | {"images": LABELS["images"][1:]}, "lacks 1 of the results' 40 image ids"),
        (
            LABELS | {"annotations": changed(LABELS["annotations"], category_id=lambda c: c + 5)},
            "category ids",
        ),
        (LABELS | {"annotations": [{"image_id": 1000}]}, "not in COCO's format"),
        ({key: LABELS[key] + scenes(2)[key] for key in LABELS}, "No detector has a box"),
    ],
    ids=["an image short", "other categories", "broken", "too many images"],
)
def test_annotations_that_cannot_be_used_give_their_fault(read, labels, cause):
    save("new/labels.json", labels)
    reading = read(detected(LABELS))
    assert cause in reading.label_fault
    assert reading.pool.labels is None


def test_the_fitted_annotations_are_no_fault_and_scores_of_1_hide_no_labels(read):
    save("new/oof.json", scenes(0, 60))
    reading = read(detected(LABELS))
    assert (reading.label_fault, reading.pool.labels) == (None, None)
    Path("new/oof.json").unlink()
    save("new/labels.json", LABELS | {"annotations": [box | {"score": 1} for box in LABELS["annotations"]]})
    assert read(detected(LABELS)).pool.labels is not None
