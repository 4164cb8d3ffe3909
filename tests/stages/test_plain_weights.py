"""`--recipe weights`: a weighted mean whose shares can be pasted into a notebook."""

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.metrics import log_loss, mean_absolute_error, mean_absolute_percentage_error

import corestack_cli as cs
from tests.support import SAMPLES, save_job, simulate


def by_hand(blend, models):
    return sum(share * models[name] for name, share in blend.manifest["blend"]["shares"].items())


@pytest.mark.parametrize(
    ("task", "classes", "metric"),
    [
        ("binary", 2, "roc_auc"),
        ("binary", 2, "f1"),
        ("multiclass", 3, "brier"),
        ("multiclass", 40, "log_loss"),
        ("regression", 1, "rmse"),
        ("regression", 1, "mae"),
    ],
)
@pytest.mark.parametrize("rows", [60, 400])
def test_the_shares_are_the_weights(task, classes, metric, rows):
    models, labels = simulate(task, rows=rows, classes=classes)
    blend = cs.ensemble(models, labels, recipe="weights", metric=metric)
    np.testing.assert_allclose(blend.predict(models), by_hand(blend, models), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    ("task", "metric", "loss"),
    [
        ("multiclass", "log_loss", log_loss),
        ("regression", "mae", mean_absolute_error),
        ("regression", "mape", mean_absolute_percentage_error),
    ],
)
def test_the_weights_are_nearly_the_best_that_scipy_finds(task, metric, loss):
    models, labels = simulate(task, rows=1000)
    if task == "regression":
        models, labels = {name: np.exp(own / 2) for name, own in models.items()}, np.exp(labels / 2)
    values = np.array(list(models.values()))
    best = minimize(
        lambda logs: loss(labels, np.tensordot(np.exp(logs) / np.exp(logs).sum(), values, 1)),
        np.zeros(4),
        method="Nelder-Mead",
    )
    blend = cs.ensemble(models, labels, recipe="weights", metric=metric, keep=list(models))
    assert loss(labels, by_hand(blend, models)) <= 1.002 * best.fun


def test_it_says_what_it_costs_beside_auto(corestack):
    save_job()
    said = corestack("run", "oof", "--labels", "labels.npy", "--recipe", "weights").out
    auto = cs.run("oof", "auto", labels="labels.npy").manifest["blend"]["score"]
    assert f"against {auto:#.5g} for --recipe auto" in " ".join(said.split())


def test_detection_refuses_it(corestack):
    job = SAMPLES / "detection"
    corestack("oof", job / "oof", "--labels", job / "train.json", "-o", "preds.zarr")
    assert (
        "does not apply to detection" in corestack("prune", "preds.zarr", "--recipe", "weights", status=2).err
    )
