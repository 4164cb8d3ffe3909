"""`--against` compares what each release would have delivered."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

from corestack_cli import ensemble
from tests.stages.report.jobs import OOF, QUICKLY, TEST, make_blend, make_pool
from tests.support import ROOT, SAMPLES, read_manifest, run_corestack, simulate

GOOD, LABELS = simulate("regression", models=2, rows=600)
SHARED_ERROR = 1.2 * np.random.default_rng(1).normal(size=600)
WORSE = {name: values + SHARED_ERROR for name, values in GOOD.items()}
ALL = np.arange(600)


def pool_of(name, predictions, rows, ids=True):
    return make_pool(f"{name}.zarr", predictions, LABELS, rows, [f"r{n}" for n in ALL[rows]] if ids else None)


def release(name, predictions, *options):
    """A blend with a report beside it, and its test pool."""
    blend = make_blend(pool_of(name, predictions, OOF), *options)
    test = pool_of(f"{name}_test", predictions, TEST)
    run_corestack("report", blend, "--test", test)
    return blend, test


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    return release(tmp_path_factory.mktemp("good") / "preds", GOOD)


@pytest.fixture(scope="module")
def worse(tmp_path_factory):
    return release(tmp_path_factory.mktemp("worse") / "preds", WORSE, "--metric", "mae")


@pytest.fixture
def against(report):
    def against(new, old, *options, status=0):
        return report(new, "--against", old, "--json", *options, status=status).json["against"]

    return against


def delivered(blend, source):
    run_corestack("predict", blend, source, "-o", "delivered.npy", "--force")
    return np.load("delivered.npy")


def copy_without(blend, *stores):
    shutil.copytree(Path(blend).parent, "old", ignore=shutil.ignore_patterns(*stores))
    return "old/preds.blend.zarr"


def test_on_the_same_test_rows_each_release_is_scored_on_its_own_models(against, good, worse):
    found = against(worse[0], good[0], "--test", worse[1], "--seed", 5, status=1)
    assert (found["paired"], found["basis"]) == (True, "test")
    assert not Path("out.report.yaml").exists()
    assert found["old"] == pytest.approx(mean_absolute_error(LABELS[TEST], delivered(*good)))
    differences = np.subtract(*(abs(delivered(*of) - LABELS[TEST]) for of in (good, worse)))
    width = 2 * 1.96 * differences.std() / np.sqrt(len(differences))
    assert np.ptp(found["gain"]["interval"]) == pytest.approx(width, rel=0.15)
    assert against(good[0], worse[0], "--test", good[1])["gain"]["finding"] == "better"


def test_the_same_predictions_pass_in_another_order_and_on_other_folds(against, good):
    shuffled = [np.random.default_rng(0).permutation(ALL[rows]) for rows in (OOF, TEST)]
    blend, test = make_blend(pool_of("again", GOOD, shuffled[0])), pool_of("again_test", GOOD, shuffled[1])
    found = against(blend, good[0], "--test", test)
    assert found["paired"]
    assert found["gain"]["interval"] == pytest.approx([0, 0], abs=1e-6)
    assert against(make_blend("again.zarr", "--seed", 1), good[0])["gain"]["finding"] == "unclear"


def test_shared_rows_are_paired_by_id_and_harder_test_rows_are_not_held_against_a_release(against, good):
    blend = make_blend(pool_of("new", GOOD, slice(279, 49, -1)), *QUICKLY)
    found = against(blend, good[0], "--test", pool_of("hard", WORSE, slice(300, None)))
    assert (found["paired"], found["basis"], found["items"]) == (True, "cross-fitted", 190)
    assert found["old"] == pytest.approx(
        root_mean_squared_error(LABELS[50:240], delivered(good[0], "--oof")[50:])
    )


@pytest.mark.parametrize("ids", [True, False])
def test_on_other_rows_the_scores_are_compared_unpaired(against, good, ids):
    rows = slice(230, 500)
    found = against(make_blend(pool_of("worse", WORSE, rows, ids), *QUICKLY), good[0], status=1)
    assert not found["paired"]
    assert "could not be paired" in found["rows"]
    assert found["old"] == pytest.approx(root_mean_squared_error(LABELS[OOF], delivered(good[0], "--oof")))


def test_an_equally_good_blend_passes_on_other_rows(against, good):
    found = against(make_blend(pool_of("same", GOOD, slice(230, 500))), good[0])
    assert (found["paired"], found["gain"]["finding"]) == (False, "unclear")


def test_without_its_pool_the_earlier_report_still_pairs_the_rows(against, good, worse):
    found = against(worse[0], copy_without(good[0], "preds.zarr"), status=1)
    assert found["paired"]
    assert found["old"] == pytest.approx(mean_absolute_error(LABELS[OOF], delivered(good[0], "--oof")))


def test_a_blend_alone_is_held_to_its_own_score_and_never_to_another_blends_report(
    report, against, good, worse
):
    alone = copy_without(worse[0], "preds.zarr", "preds.report.zarr")
    shutil.copytree(good[0].replace("blend", "report"), "old/preds.report.zarr")
    assert "rmse was not recorded" in report(good[0], "--against", alone, status=2).err
    ensemble({name: values[OOF] for name, values in WORSE.items()}, LABELS[OOF]).save("saved.blend.zarr")
    found = against(good[0], "saved.blend.zarr", "--test", good[1])
    assert (found["paired"], found["gain"]["finding"]) == (False, "better")


def test_a_blend_that_pruning_flatters_is_compared_nested(against, good):
    found = against(good[0], make_blend(pool_of("small", GOOD, slice(90)), *QUICKLY, "--max-models", 1))
    assert (found["basis"], found["items"], len(found["added"])) == ("nested", 90, 1)


def test_a_release_of_format_1_is_compared_by_its_pool_or_else_its_report(corestack, against):
    with zipfile.ZipFile(ROOT / "tests/fixtures/format1.zip") as packed:
        packed.extractall(members=[name for name in packed.namelist() if name.startswith("every_kind/")])
    old = "every_kind/preds.blend.zarr"
    corestack("run", "every_kind/preds.zarr", "--like", old, "-o", "new")
    assert against("new/preds.blend.zarr", old)["paired"]
    shutil.rmtree("every_kind/preds.zarr")
    found = against("new/preds.blend.zarr", old)
    recorded = read_manifest("every_kind/preds.report.yaml")["report"]["methods"]["blend"]
    assert (found["paired"], found["old"]) == (False, recorded[found["gain"]["metric"]])


@pytest.mark.parametrize(
    ("task", "labels", "better", "worse"),
    [
        ("detection", "train.json", "large.json", "tiny.json"),
        ("multilabel", "train.csv", "mlp.csv", "logistic.csv"),
        ("segmentation", "masks", "mlp_coarse.npy", "forest_seed1.npy"),
    ],
)
def test_the_other_tasks_are_paired_from_the_earlier_report(
    corestack, against, monkeypatch, task, labels, better, worse
):
    monkeypatch.setattr("corestack_cli.reporting.detection.evaluator._RESAMPLES", 100)
    for folder, model in (("old", better), ("new", worse)):
        corestack(
            "oof",
            SAMPLES / task / "oof" / model,
            "--labels",
            SAMPLES / task / labels,
            "-o",
            f"{folder}/preds.zarr",
        )
    old, new = make_blend("old/preds.zarr"), make_blend("new/preds.zarr")
    recorded = corestack("report", old, "--json").json["methods"]["blend"]
    shutil.rmtree("old/preds.zarr")
    found = against(new, old, status=1)
    assert (found["paired"], found["old"]) == (True, recorded[found["gain"]["metric"]])


def test_another_task_is_refused(report, job_for, good):
    assert "task" in report(job_for("binary").blend, "--against", good[0], status=2).err
