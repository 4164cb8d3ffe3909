"""The six stages, as a user types them."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import zarr
from sklearn.metrics import brier_score_loss, log_loss, root_mean_squared_error

from tests.support import read_manifest, save_job, save_models, simulate


def loss(task, labels, predictions):
    if task == "regression":
        return root_mean_squared_error(labels, predictions)
    return log_loss(labels, predictions)


def up_to_blend(corestack, *prune_options):
    corestack("oof", "oof", "--labels", "labels.npy", "-o", "preds.zarr")
    corestack("prune", "preds.zarr", *prune_options)
    corestack("fit", "preds.pruned.zarr")
    corestack("blend", "preds.fit.yaml")
    return read_manifest("preds.blend.yaml")


@pytest.mark.parametrize("recipe", ["auto", "paper", "prototype"])
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_a_blend_beats_the_best_model_on_new_rows(corestack, task, recipe):
    test, truth = save_job(task=task, rows=800, test_rows=2000)
    manifest = up_to_blend(corestack, "--recipe", recipe, "--tau", "0.99")
    corestack("predict", "preds.blend.zarr", "test", "-o", "blended.npy")
    blended = np.load("blended.npy")

    assert blended.shape == test["m0"].shape
    # The published recipes fit squared error, so that is what they can be held to.
    score = brier_score_loss if recipe != "auto" and task != "regression" else partial(loss, task)
    assert score(truth, blended) < min(score(truth, values) for values in test.values())
    assert (manifest["format"], manifest["prune"]["rule"], manifest["prune"]["tau"]) == (2, "fixed", 0.99)
    assert manifest["fit"]["recipe"] == recipe
    assert manifest["fit"]["lambda_star"] > 0
    assert sum(manifest["blend"]["weights"].values()) == pytest.approx(1)
    assert list(manifest["blend"]["shares"]) == manifest["prune"]["retained"]


@pytest.mark.parametrize(("task", "classes"), [("binary", 2), ("multiclass", 60), ("regression", 1)])
def test_the_manifests_scores_are_those_of_the_cross_fitted_predictions(corestack, task, classes):
    save_job(task=task, rows=900, classes=classes)
    manifest = up_to_blend(corestack)
    corestack("predict", "preds.blend.zarr", "--oof", "-o", "again.npy")
    labels, models = np.load("labels.npy"), {path.stem: np.load(path) for path in Path("oof").iterdir()}

    assert manifest["blend"]["score"] == pytest.approx(loss(task, labels, np.load("again.npy")), rel=1e-4)
    expected = {name: loss(task, labels, values) for name, values in models.items()}
    assert manifest["prune"]["scores"] == pytest.approx(expected, rel=1e-4)
    mean = np.mean(list(models.values()), axis=0)
    assert manifest["prune"]["mean_score"] == pytest.approx(loss(task, labels, mean), rel=1e-4)


def test_predict_needs_only_the_blend_and_the_retained_files(corestack):
    save_job()
    retained = up_to_blend(corestack, "--max-models", "2")["prune"]["retained"]
    corestack("predict", "preds.blend.zarr", "test", "-o", "before.npy")
    shutil.copytree("preds.blend.zarr", "away/blend.zarr")
    for name in retained:
        shutil.copy(f"test/{name}.npy", "away")
    corestack("predict", "away/blend.zarr", *(f"away/{name}.npy" for name in retained), "-o", "after.npy")
    assert np.array_equal(np.load("before.npy"), np.load("after.npy"))

    Path(f"test/{retained[0]}.npy").unlink()
    assert retained[0] in corestack("predict", "preds.blend.zarr", "test", "-o", "none.npy", status=2).err
    assert not Path("none.npy").exists()


def test_every_output_holds_the_same_predictions(corestack):
    save_job()
    up_to_blend(corestack)
    for name in ("p.npy", "p.zarr"):
        corestack("predict", "preds.blend.zarr", "test", "-o", name)
    printed = corestack("predict", "preds.blend.zarr", "test").out.splitlines()
    assert np.array_equal(zarr.open_array("p.zarr/predictions", mode="r")[:], np.load("p.npy"))
    assert np.loadtxt(printed[1:], delimiter=",")[:, -3:] == pytest.approx(np.load("p.npy"))
    assert ".csv" in corestack("predict", "preds.blend.zarr", "test", "-o", "p.xlsx", status=2).err


def test_fit_keeps_every_model_of_an_unpruned_pool(corestack):
    save_job()
    shutil.copy("oof/m0.npy", "oof/twin.npy")
    corestack("oof", "oof", "--labels", "labels.npy", "-o", "preds.zarr")
    prune = corestack("fit", "preds.zarr", "--json").json["prune"]
    assert (sorted(prune["retained"]), prune["tau"]) == (["m0", "m1", "m2", "m3", "twin"], 1.0)


def test_prune_takes_a_strangers_array(corestack):
    predictions, labels = simulate()
    zarr.create_array("theirs.zarr", data=np.stack(list(predictions.values())))
    np.save("labels.npy", labels)
    assert "--labels" in corestack("prune", "theirs.zarr", status=2).err
    corestack("prune", "theirs.zarr", "--labels", "labels.npy")
    assert corestack("fit", "theirs.pruned.zarr", "--json").json["output"] == "theirs.fit.zarr"


def test_later_stages_inherit_and_may_override(corestack):
    save_job()
    corestack("oof", "oof", "--labels", "labels.npy", "-o", "preds.zarr", "--seed", "7")
    corestack("prune", "preds.zarr", "--recipe", "prototype", "--metric", "brier")
    inherited = corestack("fit", "preds.pruned.zarr", "--json").json["fit"]["settings"]
    assert inherited == {"seed": 7, "recipe": "prototype", "metric": "brier"}
    corestack("fit", "preds.pruned.zarr", "--recipe", "paper")
    manifest = corestack("blend", "preds.fit.zarr", "--json").json
    assert (manifest["prune"]["recipe"], manifest["fit"]["recipe"]) == ("prototype", "paper")
    assert manifest["blend"]["method"] == "laplace"


@pytest.mark.parametrize("recipe", ["auto", "paper"])
@pytest.mark.parametrize("method", ["stacking", "laplace", "inverse-rmse", "uniform"])
def test_every_method_suits_every_recipe(corestack, recipe, method):
    save_job(rows=120)
    corestack("oof", "oof", "--labels", "labels.npy", "-o", "preds.zarr")
    corestack("fit", "preds.zarr", "--recipe", recipe)
    blend = corestack("blend", "preds.fit.zarr", "--method", method, "--json").json["blend"]
    weights = np.array(list(blend["weights"].values()))
    assert (blend["method"], weights.sum()) == (method, pytest.approx(1))
    assert (np.ptp(weights) == 0) == (method == "uniform")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["prune", "typo.zarr"], "no such store"),
        (["prune", "preds.zarr", "--tau", "1.5"], "from 0 to 1"),
        (["prune", "preds.zarr", "--metric", "rmse"], "log_loss"),
        (["prune", "preds.zarr", "--keep", "m9"], "no such model"),
        (["prune", "preds.zarr", "--keep", "m1", "--drop", "m1"], "both"),
        (["prune", "preds.zarr", "--keep", "m1", "--keep", "m2", "--max-models", "1"], "--max-models is 1"),
        (["prune", "preds.zarr", "--budget", "3"], "--costs"),
        (["prune", "preds.zarr", "--memory", "lots"], "not a size"),
        (["prune", "preds.zarr", "-o", "preds.zarr"], "input"),
        (["blend", "preds.zarr"], "corestack fit"),
        (["predict", "preds.zarr", "test"], "corestack blend"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(corestack, arguments, cause):
    save_job(rows=50)
    corestack("oof", "oof", "--labels", "labels.npy", "-o", "preds.zarr")
    before = sorted(Path().iterdir())
    finished = corestack(*arguments, status=2)
    assert cause in finished.err
    assert (finished.out, len(finished.err.splitlines())) == ("", 1)
    assert sorted(Path().iterdir()) == before


def test_a_pool_without_labels_is_for_predict_alone(corestack):
    save_job()
    up_to_blend(corestack)
    corestack("oof", "test", "-o", "test.zarr")
    assert "--labels" in corestack("prune", "test.zarr", status=2).err
    corestack("predict", "preds.blend.zarr", "test.zarr", "-o", "from_pool.npy")
    corestack("predict", "preds.blend.zarr", "test", "-o", "from_files.npy")
    assert np.array_equal(np.load("from_pool.npy"), np.load("from_files.npy"))


def test_names_are_never_markup(corestack):
    predictions, labels = simulate()
    names = ["[bold]a", ":smile:", "b\x1b[31m", "{0}"]
    save_models("oof", dict(zip(names, predictions.values(), strict=True)))
    np.save("labels.npy", labels)
    corestack("oof", "oof", "--labels", "labels.npy", "-o", "preds.zarr")
    printed = corestack("prune", "preds.zarr").out
    assert all(name in printed for name in ["[bold]a", ":smile:", "b\\x1b[31m", "{0}"])
    assert "\x1b" not in printed
