"""Out-of-fold pools that must not be fitted on: leaked models and bad labels."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import corestack_cli as cs
from corestack_cli.guards import guard_oof
from tests.guards.test_guards import WIDTHS, draw, named, pool_of, shuffle
from tests.inputs.forms import read, refused, save_csv, save_npy, understand
from tests.support import read_manifest, save_job, save_models, simulate


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_a_forest_on_its_own_training_rows_is_refused_and_its_out_of_bag_rows_pass(task):
    if task == "regression":
        forest, (features, labels) = RandomForestRegressor, make_friedman1(400, noise=2, random_state=0)
    else:
        shape = {"n_informative": 5, "n_classes": 2 + (task == "multiclass"), "flip_y": 0.2}
        forest, (features, labels) = RandomForestClassifier, make_classification(400, **shape, random_state=0)
    for seed in range(3):
        fitted = forest(30, max_features=0.3, oob_score=True, random_state=seed).fit(features, labels)
        held_out = fitted.oob_prediction_ if task == "regression" else fitted.oob_decision_function_
        save_npy(f"oof/m{seed}.npy", held_out)
    save_npy("y.npy", labels)
    assert understand(labels="y.npy")["warnings"] == []
    save_npy(
        "oof/m2.npy", fitted.predict(features) if task == "regression" else fitted.predict_proba(features)
    )
    refused("m2.npy", "leaked", "--drop m2", "--trust m2", labels="y.npy")


@pytest.mark.parametrize("task", WIDTHS)
@pytest.mark.parametrize("leaked", [[1], [1, 4]])
def test_leaked_models_are_named_even_if_underconfident(task, leaked):
    predictions, labels = draw(task)
    truth = np.eye(WIDTHS[task])[labels] if task in ("binary", "multiclass") else labels.reshape(1000, -1)
    share = 0.9 if task == "regression" else 0.55
    predictions[leaked] = share * truth + (1 - share) * predictions[leaked]
    names, message = named(guard_oof, pool := pool_of(task, predictions, labels))
    assert " ".join(f"--drop m{model}" for model in leaked) in message
    assert len(names) == len(leaked) + 1  # And the best of the rest.
    assert guard_oof(pool, align=False, trusted=[f"m{model}" for model in leaked]).pool is pool


def test_a_lead_over_a_model_that_makes_few_errors_proves_nothing():
    labels = np.arange(300) % 2
    chances = np.abs(labels - np.random.default_rng(0).uniform(0, 0.2, (4, 300)))
    chances[1:, :3] = 1 - chances[1:, :3]
    pool = pool_of("binary", np.stack([1 - chances, chances], axis=2), labels)
    assert guard_oof(pool, align=False).pool is pool


def test_a_dropped_model_leaves_no_trace_in_the_blend_or_its_baselines(corestack):
    test, _ = save_job(task="binary", models=3)
    run = ["run", "oof", "--labels", "labels.npy", "--test", "test", "--json"]
    clean = corestack(*run, "-o", "clean").json
    save_models("oof", {"cheat": 0.02 + 0.96 * np.load("labels.npy")})
    save_models("test", {"cheat": test["m0"]})
    assert "'cheat'" in corestack(*run, status=2).err
    dropped = corestack(*run, "--drop", "cheat").json
    assert dropped["report"]["methods"] == clean["report"]["methods"]
    assert dropped["prune"]["dropped"]["cheat"] == {"reason": "named by --drop"}
    like = corestack(*run, "--like", "out/preds.blend.yaml", "-o", "like").json
    assert like["oof"]["dropped"] == ["cheat"]
    Path("oof/cheat.npy").unlink()
    assert "dropped" not in corestack(*run, "--like", "out/preds.blend.yaml", "-o", "like").json["oof"]


def test_a_model_is_dropped_from_a_pool_or_a_shared_array(corestack):
    models, labels = simulate("multiclass", models=4)
    save_npy("stack/oof.npy", np.array(list(models.values())))
    save_npy("stack/test.npy", np.array(list(models.values()))[:, :50])
    save_npy("y.npy", labels)
    corestack("oof", "stack", "--labels", "y.npy", "--drop", "model_0", "-o", "a.zarr")
    corestack("oof", "a.zarr", "--drop", "model_2", "-o", "b.zarr")
    section = read_manifest("b.yaml")["oof"]
    assert (section["models"], section["dropped"]) == (["model_1", "model_3"], ["model_0", "model_2"])
    blend = cs.blend(cs.fit("b.zarr"))
    cs.predict(blend, "stack", "p.npy")
    expected = cs.load(blend).predict({"model_1": models["m1"][:50], "model_3": models["m3"][:50]})
    np.testing.assert_allclose(np.load("p.npy"), expected, atol=1e-6)
    assert "'nobody'" in corestack("oof", "a.zarr", "--drop", "nobody", "-o", "c.zarr", status=2).err


@pytest.mark.parametrize("form", ["files", "shuffled files", "one table"])
def test_folds_that_each_predict_every_row_are_refused(form):
    models, labels = simulate("binary", models=3, rows=100)
    table = {
        "id": np.tile(np.arange(100), 3),
        "y": np.tile(labels, 3),
        "pred": np.concatenate([*models.values()]),
    }
    if form == "one table":
        save_csv("oof/net.csv", table | {"fold": np.repeat(range(3), 100)})
    for fold in range(3) if form != "one table" else ():
        rows = np.arange(100) if form == "files" else np.random.default_rng(fold).permutation(100)
        save_csv(f"oof/net_fold{fold}.csv", table, 100 * fold + rows)
    refused("the folds of 'net' predict the same rows")
    assert read(trust=("net",)).pool.n_rows == 100


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_labels_of_one_value_are_not_fitted(corestack, task):
    models, labels = simulate(task)
    with pytest.raises(cs.InputError, match="Every label is"):
        cs.ensemble(models, 0 * labels, task=task)
    save_models("oof", models)
    save_npy("y.npy", 0 * labels)
    assert "Every label is" in corestack("run", "oof", "--labels", "y.npy", "--task", task, status=2).err


@pytest.mark.parametrize("task", WIDTHS)
@pytest.mark.parametrize("skill", [1.2, 3])
def test_labels_that_no_model_predicts_are_refused_even_with_ids(task, skill):
    predictions, labels = draw(task, skill=skill, noise=0.5)
    pool = pool_of(task, predictions, shuffle(labels))
    assert "No model predicts the labels" in named(guard_oof, pool, joined_by_id=True)[1]


@pytest.mark.parametrize(("code", "count"), [(-999, 1), (-1, 9), (99999, 4), (-1e6, 6)])
def test_a_code_for_missing_targets_is_refused_and_can_be_left_out(code, count):
    models, labels = simulate("regression")
    save_models("oof", {name: 40 + own for name, own in models.items()})
    save_npy("y.npy", np.r_[[code] * count, 40 + labels[count:]])
    refused(f"--ignore-label={code:.0f}", labels="y.npy")
    assert understand(labels="y.npy", ignore_label=int(code))["rows"] == 300 - count


def test_outliers_and_a_mass_at_zero_are_no_codes():
    rng = np.random.default_rng(0)
    chance, size = rng.uniform(0.5, 1, 500), rng.normal(10, 0.5, 500)
    spend = (rng.random(500) < chance) * size
    save_models("oof", {f"m{k}": chance * size + rng.normal(0, 0.2, 500) for k in range(3)})
    for labels in (spend, np.r_[87.5, spend[1:]]):
        save_npy("y.npy", labels)
        assert understand(labels="y.npy")["rows"] == 500


@pytest.mark.parametrize("factor", [1e160, 1e-160])
def test_values_past_the_limit_are_refused(corestack, factor):
    models, labels = simulate("regression")
    save_models("oof", {name: factor * own for name, own in models.items()})
    save_npy("y.npy", factor * labels)
    assert "the limit" in corestack("run", "oof", "--labels", "y.npy", "--task", "regression", status=2).err


def test_a_misspelt_or_blank_test_label_never_moves_a_gate_to_other_rows(corestack):
    models, labels = simulate("binary", models=2, rows=300)
    names = np.array(["no", "yes"], object)[labels]
    for name, own in models.items():
        save_csv(f"oof/{name}.csv", {"id": np.arange(300), "target": names, "pred": own}, slice(200))
    for bad, words in (("Yse", "unknown label 'Yse'"), ("", "no label in 1 row")):
        names[250] = bad
        for name, own in models.items():
            save_csv(
                f"test/{name}.csv", {"id": np.arange(300), "target": names, "pred": own}, slice(200, 300)
            )
        failed = corestack("run", "oof", "--test", "test", "--require", "log_loss<9", status=2)
        assert words in " ".join(failed.err.split())
