"""COCO files as people write them, and their mistakes."""

import gzip
import json
import re
from pathlib import Path

import numpy as np
import pytest

from corestack_cli.inputs.coco import raw_boxes
from tests.detectors import TRIO, changed, coco_scores, load, random_boxes, save, save_split, simulate
from tests.support import read_manifest, run_corestack

LABELS, RESULTS = simulate(images=25)
TEST_LABELS, TEST_RESULTS = simulate(images=15, seed=2, first_id=101)
LAYOUTS = {
    "corners": lambda b: [b[0], b[1], b[0] + b[2], b[1] + b[3]],
    "centres": lambda b: [b[0] + b[2] / 2, b[1] + b[3] / 2, b[2], b[3]],
    "rows first": lambda b: [b[1], b[0], b[1] + b[3], b[0] + b[2]],
    "swapped corners": lambda b: [b[0] + b[2], b[1] + b[3], b[0], b[1]],
    "ranges": lambda b: [b[0], b[0] + b[2], b[1], b[1] + b[3]],
    "fractions": lambda b: [b[0] / 640, b[1] / 480, b[2] / 640, b[3] / 480],
}


def gather(corestack, *options, labels=LABELS, status=0, **results):
    save_split("oof", labels, RESULTS | results)
    return corestack("oof", "oof", "--labels", "oof.json", "-o", "pool.zarr", *options, status=status)


def understood():
    return read_manifest("pool.yaml")["oof"]


def expected_scores(labels=LABELS):
    return pytest.approx({name: coco_scores(labels, boxes)["ap"] for name, boxes in RESULTS.items()})


@pytest.fixture(scope="module")
def blend(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blend")
    save_split(folder / "oof", LABELS, RESULTS)
    run_corestack("oof", folder / "oof", "--labels", folder / "oof.json", "-o", folder / "preds.zarr")
    run_corestack("fit", folder / "preds.zarr")
    run_corestack("blend", folder / "preds.fit.zarr")
    return folder / "preds.blend.zarr"


@pytest.fixture
def predict(corestack, blend):
    def run(*options, status=0, **results):
        save_split("test", TEST_LABELS, TEST_RESULTS | results)
        return corestack("predict", blend, "test", *options, status=status)

    return run


def test_each_detector_is_scored_as_pycocotools_scores_it(corestack):
    crowded = LABELS | {
        "annotations": changed(LABELS["annotations"][:9], iscrowd=lambda _: 1) + LABELS["annotations"][9:]
    }
    gather(corestack, labels=crowded)
    assert (understood()["task"], understood()["crowds"]) == ("detection", 9)
    assert understood()["scores"] == expected_scores(crowded)


def test_bare_annotations_and_other_wrappings_give_the_same_scores(corestack):
    bare = [{key: box[key] for key in ("image_id", "category_id", "bbox")} for box in LABELS["annotations"]]
    save("oof/labels.json", {"annotations": bare})
    save("oof/notes.json", {"epochs": 12})
    save("oof/a.json", {"annotations": changed(RESULTS["a"], image_id=str, category_id=float)})
    Path("oof/b.json.gz").write_bytes(gzip.compress(json.dumps(RESULTS["b"]).encode()))
    masked = [box | {"segmentation": {"size": [9, 9], "counts": "abc"}} for box in RESULTS["c"]]
    Path("oof/c.json").write_text(json.dumps(masked, indent=1), encoding="utf-8-sig")
    corestack("oof", "oof", "-o", "pool.zarr")
    assert understood()["scores"] == expected_scores()
    assert list(understood()["skipped"]) == ["notes.json"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("b.json", json.dumps({"epoch": 3, "predictions": RESULTS["b"]}).encode()),
        ("b.jsonl", "\n".join(map(json.dumps, RESULTS["b"])).encode()),
        ("b.json", json.dumps(RESULTS["b"]).encode("utf-16")),
        ("b.json", json.dumps(changed(RESULTS["b"], score=str, bbox=lambda b: list(map(str, b)))).encode()),
    ],
    ids=["under a key", "lines", "utf-16", "numbers as text"],
)
def test_results_are_read_however_they_are_spelt(corestack, name, content):
    save_split("oof", LABELS, {"a": RESULTS["a"], "c": RESULTS["c"], "metrics": {"bbox": {"AP": 40}}})
    Path("oof", name).write_bytes(content)
    corestack("oof", "oof", "--labels", "oof.json", "-o", "pool.zarr")
    assert understood()["scores"] == expected_scores()


def test_images_may_be_named_by_their_files(corestack):
    images = [entry | {"file_name": f"val/{entry['id'] + 500:06}.jpg"} for entry in LABELS["images"]]
    by_stem = changed(RESULTS["a"], image_id=lambda image: image + 500)
    by_name = changed(RESULTS["b"], image_id=lambda image: f"{image + 500:06}.jpg")
    gather(corestack, labels=LABELS | {"images": images}, a=by_stem, b=by_name)
    assert understood()["scores"] == expected_scores()


def test_annotations_of_unlisted_images_are_left_out(corestack):
    gather(corestack, labels=LABELS | {"annotations": TEST_LABELS["annotations"] + LABELS["annotations"]})
    assert understood()["scores"] == expected_scores()


def test_flat_and_repeated_boxes_are_dropped_with_a_count(corestack):
    flat = changed(RESULTS["a"][:3], bbox=lambda b: [*b[:2], 0, b[3]])
    negative = changed(RESULTS["a"][:1], bbox=lambda b: [*b[:2], -5, -5])
    finished = gather(
        corestack, a=[*changed(RESULTS["a"][:7], score=lambda s: s / 2), *flat, *negative, *RESULTS["a"]]
    )
    counts = understood()["detectors"]["a"]
    assert (counts["boxes"], counts["without_area"], counts["repeated"]) == (len(RESULTS["a"]), 3, 7)
    assert "dropped 3 of its boxes for having no area" in finished.err
    assert "dropped 1 of its boxes for having swapped corners" in finished.err
    assert understood()["scores"] == expected_scores()


def test_objects_of_no_area_count_as_missed_as_in_pycocotools(corestack):
    flat = changed(LABELS["annotations"][:12], bbox=lambda b: [*b[:2], 0, b[3]], area=lambda _: 0)
    labels = LABELS | {"annotations": flat + LABELS["annotations"][12:]}
    assert "12 of its objects have no area" in gather(corestack, labels=labels).err
    assert understood()["scores"] == expected_scores(labels)
    corestack("fit", "pool.zarr")
    corestack("blend", "pool.fit.zarr")
    report = corestack("report", "pool.blend.zarr", "--json").json
    assert report["methods"]["best_single"] == pytest.approx(coco_scores(labels, RESULTS["a"]))


def test_negative_sizes_are_named_as_swapped_corners(corestack, predict):
    def swapped(boxes):
        return changed(boxes[::3], bbox=lambda b: [b[0] + b[2], b[1], -b[2], b[3]]) + boxes[1::3]

    labels = LABELS | {"annotations": swapped(LABELS["annotations"])}
    for file, finished in (
        ("oof.json", gather(corestack, labels=labels, status=2)),
        ("b.json", gather(corestack, b=swapped(RESULTS["b"]), status=2)),
        ("b.json", predict(b=swapped(TEST_RESULTS["b"]), status=2)),
    ):
        assert re.search(rf"{file}: \d+ of its \d+ boxes have swapped corners", finished.err)


@pytest.mark.parametrize("layout", ["corners", "centres"])
def test_annotations_in_another_layout_are_blamed_without_the_images_sizes(corestack, layout):
    labels = {"annotations": changed(LABELS["annotations"], bbox=LAYOUTS[layout])}
    assert f"oof.json: its boxes look like {layout}" in gather(corestack, labels=labels, status=2).err


def test_boxes_that_overrun_the_image_are_kept_as_they_are(corestack):
    gather(corestack, a=RESULTS["a"] + changed(RESULTS["a"][:2], bbox=lambda b: [-30, b[1], 700, b[3]]))
    assert (understood()["overrunning"], understood()["detectors"]["a"]["boxes"]) == (
        2,
        len(RESULTS["a"]) + 2,
    )


def test_a_file_for_each_fold_is_joined_and_gives_the_folds(corestack):
    save("oof.json", LABELS)
    for name, boxes in RESULTS.items():
        for fold in range(3):
            save(f"oof/{name}_fold{fold}.json", [box for box in boxes if box["image_id"] % 3 == fold])
    corestack("oof", "oof", "--labels", "oof.json", "-o", "pool.zarr")
    assert understood()["scores"] == expected_scores()
    assert corestack("fit", "pool.zarr", "--json").json["fit"]["folds"] == 3

    save("oof/a_fold0.json", RESULTS["a"])
    assert (
        "one set of boxes an image"
        in corestack("oof", "oof", "--labels", "oof.json", "-o", "p.zarr", status=2).err
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_boxes_in_another_layout_are_refused_with_the_cause(corestack, predict, layout):
    for finished in (
        gather(corestack, b=changed(RESULTS["b"], bbox=LAYOUTS[layout]), status=2),
        predict(b=changed(TEST_RESULTS["b"], bbox=LAYOUTS[layout]), status=2),
    ):
        assert f"b.json: its boxes look like {layout}" in finished.err


def test_corners_are_refused_when_every_file_has_them(corestack, predict):
    cornered = {name: changed(boxes, bbox=LAYOUTS["corners"]) for name, boxes in TEST_RESULTS.items()}
    assert "look like corners" in predict(status=2, **cornered).err
    labels = LABELS | {"annotations": changed(LABELS["annotations"], bbox=LAYOUTS["corners"])}
    assert "oof.json: its boxes look like corners" in gather(corestack, labels=labels, status=2).err


def test_large_objects_near_the_origin_are_not_taken_for_corners(corestack):
    def enlarged(records):
        return changed(records, bbox=lambda b: [b[0] / 20, b[1] / 20, b[2] + 100, b[3] + 100])

    labels = LABELS | {"annotations": enlarged(LABELS["annotations"])}
    gather(corestack, labels=labels, **{name: enlarged(boxes) for name, boxes in RESULTS.items()})
    assert understood()["corner_share"] == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(RESULTS["b"])[:-40], "not valid JSON"),
        ("", "is empty"),
        ("version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (json.dumps(changed(RESULTS["b"], score=lambda _: "nan")), "box 1 has a score"),
        (json.dumps(changed(RESULTS["b"], score=lambda _: float("nan"))), "holds NaN"),
        (json.dumps(changed(RESULTS["b"], bbox=lambda b: b[:3])), "$[0].bbox"),
        (json.dumps(changed(RESULTS["b"], bbox=lambda b: [1e300, *b[1:]])), "box 1 has a coordinate beyond"),
        (json.dumps(LABELS["annotations"]), "missing required field `score`"),
        (json.dumps(changed(RESULTS["b"], category_id=lambda c: c - 1)), "class indices"),
        (json.dumps(TEST_RESULTS["b"]), "same split"),
        (json.dumps(RESULTS["b"][:1] * 10_001), "more than 10,000 boxes"),
        ('[{"bbox": [1, 1, 5, 5], "mask": ' + "[" * 100_000, "not valid JSON"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_by_name(corestack, text, cause):
    save_split("oof", LABELS, RESULTS)
    Path("oof/b.json").write_text(text)
    finished = corestack("oof", "oof", "--labels", "oof.json", "-o", "pool.zarr", status=2)
    assert "b.json" in finished.err
    assert cause in finished.err
    assert not Path("pool.yaml").exists()


def test_too_little_memory_is_refused_before_reading(corestack):
    assert "Reading the COCO files needs about" in gather(corestack, "--memory", "1MB", status=2).err


def test_a_file_past_the_limit_is_refused_unread(corestack, monkeypatch):
    monkeypatch.setattr(raw_boxes, "MOST_BYTES", 1000)
    assert "more than 1,000 bytes" in gather(corestack, "--task", "detection", status=2).err


@pytest.mark.parametrize(
    ("results", "cause"),
    [
        ([], "no box for"),
        ([box for box in RESULTS["b"] if box["image_id"] % 3], "has every fold"),
        (changed(RESULTS["b"], category_id=lambda c: (c + 1) % 3 + 1), "category ids may be shifted"),
        (changed(RESULTS["b"], category_id={1: 2, 2: 1, 3: 3}.get), "in another order"),
        ([box | {"score": 0.9} for box in LABELS["annotations"]], "b looks leaked"),
        (changed(RESULTS["b"], bbox=lambda b: [0.8 * side for side in b]), "divided by 0.8"),
        (random_boxes(LABELS), "surest boxes lie on an object"),
    ],
    ids=["empty", "a fold short", "shifted", "swapped", "leaked", "resized", "astray"],
)
def test_a_doubtful_detector_is_refused_unless_trusted_or_dropped(corestack, results, cause):
    message = gather(corestack, b=results, status=2).err
    assert all(part in message for part in ("b.json", cause, "--trust b", "--drop b"))
    for option, models in (("--trust", ["a", "b", "c"]), ("--drop", ["a", "c"])):
        gather(corestack, option, "b", b=results)
        assert understood()["models"] == models


def test_annotations_of_images_that_no_detector_saw_are_refused(corestack):
    labels = LABELS | {key: LABELS[key] + TEST_LABELS[key] for key in ("images", "annotations")}
    assert "No detector has a box for" in gather(corestack, labels=labels, status=2).err
    gather(corestack, "--trust", "*", labels=labels)


def test_a_pool_without_any_precision_is_refused(corestack):
    labels, results = simulate(images=10)
    results = {name: changed(boxes, bbox=lambda b: [*b[:2], 3, 3]) for name, boxes in results.items()}
    message = gather(corestack, labels=labels, status=2, **results).err
    assert "no detector has an AP above" in message


def test_detectors_of_different_classes_are_not_taken_for_strays(corestack):
    labels, results = simulate(images=80)
    own = {name: [b for b in results[name] if b["category_id"] == c] for c, name in enumerate(results, 1)}
    gather(corestack, labels=labels, **own)
    corestack("oof", "oof", "-o", "bare.zarr")


@pytest.mark.parametrize(
    "option", [["--label-col", "y"], ["--weight-col", "w"], ["--ignore-label", "0"], ["--align"]]
)
def test_options_for_rows_are_refused_by_oof(corestack, option):
    assert f"{option[0]} does not apply to detection" in gather(corestack, *option, status=2).err


@pytest.mark.parametrize(
    "option", [["--uncertainty"], ["--on-shift", "fail"], ["--write", "labels"], ["-o", "x.csv"]]
)
def test_options_for_rows_are_refused_by_predict(predict, option):
    assert option[0] in predict(*option, status=2).err


def test_test_files_of_the_wrong_kind_are_refused(corestack, blend, predict):
    assert "shares none of its" in predict(b=RESULTS["b"], status=2).err
    shifted = changed(TEST_RESULTS["b"], category_id=lambda c: (c + 1) % 3 + 1)
    assert "b.json" in predict(b=shifted, status=2).err
    Path("test/b.json").unlink()
    assert "needs the boxes of b," in corestack("predict", blend, "test", status=2).err


@pytest.mark.parametrize("rescale", [lambda s: 100 * s, lambda s: float(np.log(s / (1 - s)))])
def test_percentages_and_logits_are_converted_exactly(predict, rescale):
    clean, converted = predict(), predict(a=changed(TEST_RESULTS["a"], score=rescale))
    assert "a.json: its scores are" in converted.err
    assert coco_scores(TEST_LABELS, converted.json) == pytest.approx(
        coco_scores(TEST_LABELS, clean.json), abs=1e-6
    )


@pytest.mark.parametrize(
    ("rescale", "cause"),
    [
        (lambda s: s / 5, "times as large"),
        (lambda s: 5 * s, "times as large"),
        (lambda s: 1 / (1 + np.exp(-s)), "like sigmoids"),
        (lambda s: 1, "like a placeholder"),
        (lambda s: s - 7, "but out of fold from"),
    ],
)
def test_scores_on_another_scale_are_refused(predict, rescale, cause):
    rescaled = changed(TEST_RESULTS["a"], score=rescale)
    assert cause in predict(a=rescaled, status=2).err
    predict("--trust", "a", a=rescaled)


def test_second_guesses_at_the_class_are_not_taken_for_shifted_ids(corestack):
    labels, results = simulate(images=25, classes=30)
    guesses = [
        box | {"category_id": (box["category_id"] + step - 1) % 30 + 1, "score": box["score"] * 0.99**step}
        for box in results["b"]
        for step in range(10)
    ]
    gather(corestack, labels=labels, **(results | {"b": guesses}))


@pytest.mark.parametrize(
    ("results", "cause"),
    [
        (changed(TEST_RESULTS["b"], bbox=lambda b: [0.85 * side for side in b]), "resized images"),
        ([box for box in TEST_RESULTS["b"] if box["image_id"] < 103], "no box for"),
    ],
    ids=["resized", "cut short"],
)
def test_a_test_file_unlike_the_others_is_refused(predict, results, cause):
    message = predict(b=results, status=2).err
    assert "b.json: judged by the other detectors" in message
    assert cause in message


def test_nothing_detected_gives_nothing(predict):
    assert predict(a=[], b=[], c=[]).json == []
    assert len(predict(a=[], b=[], c=TEST_RESULTS["c"][:1]).json) == 1


@pytest.mark.parametrize(
    "rename", [lambda i: 2**70 + 1000 * i, lambda i: f"{i:05}", lambda i: f'fr"ame é/{i}' if i % 2 else -i]
)
def test_ids_are_written_back_as_they_came(corestack, predict, rename):
    def renamed(records):
        return changed(records, image_id=rename, category_id=rename)

    lists = {key: changed(LABELS[key], id=rename) for key in ("images", "categories")}
    labels = lists | {"annotations": renamed(LABELS["annotations"])}
    gather(corestack, labels=labels, **{name: renamed(boxes) for name, boxes in RESULTS.items()})
    corestack("fit", "pool.zarr")
    corestack("blend", "pool.fit.zarr")
    save_split("new", {}, {name: renamed(boxes) for name, boxes in TEST_RESULTS.items()})
    corestack("predict", "pool.blend.zarr", "new", "-o", "fused.json")

    def places(records):
        return {(box["image_id"], box["category_id"]) for box in records}

    assert places(load("fused.json")) == places(renamed(predict().json))


def test_test_files_are_matched_when_the_splits_have_endings_of_their_own(corestack):
    save("gt_meta.json", LABELS)
    for name in TRIO:
        save(f"net_{name}_meta.json", RESULTS[name])
    save("net_a_test.json", TEST_RESULTS["a"])
    corestack("oof", "*_meta.json", "--labels", "gt_meta.json", "-o", "pool.zarr")
    corestack("prune", "pool.zarr", "--max-models", "1")
    corestack("fit", "pool.pruned.zarr")
    corestack("blend", "pool.fit.zarr")
    for source in ("net_a_test.json", "."):
        assert len(corestack("predict", "pool.blend.zarr", source).json) == len(TEST_RESULTS["a"])
