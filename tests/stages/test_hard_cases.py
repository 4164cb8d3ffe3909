"""Awkward pools end in a sound blend. A solver that does not converge warns, and a warning fails a test."""

import numpy as np
import pytest
from scipy.special import softmax

import corestack_cli as cs
from corestack_cli.tasks.rows import fit_sample
from tests.methods.samples import log_loss
from tests.support import read_manifest, save_job, simulate


def hard(values):
    return np.eye(values.shape[1])[values.argmax(axis=1)]


CLASS_CASES = {
    "one model": lambda models, labels: {"m0": models["m0"]},
    "duplicates": lambda models, labels: dict.fromkeys("abc", models["m0"]),
    "a constant model": lambda models, labels: models | {"flat": np.full((len(labels), 3), 1 / 3)},
    "exact zeros": lambda models, labels: {name: hard(values) for name, values in models.items()},
    "separable": lambda models, labels: {
        name: 0.4 * p + 0.6 * np.eye(3)[labels] for name, p in models.items()
    },
    "a perfect model": lambda models, labels: models | {"oracle": np.eye(3)[labels]},
    "overconfident": lambda models, labels: {
        name: softmax(40 * np.log(p), axis=1) for name, p in models.items()
    },
    "timid": lambda models, labels: {name: softmax(0.02 * np.log(p), axis=1) for name, p in models.items()},
}


def blend_and_predict(models, labels, rows, **options):
    options |= {"trust": "oracle"} if "oracle" in models else {}
    blend = cs.ensemble({name: values[:rows] for name, values in models.items()}, labels[:rows], **options)
    predicted = blend.predict({name: models[name][rows:] for name in blend.retained})
    assert np.isfinite(predicted).all()
    return predicted


def loss_of_mean(models, labels, rows):
    return log_loss(np.mean(list(models.values()), axis=0)[rows:] + 1e-15, labels[rows:])


@pytest.mark.parametrize("rows", [30, 400])
@pytest.mark.parametrize("case", CLASS_CASES)
def test_classes(case, rows):
    models, labels = simulate(rows=rows + 1000)
    models = CLASS_CASES[case](models, labels)
    predicted = blend_and_predict(models, labels, rows)
    assert predicted.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert log_loss(predicted, labels[rows:]) < 1.05 * loss_of_mean(models, labels, rows)


@pytest.mark.parametrize("rows_of_class", [0, 1])
def test_a_class_with_one_row_or_none_can_still_be_predicted(rows_of_class):
    models, labels = simulate(rows=500, classes=4)
    chosen = np.union1d(np.flatnonzero(labels < 3), np.flatnonzero(labels == 3)[:rows_of_class])
    blend = cs.ensemble({name: values[chosen] for name, values in models.items()}, labels[chosen])
    assert 1e-4 < blend.predict(models)[labels == 3, 3].mean() < 1


def test_more_models_than_rows():
    models, labels = simulate(models=30, rows=1020)
    predicted = blend_and_predict(models, labels, 20)
    assert log_loss(predicted, labels[20:]) < 1.02 * loss_of_mean(models, labels, 20)


@pytest.mark.parametrize(("scale", "offset"), [(1e9, 0), (1e-9, 0), (1, 1e9)])
def test_the_units_of_the_targets_change_nothing(scale, offset):
    models, labels = simulate("regression", rows=400)
    moved = {name: scale * values + offset for name, values in models.items()}
    predicted = (blend_and_predict(moved, scale * labels + offset, 300) - offset) / scale
    assert predicted == pytest.approx(blend_and_predict(models, labels, 300), abs=1e-3)


def test_regression_with_a_perfect_a_constant_and_a_copied_model():
    models, labels = simulate("regression", rows=400)
    models |= {"oracle": labels, "flat": np.zeros(400), "copy": models["m0"]}
    assert blend_and_predict(models, labels, 300) == pytest.approx(labels[300:], abs=0.05)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_renaming_the_models_into_another_order_changes_nothing(task):
    models, labels = simulate(task, models=6, rows=600)
    renamed = dict(zip(reversed(models), models.values(), strict=True))
    assert blend_and_predict(renamed, labels, 500) == pytest.approx(
        blend_and_predict(models, labels, 500), abs=1e-3
    )


def test_with_many_classes_the_unlisted_ones_follow_the_good_model():
    rng = np.random.default_rng(0)
    logits, noise = rng.normal(size=(2, 3000, 100))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    models = {"timid": softmax(logits / 2, axis=1), "noisy": softmax(logits / 2 + noise, axis=1)}
    predicted = blend_and_predict(models, labels, 2000, tau=1)
    assert log_loss(predicted, labels[2000:]) < 1.005 * log_loss(
        softmax(logits[2000:], axis=1), labels[2000:]
    )


def test_a_sampled_pool_with_a_rare_class_stays_calibrated(monkeypatch):
    monkeypatch.setattr(fit_sample, "_MOST_ROWS", 4000)
    rng = np.random.default_rng(1)
    signal = rng.normal(size=60_000)
    labels = (1.5 * signal - 6 + rng.logistic(size=60_000) > 0).astype(int)
    balanced = {f"m{k}": 1 / (1 + np.exp(-signal - 0.3 * rng.normal(size=60_000))) for k in range(3)}
    assert blend_and_predict(balanced, labels, 50_000).mean() == pytest.approx(labels.mean(), rel=0.15)


def test_a_small_pool_leans_to_the_plain_mean_and_its_manifest_says_so(corestack):
    save_job(rows=20)
    corestack("run", "oof", "--labels", "labels.npy", "-o", "out")
    manifest = read_manifest("out/preds.blend.yaml")
    assert 0.5 < manifest["blend"]["mean_share"] <= 0.8
