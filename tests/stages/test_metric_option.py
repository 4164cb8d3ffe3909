import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as oracle

from tests.support import read_manifest, save_models, simulate

ROWS = 400

OF_LABELS = {
    "accuracy": oracle.accuracy_score,
    "balanced_accuracy": oracle.balanced_accuracy_score,
    "f1": lambda y, chosen: oracle.f1_score(y, chosen, average="binary" if y.max() == 1 else "macro"),
    "mcc": oracle.matthews_corrcoef,
    "quadratic_kappa": lambda y, chosen: oracle.cohen_kappa_score(y, chosen, weights="quadratic"),
}
OF_PROBABILITIES = {
    "brier": oracle.brier_score_loss,
    "roc_auc": oracle.roc_auc_score,
    "average_precision": oracle.average_precision_score,
}


def save_pool(corestack, models, labels):
    """Returns the labels of the out-of-fold rows and of the test rows."""
    save_models("oof", models, slice(ROWS))
    save_models("test", models, slice(ROWS, None))
    np.save("labels.npy", labels[:ROWS])
    corestack("oof", "oof", "--labels", "labels.npy", "-o", "p.zarr")
    return labels[:ROWS], labels[ROWS:]


def save_imbalanced(corestack, n_classes):
    rng, classes = np.random.default_rng(0), np.arange(n_classes)
    logits = (rng.normal(size=(ROWS + 3000, 1)) - 1.5) * classes - 0.2 * classes**2
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    models = {f"m{k}": softmax(logits + 0.3 * rng.normal(size=logits.shape), axis=1) for k in range(3)}
    return save_pool(corestack, models, labels)


def save_skewed(corestack, offset=0.0):
    rng = np.random.default_rng(0)
    mean = rng.lognormal(1, 1, ROWS + 3000)
    models = {
        f"m{k}": mean * rng.lognormal(0, 0.2, len(mean)) + rng.normal(0, 0.3, len(mean)) for k in range(3)
    }
    return save_pool(corestack, models, mean * rng.lognormal(-0.5, 1, len(mean)) + offset)


def blend(corestack, metric):
    corestack("prune", "p.zarr", "--metric", metric)
    corestack("fit", "p.pruned.zarr")
    corestack("blend", "p.fit.zarr")
    return read_manifest("p.blend.yaml")["blend"]


def predict(corestack, *arguments):
    corestack("predict", "p.blend.zarr", *arguments, "-o", "out.npy")
    return np.load("out.npy").astype(float)


@pytest.mark.parametrize(("metric", "n_classes"), [*zip(OF_LABELS, [2, 3, 2, 3, 3], strict=True), ("f1", 3)])
def test_hard_labels_suit_their_metric(corestack, metric, n_classes):
    (labels, truth), score = save_imbalanced(corestack, n_classes), OF_LABELS[metric]
    summary = blend(corestack, metric)
    assert "thresholds" not in summary
    assert ("threshold" in summary) == (n_classes == 2 and metric != "accuracy")
    assert summary["score"] == pytest.approx(score(labels, predict(corestack, "--oof", "--write", "labels")))
    chosen, probabilities = predict(corestack, "test", "--write", "labels"), predict(corestack, "test")
    likeliest = probabilities > 0.5 if n_classes == 2 else probabilities.argmax(axis=1)
    if metric == "accuracy":
        assert np.array_equal(chosen, likeliest)
        return
    assert score(truth, chosen) > score(truth, likeliest) + 0.01
    if n_classes == 2:
        assert np.array_equal(chosen, probabilities > summary["threshold"])


def test_the_first_span_of_time_is_never_given_a_shortlists_tail(corestack):
    rng = np.random.default_rng(0)
    labels = rng.integers(30, size=ROWS)
    logits = 0.1 * rng.normal(size=(2, ROWS, 30)) + 0.5 * np.eye(30)[labels]
    save_models("oof", dict(zip("ab", softmax(logits, axis=2), strict=True)))
    np.save("labels.npy", labels)
    corestack("oof", "oof", "--labels", "labels.npy", "--time-ordered", "-o", "p.zarr")
    recorded = blend(corestack, "accuracy")["score"]
    chosen = predict(corestack, "--oof", "--write", "labels")
    assert recorded == pytest.approx(oracle.accuracy_score(labels, chosen))


@pytest.mark.parametrize("metric", OF_PROBABILITIES)
def test_the_recorded_score_is_that_of_the_cross_fitted_probabilities(corestack, metric):
    labels, _ = save_imbalanced(corestack, 2)
    recorded = blend(corestack, metric)["score"]
    assert recorded == pytest.approx(OF_PROBABILITIES[metric](labels, predict(corestack, "--oof")), rel=1e-4)


@pytest.mark.parametrize(
    ("metric", "loss"), [("mae", oracle.mean_absolute_error), ("rmsle", oracle.root_mean_squared_log_error)]
)
def test_a_blend_for_a_metric_beats_one_for_rmse_on_skewed_targets(corestack, metric, loss):
    _, truth = save_skewed(corestack)
    blend(corestack, "rmse")
    usual = np.maximum(predict(corestack, "test"), 0)
    blend(corestack, metric)
    assert loss(truth, predict(corestack, "test")) < 0.98 * loss(truth, usual)


def test_pruning_for_rmsle_is_pruning_for_rmse_on_the_logarithms(corestack):
    models, labels = simulate("regression", models=9, rows=ROWS)
    logs = {name: np.abs(values) for name, values in models.items()}
    orders = []
    for metric, scale in [("rmsle", np.expm1), ("rmse", np.asarray)]:
        save_pool(corestack, {name: scale(values) for name, values in logs.items()}, scale(np.abs(labels)))
        curve = corestack("prune", "p.zarr", "--metric", metric, "--json").json["prune"]["curve"]
        orders.append([point.get("removed") for point in curve])
    assert orders[0] == orders[1]


def test_rmsle_outputs_are_never_negative(corestack):
    save_skewed(corestack)
    blend(corestack, "rmsle")
    save_models("test", {f"m{k}": np.load(f"test/m{k}.npy") - 3 for k in range(3)})
    assert predict(corestack, "test").min() >= 0


def test_rmsle_refuses_negative_labels(corestack):
    save_skewed(corestack, offset=-1)
    assert "0 or more" in corestack("prune", "p.zarr", "--metric", "rmsle", status=2).err
