"""Detection through the commands."""

from pathlib import Path

import pytest

from benchmarks.simulated_detectors import Detector
from corestack_cli.methods.assessment.bootstrap import Bootstrap
from corestack_cli.methods.detection import slots
from tests.detectors import TRIO, changed, coco_scores, load, random_boxes, save_split, simulate
from tests.support import SAMPLES, read_manifest, run_corestack

LABELS, RESULTS = simulate()
TEST_LABELS, TEST_RESULTS = simulate(seed=2, first_id=101)


def fuse(*options, results=RESULTS, tests=TEST_RESULTS, labels=LABELS, folder=Path(), oof=(), trust=None):
    """Every stage up to `predict`, with `options` for `prune`. Gives the manifest and the fused boxes."""
    trusted = [] if trust is None else ["--trust", trust]
    save_split(folder / "oof", labels, results)
    save_split(folder / "test", TEST_LABELS, tests)
    run_corestack(
        "oof", folder / "oof", "--labels", folder / "oof.json", "-o", folder / "preds.zarr", *oof, *trusted
    )
    run_corestack("prune", folder / "preds.zarr", *options)
    run_corestack("fit", folder / "preds.pruned.zarr")
    run_corestack("blend", folder / "preds.fit.zarr")
    run_corestack(
        "predict", folder / "preds.blend.zarr", folder / "test", "-o", folder / "fused.json", *trusted
    )
    return read_manifest(folder / "preds.blend.yaml"), load(folder / "fused.json")


def ap(results):
    return coco_scores(TEST_LABELS, results)["ap"]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    (folder / "costs.csv").write_text("model,cost\na,10\nb,4\nc,4\n")
    return folder, *fuse(folder=folder, oof=["--costs", folder / "costs.csv"])


def test_the_blend_beats_every_detector_and_the_manifest_keeps_its_contract(job):
    _, manifest, fused = job
    assert ap(fused) > max(map(ap, TEST_RESULTS.values())) + 0.05
    assert sorted(manifest["prune"]["retained"]) == ["a", "b", "c"]
    assert 0 < manifest["prune"]["tau"] <= 1
    assert manifest["fit"]["lambda_star"] > 0
    assert sum(manifest["blend"]["weights"].values()) == pytest.approx(1)
    assert max(manifest["blend"]["shares"], key=manifest["blend"]["shares"].get) == "a"


def test_the_report_scores_test_images_as_pycocotools_does(corestack, job):
    folder, _, fused = job
    corestack("oof", folder / "test", "--labels", folder / "test.json", "-o", "test.zarr")
    report = corestack(
        "report", folder / "preds.blend.zarr", "--test", "test.zarr", "-o", "r.zarr", "--json"
    ).json
    assert report["methods"]["blend"] == pytest.approx(coco_scores(TEST_LABELS, fused), abs=1e-3)
    assert report["methods"]["best_single"] == pytest.approx(coco_scores(TEST_LABELS, TEST_RESULTS["a"]))
    assert report["methods"]["nms"]["ap"] < report["methods"]["wbf"]["ap"]
    assert 0 < report["gain"]["interval"][0] < report["gain"]["estimate"] < report["gain"]["interval"][1]


@pytest.mark.parametrize(("most_boxes", "named"), [(10**6, "by faster-coco-eval"), (10, "own evaluator")])
def test_the_report_names_its_evaluator(corestack, job, monkeypatch, most_boxes, named):
    monkeypatch.setattr("corestack_cli.reporting.detection.coco_eval._MOST_BOXES_IN_ALL", most_boxes)
    report = corestack("report", job[0] / "preds.blend.zarr", "-o", "r.zarr", "--json").json
    assert named in report["tables"]["classes"]["note"]
    assert report["methods"]["best_single"] == pytest.approx(coco_scores(LABELS, RESULTS["a"]))


def test_boxes_without_annotations_are_neither_fitted_nor_scored(corestack, job):
    blend, boxes = job[0] / "preds.blend.zarr", job[0] / "test"
    corestack("oof", boxes, "-o", "bare.zarr")
    for command in (["prune"], ["fit"], ["report", blend, "-o", "r.zarr", "--test"]):
        assert "has no labels" in corestack(*command, "bare.zarr", status=2).err
    assert "has no labels" in corestack("report", blend, "-o", "r.zarr", "--test", boxes, status=2).err


@pytest.mark.parametrize("seen", [False, True])
def test_test_images_count_as_seen_by_their_annotations_and_not_their_ids_alone(corestack, job, seen):
    labels, results = simulate(seed=1 if seen else 2)
    nudged = changed(labels["annotations"], bbox=lambda box: [box[0] + 1, *box[1:]])
    save_split(Path("new"), labels | {"annotations": nudged}, {k: v[::2] for k, v in results.items()})
    corestack("oof", "new", "--labels", "new.json", "-o", "new.zarr")
    blend = job[0] / "preds.blend.zarr"
    report = corestack("report", blend, "--test", "new.zarr", "-o", "r.zarr", status=2 if seen else 0)
    assert ("was fitted on" in report.err) == seen


def test_the_cross_fitted_boxes_have_the_score_in_the_manifest(corestack, job):
    folder, manifest, _ = job
    boxes = corestack("predict", folder / "preds.blend.zarr", "--oof").json
    assert coco_scores(LABELS, boxes)["ap"] == pytest.approx(manifest["blend"]["score"], abs=1e-3)


def test_blocks_threads_and_a_pool_store_change_nothing(corestack, job, monkeypatch):
    folder, _, fused = job
    monkeypatch.setattr(slots, "_SLOTS_A_BLOCK", 50)
    corestack("oof", folder / "test", "-o", "unlabelled.zarr")
    assert corestack("predict", folder / "preds.blend.zarr", "unlabelled.zarr", "--jobs", "2").json == fused


def test_rescaled_scores_a_copy_and_random_boxes_change_nothing(job):
    def spoilt(labels, results):
        rescaled = changed(results["b"], score=lambda score: 40 * score**2 - 3)
        return results | {"b": rescaled, "copy": results["c"], "random": random_boxes(labels)}

    manifest, fused = fuse(
        results=spoilt(LABELS, RESULTS), tests=spoilt(TEST_LABELS, TEST_RESULTS), trust="random"
    )
    assert sorted(manifest["prune"]["dropped"]) == ["copy", "random"]
    assert ap(fused) == pytest.approx(ap(job[2]), abs=0.002)


def test_a_detector_that_nothing_improves_is_left_untouched():
    def pool(labels):
        exact = [box | {"score": 1 / box["id"]} for box in labels["annotations"]]
        return {"exact": exact[::2], "random": random_boxes(labels)}

    manifest, fused = fuse(
        "--keep", "random", "--keep", "exact", results=pool(LABELS), tests=pool(TEST_LABELS), trust="*"
    )
    assert manifest["fit"]["untouched"] == "exact"
    assert manifest["blend"]["score"] == manifest["prune"]["scores"]["exact"]
    assert sorted(box["bbox"] for box in fused) == sorted(box["bbox"] for box in pool(TEST_LABELS)["exact"])


def test_much_worse_detectors_do_not_drag_the_good_one_down():
    detectors = {"good": Detector(1, 0.02, 2.0)} | {
        f"bad{n}": Detector(n, 0.2, -1.5, 2.0, 0.3) for n in (2, 3, 4)
    }
    tests = simulate(detectors, seed=2, first_id=101)[1]
    assert ap(fuse(results=simulate(detectors)[1], tests=tests)[1]) >= ap(tests["good"]) - 1e-9


@pytest.mark.parametrize(("recipe", "method"), [("paper", "laplace"), ("prototype", "inverse-rmse")])
def test_the_published_recipes_fuse_boxes(recipe, method):
    manifest, fused = fuse("--recipe", recipe, "--keep", "b")
    assert (manifest["prune"]["tau"], manifest["blend"]["method"]) == (0.85, method)
    assert set(manifest["blend"]["weights"]) == {"ridge", "lasso", "elastic_net"}
    assert ap(fused) > ap(TEST_RESULTS["a"])


@pytest.mark.parametrize(
    ("options", "retained"),
    [
        (["--max-models", "1"], {"a"}),
        (["--max-models", "1", "--keep", "c"], {"c"}),
        (["--drop", "a"], {"b", "c"}),
        (["--budget", "10"], {"b", "c"}),
        (["--tau", "0.01"], {"a"}),
        (["--tau", "1", "--metric", "ap75"], {"a", "b", "c"}),
    ],
)
def test_prune_obeys_its_limits(corestack, job, options, retained):
    corestack("prune", job[0] / "preds.zarr", *options, "-o", "preds.pruned.zarr")
    prune = read_manifest("preds.pruned.yaml")["prune"]
    assert (set(prune["retained"]), set(prune["dropped"])) == (retained, set(TRIO) - retained)


@pytest.mark.parametrize("ordered", [False, True])
def test_a_fold_is_fused_without_its_own_annotations(corestack, monkeypatch, ordered):
    monkeypatch.setattr("corestack_cli.tasks.detection.fitting.IOUS", (0.5,))
    labels = LABELS | {"images": [image | {"video": (image["id"] - 1) // 10} for image in LABELS["images"]]}
    moved = [
        box | {"bbox": [box["bbox"][0] + 3 * (box["image_id"] > 30), *box["bbox"][1:]]}
        for box in labels["annotations"]
    ]
    options, cross_fitted = ["--fold-col", "video", *["--time-ordered"] * ordered], []
    for variant in (labels, labels | {"annotations": moved}):
        fuse("--tau", "1", labels=variant, oof=options)
        boxes = corestack("predict", "preds.blend.zarr", "--oof").json
        cross_fitted.append(
            [[b["bbox"] for b in boxes if (b["image_id"] > 30) == last] for last in (False, True)]
        )
    (others, own), (others_after, own_after) = cross_fitted
    assert sorted(own) == sorted(own_after)
    assert (sorted(others) == sorted(others_after)) == ordered


@pytest.mark.parametrize("recipe", ["auto", "paper"])
def test_one_image_and_a_detector_without_boxes_still_give_a_blend(recipe):
    labels, results = simulate(images=1)
    _, fused = fuse(
        "--recipe",
        recipe,
        labels=labels,
        results=results | {"c": []},
        tests=TEST_RESULTS | {"c": []},
        trust="c",
    )
    assert ap(fused) > 0.2


def test_a_nested_report_prunes_and_fits_again_without_each_fold(corestack):
    labels = LABELS | {"images": [image | {"half": image["id"] % 2} for image in LABELS["images"]]}
    manifest, _ = fuse("--max-models", "2", labels=labels, oof=["--fold-col", "half"])
    report = corestack("report", "preds.blend.zarr", "--nested", "--json").json
    assert report["basis"] == "nested"
    assert report["methods"]["blend"]["ap"] == pytest.approx(manifest["blend"]["score"], abs=0.05)
    assert report["methods"]["best_single"] == pytest.approx(coco_scores(LABELS, RESULTS["a"]))


def test_a_nested_report_picks_again_among_the_detectors_own_scores(corestack, monkeypatch):
    contenders = []

    def optimism(_, statistics, higher_is_better):
        contenders.extend(statistic.value for statistic in statistics)
        return 0.0

    monkeypatch.setattr(Bootstrap, "optimism", optimism)
    labels = LABELS | {"images": [image | {"half": image["id"] % 2} for image in LABELS["images"]]}
    fuse("--max-models", "1", labels=labels, oof=["--fold-col", "half"])
    corestack("report", "preds.blend.zarr", "--nested")
    expected = [coco_scores(LABELS, boxes)["ap"] for boxes in RESULTS.values()]
    assert sorted(contenders) == pytest.approx(sorted(expected))


def test_the_sample_runs(corestack):
    sample = SAMPLES / "detection"
    corestack(
        "run",
        sample / "oof",
        "--labels",
        sample / "train.json",
        "--test",
        sample / "test",
        "-o",
        "out",
    )
    labels = load(sample / "test_labels.json")
    best = coco_scores(labels, load(sample / "test/large.json"))["ap"]
    assert coco_scores(labels, load("out/predictions.json"))["ap"] > best
    corestack("oof", sample / "test", "--labels", sample / "test_labels.json", "-o", "test.zarr")
    report = corestack("report", "out/preds.blend.zarr", "--test", "test.zarr", "--json").json
    assert "tiny" in set(report["about"]["wbf"]["models"]) - set(report["about"]["blend"]["models"])
    assert "weighted boxes fusion" in Path("out/report.html").read_text(encoding="utf-8")
