"""What the report says that each model is worth."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score

import corestack_cli as cs
from tests.support import save_job, save_models, simulate


def report_of(models, labels, **options):
    save_models("oof", models)
    np.save("labels.npy", labels)
    return cs.run("oof", labels="labels.npy", nested=False, **options).manifest["report"]


def test_worth_is_the_change_in_a_cross_validated_regression():
    rng = np.random.default_rng(0)
    labels = 10 * rng.normal(size=3000)
    models = {
        name: labels + noise * rng.normal(size=3000) for name, noise in zip("abc", (1, 1.3, 1.6), strict=True)
    }

    def rmse(names):
        values = np.column_stack([models[name] for name in names])
        return -cross_val_score(
            LinearRegression(), values, labels, scoring="neg_root_mean_squared_error"
        ).mean()

    found = report_of(models, labels, max_models=2)["models"]
    assert [found[name]["retained"] for name in "abc"] == [True, True, False]
    for name, without, with_it in (("a", "b", "ab"), ("b", "a", "ab"), ("c", "ab", "abc")):
        worth = found[name]["worth"]
        assert 0 < worth["interval"][0] < rmse(without) - rmse(with_it) < worth["interval"][1]
        assert worth["score"] == pytest.approx(rmse(with_it if name == "c" else without), rel=0.03)


@pytest.mark.parametrize("metric", ["log_loss", "roc_auc"])
def test_a_copy_is_worth_nothing_and_its_original_stands_in(metric):
    models, labels = simulate("binary", rows=2000)
    report = report_of(models | {"twin": models["m1"]}, labels, metric=metric)
    twin, best = (report["models"][name]["worth"] for name in ("twin", "m0"))
    assert twin["stand_ins"] == ["m1"]
    assert abs(twin["estimate"]) < best["estimate"] / 20
    assert (best["score"] < report["methods"]["blend"][metric]) == (metric == "roc_auc")


def test_a_constant_is_worth_nothing_to_models_that_are_shrunk():
    models, labels = simulate("regression", rows=1000)
    shrunk = {name: 0.6 * own for name, own in models.items()} | {"constant": np.full(1000, labels.mean())}
    constant = report_of(shrunk, labels)["models"]["constant"]
    assert not constant["retained"]
    assert abs(constant["worth"]["estimate"]) < 0.002


def test_the_only_model_has_no_worth():
    models, labels = simulate(models=1)
    assert report_of(models, labels)["models"]["m0"].get("worth") is None


def test_run_says_whether_a_new_file_helped(corestack):
    save_job(rows=1000)
    run = ("run", "oof", "--labels", "labels.npy")
    Path("oof/m0.npy").rename("m0.npy")
    assert "New model" not in corestack(*run).out
    Path("m0.npy").rename("oof/m0.npy")
    np.save("oof/twin.npy", np.load("oof/m1.npy"))
    said = corestack(*run).out
    assert "New model m0: it helps" in said
    assert "New model twin: not kept" in said
    assert "New model" not in corestack(*run).out
