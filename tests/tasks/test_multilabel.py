from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics as oracle

from tests.support import SAMPLES, read_manifest, save_models

ROWS = 400
EMPTY = 3


@pytest.fixture
def truth(corestack):
    """Saves a job with a common, a rarer, a rare and an empty label, each misjudged by its own bias."""
    rng = np.random.default_rng(0)
    signal = 2 * rng.normal(size=(ROWS + 1500, 4)) + np.array([0, -2, -4.5, -30])
    labels = (signal + rng.logistic(size=signal.shape) > 0).astype(int)
    seen = np.maximum(signal, -8) + np.array([-1, 1.5, 1, 2])
    models = {f"m{k}": expit(seen + rng.normal(size=seen.shape)) for k in range(3)}
    models["m3"] = models["m0"]
    save_models("oof", models, slice(ROWS))
    save_models("test", models, slice(ROWS, None))
    np.save("labels.npy", labels[:ROWS])
    np.save("test_labels.npy", labels[ROWS:])
    corestack("oof", "oof", "--labels", "labels.npy", "-o", "p.zarr")
    return labels[ROWS:]


def blend(corestack, *options):
    corestack("prune", "p.zarr", *options)
    corestack("fit", "p.pruned.zarr")
    corestack("blend", "p.fit.zarr")
    return read_manifest("p.blend.yaml")


def predict(corestack, *options):
    corestack("predict", "p.blend.zarr", "test", "-o", "out.npy", *options)
    return np.load("out.npy")


def cell_loss(truth, probabilities):
    return oracle.log_loss(truth.ravel(), probabilities.ravel().astype(float))


def test_each_labels_bias_is_mended_and_the_copy_dropped(corestack, truth):
    assert blend(corestack)["prune"]["dropped"]["m3"]["like"] == "m0"
    blended = predict(corestack)
    mean = np.mean([np.load(file) for file in Path("test").iterdir()], axis=0)
    assert cell_loss(truth, blended) < 0.9 * cell_loss(truth, mean)
    assert blended.mean(axis=0) == pytest.approx(truth.mean(axis=0), abs=0.04)
    assert 0 < blended[:, EMPTY].mean() < 0.005


def test_the_published_recipe_beats_a_single_model(corestack, truth):
    blend(corestack, "--recipe", "paper", "--tau", "0.999")
    blended = predict(corestack)
    assert blended.shape == truth.shape
    assert np.mean((blended - truth) ** 2) < np.mean((np.load("test/m0.npy") - truth) ** 2)


def test_thresholds_raise_f1_and_never_give_the_empty_label(corestack, truth):
    cuts = blend(corestack, "--metric", "f1")["blend"]["thresholds"]
    chosen, above_half = predict(corestack, "--write", "labels"), predict(corestack) > 0.5
    assert np.array_equal(chosen, predict(corestack) > cuts)
    tuned, plain = (
        oracle.f1_score(truth[:, :EMPTY], each[:, :EMPTY], average="macro") for each in (chosen, above_half)
    )
    assert tuned > plain + 0.01
    assert not chosen[:, EMPTY].any()


def test_the_report_agrees_with_scikit_learn(corestack, truth):
    blend(corestack, "--metric", "f1")
    blended, chosen = predict(corestack), predict(corestack, "--write", "labels")
    corestack("oof", "test", "--labels", "test_labels.npy", "-o", "test.zarr")
    scores = corestack("report", "p.blend.zarr", "--test", "test.zarr", "--json").json["methods"]["blend"]
    present = np.s_[:, :EMPTY]
    expected = {
        "log_loss": cell_loss(truth, blended),
        "brier": np.mean((blended - truth) ** 2),
        "accuracy": 1 - oracle.hamming_loss(truth, chosen),
        "f1": oracle.f1_score(truth[present], chosen[present], average="macro"),
        "roc_auc": oracle.roc_auc_score(truth[present], blended[present]),
        "average_precision": oracle.average_precision_score(truth[present], blended[present]),
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected, rel=1e-4)


def test_the_sample_keeps_its_label_names_and_has_one_score_throughout(corestack):
    sample = SAMPLES / "multilabel"
    files = [sample / "oof", "--labels", sample / "train.csv", "--test", sample / "test"]
    corestack("run", *files, "--metric", "f1", "--uncertainty", "-o", "out")
    header = Path("out/predictions.csv").read_text().splitlines()[0]
    assert header == "id,even,prime,square,looped,bold,entropy,disagreement"
    assert "F1 for each label" in Path("out/report.html").read_text(encoding="utf-8")
    reported = corestack("report", "out/preds.blend.zarr", "--json").json["methods"]["blend"]["f1"]
    assert reported == pytest.approx(read_manifest("out/preds.blend.yaml")["blend"]["score"])
